"""The Vulkan and Metal devices: choosing one, what it is asked to do, and each way to fail."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, EXPANDER, ROOT, expander, write_model

STAND_INS = ROOT / "tests/runtime/stand_ins"
METAL_CPP = Path(
    os.environ.get("EXPANDER_METAL_CPP_DIR", BUILD / "metal-cpp/mlx/include/metal_cpp")
)

ADD = "graph @main(%x: f32[n]) { %y = Add(%x, %x) return %y }"
ADD_F64 = ADD.replace("f32", "f64")
# Each product is a kernel. The first two are independent, and the third needs both.
PRODUCTS = """graph @main(%x: f32[n, 8], %y: f32[8, n], %w: f32[8, 8]) {
  %a = MatMul(%x, %w)
  %b = MatMul(%w, %y)
  %c = MatMul(%a, %b)
  return %c
}"""


def bench(folder, model, backend, *options, status=0, **settings):
    path = write_model(folder, model)
    options = ("--backend", backend, "--dim", "n=1500", "--runs", 1, *options)
    return expander("bench", path, *options, status=status, env=os.environ | settings)


def products_of_size(n):
    random = np.random.default_rng(n)
    x, y, w = (random.integers(-3, 4, s).astype(np.float32) for s in [(n, 8), (8, n), (8, 8)])
    return [x, y, w], [(x @ w) @ (w @ y)]


@pytest.fixture(scope="module")
def stand_in_loader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loader")
    real = subprocess.check_output(["cc", "-print-file-name=libvulkan.so.1"], text=True).strip()
    source, library = STAND_INS / "vulkan_loader.c", folder / "libvulkan.so.1"
    flags = ["-shared", "-fPIC", "-Wall", "-Werror", f'-DREAL_LOADER="{real}"']
    subprocess.run(["cc", *flags, source, "-o", library], check=True)
    return folder


@pytest.fixture
def play(stand_in_loader, monkeypatch):
    """Puts the stand-in loader in place. The result chooses its fault."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(stand_in_loader))
    return lambda fault: monkeypatch.setenv("VULKAN_FAULT", fault)


def calls_in(done, *kinds):
    return [kind for kind in re.findall(r"^call: (\w+)$", done.stderr, re.M) if kind in kinds]


def test_devices_lists_each_backend():
    listed = dict(re.findall(r"^(\w+) +0: (.+)$", expander("devices").stdout, re.M))
    assert list(listed) == ["cpu", "vulkan", "metal"]
    assert "emulated" in listed["metal"]


@pytest.mark.parametrize("backend", ["vulkan", "metal"])
def test_device_is_chosen_by_index_or_name(tmp_path, backend):
    name = re.search(rf"^{backend} +0: (.+)$", expander("devices").stdout, re.M)[1]
    for choice in ("0", name[1:6].upper()):
        assert f"device: {name}" in bench(tmp_path, ADD, backend, "--device", choice).stdout
    for choice in ("57", "abacus"):
        done = bench(tmp_path, ADD, backend, "--device", choice, status=1)
        assert f'there is no device "{choice}"; the choices are 0: {name}' in done.stderr


def test_program_does_not_link_against_vulkan():
    assert "vulkan" not in subprocess.check_output(["ldd", EXPANDER], text=True)


def test_unusable_loader(tmp_path):
    (tmp_path / "libvulkan.so.1").write_text("not a library")
    done = bench(tmp_path, ADD, "vulkan", status=1, LD_LIBRARY_PATH=str(tmp_path))
    assert "install libvulkan1" in done.stderr
    bench(tmp_path, ADD, "interp", LD_LIBRARY_PATH=str(tmp_path))


def test_no_driver(tmp_path, monkeypatch):
    for variable in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"):
        monkeypatch.setenv(variable, str(tmp_path / "none.json"))
    assert "no Vulkan 1.2 driver was found" in bench(tmp_path, ADD, "vulkan", status=1).stderr
    assert re.search(r"^vulkan none: .*no Vulkan 1.2 driver", expander("devices").stdout, re.M)


