"""`expander compile`, and the saved plans that `run`, `test`, `bench` and the C library take."""

import os
import platform
import re
import resource
import shutil
import subprocess

import numpy as np
import pytest
from harness import (
    BACKENDS,
    BUILD,
    EVERYTHING,
    ROOT,
    SHARED,
    expander,
    needs_shared,
    sample,
    write_model,
    write_tensors,
)

STORED = ROOT / "tests/plan/stored"
ON_X86_LINUX = (platform.machine(), platform.system()) == ("x86_64", "Linux")
with_kernels = pytest.mark.parametrize("backend", [b for b in BACKENDS if b != "interp"])
on_x86_linux = pytest.mark.skipif(not ON_X86_LINUX, reason="needs x86-64 Linux")

WEIGHT = np.arange(64 * 48, dtype=np.float32).reshape(64, 48) % 7 - 3
LAYER = f"""graph @main(%x: f32[n, 64]) {{
  %y = MatMul(%x, f32[64, 48]({", ".join(map(str, WEIGHT.flat))}))
  return %y
}}"""


def bare(tmp_path):
    """No compiler, no cache, and nowhere to write."""
    nowhere = str(tmp_path / "nowhere")
    return os.environ | {"PATH": "", "EXPANDER_CACHE_DIR": nowhere, "TMPDIR": nowhere}


def compiled(tmp_path, model, *options):
    source = write_model(tmp_path, model)
    expander("compile", source, "-o", tmp_path / "model.xplan", *options)
    source.unlink()
    return tmp_path / "model.xplan"


def run_plan(plan, inputs, *options, **settings):
    files = write_tensors(plan.parent, "input", inputs)
    out = plan.parent / "out"
    expander("run", plan, "--input", *files, "-o", out, *options, **settings)
    return [np.load(path) for path in sorted(out.iterdir())]


@needs_shared
@with_kernels
def test_models_pass_with_no_compiler_cache_or_model(tmp_path, backend):
    models = sorted(path.parent for path in SHARED.glob("models/*/model.onnx"))
    if not EVERYTHING:
        models = sample([m for m in models if m.name in ("greedy_loop", "llama_kv")], backend)
    for model in models:
        case = tmp_path / "cases" / model.name
        shutil.copytree(model, case, ignore=shutil.ignore_patterns("model.*"))
        case.chmod(0o755)
        state = ["--state", "auto"] if "kv" in model.name else []
        plan = case / "model.xplan"
        expander("compile", model / "model.onnx", "-o", plan, "--backend", backend, *state)
    # Metal's emulator builds the plan's text with clang.
    env = None if backend == "metal" else bare(tmp_path)
    done = expander("test", tmp_path / "cases", env=env)
    assert f"{len(models)} passed, 0 failed, 0 skipped" in done.stdout
    assert not (tmp_path / "nowhere").exists()


@pytest.mark.parametrize("backend", [b for b in BACKENDS if b in ("cpu", "vulkan")])
def test_a_stored_plan_of_version_1_still_runs(tmp_path, backend):
    if backend == "cpu" and not ON_X86_LINUX:
        pytest.skip("it holds machine code for x86-64 Linux")
    weight = np.array([[1, 2, 0, -1], [0, 1, 3, 2], [-2, 0, 1, 1], [4, -1, 2, 0]], np.float32)
    rng = np.random.default_rng(0)
    for i, (n, past, index, trips, keep) in enumerate([(3, 0, 0, 2, 4), (1, 5, 5, 3, 2)]):
        x = rng.permutation(4 * n).reshape(n, 4).astype(np.float32)
        cache = rng.integers(0, 9, (2, past, 2)).astype(np.float32)
        rows = np.concatenate([cache, (x @ weight).reshape(2, n, 2)], axis=1)
        chosen = rows[:, index] * (1 if index == 0 else trips + 1)
        data = tmp_path / f"test_data_set_{i}"
        write_tensors(data, "input", [x, cache, index, trips, [keep]])
        write_tensors(data, "output", [chosen, rows, np.argsort(-x)[:, :keep]])
    plan = STORED / f"version_1_{backend}.xplan"
    assert "1 passed" in expander("test", plan, tmp_path, env=bare(tmp_path)).stdout

    write_tensors(data, "input", [x, cache, 6, trips, [keep]])
    assert "index 6 is out of range for size 6" in expander("test", plan, tmp_path, status=1).stdout
    write_tensors(data, "input", [x.repeat(9, axis=0), cache, 0, trips, [keep]])
    assert "where n <= 8, but n is 9" in expander("test", plan, tmp_path, status=1).stdout


