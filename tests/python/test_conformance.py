"""Runs the outside suites on each backend: exported models, field cases and ONNX's own tests."""

import tomllib
from pathlib import Path

import harness
import pytest

DEBIAN = Path("/usr/share/libonnx-testdata/data")
NODE_CASES = harness.SHARED / "onnx-node" if harness.SHARED.is_dir() else DEBIAN / "node"
# PyTorch's and ONNX's small models are mostly of opset 6, which the node cases no longer cover.
OLD_MODELS = [DEBIAN / name for name in ("pytorch-converted", "pytorch-operator", "simple")]
LISTS = tomllib.loads(Path(__file__).with_name("conformance_refusals.toml").read_text())

# The GPU backends are emulated on the CPU here, so they run one case in this many.
SAMPLING = {"vulkan": 8, "metal": 8}


def refusals(backend):
    """By case, a text that the reason for its refusal contains."""
    return {
        case: group["reason"]
        for group in LISTS["refused"]
        if backend in group.get("backends", [backend])
        for case in group["cases"]
    }


def check(suite, backend, every=1):
    """Each case must pass, unless it is listed: then it must be refused, for the listed reason."""
    malformed = LISTS["malformed_in_debian"] if suite.is_relative_to(DEBIAN) else []
    folders = sorted(model.parent for model in suite.glob("*/model.onnx"))
    folders = [folder for folder in folders if folder.name not in malformed][::every]
    assert folders, f"{suite} holds no cases"
    verdicts = harness.check_folders(folders, backend)
    assert sorted(verdicts) == sorted(folder.name for folder in folders)

    listed, faults = refusals(backend), []
    for case, verdict in verdicts.items():
        if case not in listed:
            if verdict.status != "PASS":
                faults.append(f"{verdict.status} {case}: {verdict.reason}")
        elif verdict.status == "PASS":
            faults.append(f"{case} passes now: take it off the list of refusals")
        elif verdict.status != "SKIP" or listed[case] not in verdict.reason:
            faults.append(f"{case} should be refused with {listed[case]!r}, but gives {verdict}")
    assert not faults, "\n".join([f"{len(faults)} of {len(verdicts)} cases", *faults])


@harness.needs_shared
@pytest.mark.parametrize("suite", ["models", "field"])
def test_shared_suite(suite, backend):
    check(harness.SHARED / suite, backend)


def test_onnx_node_cases(backend):
    check(NODE_CASES, backend, SAMPLING.get(backend, 1))


@pytest.mark.parametrize("suite", OLD_MODELS, ids=lambda suite: suite.name)
def test_models_of_old_opsets(suite, backend):
    check(suite, backend, SAMPLING.get(backend, 1))
