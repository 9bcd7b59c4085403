"""ONNX's element-wise ops, casts and quantisation."""

import functools

import ml_dtypes
import numpy as np
from op_harness import (
    Case,
    Misuse,
    bools,
    const,
    f16,
    f32,
    fixed,
    floats,
    i8,
    i32,
    i64,
    ints,
    u8,
    u32,
)
from op_oracles import onnx_case

SPECIAL = np.array([0.0, np.inf, -np.inf, np.nan, 2.5], f32)


def unary():
    x = floats(2, 3)
    operands = {
        "Abs Asinh Atan Ceil Cos Cosh Erf Exp Floor Neg Reciprocal Round Sign Sin Sinh Tanh": x,
        "Celu Elu HardSigmoid HardSwish LeakyRelu Mish Relu Selu Sigmoid Softplus Softsign": x,
        "Acos Asin Atanh Tan": floats(2, 3, low=-0.9, high=0.9),
        "Acosh Log Sqrt": floats(2, 3, low=1.1),
        "IsNaN IsInf": SPECIAL,
        "BitwiseNot": ints(2, 3),
        "Not": bools(2, 3),
    }
    for names, operand in operands.items():
        for name in names.split():
            yield onnx_case(f"onnx.{name}", [operand])
    yield onnx_case("onnx.IsInf", [SPECIAL], detect_positive=0)
    yield Case("onnx.IsNaN", [SPECIAL.astype(ml_dtypes.float8_e5m2)], np.isnan(SPECIAL))
    yield onnx_case("onnx.Gelu", [x], approximate="tanh", runtime=True)
    yield onnx_case("onnx.Swish", [x], alpha=1.7, opset=24)
    yield onnx_case("onnx.ThresholdedRelu", [x], alpha=0.5)
    yield onnx_case("onnx.Shrink", [ints(9)], bias=1.5, lambd=2.5, runtime=True)
    yield Misuse("onnx.Gelu", [x], "approximate", approximate="fast")


def clipping():
    x = floats(2, 3, 4)
    yield onnx_case("onnx.Clip", [x], min=-1.0, max=0.5, opset=6)
    yield onnx_case("onnx.Clip", [ints(7), None, i32.type(2)])
    yield Case("onnx.Clip", [SPECIAL, 3.0, 1.0], np.array([1, 1, 1, np.nan, 1], f32))
    yield Misuse("onnx.Clip", [x, x], "min must be a scalar")
    yield Misuse("onnx.Clip", [x, 1.0], "both an operand and an attribute", min=0.0)
    yield onnx_case("onnx.PRelu", [x, floats(4)])
    per_channel = floats(3)
    leaked = np.where(x < 0, x * per_channel[:, None], x)
    yield Case("onnx.PRelu", [x, per_channel], leaked, opset=6)
    yield Misuse("onnx.PRelu", [per_channel, floats(2, 3)], "cannot broadcast")


def binary():
    a, b = ints(2, 1, 4), ints(3, 4, low=1)
    names = "Add Sub Mul Div Mod Equal Greater GreaterOrEqual Less LessOrEqual"
    for name in f"{names} BitwiseAnd BitwiseOr BitwiseXor".split():
        yield onnx_case(f"onnx.{name}", [a, b], runtime=True)
    for name in ("And", "Or", "Xor"):
        yield onnx_case(f"onnx.{name}", [bools(2, 1, 4), bools(3, 4)])
    yield onnx_case("onnx.Mod", [floats(5), floats(5)], fmod=1)
    yield onnx_case("onnx.BitShift", [b.astype(u32), u32.type(2)], direction="RIGHT")
    yield Misuse("onnx.Mod", [a, b], "fmod must be 0 or 1", fmod=2)
    yield Misuse("onnx.BitShift", [a, b], "direction must be one of", direction="UP")
    yield Misuse("onnx.Add", [a, floats(4)], "share a dtype")
    yield Misuse("onnx.Xor", [a, b], "bool")

    x, row = floats(2, 3, 4), floats(3)
    yield Case("onnx.Sub", [x, row], x - row[:, None], axis=1, broadcast=1, opset=6)
    yield Misuse("onnx.Sub", [x, row], "end with opset 6", axis=1, opset=7)

    # 2049 is odd, but the nearest f16 is not.
    yield Case("onnx.Pow", [np.array([-1, 1], f16), i64.type(2049)], np.array([-1, 1], f16))
    powers = [np.array([3, 10, 7], i64), np.array([39, 0.5, 0], f32)]
    yield Case("onnx.Pow", powers, np.array([3**39, 3, 1], i64))


def variadic():
    operands = [floats(2, 1), floats(3), floats()]
    formulas = {"Max": np.maximum, "Min": np.minimum, "Sum": np.add}
    for name, formula in formulas.items():
        yield Case(f"onnx.{name}", operands, functools.reduce(formula, operands))
    large = np.full(2, 60000, f16)
    yield Case("onnx.Mean", [large, large], large)
    yield onnx_case("onnx.Where", [bools(2, 1), floats(3), floats()])


def casts():
    x = np.array([-1e6, -9.5, 0.3, 8.0, 500, np.nan], f32)
    for saturate in (0, 1):
        yield onnx_case("onnx.Cast", [x], to=ml_dtypes.float8_e4m3fnuz, saturate=saturate)
    yield Case("onnx.Cast", [x[1:4]], np.array([7, 0, -8], ml_dtypes.int4), to=ml_dtypes.int4)
    yield onnx_case("onnx.Cast", [x[2:5]], to=ml_dtypes.float8_e8m0fnu, round_mode="down", opset=24)
    yield onnx_case("onnx.CastLike", [ints(4, high=1000), ints(1, dtype=i8)])
    yield Case("onnx.BitCast", [x], x.view(i32), to=i32)
    yield Misuse("onnx.BitCast", [x], "another width", to=i64)
    yield Misuse("onnx.Cast", [x], "cannot convert to string", to=8)


def quantization():
    x, q = floats(2, 5, 3, low=-40, high=40), ints(2, 5, 3, dtype=i8)
    for shape, attrs in [((), {}), ((5,), {}), ((2, 3, 3), {"block_size": 2})]:
        scale, zero = floats(*shape, low=0.1, high=1), ints(*shape, dtype=i8)
        yield onnx_case("onnx.QuantizeLinear", [x, fixed(scale), fixed(zero)], **attrs)
        yield onnx_case("onnx.DequantizeLinear", [q, fixed(scale), fixed(zero)], **attrs)
    yield onnx_case("onnx.QuantizeLinear", [x, [0.5]], opset=10, runtime=True)
    yield onnx_case("onnx.QuantizeLinear", [x, 9.0], output_dtype=ml_dtypes.int2, opset=25)
    nibbles = const(ints(3, low=0, dtype=ml_dtypes.uint4))
    yield onnx_case("onnx.DequantizeLinear", [nibbles, floats(3)], axis=0, output_dtype=f16)
    yield Misuse("onnx.QuantizeLinear", [x, floats(4)], "one per index along axis 1")
    yield Misuse("onnx.QuantizeLinear", [x, floats(2, 2, 3)], "shape [2, 3, 3]", block_size=2)
    yield Misuse("onnx.DequantizeLinear", [q, 1.0, u8.type(0)], "zero point of i8")


def cases():
    for group in (unary, clipping, binary, variadic, casts, quantization):
        yield from group()
