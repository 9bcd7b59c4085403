"""Exports the outside models and conformance cases, and runs the results in ONNX Runtime."""

import json

import pytest
from harness import SHARED, needs_shared
from onnx_files import assert_same, export, ops_in, opset_of, run_session, session_for

import onnx
from onnx import numpy_helper

pytestmark = needs_shared

NPU = SHARED / "npu.target"
MODELS = sorted(path.parent for path in SHARED.glob("models/*/model.onnx"))


def tensors_in(folder, stem):
    paths = [folder / f"{stem}_{i}.pb" for i in range(len(list(folder.glob(f"{stem}_*.pb"))))]
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def assert_gives_expected_outputs(result, case):
    tolerance = {"rtol": 1e-3, "atol": 1e-7}
    if (case / "data.json").exists():
        given = json.loads((case / "data.json").read_text())
        tolerance = {key: given[key] for key in tolerance}
    session = session_for(result)
    data_sets = sorted(case.glob("test_data_set_*"))
    assert data_sets
    for data in data_sets:
        actual = run_session(session, tensors_in(data, "input"))
        assert_same(actual, tensors_in(data, "output"), **tolerance)


def assert_fits_the_npu(result):
    assert {f"onnx.{op}" for op in ops_in(result)} <= set(NPU.read_text().split())


@pytest.mark.parametrize("target", [NPU, "primitives"], ids=["npu", "primitives"])
@pytest.mark.parametrize("case", MODELS, ids=lambda case: case.name)
def test_model(tmp_path, case, target):
    source = onnx.load(case / "model.onnx", load_external_data=False)
    result = export(tmp_path, case / "model.onnx", "--target", target)
    if target == NPU:
        assert_fits_the_npu(result)
    assert opset_of(result) == opset_of(source)
    assert result.graph.input == source.graph.input
    assert [each.name for each in result.graph.output] == [each.name for each in source.graph.output]
    assert_gives_expected_outputs(result, case)
