"""PyTorch's element-wise ops and its type promotion, against PyTorch."""

import functools
import itertools

import numpy as np
from op_harness import Case, Misuse, bools, f16, f32, f64, floats, i8, i16, i32, i64, ints, u8
from op_oracles import aten_case, load_torch, torch_case

SPECIAL = np.array([[0.0, np.inf, -np.inf], [np.nan, 2.5, -0.5]], f32)


def unary():
    x, positive = floats(2, 3), floats(2, 3, low=0.1)
    for name in (
        "exp",
        "exp2",
        "erf",
        "sin",
        "cos",
        "tan",
        "atan",
        "sinh",
        "cosh",
        "tanh",
        "asinh",
    ):
        yield aten_case(name, [x])
    for name in ("log", "log2", "log10", "sqrt", "rsqrt"):
        yield aten_case(name, [positive])
    for name in ("asin", "acos", "atanh"):
        yield aten_case(name, [x / 3])
    yield aten_case("acosh", [1 + positive])
    for name in ("reciprocal", "sigmoid", "floor", "ceil", "round", "abs", "neg", "relu"):
        yield aten_case(name, [SPECIAL])
    for name in ("isnan", "isinf", "logical_not", "hardtanh", "leaky_relu"):
        yield aten_case(name, [SPECIAL])
    yield torch_case("aten.special_ndtr", [x], load_torch().special.ndtr)
    yield Case("aten.sign", [SPECIAL], np.sign)
    yield aten_case("gelu", [x])
    yield aten_case("gelu", [x], approximate="tanh")
    yield aten_case("leaky_relu", [x], negative_slope=2.5)
    yield aten_case("clamp", [SPECIAL], min=1, max=0.5)

    n = ints(2, 3)
    for name in ("sqrt", "round", "isnan", "sign", "bitwise_not", "hardtanh"):
        yield aten_case(name, [n])
    for name in ("exp", "bitwise_not", "sign"):
        yield aten_case(name, [bools(2, 3)])
    yield aten_case("clamp", [n], min=-2.5)
    yield aten_case("clamp", [n], max=3)
    yield Case("aten.to", [n * 100], (n * 100).astype(i8), dtype=i8)
    yield Misuse("aten.gelu", [x], "approximate", approximate="fast")
    yield Misuse("aten.neg", [bools(2)], "found bool")
    yield Misuse("aten.bitwise_not", [x], "expected an integer")
    yield Misuse("aten.clamp", [x], "at least one of min and max")
    yield Misuse("aten.hardtanh", [n.astype(u8)], "min_val does not fit u8")
    yield Misuse("aten.exp", [x, x], "operands")
    yield Misuse("aten.relu", [x], "no attribute inplace", inplace=True)


def binary():
    a, b = floats(2, 3, low=-9, high=9), floats(3)
    m, n = np.array([[-7, 7, 6], [-6, 0, 2**31 - 1]], i32), np.array([3, -3, -2], i32)
    for name in ("add", "sub", "mul", "div", "fmod", "remainder"):
        yield aten_case(name, [a, b])
    for name in ("div", "fmod", "remainder", "bitwise_and", "bitwise_or", "bitwise_xor"):
        yield aten_case(name, [m, n])
    for name in ("eq", "ne", "ge", "gt", "le", "lt", "minimum"):
        yield aten_case(name, [SPECIAL, np.array([0, 1, -1], f32)])
    for name in ("add", "mul", "minimum", "bitwise_xor", "gt"):
        yield aten_case(name, [bools(2, 3), bools(3)])
    for mode, operands in itertools.product(("trunc", "floor"), ([a, b], [m, n])):
        yield aten_case("div", operands, rounding_mode=mode)
    yield aten_case("div", [a, b], rounding_mode=None)
    yield aten_case("add", [a, b], alpha=0.3)
    yield aten_case("sub", [m // 2, n], alpha=-4)
    yield aten_case("pow", [a, np.array([3, 0, -2], f32)])
    yield aten_case("pow", [np.array([[3, -1, 5], [-2, 1, 0]]), np.array([39, -3, 0])])
    yield aten_case("where", [bools(2, 1), m, b])
    yield Case("aten.where", [m, a, b], np.where(m != 0, a, b))

    yield Misuse("aten.sub", [bools(2), bools(2)], "bool")
    yield Misuse("aten.add", [m, n], "alpha must be an integer", alpha=0.5)
    yield Misuse("aten.div", [a, b], "rounding_mode must be one of", rounding_mode="up")
    yield Misuse("aten.div", [m, 0], "must not be zero", rounding_mode="floor")
    yield Misuse("aten.div", [m, n - 3], "RequireNonZeroDivisor", rounding_mode="trunc")
    yield Misuse("aten.remainder", [m, 0], "must not be zero")
    yield Misuse("aten.fmod", [m, 0], "must not be zero")
    yield Misuse("aten.bitwise_and", [a, b], "expected an integer")


def promotion():
    def sample(dtype, *shape):
        return ints(*shape, low=1, high=100, dtype=dtype)

    for left, right in [(u8, i8), (u8, i32), (i16, i64), (bool, i8), (i64, f32), (f16, f32)]:
        yield aten_case("mul", [sample(left, 3), sample(right, 3)])
    for tensor, scalar in [(i8, i64), (bool, i16), (i32, f32), (f32, f64)]:
        yield aten_case("mul", [sample(tensor, 3), sample(scalar)])
    yield aten_case("mul", [sample(i8), sample(i32)])
    yield aten_case("lt", [ints(3), 0.5])
    halves = floats(3, low=1e4, high=6e4, dtype=f16)
    yield Case("aten.div", [halves, 1e5], lambda x, y: x / y)
    yield Case("aten.fmod", [halves, 0.1], np.fmod(halves, f16.type(0.1)))
    yield Case("aten.add", [-halves, halves], lambda a, b: a + 1.5 * b, alpha=1.5)
    yield Misuse("aten.mul", [sample(np.uint64, 3), sample(i8, 3)], "no dtype holds both")


def composites():
    a, b, n = floats(2, 3), floats(3), np.array([3, 1, 2], i32)
    yield Case("AddScaled", [a, b, 0.3], lambda a, b, alpha: a + alpha * b)
    yield Case("SubScaled", [a, b, 0.3], lambda a, b, alpha: a - alpha * b)
    yield torch_case("TruncDiv", [a, b], functools.partial(load_torch().div, rounding_mode="trunc"))
    yield Case("RequireNonZeroDivisor", [n], n)
    yield Case("RequireNonNegativeIndex", [n - 1], n - 1)


def cases():
    for group in (unary, binary, promotion, composites):
        yield from group()
