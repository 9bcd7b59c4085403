"""Products, convolutions and other layers on quantised tensors, against ONNX Runtime."""

import ml_dtypes
import numpy as np
from op_harness import Case, Misuse, f32, floats, i8, i16, i32, ints, u8
from op_oracles import onnx_case


def unsigned(*shape):
    return ints(*shape, low=0, high=256, dtype=u8)


def signed(*shape):
    """Seven bits, since without VNNI the runtime's sums of two full products can saturate."""
    return ints(*shape, low=-64, high=64, dtype=i8)


def scales(*shape):
    return floats(*shape, low=0.01, high=0.03)


def runtime_case(op, operands, **attrs):
    return onnx_case(op if "." in op else f"com.microsoft.{op}", operands, runtime=True, **attrs)


def quantized(*shape):
    """A tensor with its scale and zero point."""
    return [unsigned(*shape), scales(), u8.type(120)]


def output(scale):
    return [f32.type(scale), u8.type(100)]


def standard_ops():
    a, b = unsigned(2, 3, 5), signed(5, 4)
    yield runtime_case("onnx.MatMulInteger", [a, b, u8.type(131), signed(4)])
    yield Case(
        "onnx.MatMulInteger",
        [a[0], b, unsigned(3)],
        lambda a, b, zero: (a.astype(i32) - zero[:, None]) @ b,
    )
    operands = [*quantized(2, 3, 5), b, scales(4), signed(4), *output(0.03)]
    yield runtime_case("onnx.QLinearMatMul", operands)
    yield Misuse("onnx.MatMulInteger", [ints(2, 5), b], "8-bit operand")
    yield Misuse("onnx.MatMulInteger", [a, b, i8.type(1)], "differs in dtype")

    x, w, window = quantized(2, 4, 5, 6), signed(6, 2, 3, 2), {"group": 2, "pads": [1, 0, 1, 1]}
    yield runtime_case("onnx.ConvInteger", [x[0], unsigned(6, 2, 3, 2), x[2], x[2]], **window)
    operands = [*x, w, scales(6), np.zeros(6, i8), *output(0.05), ints(6) * 500]
    yield runtime_case("onnx.QLinearConv", operands, **window)


def linear_ops():
    x = floats(2, 3, 4)
    yield runtime_case("QuantizeLinear", [x, scales(3), signed(3)], axis=1)
    yield runtime_case("QuantizeLinear", [x, 1e-4, i16.type(-7)])
    yield runtime_case("DequantizeLinear", [signed(2, 3, 4), scales(2), signed(2)], axis=0)
    yield runtime_case("DequantizeLinear", [ints(3), 0.5])

    image = quantized(2, 3, 5, 7)
    yield runtime_case("QLinearAdd", [*image, *quantized(7), *output(0.031)])
    yield runtime_case("QLinearMul", [*image, *quantized(3, 1, 1), *output(0.031)])
    yield runtime_case("QLinearSigmoid", [*image, *output(0.007)])
    yield runtime_case("QLinearLeakyRelu", [*image, *output(0.031)], alpha=0.2)
    yield runtime_case("QLinearGlobalAveragePool", [*image, *output(0.011)], channels_last=1)
    pool = {"kernel_shape": [3, 3], "pads": [1] * 4, "strides": [2, 2]}
    yield runtime_case("QLinearAveragePool", [*image, *output(0.011)], **pool)
    yield runtime_case("QLinearConcat", [*output(0.02), *quantized(2, 3), *quantized(2, 4)], axis=1)

    def softmax(q, scale, *_):
        weights = np.exp(q * scale)
        return np.rint(256 * weights / weights.sum(1, keepdims=True)).astype(u8)

    operands = [*quantized(2, 5, 3), 1 / 256, u8.type(0)]
    yield Case("com.microsoft.QLinearSoftmax", operands, softmax, opset=13, axis=1)


def products():
    a, b, bias = quantized(3, 5), [signed(4, 5), scales(4), np.zeros(4, i8)], ints(4) * 100
    yield runtime_case("QGemm", [*a, *b, bias, *output(0.03)], transB=1)
    yield runtime_case("QGemm", [*a, *b], transB=1, alpha=0.5)
    w, zeros, bias = signed(5, 4), signed(4), floats(4)
    yield runtime_case("MatMulIntegerToFloat", [a[0], w, a[1], scales(4), a[2], zeros, bias])
    yield runtime_case("DynamicQuantizeMatMul", [floats(2, 3, 5), w, scales(4), zeros, bias])
    operands = [unsigned(2, 3, 5), signed(5, 12), floats(12), scales(), scales() / 4]
    operands += [np.array([3, 2], i32), u8.type(128), i8.type(0)]
    yield runtime_case("QAttention", operands, num_heads=2).within(rtol=1e-4, atol=2e-5)


