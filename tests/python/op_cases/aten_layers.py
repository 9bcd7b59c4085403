"""PyTorch's products, convolutions, pools, normalisations and dequantisation."""

import functools

import ml_dtypes
import numpy as np
from op_harness import Case, Misuse, f16, f32, f64, floats, i8, ints, u8
from op_oracles import aten_case, load_torch, torch_case


def products():
    a, b = floats(2, 3), floats(3, 4)
    yield aten_case("matmul", [floats(5, 2, 3), b])
    yield aten_case("addmm", [floats(4), a, b], beta=0.5, alpha=2)
    yield aten_case("addmm", [np.full((2, 4), np.nan, f32), a, b], beta=0)
    yield Misuse("aten.matmul", [a, a], "inner sizes")
    yield Misuse("aten.addmm", [a, floats(3), b], "rank 2")


def windows():
    torch = load_torch()
    x, bias = floats(2, 4, 6, 7, low=-1, high=1), floats(8)

    def convolution(op, operands, function, **attrs):
        convolve = functools.partial(function, **attrs)
        return torch_case(f"aten.{op}", operands, convolve, **attrs).within(atol=1e-5)

    attrs = {"stride": [2, 1], "padding": [1, 2], "dilation": [1, 2], "groups": 2}
    yield convolution("convolution", [x, floats(8, 2, 3, 2), bias], torch.conv2d, **attrs)
    yield convolution("convolution", [x[:, :, 0], floats(3, 4, 2)], torch.conv1d, padding=1)
    depthwise = functools.partial(torch.conv2d, groups=4)
    yield convolution("conv_depthwise2d", [x, floats(8, 1, 3, 3), bias], depthwise, stride=2)

    ties = ints(2, 2, 6, 7, low=-3, high=0, dtype=f32)
    ties[0, 0, 2, 2] = np.nan
    attrs = {"kernel_size": [3, 2], "stride": 2, "padding": 1, "dilation": [1, 2]}
    yield aten_case("max_pool2d_with_indices", [ties], ceil_mode=True, **attrs)
    yield aten_case("max_pool2d_with_indices", [x[0]], kernel_size=2)
    attrs = {"kernel_size": 3, "stride": 2, "padding": 1, "ceil_mode": True}
    yield aten_case("avg_pool2d", [x], **attrs)
    yield aten_case("avg_pool2d", [x], count_include_pad=False, **attrs)
    yield aten_case("avg_pool2d", [x[0]], kernel_size=[2, 3], divisor_override=5)
    yield Misuse("aten.convolution", [x, floats(8, 3, 1, 1)], "channels")
    yield Misuse("aten.convolution", [x, floats(8, 4, 1, 1)], "must not be negative", padding=-1)
    yield Misuse("aten.avg_pool2d", [x], "at most half", kernel_size=3, padding=2)
    yield Misuse("aten.max_pool2d_with_indices", [x[0, 0]], "rank 3 or 4", kernel_size=2)


def normalizations():
    torch = load_torch()
    x = floats(2, 3, 4)
    masked = np.array([[-np.inf] * 3, [0, -np.inf, 1], [200, 0, -200]], f32)
    yield aten_case("softmax", [masked], dim=1)
    yield aten_case("log_softmax", [masked], dim=1)
    yield aten_case("softmax", [floats()], dim=0)
    yield aten_case("mean", [x], dim=[0, -1], keepdim=True)
    yield aten_case("mean", [x[:0]])
    yield torch_case("aten.mean", [ints(5)], lambda x: x.mean(dtype=torch.float64), dtype=f64)
    yield torch_case(
        "aten.batch_norm",
        [x, None, floats(3), floats(3), floats(3, low=0.5)],
        lambda x, w, b, mean, var: torch.nn.functional.batch_norm(x, mean, var, w, b, eps=0.1),
        eps=0.1,
    )
    yield torch_case(
        "aten.native_layer_norm",
        [x, floats(3, 4), floats(3, 4)],
        lambda x, w, b: torch.native_layer_norm(x, [3, 4], w, b, 1e-5),
        normalized_shape=[3, 4],
    )
    yield Misuse("aten.softmax", [x], "the attribute dim is required")
    yield Misuse("aten.mean", [ints(3)], "expected a float")
    yield Misuse("aten.native_layer_norm", [x], "of shape [2, 3, 5]", normalized_shape=[5])


def dequantization():
    op = "aten.dequantize_per_channel_group"
    q, scales, zero_points = ints(3, 8, low=-8, high=8, dtype=i8), floats(3, 2), ints(3, 2)
    attrs = {"quant_min": -8, "quant_max": 7, "group_size": 4}
    expected = (q - zero_points.repeat(4, 1)) * scales.repeat(4, 1).astype(f64)
    yield Case(op, [q, scales, zero_points], expected.astype(f32), dtype=i8, **attrs)

    packed = (q[:, 0::2] & 15).astype(u8) | (q[:, 1::2] & 15).astype(u8) << 4
    expected = (q * scales.repeat(4, 1)).astype(f16)
    yield Case(op, [packed, scales], expected, dtype=ml_dtypes.int4, output_dtype=f16, **attrs)
    yield Case("UnpackSignedNibbles", [packed], q)
    yield Misuse(op, [q[:, :6], scales], "group_size must divide", dtype=i8, **attrs)
    yield Misuse(op, [q, scales[:, :1]], "scales of shape [3, 2]", dtype=i8, **attrs)
    yield Misuse(op, [packed, scales], "must span a range of u8", dtype=u8, **attrs)


def cases():
    for group in (products, windows, normalizations, dequantization):
        yield from group()