def test_an_input_whose_value_the_model_stores_becomes_state(tmp_path):
    text = """graph @main(%x: f32[2], %total: f32[2])
        metadata {initial_state = [["total", f32[2](10, 20)]]} {
      %next = Add(%total, %x)
      update %total = %next
      return %x
    }"""
    plan, x = compiled(tmp_path, text), np.array([1, 2], np.float32)
    np.testing.assert_array_equal(run_plan(plan, [x]), [x, [11, 22]])
    np.testing.assert_array_equal(run_plan(plan, [x, x]), [x, [2, 4]])


@with_kernels
def test_weights_are_packed_ahead_and_any_size_runs(tmp_path, backend):
    plan = compiled(tmp_path, LAYER, "--backend", backend, "--precision", "f16")
    assert b'"once":true' not in plan.read_bytes()
    for rows in (0, 37):
        x = np.arange(rows * 64, dtype=np.float32).reshape(rows, 64) % 5
        np.testing.assert_array_equal(run_plan(plan, [x])[0], x @ WEIGHT)
    assert "kernels: 1" in expander("bench", plan, "--dim", "n=2", "--runs", "1").stdout


@on_x86_linux
def test_a_plan_can_be_built_for_a_level_that_this_processor_lacks(tmp_path):
    poor = os.environ | {"EXPANDER_CPU_ISA": "portable"}
    source, plan = write_model(tmp_path, LAYER), tmp_path / "model.xplan"
    expander("compile", source, "-o", plan, "--isa", "avx2", env=poor)
    message = expander("bench", plan, status=1, env=poor).stderr
    assert "model.xplan: the plan needs a processor with avx2, and this one has portable" in message
    if "128-bit" not in expander("devices").stdout:
        x = np.ones((3, 64), np.float32)
        np.testing.assert_array_equal(run_plan(plan, [x])[0], x @ WEIGHT)
    assert "avx512" in expander("compile", source, "-o", plan, "--isa", "sse", status=1).stderr


def test_a_failed_save_leaves_the_old_plan(tmp_path):
    plan = compiled(tmp_path, LAYER)
    before = plan.read_bytes()
    source = write_model(tmp_path, LAYER)

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) - 1, len(before) - 1))

    done = expander("compile", source, "-o", plan, status=1, preexec_fn=limit_files)
    assert "model.xplan: cannot write" in done.stderr
    assert "cannot take the place" in expander("compile", source, "-o", source, status=1).stderr
    assert plan.read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.xir", "model.xplan"]


def test_a_plan_is_refused_by_name_where_it_cannot_serve(tmp_path):
    plan = compiled(tmp_path, LAYER)
    for arguments, status, cause in [
        (["expand", plan], 1, "model.xplan: a plan holds no graph"),
        (["bench", plan, "--backend", "vulkan"], 1, "the plan is for the backend cpu"),
        (["bench", plan, "--precision", "f16"], 2, "compiled already"),
        (["bench", plan, "--seed", "1"], 2, "compiled already"),
    ]:
        assert cause in expander(*arguments, status=status).stderr
    plan.write_bytes(plan.read_bytes()[:-300])
    assert "model.xplan: the plan is truncated" in expander("bench", plan, status=1).stderr


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ("cach=all", 'there is no input "cach"; did you mean cache?'),
        ("cache=al", 'there is no output "al"; did you mean all?'),
        ("cache=all", 'so the output "all", which is f32[5], cannot replace it'),
        ("auto", "no output appends to an input"),
    ],
)
def test_state_that_cannot_be_kept_is_refused(tmp_path, state, cause):
    text = (
        "graph @main(%cache: f32[4], %x: f32[1]) {%all = Concat(%cache, %x) {axis = 0} return %all}"
    )
    arguments = ["compile", write_model(tmp_path, text), "-o", tmp_path / "a.xplan"]
    assert cause in expander(*arguments, "--state", state, status=1).stderr


def test_an_input_that_an_op_needs_is_fixed_and_no_longer_taken(tmp_path):
    text = "graph @main(%perm: i64[2], %x: f32[n, 2]) { %y = Transpose(%x, %perm) return %y }"
    source = write_model(tmp_path, text)
    assert "--const" in expander("compile", source, "-o", tmp_path / "a.xplan", status=1).stderr
    np.save(tmp_path / "perm.npy", np.array([1, 0]))
    plan = compiled(tmp_path, text, "--const", f"perm={tmp_path / 'perm.npy'}")
    x = np.arange(6, dtype=np.float32).reshape(3, 2)
    np.testing.assert_array_equal(run_plan(plan, [x])[0], x.T)


def test_the_c_library_holds_none_of_the_compiler():
    library = BUILD / "lib/libexpander_c.so"
    needed = subprocess.run(["ldd", library], capture_output=True, text=True, check=True).stdout
    assert not re.search("expander_|protobuf|onnx|glslang|SPIRV", needed)
    symbols = subprocess.run(["nm", "-C", library], capture_output=True, text=True, check=True)
    assert "expander_run" in symbols.stdout
    assert not re.search("glslang|protobuf|MakePlan|Tracer|NativeCompiler", symbols.stdout)
