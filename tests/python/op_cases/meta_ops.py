"""The primitives, against NumPy."""

import math

import numpy as np
from op_harness import (
    Case,
    Misuse,
    Program,
    bools,
    f16,
    f32,
    f64,
    fixed,
    floats,
    i32,
    i64,
    ints,
    u8,
)
from op_oracles import load_torch, torch_case

SPECIAL = np.array([[0.0, np.inf, -np.inf], [np.nan, 2.5, -0.5]], f32)


def unary():
    x, positive = floats(2, 3), floats(2, 3, low=0.1)
    on_any = {"Abs": np.abs, "Neg": np.negative, "Exp": np.exp, "Erf": np.vectorize(math.erf)}
    on_any |= {"Sin": np.sin, "Cos": np.cos, "Tanh": np.tanh, "Sinh": np.sinh, "Cosh": np.cosh}
    for op, formula in on_any.items():
        yield Case(op, [x], formula)
    on_positive = {"Log": np.log, "Sqrt": np.sqrt, "Rsqrt": lambda x: x**-0.5}
    for op, formula in on_positive.items():
        yield Case(op, [positive], formula)
    on_special = {"Floor": np.floor, "Round": np.rint, "Reciprocal": np.reciprocal}
    for op, formula in (on_special | {"IsInf": np.isinf, "IsNan": np.isnan}).items():
        yield Case(op, [SPECIAL], formula)
    yield Case("LogicalNot", [bools(2, 3)], np.logical_not)
    yield Case("Cast", [x], x.astype(i32), dst_type=i32)
    yield Case("Cast", [SPECIAL], SPECIAL != 0, dst_type=bool)
    yield Case("Cast", [x], x.astype(f16), dst_type=f16).exactly()
    yield Case("Bitcast", [x], x.view(i32), dst_type=i32)
    yield Misuse("Exp", [ints(2)], "expected a float operand")
    yield Misuse("Bitcast", [x], "cannot read the bits", dst_type=f64)


def binary():
    a, b = floats(2, 3), floats(3)
    arithmetic = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
    for op, formula in (arithmetic | {"Rem": np.fmod}).items():
        yield Case(op, [a, b], formula)
    ordering = {"Maximum": np.maximum, "Minimum": np.minimum, "Equal": np.equal, "Less": np.less}
    ordering |= {"LessEqual": np.less_equal, "Greater": np.greater}
    for op, formula in (ordering | {"GreaterEqual": np.greater_equal}).items():
        yield Case(op, [SPECIAL, np.array([0, 1, -1], f32)], formula)
    for op, formula in {"LogicalAnd": np.logical_and, "LogicalOr": np.logical_or}.items():
        yield Case(op, [bools(2, 3), bools(3)], formula)
    m, n = ints(2, 3), np.array([2, 3, 5], i32)
    bitwise = {"BitAnd": np.bitwise_and, "BitOr": np.bitwise_or, "BitXor": np.bitwise_xor}
    shifts = {"ShiftLeft": np.left_shift, "ShiftRight": np.right_shift}
    for op, formula in (bitwise | shifts | {"Rem": np.fmod}).items():
        yield Case(op, [m, n], formula)
    yield Case("Div", [m, n], np.trunc(m / n).astype(i32))
    yield Case("Add", [np.array([200, 7], u8), np.array([100, 1], u8)], np.array([44, 8], u8))
    yield Case("Fma", [a, b, floats(2, 1)], lambda a, b, c: a * b + c)
    yield Case("Select", [bools(2, 1), a, b], np.where)
    yield Misuse("Add", [a, m], "must share a dtype")
    yield Misuse("Add", [a, floats(4)], "do not broadcast")
    yield Misuse("Add", [a], "expected 2 operands")
    yield Misuse("Select", [a, a, a], "the condition must be bool")