def embeddings():
    ids = [ints(2, 3, low=0, high=9), ints(2, 3, low=0, high=2)]
    tables = zip(*(quantized(*shape) for shape in [(9, 4), (5, 4), (2, 4), [4], [4]]), strict=True)
    levels, steps, zeros = tables
    operands = [*ids, *levels, np.ones((2, 3), i32), *steps, *zeros]
    yield runtime_case("QEmbedLayerNormalization", operands, results=2, epsilon=1e-5)


def blockwise_products():
    a, sizes = floats(2, 3, 40), {"K": 40, "N": 5, "block_size": 16}
    for bits, more in [
        (4, []),
        (4, [unsigned(5, 2), None, floats(5)]),
        (4, [floats(5, 3, low=5, high=9)]),
        (4, [None, ints(40, low=0, high=3)]),
        (8, [unsigned(5, 3)]),
        (2, [unsigned(5, 1)]),
    ]:
        operands = [a, unsigned(5, 3, 2 * bits), scales(5, 3), *more]
        yield runtime_case("MatMulNBits", operands, bits=bits, **sizes).within(rtol=1e-4, atol=2e-5)
    yield Misuse("com.microsoft.MatMulNBits", operands, "bits must be 2, 4 or 8", bits=3, **sizes)
    yield Misuse("com.microsoft.MatMulNBits", operands, "bytes", bits=4, **sizes)


def float4_products():
    for kind in (0, 1):
        operands = [floats(2, 15), np.arange(53, dtype=u8) * 37, scales(7)]
        yield runtime_case("MatMulBnb4", operands, quant_type=kind, K=15, N=7, block_size=16)


def blockwise_tables():
    ids = np.array([[3, 0, -1], [1, 7, 2]])
    for bits in (2, 4, 8):
        operands = [unsigned(4, 6 * bits), ids, scales(4, 3)]
        for more in ([], [unsigned(4, -(-3 * bits // 8))]):
            yield runtime_case("GatherBlockQuantized", operands + more, bits=bits, block_size=16)
    for gathered, blocked, blocks in [(0, 1, (5, 2)), (1, 1, (5, 2)), (1, 0, (1, 20))]:
        data, zeros = (ints(*shape, low=-8, high=8, dtype=i8) for shape in [(5, 20), blocks])
        factors = scales(*blocks)
        zero, factor = (np.repeat(x, 16, blocked)[:5, :20] for x in (zeros, factors))
        table = (data - zero).astype(f32) * factor
        picks = np.array([[4, 0], [-2, 3]], i32)
        yield Case(
            "com.microsoft.GatherBlockQuantized",
            [data.astype(ml_dtypes.int4), picks, factors, zeros.astype(ml_dtypes.int4)],
            np.take(table, picks, gathered),
            gather_axis=gathered,
            quantize_axis=blocked,
            block_size=16,
        )


def recurrent_layers():
    for direction, count, columns in [("forward", 1, ()), ("bidirectional", 2, (12,))]:
        operands = [floats(4, 2, 5), signed(count, 5, 12), signed(count, 3, 12), floats(count, 24)]
        operands += [None, floats(count, 2, 3), floats(count, 2, 3), None]
        for _ in "WR":
            operands += [scales(count, *columns), np.zeros((count, *columns), i8)]
        yield runtime_case(
            "DynamicQuantizeLSTM", operands, results=3, hidden_size=3, direction=direction
        ).within(rtol=1e-4, atol=2e-5)


def choices_and_means():
    x, y, result = quantized(2, 5), quantized(5), quantized()[1:]
    yield runtime_case("QLinearWhere", [ints(2, 1) > 0, *x, *y, *result])
    # ONNX Runtime has no kernel for this one.
    mean = ((x[0].astype(f32) - x[2]) * x[1]).mean(1, keepdims=True)
    expected = np.clip(np.rint(mean / result[0]) + result[1], 0, 255).astype(u8)
    yield Case("com.microsoft.QLinearReduceMean", [*x, *result], expected, axes=[1])
    operands = [*quantized(1, 5, 4, 3), *quantized(2, 3, 2, 2), f32.type(0.2), result[1]]
    yield runtime_case("QLinearConv", operands, channels_last=1)


def cases():
    yield from float4_products()
    yield from blockwise_tables()
    yield from recurrent_layers()
    yield from choices_and_means()
    yield from standard_ops()
    yield from linear_ops()
    yield from products()
    yield from embeddings()
    yield from blockwise_products()
