"""MindSpore's products, convolutions, pools, normalisations and shape ops."""

import numpy as np
from op_harness import Case, Misuse, f16, f32, fixed, floats, i32, ints
from op_oracles import in_torch, load_torch


def products():
    a, b, bias = floats(2, 3), floats(4, 3), floats(4)
    yield Case("ms.MatMul", [a, b], lambda a, b: a @ b.T, transpose_b=True)
    large = np.full((2, 2), 300, f16)
    yield Case("ms.MatMul", [large, large], np.full((2, 2), 18e4, f32), dst_type=f32)
    yield Case("ms.BatchMatMul", [floats(5, 4, 2), b], lambda a, b: a.mT @ b, transpose_a=True)
    yield Case(
        "ms.MatMulFusion",
        [a, b.T, bias],
        lambda a, b, bias: np.maximum(a @ b + bias, 0),
        activation_type=1,
    )
    yield Case("ms.Dense", [floats(5, 2, 3), b, bias], lambda x, w, b: x @ w.T + b, has_bias=True)
    yield Case("ms.BiasAdd", [floats(2, 4, 3), bias], lambda x, bias: x + bias[:, None])
    yield Case("ms.BiasAdd", [floats(2, 3, 4), bias], np.add, data_format="NHWC")
    yield Misuse("ms.Dense", [a, b], "there is no bias", has_bias=True)
    yield Misuse("ms.BiasAdd", [a, bias], "data_format must be one of", data_format="NDHWC")


def channels_last(function):
    def on_images(*tensors):
        moved = [t.permute(0, 3, 1, 2) if t.dim() == 4 else t for t in tensors]
        return function(*moved).permute(0, 2, 3, 1)

    return in_torch(on_images)


def windows():
    functional = load_torch().nn.functional
    x, w = floats(2, 5, 6, 4, low=-1, high=-0.1), floats(6, 3, 2, 4, low=-1, high=1)
    shared = {"kernel_size": [3, 2], "pad_list": [0, 1, 2, 0]}
    attrs = {"stride": [1, 1, 2, 1], "dilation": [1, 1, 1, 1], **shared}
    padded = channels_last(
        lambda x, w: functional.conv2d(functional.pad(x, [2, 0, 0, 1]), w, None, [2, 1])
    )
    yield Case("ms.Conv2D", [x, w], padded, pad_mode="pad", **attrs)
    valid = channels_last(lambda x, w: functional.conv2d(x, w, None, [2, 1]))
    yield Case("ms.Conv2D", [x, w], valid, pad_mode="valid", **attrs)
    fused = channels_last(
        lambda x, w, bias: functional.silu(
            functional.conv2d(functional.pad(x, [2, 0, 0, 1]), w, bias, dilation=[1, 2], groups=2)
        )
    )
    attrs = {"stride": [1, 1], "dilation": [1, 2], "group": 2, **shared}
    yield Case("ms.Conv2DFusion", [x, w[..., :2], floats(6)], fused, activation_type=18, **attrs)
    yield Misuse("ms.Conv2DFusion", [x, w[:, :2]], "kernel_size", **attrs)

    def pool(function, pads, padding, **options):
        return channels_last(
            lambda x: function(functional.pad(x, pads, value=padding), 3, 2, **options)
        )

    attrs = {"kernel_size": [3, 3], "strides": [2, 2]}
    explicit = {"pad_mode": 0, "pad": [1, 0, 0, 1], "round_mode": 1, **attrs}
    for op, function, padding, reduce in (
        ("ms.MaxPoolFusion", functional.max_pool2d, -np.inf, np.max),
        ("ms.AvgPoolFusion", functional.avg_pool2d, 0, np.mean),
    ):
        yield Case(op, [x], pool(function, [0, 1, 1, 0], padding, ceil_mode=True), **explicit)
        yield Case(op, [x], pool(function, [0, 1, 1, 1], padding), pad_mode=1, **attrs)
        yield Case(op, [x], reduce(x, (1, 2), keepdims=True), **{"global": True})
    yield Misuse("ms.MaxPoolFusion", [x], "pad_mode must be", pad_mode=3, **attrs)


def layer_norms():
    x, gamma, beta = floats(2, 3, 4), floats(4), floats(4)

    def layer_norm(x, gamma, beta):
        mean, variance = x.mean((1, 2), keepdims=True), x.var((1, 2), keepdims=True)
        return (x - mean) / np.sqrt(variance + 1e-7) * gamma + beta, mean, variance

    yield Case("ms.LayerNorm", [x, gamma, beta], layer_norm, begin_params_axis=-1)
    attrs = {"begin_norm_axis": 1, "begin_params_axis": 1, "epsilon": 1e-7}
    operands = [x, floats(3, 4), floats(3, 4)]
    yield Case("ms.LayerNormFusion", operands, lambda *xs: layer_norm(*xs)[0], **attrs)
    halves = (100 * x).astype(f16).astype(f32)
    rstd = 1 / np.sqrt((halves**2).mean(-1, keepdims=True) + f32.type(1e-6))
    expected = ((halves * rstd * gamma).astype(f16), rstd)
    yield Case("ms.RmsNorm", [halves.astype(f16), gamma], expected)
    instance_norm = in_torch(
        lambda x, w, b: load_torch().nn.functional.instance_norm(x, weight=w.flatten(), bias=b)
    )
    operands = [floats(2, 3, 4, 3), floats(3, 1, 1), floats(3)]
    yield Case("ms.InstanceNorm", operands, instance_norm, epsilon=1e-5)
    yield Misuse("ms.LayerNorm", [x, gamma, beta], "of shape [3, 4]")


