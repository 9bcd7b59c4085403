"""The kernel cache and the C compiler, as processes meet them."""

import os
import random
import signal
import stat
import subprocess
import time

import numpy as np
import pytest
from harness import EXPANDER, ROOT, Cases, expander

GRAPH = """graph @main(%x: f32[n, 4]) {{
  %scaled = Mul(%x, f32[]({factor}.0))
  %y = ReduceSum(%scaled) {{axis = [1]}}
  return %y
}}"""


@pytest.fixture
def suite(tmp_path):
    """A folder of cases that need a kernel each."""
    cases = Cases(tmp_path / "cases")
    x = np.arange(8, dtype=np.float32).reshape(2, 4)
    for factor in range(2, 8):
        cases.add(f"times{factor}", GRAPH.format(factor=factor), [x], [(x * factor).sum(1)])
    return tmp_path / "cases"


def environment(**settings):
    ours = ("EXPANDER_CACHE_DIR", "XDG_CACHE_HOME")
    kept = {name: value for name, value in os.environ.items() if name not in ours}
    return kept | {name: str(value) for name, value in settings.items()}


def check(suite, **settings):
    assert "6 passed, 0 failed" in expander("test", suite, env=environment(**settings)).stdout


def test_a_warm_cache_builds_nothing(suite, tmp_path):
    cache = tmp_path / "cache"
    check(suite, EXPANDER_CACHE_DIR=cache)
    files = {path: path.stat().st_ino for path in cache.iterdir()}
    check(suite, EXPANDER_CACHE_DIR=cache)
    assert len(files) == 6
    assert files == {path: path.stat().st_ino for path in cache.iterdir()}
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700


def test_other_flags_get_other_entries(suite, tmp_path):
    cache = tmp_path / "cache"
    check(suite, EXPANDER_CACHE_DIR=cache)
    check(suite, EXPANDER_CACHE_DIR=cache, EXPANDER_CFLAGS="-O1")
    assert len(list(cache.iterdir())) == 12


def test_damaged_and_swapped_entries_are_built_again(suite, tmp_path):
    cache = tmp_path / "cache"
    check(suite, EXPANDER_CACHE_DIR=cache)
    paths = sorted(cache.iterdir())
    data = [path.read_bytes() for path in paths]
    flipped = data[2][:-3000] + bytes(byte ^ 0xFF for byte in data[2][-3000:])
    for path, damaged in zip(paths, [b"", data[1][:-100], flipped, data[4], data[3]], strict=False):
        path.write_bytes(damaged)
    check(suite, EXPANDER_CACHE_DIR=cache)


def test_a_home_that_cannot_hold_a_cache_still_works(suite, tmp_path):
    # A file stops even root from making a folder.
    (tmp_path / "home").write_text("")
    check(suite, HOME=tmp_path / "home")


@pytest.mark.parametrize("mode", [0o777, 0o755])
def test_a_folder_that_others_can_enter_holds_no_entry_itself(suite, tmp_path, mode):
    cache = tmp_path / "cache"
    cache.mkdir()
    cache.chmod(mode)
    check(suite, EXPANDER_CACHE_DIR=cache)
    (own,) = cache.iterdir()
    assert stat.S_IMODE(own.stat().st_mode) == 0o700


def test_the_oldest_entries_go_when_the_cache_is_full(suite, tmp_path):
    cache = tmp_path / "cache"
    cache.mkdir(mode=0o700)
    old, *others = ["0123456789abcdef.kernel", "notes.txt", "my.kernel", "my.kernel.cu"]
    for name in (old, *others):
        (cache / name).write_bytes(bytes(2 << 20))
        os.utime(cache / name, (0, 0))
    check(suite, EXPANDER_CACHE_DIR=cache, EXPANDER_CACHE_MB=1)
    assert not (cache / old).exists()
    assert all((cache / name).exists() for name in others)
    assert len(list(cache.iterdir())) == 6 + len(others)


