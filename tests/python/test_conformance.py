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


def exceptions(suite, backend):
    """By case, the status that it must have, and a text that its message contains."""
    return {
        case: harness.Verdict(status, group["reason"])
        for kind, status in (("faulty", "FAIL"), ("refused", "SKIP"))
        for group in LISTS[kind]
        if backend in group.get("backends", [backend])
        and suite.name == group.get("suite", suite.name)
        for case in group["cases"]
    }


def check(suite, backend, sampled=False, step=1):
    folders = sorted(model.parent for model in suite.glob("*/model.onnx"))
    folders = harness.sample(folders, backend) if sampled else folders
    folders = folders if harness.EVERYTHING else folders[::step]
    assert folders, f"{suite} holds no cases"
    verdicts = harness.check_folders(folders, backend)
    assert sorted(verdicts) == sorted(folder.name for folder in folders)

    listed, faults = exceptions(suite, backend), []
    for case, verdict in verdicts.items():
        wanted = listed.get(case, harness.Verdict("PASS", ""))
        if verdict.status != wanted.status or wanted.reason not in verdict.reason:
            faults.append(f"{case}: {verdict}, but the list of refusals asks for {wanted}")
    assert not faults, "\n".join([f"{len(faults)} of {len(verdicts)} cases", *faults])


@harness.needs_shared
@pytest.mark.parametrize("suite", ["models", "field"])
def test_shared_suite(suite, backend):
    # A whole model takes an emulated GPU some ten seconds to build.
    slow = suite == "models" and backend in ("vulkan", "metal")
    check(harness.SHARED / suite, backend, step=3 if slow else 1)


def test_onnx_node_cases(backend):
    check(NODE_CASES, backend, sampled=True, step=4 if backend == "cpu" else 1)


@pytest.mark.parametrize("suite", OLD_MODELS, ids=lambda suite: suite.name)
def test_models_of_old_opsets(suite, backend):
    check(suite, backend, sampled=True)
