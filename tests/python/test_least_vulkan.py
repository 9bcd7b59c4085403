"""Vulkan as the poorest phone has it: lavapipe behind a driver that hides all but the minimum."""

import json
import os
import re
import subprocess

import harness
import numpy as np
import pytest
from harness import ROOT, SHARED, expander, needs_shared, write_model
from op_harness import FAMILIES, Sizes, value_cases


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    real = subprocess.check_output(["cc", "-print-file-name=libvulkan_lvp.so"], text=True).strip()
    source, library = ROOT / "tests/runtime/stand_ins/least_vulkan_driver.c", folder / "driver.so"
    flags = ["-shared", "-fPIC", "-Wall", "-Werror", f'-DREAL_DRIVER="{real}"']
    subprocess.run(["cc", *flags, source, "-o", library], check=True)
    icd = {"api_version": "1.2.0", "library_path": str(library), "is_portability_driver": True}
    (folder / "driver.json").write_text(json.dumps({"file_format_version": "1.0.1", "ICD": icd}))
    return folder / "driver.json"


@pytest.fixture
def phone(driver, monkeypatch):
    for variable in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"):
        monkeypatch.setenv(variable, str(driver))


on_phone = pytest.mark.usefixtures("phone")


@on_phone
def test_the_limits_are_read_from_the_device():
    listed = expander("devices").stdout
    for limit in ("Invocations=128", "MemorySize=16384", "StorageBuffers=4", "shaderInt64=0"):
        assert limit in listed


@on_phone
@needs_shared
def test_models():
    models = sorted(path.parent for path in SHARED.glob("models/*/model.onnx"))
    if not harness.EVERYTHING:
        models = [path for path in models if path.name in ("greedy_loop", "resnet_qdq_int8")]
    harness.assert_all_pass(harness.check_folders(models, "vulkan"))


@on_phone
@pytest.mark.parametrize("family", FAMILIES if harness.EVERYTHING else ["executorch", "meta_ops"])
def test_ops(family, cases):
    every = value_cases(family)
    chosen = every if family == "executorch" else harness.sample(every, "vulkan", start=3)
    by_name = {case.add_to(cases, Sizes.SYMBOLIC): case for case in chosen}
    verdicts = cases.verdicts("vulkan")
    for name, case in by_name.items():
        if case.may_need_f64() and "has no f64" in verdicts[name].reason:
            del verdicts[name]
    harness.assert_all_pass(verdicts)


EDGES = [0, 1, 2, 7, 2**24 + 1, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**40 + 2**16 + 1, 2**63 - 1]


@on_phone
@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_64_bit_integers_are_exact(cases, dtype):
    values = np.array(EDGES + [2**64 - n for n in EDGES[1:]] + [2**63], np.uint64).astype(dtype)
    a, b = np.repeat(values, len(values)), np.tile(values, len(values))
    b[b == 0] = 3
    count = b % dtype(64)

    def wrapped(function):
        exact = [function(int(x), int(y)) % 2**64 for x, y in zip(a, b, strict=True)]
        return np.array(exact, np.uint64).astype(dtype)

    def quotient(x, y):
        return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)

    binary = {
        "Add": a + b,
        "Sub": a - b,
        "Mul": a * b,
        "Div": wrapped(quotient),
        "Rem": wrapped(lambda x, y: x - quotient(x, y) * y),
        "Maximum": np.maximum(a, b),
        "Less": a < b,
        "GreaterEqual": a >= b,
    }
    name = "i64" if dtype is np.int64 else "u64"

    def add(body, inputs, expected):
        types = ["f32" if x.dtype == np.float32 else name for x in inputs]
        arguments = ", ".join(f"%x{i}: {kind}[n]" for i, kind in enumerate(types))
        model = f"graph @main({arguments}) {{ %y = {body} return %y }}"
        cases.add(body, model, inputs, [expected], rtol=0, atol=0)

    for op, expected in binary.items():
        add(f"{op}(%x0, %x1)", [a, b], expected)
    add("ShiftLeft(%x0, %x1)", [a, count], a << count)
    add("ShiftRight(%x0, %x1)", [a, count], a >> count)
    add("ReduceSum(%x0) {axis = [0]}", [a + b * b], (a + b * b).sum(dtype=dtype))
    add("Cast(%x0) {dst_type = f32}", [values], values.astype(np.float32))
    reals = np.array([0.9, 3.5, 2**32, 1.2345e12, 9e18], np.float32)
    reals = np.concatenate([reals, -reals]) if dtype is np.int64 else reals
    add(f"Cast(%x0) {{dst_type = {name}}}", [reals], reals.astype(dtype))
    cases.assert_pass("vulkan")


@on_phone
def test_a_bad_index_is_reported_whole(tmp_path):
    model = "graph @main(%x: f32[3], %i: i64[2]) { %y = Gather(%x, %i) {axis = 0} return %y }"
    with pytest.raises(AssertionError, match=str(2**32 + 1)):
        harness.run_model(
            tmp_path, model, [np.zeros(3, np.float32), np.array([0, 2**32 + 1])], "vulkan"
        )


NORM = """graph @main(%x: f32[n, 4096], %g: f32[4096], %b: f32[4096], %r: f32[n, 4096]) {
  %s = Add(%x, %r) %y = LayerNorm(%s, %g, %b) return %y }"""


def test_emit_keeps_to_the_limits(tmp_path):
    def most(*options):
        folder = tmp_path / str(len(options))
        expander("emit", write_model(tmp_path, NORM), "--backend", "vulkan", "-o", folder, *options)
        sources = [path.read_text() for path in folder.glob("*.comp")]
        threads = [int(re.search(r"local_size_x = (\d+)", text)[1]) for text in sources]
        slots = [int(n) for text in sources for n in re.findall(r"binding = (\d+)", text)]
        return max(threads), max(slots) + 1

    assert most() == (256, 5)
    assert most("--limits", "minimum") == (128, 4)
    assert most("--limits=minimum, maxComputeWorkGroupInvocations=1024") == (256, 4)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ("shaderInt46=1", "did you mean shaderInt64"),
        ("shaderInt64=maybe", "must be true or false"),
        ("maxComputeSharedMemorySize=16", "at least 16384"),
    ],
)
def test_a_wrong_limit_is_named(tmp_path, limits, message):
    options = ("--backend", "vulkan", "--print", "source", "--limits", limits)
    assert message in expander("emit", write_model(tmp_path, NORM), *options, status=1).stderr


def test_a_plan_for_the_minimum_runs_there_and_another_says_what_it_needs(tmp_path, driver):
    source, plan = write_model(tmp_path, NORM), tmp_path / "norm.xplan"
    env = os.environ | dict.fromkeys(("VK_DRIVER_FILES", "VK_ICD_FILENAMES"), str(driver))
    run = ("bench", plan, "--dim", "n=3", "--runs", 1)
    expander("compile", source, "--backend", "vulkan", "-o", plan)
    assert "5 buffers in a kernel (it has 4)" in expander(*run, status=1, env=env).stderr
    expander("compile", source, "--backend", "vulkan", "-o", plan, "--limits", "minimum")
    expander(*run, env=env)
