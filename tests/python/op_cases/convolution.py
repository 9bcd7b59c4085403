"""Matrix products, convolutions and pooling."""

import numpy as np
from op_harness import Case, Misuse, f16, f32, fixed, floats, i8, i32, i64, ints
from op_oracles import load_torch, onnx_case, torch_case

F = load_torch().nn.functional
SUMS = {"rtol": 1e-4, "atol": 2e-5}


def products():
    for a, b in [((3,), (3,)), ((3,), (2, 3, 4)), ((2, 4, 3), (3,)), ((2, 1, 4, 3), (5, 3, 2))]:
        yield Case("onnx.MatMul", [floats(*a), floats(*b)], np.matmul).within(**SUMS)
    yield Case("MatrixProduct", [ints(2, 3), ints(3, 4)], np.matmul)
    yield Case("MatrixProduct", [floats(2, 0), floats(0, 3)], np.zeros((2, 3), f32))
    a, b = floats(3, 2), floats(4, 3)
    both = {"transA": 1, "transB": 1}
    yield onnx_case("onnx.Gemm", [a, b, floats(2, 1)], alpha=0.5, beta=-2.0, **both).within(**SUMS)
    nans = np.full(3, np.nan, f32)
    yield Case("Gemm", [b, floats(3, 3), nans], lambda a, b, _: a @ b, beta=0).within(**SUMS)
    yield Case("Gemm", [ints(2, 3), ints(3, 4), ints(4)], lambda a, b, c: 2 * a @ b + c, alpha=2.0)
    yield Case("ScaledProduct", [b, floats(3)], lambda a, b: a @ b / 4, alpha=0.25).within(**SUMS)
    yield Misuse("onnx.MatMul", [a, b], "inner sizes")
    yield Misuse("onnx.Gemm", [floats(2, 4, 3), a], "expected A of rank 2")
    yield Misuse("onnx.Gemm", [b, a, floats(5, 4, 2)], "cannot broadcast")
    yield Misuse("Gemm", [ints(2, 2), ints(2, 2)], "whole number", alpha=0.5)


def convolutions():
    x, w, bias = floats(2, 4, 7, 6), floats(6, 2, 3, 2), floats(6)
    yield torch_case(
        "Convolution",
        [x, w, bias],
        lambda x, w, b: F.conv2d(x, w, b, (2, 1), 1, (1, 2), 2),
        strides=[2, 1],
        dilations=[1, 2],
        pads_before=1,
        pads_after=1,
        groups=2,
    ).within(**SUMS)
    for operands, attrs in [
        ([x, w, bias], {"group": 2, "pads": [0, 1, 2, 0], "kernel_shape": [3, 2]}),
        ([x, w], {"group": 2, "auto_pad": "SAME_UPPER", "strides": [2, 3]}),
        ([x, w], {"group": 2, "auto_pad": "SAME_LOWER", "strides": [3, 1]}),
        ([x, floats(8, 1, 3, 3), floats(8)], {"group": 4, "auto_pad": "VALID"}),
        ([floats(1, 2, 9), floats(3, 2, 4)], {"dilations": [2]}),
        ([floats(1, 2, 4, 3, 5), floats(3, 2, 2, 2, 3)], {"strides": [2, 1, 2]}),
    ]:
        yield onnx_case("onnx.Conv", operands, runtime=True, **attrs).within(**SUMS)
    yield Misuse("onnx.Conv", [x, w], "channels")
    yield Misuse("onnx.Conv", [x, w, floats(5)], "a bias of shape [6]", group=2)
    yield Misuse("onnx.Conv", [x, w], "auto_pad must be one of", auto_pad="SAME")
    yield Misuse("onnx.Conv", [x, w], "kernel_shape is", kernel_shape=[3, 3])
    yield Misuse("onnx.Conv", [x, w], "strides must be positive", strides=[0, 1])
    yield Misuse("onnx.Conv", [x, w], "pads needs 4 entries", pads=[1, 1])

    x, w, past = floats(2, 3, 2), floats(3, 1, 4), floats(2, 3, 3)
    yield torch_case(
        "onnx.CausalConvWithState",
        [x, w, floats(3), past],
        lambda x, w, b, past: (
            F.silu(F.conv1d(history := load_torch().cat([past, x], 2), w, b, groups=3)),
            history[..., 2:],
        ),
        activation="silu",
    ).within(**SUMS)


