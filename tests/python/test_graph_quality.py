"""What `expand` leaves of real models: few nodes, whole composites, and quantisation."""

from collections import Counter

import numpy as np
import onnxruntime as ort
import pytest
import torch
from harness import SHARED, expander, needs_shared, write_model
from torch.nn import functional

import onnx

pytestmark = needs_shared
MODELS = SHARED / "models"


def lowered(tmp_path, source, *options):
    expander("expand", source, "-o", tmp_path / "out.onnx", *options)
    return onnx.load(tmp_path / "out.onnx")


def ops_in(model):
    return Counter(node.op_type for node in model.graph.node)


ONES = "f32[64](" + ", ".join(["1.5"] * 64) + ")"
# The op, the most nodes that it may take, and PyTorch's function.
PLAIN = [
    (
        f"LayerNormalization(%x, {ONES}, {ONES})",
        11,
        lambda x: functional.layer_norm(x, [64]) * 1.5 + 1.5,
    ),
    (
        f"RMSNormalization(%x, {ONES})",
        7,
        lambda x: 1.5 * x * (x.square().mean(-1, True) + 1e-5).rsqrt(),
    ),
    ("Gelu(%x)", 16, functional.gelu),
    ('Gelu(%x) {approximate = "tanh"}', 8, lambda x: functional.gelu(x, approximate="tanh")),
    ("Erf(%x)", 14, torch.erf),
    ("GlobalAveragePool(%x)", 2, lambda x: x.mean([2, 3], True)),
    ("Softplus(%x)", 7, functional.softplus),
    ("Elu(%x)", 5, functional.elu),
    ("Elu(%x) {alpha = 1.5}", 5, lambda x: functional.elu(x, 1.5)),
    ("Selu(%x)", 6, functional.selu),
    ("Celu(%x) {alpha = 0.5}", 6, lambda x: functional.celu(x, 0.5)),
    ("LeakyRelu(%x)", 2, functional.leaky_relu),
    ("Sigmoid(%x)", 4, torch.sigmoid),
    ("Swish(%x)", 5, functional.silu),
    ("Mish(%x)", 5, functional.mish),
    ("HardSwish(%x)", 5, functional.hardswish),
    ("Softsign(%x)", 3, functional.softsign),
    ("Softmax(%x)", 5, lambda x: x.softmax(-1)),
    ("LpNormalization(%x)", 5, lambda x: functional.normalize(x, dim=-1)),
    ("Asinh(%x)", 9, torch.asinh),
]


@pytest.mark.parametrize(("op", "most", "reference"), PLAIN, ids=[row[0][:16] for row in PLAIN])
def test_plain_formulas_are_short_and_accurate(tmp_path, op, most, reference):
    source = write_model(tmp_path, f"graph @m(%x: f32[4, 8, 8, 64]) {{ %y = onnx.{op} return %y }}")
    model = lowered(tmp_path, source, "--target", SHARED / "npu.target", "--formulas", "plain")
    assert len(model.graph.node) <= most
    x = np.random.default_rng(0).normal(0, 3, (4, 8, 8, 64)).astype(np.float32)
    (y,) = ort.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    expected = reference(torch.tensor(x.tolist(), dtype=torch.float64)).tolist()
    np.testing.assert_allclose(y, expected, rtol=1e-5, atol=1e-5)


# What onnxslim 0.1.99 leaves.
@pytest.mark.parametrize(("name", "slim"), [("bert", 126), ("resnet", 37), ("lstm_tagger", 21)])
def test_no_more_nodes_are_left_than_by_onnxslim_and_names_stay(tmp_path, name, slim):
    source = onnx.load(MODELS / name / "model.onnx")
    model = lowered(tmp_path, MODELS / name / "model.onnx", "--target", "onnx")
    assert len(model.graph.node) <= slim

    def names(graph):
        layers = [n.name for n in graph.node if n.op_type in ("Conv", "LSTM", "Softmax")]
        return layers + [value.name for value in (*graph.input, *graph.output)]

    assert names(model.graph) == names(source.graph)


@pytest.mark.parametrize("name", ["bert", "gpt2"])
def test_each_norm_gelu_and_softmax_is_one_node_on_an_edge_device(tmp_path, name):
    source = MODELS / name / "model.onnx"
    sizes = ["--dim", "batch=1", "--dim", "sequence=8"]
    ops = ops_in(lowered(tmp_path, source, "--target", SHARED / "targets/edge.target", *sizes))
    assert [ops[op] for op in ("LayerNormalization", "Gelu", "Softmax")] == [5, 2, 2]
    assert ops["Exp"] == ops["Sqrt"] == 0
    assert ops["Tanh"] == (1 if name == "bert" else 0)  # That of its pooler.


@pytest.mark.parametrize("options", [["--target", "onnx"], ["--target", "onnx", "--opset", "13"]])
def test_onnx_runtime_fuses_as_many_integer_convolutions(tmp_path, options):
    def fused(model):
        settings = ort.SessionOptions()
        settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        settings.optimized_model_filepath = str(tmp_path / "fused.onnx")
        settings.add_session_config_entry("session.qdqisint8allowed", "1")
        ort.InferenceSession(model.SerializeToString(), settings)
        return ops_in(onnx.load(tmp_path / "fused.onnx"))["QLinearConv"]

    source = MODELS / "resnet_qdq_int8/model.onnx"
    assert fused(lowered(tmp_path, source, *options)) == fused(onnx.load(source)) > 0