def movement():
    x = floats(2, 3, 5)
    yield Case("BroadcastTo", [x[:, :1]], np.tile(x[:, :1], (4, 1, 3, 1)), shape=[4, 2, 3, 5])
    yield Case("Reshape", [x], x.reshape(-1, 6), shape=[-1, 6])
    yield Case("Transpose", [x], x.transpose(2, 0, 1), perm=[2, 0, 1])
    yield Case("StridedSlice", [x], x[1:, -1::-2], begin=[1, -1], end=[9, -9], strides=[1, -2])
    yield Case("Concat", [x, x[:, :2]], np.concatenate([x, x[:, :2]], 1), axis=-2)
    indices = np.array([[0, -1], [2, 2]])
    yield Case("Gather", [x, indices], x[:, indices], axis=1)
    padded = np.pad(x[..., 1:], [(0, 0), (1, 2), (0, 0)], constant_values=7)
    yield Case("Pad", [x, 7.0], padded, before=[0, 1, -1], after=[0, 2, 0])
    yield Case("Unfold", [x], x[..., [[0, 2], [2, 4]]], axis=2, size=2, stride=2, dilation=2)
    yield Misuse("Reshape", [x], "cannot reshape", shape=[7, 4])
    yield Misuse("Transpose", [x], "repeat an axis", perm=[0, 0, 1])
    yield Misuse("Gather", [x, np.array([3])], "out of range", axis=1)


def sizes():
    x = floats(2, 3)
    yield Case("Iota", [], np.arange(4), size=4)
    yield Case("Shape", [x], np.array([2, 3]))
    yield Case("Sizes", [], np.array([4, 5], i32), values=[4, 5], shape=[2], dtype=i32)
    yield Case("ReadSizes", [fixed([3, 2])], np.array([3, 2]))


def combining():
    x = floats(2, 3, 5)
    reductions = {"Sum": np.sum, "Prod": np.prod, "Max": np.max, "Min": np.min}
    for name, reduce in reductions.items():
        yield Case(f"Reduce{name}", [x], lambda x, f=reduce: f(x, axis=1), axis=[1])
    yield Case("ReduceSum", [x], lambda x: x.sum(keepdims=True), keepdims=True)
    yield Case("MatMul", [x, floats(4, 5)], lambda a, b: a @ b.T, transpose_b=True)
    yield torch_case(
        "Conv",
        [floats(2, 4, 7), floats(6, 2, 3)],
        lambda x, w: load_torch().conv1d(x, w, stride=2, padding=1, groups=2),
        **{"strides": [2], "dilations": [1], "pads_before": [1], "pads_after": [1], "groups": 2},
    )
    yield Case("Cumulate", [x], lambda x: np.cumsum(x, 1), axis=1, combine="add")
    yield Case("ArgSort", [ints(3, 5, high=-6)], lambda x: x.argsort(kind="stable"), axis=-1)
    rows, updates = fixed([[1], [0], [1]]), floats(3, 3, 5)
    added = x + np.stack([updates[1], updates[0] + updates[2]])
    yield Case("TensorScatterAdd", [x, rows, updates], added)
    yield Case("Scatter", [x, rows, updates], updates[1:], combine="assign")
    yield Misuse("MatMul", [x, x], "inner sizes")
    yield Misuse("ReduceSum", [x], "axis 3 is out of range", axis=[3])


def effects():
    x, y = floats(2, 3), floats(2, 3)
    yield Case("Assign", [x, y], (y, y)).with_results(1)
    branches = """
      %y = If(%x0) ^then_branch() { %t = Neg(%x1) return %t } ^else_branch() { return %x1 }
      return %y"""
    yield Program(branches, [np.array(True), x], -x)
    yield Program(branches, [np.array(False), x], x)
    doubling = """
      %y, %trips = Loop(%x0, bool[](true), %x1) ^body(%i: i64[], %go: bool[], %v: f32[2]) {
        %twice = Add(%v, %v)
        return %go, %twice, %i
      }
      return %y, %trips"""
    yield Program(doubling, [np.array(3, i64), fixed(x[0, :2])], (8 * x[0, :2], np.arange(3)))


def cases():
    for group in (unary, binary, movement, sizes, combining, effects):
        yield from group()
