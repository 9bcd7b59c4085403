"""What opsets 28 and 29 added, against `onnx.reference`."""

import functools

import ml_dtypes
import numpy as np
import op_oracles
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS
from op_harness import Case, Misuse, f16, f32, floats, i32, i64, ints, u8, u32

onnx_case = functools.partial(op_oracles.onnx_case, opset=29)


def elementwise():
    x, y = floats(3, 4), floats(3, 4)
    small = np.array([1e-8, -1e-8, 0.5, -1, 30], f32)
    yield onnx_case("onnx.Log1p", [small]).within(atol=0)
    yield onnx_case("onnx.Expm1", [small]).within(atol=0)
    yield onnx_case("onnx.SwiGLU", [x, y])
    yield onnx_case("onnx.SwiGLU", [x, y], alpha=1.7)
    yield onnx_case("onnx.GeGLU", [x, y])
    yield onnx_case("onnx.GeGLU", [x.astype(f16), y.astype(f16)], approximate="tanh")
    yield Misuse("onnx.GeGLU", [x, y[:1]], "of shape [3, 4]")
    yield onnx_case("onnx.HammingWindow", [9], alpha=0.6, beta=0.3, periodic=0)


def six_bit_floats():
    x = np.array([0, -0.06, 0.19, 1.3, -2.75, 7.4, 7.8, 27, -100], f32)
    for dtype in map(np.dtype, (ml_dtypes.float6_e2m3fn, ml_dtypes.float6_e3m2fn)):
        every = np.arange(64, dtype=u8).view(dtype)
        yield onnx_case("onnx.Cast", [x], to=dtype)
        yield onnx_case("onnx.Cast", [every], to=f32).exactly()
        yield onnx_case("onnx.QuantizeLinear", [x, 0.5], output_dtype=dtype)
        yield onnx_case("onnx.DequantizeLinear", [every, 0.5])


def running_sums():
    wide = np.array([[-1000, -1001, 0, 500, 499], [-np.inf, -np.inf, 1, np.inf, np.inf]], f32)
    yield Case("onnx.LogCumSumExp", [wide], lambda x: np.logaddexp.accumulate(x, 1), axis=-1)
    yield onnx_case("onnx.LogCumSumExp", [floats(9, 2)])
    yield onnx_case("onnx.LogCumSumExp", [np.array([1, np.nan, 2], f32)])


def products():
    b = floats(4, 5)
    yield onnx_case("onnx.Gemm", [floats(4), b, floats(5)], transA=1, beta=0.5)
    yield onnx_case("onnx.Gemm", [floats(2, 4, 3), b, floats(3, 1)], transA=1, alpha=2.0)
    yield Misuse("onnx.Gemm", [floats(2, 3, 4), b], "rank 2", opset=13)
    x, groups = floats(6, 4), ints(6, 2, low=0, high=3)
    yield onnx_case("onnx.GroupedMatMul", [x, floats(3, 4, 5), groups, floats(3, 5)])
    yield onnx_case("onnx.GroupedMatMul", [x, floats(3, 5, 4), groups.astype(i64)], transB=1)


def linear_attention():
    def small(*shape):
        return floats(*shape, low=-0.5, high=0.5)

    operands = [small(2, 5, 6), small(2, 5, 6), small(2, 5, 16), small(2, 4, 3, 4)]
    operands += [small(2, 5, 4), small(2, 5, 4)]
    heads = {"q_num_heads": 2, "kv_num_heads": 2}
    yield onnx_case("onnx.LinearAttention", operands, results=3, v_num_heads=4, **heads)
    yield Misuse("onnx.LinearAttention", operands, "multiple of", v_num_heads=3, **heads)


def means():
    picks, rows = np.array([[0, 1, 0, 1, -2, 1]]), np.array([[0], [2], [0]], i32)
    for draw in (floats, functools.partial(ints, low=-120, high=120, dtype=np.int8)):
        yield onnx_case(
            "onnx.ScatterElements", [draw(1, 4), picks, draw(1, 6)], axis=1, reduction="mean"
        )
        yield onnx_case("onnx.ScatterND", [draw(3, 2), rows, draw(3, 2)], reduction="mean")


def packing():
    layouts = [{"bits": bits} for bits in (1, 3, 4, 8)]
    layouts += [{"radix": 3, "group_size": 5}, {"radix": 5, "group_size": 27}]
    for i, layout in enumerate(layouts):
        codes = ints(31, 2, low=0, high=layout.get("radix") or 2 ** layout["bits"], dtype=u8)
        pack = onnx_case("onnx.Pack", [codes], axis=0, output_type=(u8, u32)[i % 2], **layout)
        yield pack
        yield Case("onnx.Unpack", [pack.expected[0], 31], codes, axis=0, **layout)
    yield onnx_case("onnx.Unpack", [np.array([136, 198, 250], u8), i64.type(7)], bits=3)
    yield Misuse("onnx.Pack", [codes], "either bits", bits=2, radix=3)
    yield Misuse("onnx.Pack", [codes], "63 bits", radix=256, group_size=8)
    yield Misuse("onnx.Unpack", [codes, 9], "expected size 4", bits=3)


def block_formats():
    for name, kind in GGUF_FORMATS.items():
        elements, size = GGUF_BLOCK_SIZES[kind]
        data = ints(4 * size, low=0, high=256, dtype=u8)
        shape = [2, 2 * elements]
        yield onnx_case("onnx.DequantizePacked", [data], format=name, shape=shape).exactly()
    yield Misuse("onnx.DequantizePacked", [data], "no format", format="gguf:q9", shape=[64])
    yield Misuse("onnx.DequantizePacked", [data], "multiple of", format="gguf:q4_0", shape=[8, 16])
    yield Misuse("onnx.DequantizePacked", [data], "bytes", format="gguf:q4_0", shape=[32])


def cases():
    yield from elementwise()
    yield from six_bit_floats()
    yield from running_sums()
    yield from products()
    yield from linear_attention()
    yield from means()
    yield from packing()
    yield from block_formats()