def transposed_convolutions():
    x, w, bias = floats(2, 4, 3, 5), floats(4, 3, 3, 2), floats(6)
    yield torch_case(
        "TransposedConvolution",
        [x, w, bias],
        lambda x, w, b: F.conv_transpose2d(x, w, b, (2, 3), 1, 0, 2, (2, 1)),
        strides=[2, 3],
        dilations=[2, 1],
        pads_before=1,
        pads_after=1,
        groups=2,
    ).within(**SUMS)
    for operands, attrs in [
        ([x, w, bias], {"group": 2, "strides": [2, 2], "output_padding": [1, 0]}),
        ([x, w], {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
        ([x, w], {"strides": [2, 1], "auto_pad": "SAME_LOWER"}),
        ([x, w], {"strides": [2, 3], "output_shape": [6, 11]}),
        ([floats(1, 2, 4), floats(2, 3, 5)], {"strides": [3], "pads": [4, 1]}),
        ([floats(1, 2, 2, 3, 2), floats(2, 1, 2, 1, 3)], {"strides": [1, 2, 2]}),
    ]:
        yield onnx_case("onnx.ConvTranspose", operands, runtime=True, **attrs).within(**SUMS)
    yield Misuse("onnx.ConvTranspose", [x, floats(3, 3, 3, 2)], "expected weights of shape")

    columns = floats(2, 12, 10)
    yield torch_case(
        "OverlapAdd",
        [columns],
        lambda x: F.fold(x, (6, 5), (2, 3), (2, 1), (0, 1), (2, 1)),
        sizes=[6, 5],
        window=[2, 3],
        dilations=[2, 1],
        strides=[2, 1],
        pads_before=[0, 1],
        pads_after=[0, 1],
    )
    yield onnx_case("onnx.Col2Im", [columns, fixed([3, 7]), fixed([2, 3])], runtime=True)
    yield Misuse("onnx.Col2Im", [columns, [4, 7], [2, 3]], "expected columns of shape")


def deformable_convolutions():
    x, w = floats(2, 4, 5, 4), floats(6, 2, 2, 3)
    operands = [x, w, floats(2, 24, 3, 2), floats(6), floats(2, 12, 3, 2, low=0, high=1)]
    attrs = {"group": 2, "offset_group": 2, "strides": [2, 1], "pads": [1, 0, 1, 0]}
    yield onnx_case("onnx.DeformConv", operands, **attrs).within(**SUMS)
    x, w = floats(1, 2, 6), floats(3, 2, 2)
    yield torch_case(
        "DeformableConvolution",
        [x, w, np.ones((1, 2, 5), f32)],
        lambda x, w, _: F.conv1d(F.pad(x[..., 1:], (0, 1)), w),
    ).within(**SUMS)
    yield Misuse("onnx.DeformConv", [x, w, floats(1, 2, 4)], "expected offsets of shape")


def max_pooling():
    ties = ints(2, 3, 7, 6, low=-3, high=0).astype(f32)
    yield torch_case(
        "MaxPool",
        [ties[0]],
        lambda x: F.max_pool2d(x, (3, 2), (2, 3), 1, (1, 2), ceil_mode=True, return_indices=True),
        window=[3, 2],
        strides=[2, 3],
        dilations=[1, 2],
        pads_before=1,
        pads_after=1,
        ceil_mode=True,
    )
    special = np.array([[-np.inf, -np.inf, 1, np.nan, 2]], f32)
    expected = np.array([[-np.inf, 1, np.nan]], f32), np.array([[0, 2, 3]], i64)
    yield Case("MaxPool", [special], expected, window=[2], strides=2, pads_before=1)
    for x, attrs in [
        (ties, {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 0, 1, 2]}),
        (ties, {"kernel_shape": [2, 3], "storage_order": 1, "auto_pad": "SAME_LOWER"}),
        (ints(1, 2, 8, high=0, dtype=i8), {"kernel_shape": [3], "pads": [2, 2]}),
        (floats(1, 2, 4, 3, 5), {"kernel_shape": [2, 2, 2], "strides": [2] * 3, "ceil_mode": 1}),
    ]:
        yield onnx_case("onnx.MaxPool", [x], results=2, runtime=True, **attrs)
    yield Case("onnx.GlobalMaxPool", [ties], lambda x: x.max((2, 3), keepdims=True))
    yield Misuse("onnx.MaxPool", [ties], "an input of rank 3", kernel_shape=[2])
    yield Misuse("onnx.MaxPool", [ties], "must be positive", kernel_shape=[0, 2])
    yield Misuse("onnx.MaxPool", [ties], "negative size", kernel_shape=[9, 2])

    torch, attrs = load_torch(), {"kernel_shape": [2, 2], "strides": [2, 2]}
    for shape, stated in [((2, 3, 4, 6), None), ((2, 3, 5, 7), fixed([2, 3, 5, 7]))]:
        pooled, where = F.max_pool2d(torch.tensor(floats(*shape).tolist()), 2, return_indices=True)
        spread = np.array(F.max_unpool2d(pooled, where, 2, output_size=shape).tolist(), f32)
        indices = np.array(where.tolist()) + np.arange(6).reshape(2, 3, 1, 1) * spread[0, 0].size
        operands = [np.array(pooled.tolist(), f32), indices, stated]
        yield Case("onnx.MaxUnpool", operands, spread, **attrs)
    in_implied_shape = [np.array([[[1, 2]], [[3, 4]]], f32), np.array([[[0, 3]], [[4, 6]]])]
    yield Case(
        "onnx.MaxUnpool",
        [*in_implied_shape, [2, 1, 5]],
        np.array([[[1, 0, 0, 2, 0]], [[3, 0, 4, 0, 0]]], f32),
        kernel_shape=[2],
        strides=[2],
    )


def average_pooling():
    x = floats(2, 3, 8, 5)
    window = {"window": [3, 2], "strides": 2, "pads_before": 1, "pads_after": 1, "ceil_mode": True}
    for attrs, options in [
        ({"count_include_pad": True}, (True, None)),
        ({"count_include_pad": False}, (False, None)),
        ({"divisor": 5}, (True, 5)),
    ]:
        yield torch_case(
            "AveragePool",
            [x],
            lambda x, options=options: F.avg_pool2d(x, (3, 2), 2, 1, True, *options),
            **window | attrs,
        )
    for attrs in [
        {"kernel_shape": [3, 2], "dilations": [2, 3], "pads": [2, 1, 1, 1]},
        {"kernel_shape": [2, 4], "auto_pad": "SAME_UPPER", "strides": [1, 2]},
        {"kernel_shape": [3, 2], "pads": [2, 0, 1, 1], "count_include_pad": 1},
    ]:
        yield onnx_case("onnx.AveragePool", [x], runtime=True, **attrs)
    large = np.full((1, 2, 4, 4), 60000, f16)
    yield Case("onnx.AveragePool", [large], large[..., :2, :2], kernel_shape=[3, 3])
    yield Case("onnx.GlobalAveragePool", [large], large[..., :1, :1])
    yield Misuse("AveragePool", [x], "must not be 0", window=[2], divisor=0)
    yield Misuse("onnx.AveragePool", [x.astype(i32)], "float", kernel_shape=[2, 2])

    yield onnx_case("onnx.LpPool", [x], runtime=True, kernel_shape=[3, 2], p=3, pads=[1] * 4)
    huge = floats(2, 4) * f32.type(1e30)
    yield Case("LpPool", [huge], lambda x: np.hypot(x[:, :-1], x[:, 1:]), window=[2])
    yield Case("onnx.GlobalLpPool", [x], lambda x: abs(x).sum((2, 3), keepdims=True), p=1)


def cases():
    yield from products()
    yield from convolutions()
    yield from transposed_convolutions()
    yield from deformable_convolutions()
    yield from max_pooling()
    yield from average_pooling()
