"""ONNX ops that combine elements along axes."""

import numpy as np
from op_harness import Case, Misuse, bools, f16, f32, fixed, floats, i32, i64, ints
from op_oracles import onnx_case


def reductions():
    x = floats(2, 3, 4, low=0.1)
    for name in ("Sum", "Prod", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSum"):
        yield onnx_case(f"onnx.Reduce{name}", [x, [-1, 0]], keepdims=0)
    yield onnx_case("onnx.ReduceLogSumExp", [x], axes=[1], opset=13)
    yield onnx_case("onnx.ReduceSum", [x, fixed(np.array([], i64))])
    yield Case("onnx.ReduceL2", [-x], x, noop_with_empty_axes=1)
    yield onnx_case("onnx.ReduceL2", [ints(3, 4), [1]], runtime=True)
    yield onnx_case("onnx.ReduceMean", [ints(3, 4), [1]], runtime=True)
    yield onnx_case("onnx.ReduceMin", [bools(4, 2), [1]])
    yield Case("onnx.ReduceMax", [bools(2, 0), [1]], np.zeros((2, 1), bool))
    yield Case("onnx.ReduceLogSum", [np.full(4, 60000, f16)], np.log([240000]).astype(f16))
    yield Misuse("onnx.ReduceSum", [x, [3]], "axis 3 is out of range")
    yield Misuse("onnx.ReduceSum", [x, [1.0]], "axes must be integers")

    ties = ints(3, 6, low=0, high=2)
    yield onnx_case("onnx.ArgMax", [ties], axis=-1, select_last_index=1)
    yield onnx_case("onnx.ArgMin", [ties], keepdims=0)


def softmaxes():
    x = floats(2, 3, 4)
    yield onnx_case("onnx.Softmax", [x], opset=13, axis=1, runtime=True)
    for name in ("Softmax", "LogSoftmax", "Hardmax"):
        yield onnx_case(f"onnx.{name}", [x], opset=11, runtime=True)
    yield onnx_case("onnx.Hardmax", [np.array([[1, 3, 3], [2, 2, 2]], f32)])


def others():
    x = floats(3, 4)
    yield onnx_case("onnx.CumSum", [x, i32.type(-1)], exclusive=1, reverse=1)
    yield onnx_case("onnx.CumProd", [x, 0], exclusive=1, opset=26)
    yield Misuse("onnx.CumSum", [x, [0, 1]], "axis must be one integer")
    yield onnx_case("onnx.Einsum", [x, floats(4, 2)], equation="ij,jk->ki")
    yield onnx_case("onnx.Det", [floats(2, 3, 3)])


def cases():
    for group in (reductions, softmaxes, others):
        yield from group()