@pytest.mark.parametrize(
    ("fault", "model", "message"),
    [
        ("full", ADD, "cannot allocate .*: the device is out of memory"),
        ("small buffers", ADD, "a tensor of 6000 bytes is past the limit of .*, which is 4096"),
        ("no f64", ADD_F64, "f64"),
    ],
)
def test_vulkan_names_the_cause(tmp_path, play, fault, model, message):
    play(fault)
    assert re.search(message, bench(tmp_path, model, "vulkan", status=1).stderr)


def test_lost_device_is_reported_and_then_opened_again(cases, play):
    play("lost once")
    names = [cases.add(name, PRODUCTS, *products_of_size(3)) for name in ("first", "second")]
    verdicts = cases.verdicts("vulkan")
    assert "the device was lost" in verdicts[names[0]].reason
    assert [verdicts[name].status for name in names] == ["FAIL", "PASS"]


def test_validation_finds_a_missing_barrier(tmp_path, play):
    play("no barriers")
    done = bench(tmp_path, PRODUCTS, "vulkan", status=1)
    assert re.search("Vulkan validation: .*READ.AFTER.WRITE", done.stderr)


def test_barriers_stand_only_between_dependent_kernels(cases, play):
    name = cases.add("products", PRODUCTS, *products_of_size(5))
    done = expander("test", cases.folder / name, "--backend", "vulkan")
    assert calls_in(done, "dispatch", "barrier") == ["dispatch", "dispatch", "barrier", "dispatch"]


def test_only_new_sizes_are_recorded_again_and_none_builds_a_pipeline(cases, play):
    first, *more = (products_of_size(n) for n in (5, 5, 5, 70))
    for name in ("one", "another"):
        cases.add(name, PRODUCTS, *first, more_data=more)
    calls = calls_in(expander("test", cases.folder, "--backend", "vulkan"), "pipeline", "dispatch")
    assert calls[calls.index("dispatch") :] == ["dispatch"] * 3 * 2 * 2


def test_sizes_that_do_not_fit_in_push_constants(cases, play):
    play("few push constants")
    cases.add("products", PRODUCTS, *products_of_size(5), more_data=[products_of_size(9)])
    cases.assert_pass("vulkan")


@pytest.mark.parametrize("backend", ["vulkan", "metal"])
def test_kernels_are_cached_and_a_damaged_cache_is_rebuilt(tmp_path, cases, monkeypatch, backend):
    monkeypatch.setenv("EXPANDER_CACHE_DIR", str(tmp_path / "cache"))
    x = np.arange(5, dtype=np.float32)
    cases.add("add", ADD, [x], [x + x])

    def entries_after_a_run():
        cases.assert_pass(backend)
        return {path: path.stat().st_ino for path in (tmp_path / "cache").iterdir()}

    built = entries_after_a_run()
    assert built
    assert entries_after_a_run() == built
    for path in built:
        path.write_bytes(path.read_bytes()[:-9])
    assert not entries_after_a_run().items() & built.items()


def test_metal_refuses_f64(tmp_path):
    assert "f64" in bench(tmp_path, ADD_F64, "metal", status=1).stderr


def test_emulator_asks_for_clang(tmp_path):
    done = bench(tmp_path, ADD, "metal", status=1, PATH=str(tmp_path))
    assert "Metal is emulated on this system, which needs clang" in done.stderr


@pytest.mark.skipif(not METAL_CPP.is_dir(), reason="Apple's metal-cpp headers are not there")
def test_apple_host_type_checks_against_metal_cpp(tmp_path):
    for header in [
        "CoreFoundation/CoreFoundation.h",
        "IOSurface/IOSurfaceRef.h",
        "TargetConditionals.h",
        "dispatch/dispatch.h",
        "mach/mach.h",
        "objc/message.h",
        "objc/runtime.h",
    ]:
        (tmp_path / header).parent.mkdir(exist_ok=True)
        (tmp_path / header).write_text(f'#include "{STAND_INS / "apple_system.h"}"\n')
    flags = ["-std=c++20", "-fblocks", "-fsyntax-only", "-Wall", "-Wextra", "-Werror"]
    flags += ["-Wno-missing-field-initializers", "-isystem", tmp_path, "-isystem", METAL_CPP]
    flags += ["-I", ROOT / "include", "-I", ROOT / "src", "-isystem", "/usr/lib/llvm-19/include"]
    source = ROOT / "src/runtime/metal/apple_device.cc"
    done = subprocess.run(["clang++-19", *flags, source], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