def test_a_limit_that_is_no_number_is_refused(suite):
    env = environment(EXPANDER_CACHE_MB="2G")
    done = expander("bench", next(suite.glob("*/model.xir")), status=1, env=env)
    assert "EXPANDER_CACHE_MB must be a whole number" in done.stderr


def test_eight_processes_share_an_empty_cache_while_some_are_killed(suite, tmp_path):
    settings = {"EXPANDER_CACHE_DIR": tmp_path / "cache", "TMPDIR": tmp_path}
    options = {"env": environment(**settings), "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([EXPANDER, "test", suite], **options) for _ in range(8)]
    delays = random.Random(0)
    for victim in processes[:4]:
        time.sleep(delays.uniform(0.02, 0.3))
        victim.send_signal(signal.SIGKILL)
    outputs = [process.communicate()[0] for process in processes]
    assert all("6 passed, 0 failed" in output for output in outputs[4:])
    check(suite, **settings)


def test_without_a_compiler_the_error_names_the_interpreter(suite, tmp_path):
    env = environment(PATH=tmp_path, EXPANDER_CC="")
    done = expander("bench", next(suite.glob("*/model.xir")), status=1, env=env)
    assert "needs a C compiler" in done.stderr
    assert "--backend interp" in done.stderr


@pytest.mark.parametrize("isa", ["", "avx2", "portable"])
def test_clang_builds_the_narrowest_vectors_too(tmp_path, isa):
    cases = Cases(tmp_path / "cases")
    for dtype, name in [(np.int8, "i8"), (np.float16, "f16")]:
        for wide_dtype, wide in [(np.float32, "f32"), (np.float64, "f64")]:
            x, y = np.arange(99).astype(dtype), np.ones(99, wide_dtype)
            graph = f"""graph @main(%x: {name}[n], %y: {wide}[n]) {{
              %wide = Cast(%x) {{dst_type = {wide}}}
              %sum = Add(%wide, %y)
              %z = Cast(%sum) {{dst_type = {name}}}
              return %z
            }}"""
            cases.add(name, graph, [x, y], [x + dtype(1)])
    env = os.environ | {"EXPANDER_CC": "clang-19", "EXPANDER_CPU_ISA": isa}
    assert "4 passed" in expander("test", tmp_path / "cases", env=env).stdout


def test_what_a_failing_compiler_leaves_is_never_cached(suite, tmp_path):
    compiler = tmp_path / "cc"
    env = environment(EXPANDER_CC=compiler, EXPANDER_CACHE_DIR=tmp_path / "cache")
    for script, cause in [
        ("kill -9 $$", "killed by signal 9"),
        ('while [ "$1" != -o ]; do shift; done; echo >"$2"', "cannot load a kernel"),
    ]:
        compiler.write_text(f"#!/bin/sh\n{script}\n")
        compiler.chmod(0o700)
        assert cause in expander("bench", next(suite.glob("*/model.xir")), status=1, env=env).stderr
    assert not list((tmp_path / "cache").iterdir())


def test_a_process_that_is_refused_threads_does_without(tmp_path):
    library = tmp_path / "few_threads.so"
    source = ROOT / "tests/runtime/stand_ins/few_threads.c"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    cases = Cases(tmp_path / "cases")
    x = np.ones((600, 700), np.float32)
    graph = """graph @main(%x: f32[600, 700]) {
      %rows = ReduceSum(%x) {axis = [1], keepdims = false}
      %columns = ReduceSum(%x) {axis = [0], keepdims = false}
      %all = ReduceSum(%x) {keepdims = false}
      return %rows, %columns, %all
    }"""
    cases.add("sums", graph, [x], [x.sum(1), x.sum(0), x.sum()])
    env = environment(LD_PRELOAD=library, EXPANDER_CACHE_DIR=tmp_path / "cache")
    assert "1 passed" in expander("test", tmp_path / "cases", env=env).stdout
