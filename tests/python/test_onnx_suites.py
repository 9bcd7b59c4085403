"""Exports the outside models and conformance cases, and runs the results in ONNX Runtime."""

import json
import re

import pytest
from harness import SHARED, needs_shared
from onnx_files import assert_same, export, ops_in, opset_of, runner_for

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
    run = runner_for(result)
    data_sets = sorted(case.glob("test_data_set_*"))
    assert data_sets
    for data in data_sets:
        actual = run(tensors_in(data, "input"))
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
    assert [each.name for each in result.graph.output] == [
        each.name for each in source.graph.output
    ]
    assert_gives_expected_outputs(result, case)


# A case or more of each kind of op. Their sizes and axes are constants or may be read from data.
CONFORMANCE = re.compile(
    r"test_(argm.._.*example$|attention_3d_gqa$|attention_4d_causal$|averagepool_2d|basic_conv"
    r"|batchnorm_e|bitwise_(and|or|xor)_i|cast_(B?FLOAT(16)?|INT4)_to_(FLOAT|INT4|FLOAT8E5M2)$"
    r"|celu$|clip$|compress_0|constant_pad$|convtranspose$|depthtospace_example$|dequantizelinear$"
    r"|det_2d|einsum_batch|erf|expand_dim|gather|gelu_tanh_1$|gemm_all|gridsample$|gru_batchwise"
    r"|group_normalization_example$|hardmax_example|if$|layer_normalization_2d_axis1$|loop11|lrn$"
    r"|lstm_with_peepholes|matmul_|maxpool_with|mod_mixed|nonzero|pow$|quantizelinear$|range_.*delta$"
    r"|reshape_(zero|allow|neg)|resize_upsample_sizes_cubic$|scan9_sum|scatter(nd|_elements)"
    r"|slice_default_axes|softmax_large_number$|split_variable|tile$|top_k$|tril$|unique_sorted_without|where_ex)"
)
CASES = sorted(case for case in SHARED.glob("onnx-node/test_*") if CONFORMANCE.match(case.name))
# ONNX Runtime sums i64 in f64, so it loses the low bits that this case is about.
CASES += sorted(
    path.parent
    for path in SHARED.glob("field/*/model.onnx")
    if path.parent.name != "int64_reduce_large_values"
)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case_gives_its_outputs_after_export(tmp_path, case):
    assert_gives_expected_outputs(export(tmp_path, case / "model.onnx"), case)