def batch_norms():
    batch_norm = load_torch().nn.functional.batch_norm
    x, scale, bias = floats(4, 3, 2, 5), floats(3), floats(3)
    running = [floats(3), floats(3, low=0.5)]

    def statistics(x):
        return x.mean((0, 2, 3)), (x.var((0, 2, 3), unbiased=False) + 1e-5).rsqrt()

    def train(x, scale, bias, *running):
        y = batch_norm(x, *running, scale, bias, training=True, momentum=0.25)
        return y, *running, *statistics(x), *running

    operands = [x, scale, bias, *running]
    training = Case("ms.BatchNorm", operands, in_torch(train), is_training=True, momentum=0.25)
    yield training.with_results(5)

    def infer(x, scale, bias, mean, variance):
        return (x - mean) / np.sqrt(variance + 0.5) * scale + bias, *[variance + 0.5] * 4

    operands = [x.transpose(0, 2, 3, 1), scale, bias, *running]
    yield Case("ms.BatchNorm", operands, infer, epsilon=0.5, data_format="NHWC")
    yield Case("ms.FusedBatchNorm", operands, lambda *xs: infer(*xs)[0], epsilon=0.5)

    yield Case("ms.BatchNormStats", [x, 1e-5], in_torch(lambda x, _: statistics(x)))
    means, invstds = np.stack([in_torch(statistics)(part) for part in (x[:1], x[1:])], 1)

    def gather(x, _means, _invstds, running_mean, running_var, *_):
        batch_norm(x, running_mean, running_var, training=True)
        return *statistics(x), running_mean, running_var

    operands = [x, means, invstds, *running, None, None, np.array([10, 30], i32)]
    yield Case("ms.BatchNormGatherStatsWithCounts", operands, in_torch(gather)).with_results(2)
    yield Case(
        "ms.BatchNormElemt",
        [x[:, :, 0, 0], scale, None, *running, 1e-5],
        lambda x, scale, _, mean, invstd, __: (x - mean) * invstd * scale,
    )


def shapes():
    x, thin = floats(2, 3, 4), floats(1, 3, 1)
    yield Case("ms.OnesLike", [x], np.ones_like(x))
    yield Case("ms.ZerosLike", [x], np.zeros_like(x))
    yield Case("ms.ZerosLikeExt", [x, 6], np.zeros_like(x, i32))
    yield Case("ms.FillV2", [fixed([2, 3]), 1.5], np.full((2, 3), 1.5, f32))
    yield Case("ms.ConstantOfShape", [], np.full(3, 7, i32), shape=[3], value=[7.0], data_type=i32)
    yield Case("ms.Shape", [x], np.array([2, 3, 4]))
    yield Case("ms.Identity", [x], x)
    yield Case("ms.Transpose", [x], x.transpose(2, 0, 1), perm=[2, 0, 1])
    yield Case("ms.Concat", [x, x], np.concatenate([x, x], -1), axis=-1)
    yield Case("ms.Gather", [x, ints(2, 2, low=0, high=3)], lambda x, i: x[:, i], axis=1)
    yield Case("ms.Reshape", [x], x.reshape(2, 6, 2), shape=[0, -1, 2])
    yield Case("ms.ExpandDims", [x], x[:, None, :, :, None], axis=[1, -1])
    yield Case("ms.Unsqueeze", [x], x[None], axis=0)
    yield Case("ms.Squeeze", [thin], thin[0], axis=[0])
    yield Case("ms.Squeeze", [thin], thin.squeeze(), axis=[])
    yield Case("ms.Tile", [x], np.tile(x, (2, 3)), dims=[2, 3])
    yield Case("ms.RepeatInterleaveInt", [x, 2, -2], x.repeat(2, 1))
    yield Case("ms.Slice", [x], x[1:, :2, 1:3], begin=[1, 0, 1], size=[1, 2, 2])
    yield Case("ms.StridedSlice", [x, [-1, 1], [0, 9], [2, 0], [-2, 1]], x[1:, :, -1:0:-2])
    yield Misuse("ms.Squeeze", [x], "cannot squeeze", axis=[0])
    yield Misuse("ms.Slice", [x], "do not lie within", begin=[0, 0, 0], size=[1, 1, -1])
    yield Misuse("ms.Slice", [x], "do not lie within", begin=[0, 2, 0], size=[1, 2, 1])


def cases():
    for group in (products, windows, layer_norms, batch_norms, shapes):
        yield from group()
