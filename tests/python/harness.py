"""Drives the `expander` program: single commands, and batches of cases with expected outputs."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import onnx

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("EXPANDER_BUILD_DIR", ROOT / "build")).resolve()
EXPANDER = BUILD / "bin" / "expander"
SITE = BUILD / "python" / "site"
SANITIZED = "-fsanitize" in os.environ.get("EXPANDER_CFLAGS", "")
EVERYTHING = bool(os.environ.get("EXPANDER_TEST_EVERYTHING"))
SHARED = ROOT.parent / "shared"
BACKENDS = re.findall(
    r"\w+", os.environ.get("EXPANDER_TEST_BACKENDS") or (ROOT / "tests/backends.txt").read_text()
)

# These are emulated on the CPU here, so a large suite runs only one case in this many on them.
SAMPLING = {} if EVERYTHING else {"vulkan": 12, "metal": 12}

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is not there")


def sample(cases, backend, start=0):
    """The cases to run on `backend`. Tests that share their cases give different starts."""
    step = SAMPLING.get(backend, 1)
    return cases[start % min(step, len(cases)) :: step]


def expander(*args, status=0, **options):
    """Runs the program and checks its exit status, unless that is None."""
    command = [str(part) for part in (EXPANDER, *args)]
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", check=False, **options
    )
    assert status in (None, done.returncode), (
        f"{' '.join(command)} gave status {done.returncode}\n{done.stdout[-4000:]}{done.stderr}"
    )
    return done


def write_model(folder, model):
    """Saves an ONNX model, or .xir text in which the header may be left out."""
    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(model, str):
        path = folder / "model.xir"
        path.write_text(model if model.lstrip().startswith("xir") else f"xir 1\n{model}")
    else:
        path = folder / "model.onnx"
        onnx.save(model, path)
    return path


def write_tensors(folder, stem, arrays):
    """Saves stem_0.pb, stem_1.pb, ...; any dtype of NumPy or ml_dtypes will do."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{stem}_{i}.pb" for i in range(len(arrays))]
    for path, array in zip(paths, arrays, strict=True):
        onnx.save_tensor(onnx.numpy_helper.from_array(np.asarray(array)), path)
    return paths


def run_model(folder, model, inputs, backend, *options):
    """The outputs of one run. `model` is as for `write_model`, or a path."""
    path = model if isinstance(model, Path) else write_model(folder, model)
    files = [part for file in write_tensors(folder, "input", inputs) for part in ("--input", file)]
    out = folder / "outputs"
    for stale in out.glob("*.pb"):
        stale.unlink()
    options = (*options, "--backend", backend, "--output-dir", out, "--format", "pb")
    expander("run", path, *files, *options)
    paths = [out / f"output_{i}.pb" for i in range(len(list(out.glob("*.pb"))))]
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


@dataclass(frozen=True)
class Verdict:
    status: str  # "PASS", "FAIL" or "SKIP"
    reason: str


def check_folders(folders, backend, *options):
    """The verdict of `expander test` on each case, by the name of its folder."""
    done = expander("test", *folders, "--backend", backend, *options, status=None)
    finished = re.search(r"^\d+ passed, \d+ failed, \d+ skipped$", done.stdout, re.MULTILINE)
    assert finished, f"status {done.returncode}\n{done.stdout[-2000:]}{done.stderr}"
    lines = re.findall(r"^(PASS|FAIL|SKIP) (.+?)(?:: (.*))?$", done.stdout, re.MULTILINE)
    return {Path(name).name: Verdict(status, reason) for status, name, reason in lines}


def assert_all_pass(verdicts):
    """A refusal counts as a failure here."""
    bad = [f"{v.status} {name}: {v.reason}" for name, v in verdicts.items() if v.status != "PASS"]
    assert verdicts
    assert not bad, "\n".join([f"{len(bad)} of {len(verdicts)} cases did not pass", *bad])


class Cases:
    """Case folders that go through one call of `expander test`, which is quicker than many."""

    def __init__(self, folder):
        self.folder = folder
        self.count = 0

    def add(self, name, model, inputs, outputs, *, rtol=1e-5, atol=1e-6, more_data=()):
        """`more_data` holds further (inputs, outputs) pairs. Returns the folder's name."""
        case = self.folder / "{:04}_{}".format(self.count, re.sub(r"[^\w.=-]+", "_", name)[:100])
        self.count += 1
        write_model(case, model)
        (case / "data.json").write_text(json.dumps({"rtol": rtol, "atol": atol}))
        for i, (given, expected) in enumerate([(inputs, outputs), *more_data]):
            write_tensors(case / f"test_data_set_{i}", "input", given)
            write_tensors(case / f"test_data_set_{i}", "output", expected)
        return case.name

    def verdicts(self, backend, *options):
        return check_folders([self.folder], backend, *options)

    def assert_pass(self, backend, *options):
        assert_all_pass(self.verdicts(backend, *options))
