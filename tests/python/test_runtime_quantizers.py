"""Runs the files that ONNX Runtime's own quantisers write."""

import harness
import numpy as np
import pytest
from onnx_files import assert_same, export, ops_in, parse, run_in_ort
from onnxruntime import quantization

import onnx

RECURRENT = """g (int64[n] ids) => (float[n, 1, 1, 8] y) <int64[1] axis = {1}> {
  e = Gather (table, ids) h = MatMul (e, w) u = Unsqueeze (h, axis)
  y = LSTM <hidden_size = 8> (u, lw, lr) }"""
CONVOLUTIONAL = """g (float[1, 3, 8, 8] x, bool[3] c) => (float[1, 5] y) {
  a = Conv (x, w) b = LeakyRelu (a) s = Sigmoid (b) m = Mul (s, b) d = Add (m, a)
  f = AveragePool <kernel_shape = [2, 2], strides = [2, 2]> (d)
  k = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (d)
  p = Where (c, f, k) j = Concat <axis = 1> (p, f) q = GlobalAveragePool (j) h = Flatten (q)
  i = Gemm (h, dense) y = Softmax (i) }"""


def normal(*shape):
    return np.random.default_rng(shape).normal(0, 0.3, shape).astype(np.float32)


def with_weights(folder, text, **shapes):
    model = parse(text)
    for name, shape in shapes.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(normal(*shape), name))
    return harness.write_model(folder, model)


def assert_runs_as_in_the_runtime(path, inputs, ops):
    model = onnx.load(path)
    assert ops <= set(ops_in(model))
    expected = run_in_ort(model, *inputs)
    assert_same(harness.run_model(path.parent, path, inputs, "interp"), expected)
    kept = [part for op in ops for part in ("--keep", f"com.microsoft.{op}")]
    assert_same(run_in_ort(export(path.parent, path, *kept), *inputs), expected)


@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamic(tmp_path, per_channel):
    source = with_weights(tmp_path, RECURRENT, table=(9, 6), w=(6, 5), lw=(1, 32, 5), lr=(1, 32, 8))
    path = tmp_path / "quantized.onnx"
    quantization.quantize_dynamic(source, path, per_channel=per_channel, reduce_range=True)
    assert_runs_as_in_the_runtime(path, [np.array([3, 8, 0, 3])], {"DynamicQuantizeLSTM"})


def test_static(tmp_path):
    feeds = {"x": normal(1, 3, 8, 8), "c": np.array([True, False, True])}

    class Calibration(quantization.CalibrationDataReader):
        batches = iter([feeds])

        def get_next(self):
            return next(self.batches, None)

    source = with_weights(tmp_path, CONVOLUTIONAL, w=(4, 3, 3, 3), dense=(8, 5))
    path = tmp_path / "quantized.onnx"
    quantization.quantize_static(
        source,
        path,
        Calibration(),
        quant_format=quantization.QuantFormat.QOperator,
        activation_type=quantization.QuantType.QUInt8,
        reduce_range=True,
        extra_options={"ForceQuantizeNoInputCheck": True},
    )
    assert_runs_as_in_the_runtime(path, list(feeds.values()), {"QLinearSoftmax", "QLinearWhere"})
