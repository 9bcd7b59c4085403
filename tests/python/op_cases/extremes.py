"""Ops whose textbook formulas overflow on the way to a result that is in range."""

import numpy as np
from op_harness import Case, f16, f32, i64

HUGE = np.array([1e20, -1e20], f32).reshape(2, 1, 1, 1)
SIGNS = np.sign(HUGE)


def norms():
    one, zero = np.ones(1, f32), np.zeros(1, f32)
    yield Case("onnx.BatchNormalization", [HUGE, one, zero, zero, one], SIGNS, training_mode=1)
    yield Case("onnx.MeanVarianceNormalization", [HUGE], SIGNS)
    yield Case("onnx.MeanVarianceNormalization", [np.abs(HUGE) * 1e18], 0 * SIGNS)
    yield Case("ms.BatchNormStats", [HUGE, f32.type(1e-5)], (zero, one * 1e-20)).within(atol=0)
    yield Case("onnx.LRN", [HUGE], SIGNS * 1e-7, size=1).within(atol=0)


def means():
    large = np.array([3e38, 2e38, -3e38, -2e38], f32).reshape(1, 1, 4)
    halves = np.array([2.5e38, -2.5e38], f32).reshape(1, 1, 2)
    yield Case("onnx.AveragePool", [large], halves, kernel_shape=[2], strides=[2])
    for op in ("Average", "onnx.Mean"):
        yield Case(op, [large[..., ::2], large[..., 1::2]], halves)


def products():
    a = np.full((1, 1), 300, f16)
    yield Case("onnx.Gemm", [a, a], np.full((1, 1), 11250, f16), alpha=0.125, transA=1)
    yield Case("com.microsoft.FusedMatMul", [a, a], np.full((1, 1), 11250, f16), alpha=0.125)
    operands = [np.full(2, 40000, f16), np.full(1, 0.25, f16)]
    yield Case("Einsum", operands, np.full(1, 20000, f16), equation="i,j->j")


def elementwise():
    infinities = np.array([-np.inf, np.inf], f32)
    yield Case("onnx.Swish", [infinities], np.array([0, np.inf], f32), alpha=2.0)
    yield Case("LeakyRelu", [infinities], np.array([0, np.inf], f32), alpha=0.0)
    yield Case("SigmoidCrossEntropy", [infinities, np.array([0, 1], f32)], np.zeros(2, f32))
    exponents = np.array([2**24 + 1, 2**24 + 2], i64)
    yield Case("onnx.Pow", [np.full(2, -1, f32), exponents], np.array([-1, 1], f32))
    quotient = (3e38 + 3e38j) / (10 + 4j)
    operands = [np.array([3e38, 3e38], f32), np.array([10, 4], f32)]
    yield Case("ComplexDiv", operands, np.array([quotient.real, quotient.imag], f32))


def cases():
    yield from norms()
    yield from means()
    yield from products()
    yield from elementwise()
