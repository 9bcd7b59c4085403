"""The composites behind Core ATen that ONNX has no use for, against PyTorch and NumPy."""

import numpy as np
from op_harness import Case, Misuse, Program, bools, f32, fixed, floats, i64, ints
from op_oracles import gradients, load_torch, torch_case


def single(arrays):
    return tuple(array.astype(f32) for array in arrays)


def by_position():
    torch = load_torch()
    x = floats(3, 4, 5)
    for offset in (0, 2, -1, 7):
        yield Case("Diagonal", [x], np.diagonal(x, offset, 2, 0), offset=offset, axes=[2, 0])
    view = {"shape": [2, 3], "strides": [7, 2], "offset": 1}
    yield torch_case("StridedView", [x], lambda x: torch.as_strided(x, *view.values()), **view)
    for begin, end, stride in [(1, 3, 1), (-4, 9, 2), (3, 1, 2), (0, 5, 1)]:
        y = x.copy()
        part = y[..., begin:end:stride] = floats(*y[..., begin:end:stride].shape)
        yield Case("SliceScatter", [x, part], y, axis=-1, begin=begin, end=end, stride=stride)
    square = floats(4, 4)
    yield Case("UpperTriangle", [square], square[np.triu_indices(4, 1)])
    yield Misuse("StridedView", [x], "out of range", shape=[2], strides=[60])
    yield Misuse("SliceScatter", [x, x], "a part of shape", axis=0, begin=1, end=2)


def by_index():
    torch = load_torch()
    x, updates = floats(4, 3), floats(5, 3)
    index = ints(5, 3, low=0, high=3, dtype=i64)
    names = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin", "mean": "mean"}
    for (combine, name), keep in zip(names.items(), [True, False, False, True, False], strict=True):
        yield torch_case(
            "ScatterReduce",
            [x, index, updates],
            lambda x, i, u, name=name, keep=keep: x.scatter_reduce(
                0, i, u, name, include_self=keep
            ),
            axis=0,
            combine=combine,
            include_self=keep,
        )
    yield torch_case("MaskedScatter", [x, bools(4, 3), updates], torch.masked_scatter)
    yield Misuse("MaskedScatter", [x, np.ones(3, bool), floats(11)], "out of range")

    dy = floats(5, 3, 3)
    embed = torch.nn.functional.embedding
    rows = torch.tensor(index.tolist())
    grad = gradients(lambda w: embed(rows, w, 1, scale_grad_by_freq=True), dy, x)
    yield Case("EmbeddingGrad", [dy, index], single(grad), rows=4, padding=1, by_frequency=True)
    indices, offsets = np.array([3, 0, 1, 1, 2]), np.array([0, 2, 2])
    for combine, mode in [("add", "sum"), ("mean", "mean"), ("max", "max")]:
        yield torch_case(
            "EmbeddingBag",
            [x, indices, offsets],
            lambda w, i, o, mode=mode: torch.nn.functional.embedding_bag(i, w, o, mode=mode),
            bags=3,
            combine=combine,
        )


def statistics():
    torch = load_torch()
    x, y = floats(3, 5), floats(5)
    yield Case("Variance", [x], lambda x: x.var(1, ddof=2), axis=1, correction=2)
    for p in (0, 1.5, np.inf):
        yield Case("Distance", [x, y], lambda x, y, p=p: np.linalg.norm(x - y, p, -1), p=p)
    attrs = {"alpha": 1.5, "scale": 2.0, "input_scale": 0.5}
    yield torch_case("ScaledElu", [x], lambda x: torch.ops.aten.elu(x, *attrs.values()), **attrs)

    def running(x, mean, var):
        torch.nn.functional.batch_norm(x, mean, var, training=True, momentum=0.3)
        return mean, var

    old = [y, floats(5, low=0.5)]
    moved = torch_case("BatchNormUpdate", [x, *old], running).expected
    yield Case("BatchNormUpdate", [*old, x.mean(0), x.var(0)], moved, momentum=0.3, count=3)

    x, dy, scale = floats(2, 6, 5), floats(2, 6, 5), floats(6)
    groups = x.reshape(2, 3, -1)
    saved = [groups.mean(-1), 1 / np.sqrt(groups.var(-1) + f32.type(1e-5))]
    norm = torch.nn.functional.group_norm
    grads = gradients(lambda x, w, b: norm(x, 3, w, b), dy, x, scale, scale)
    yield Case("GroupNormGrad", [dy, x, scale, *saved], single(grads), groups=3).within(atol=1e-5)


def windows():
    torch = load_torch()
    functional = torch.nn.functional
    x, w = floats(2, 4, 8, 7), floats(6, 2, 3, 2)
    for stride, shape in [(1, (2, 6, 8, 8)), (2, (2, 6, 4, 4))]:
        dy = floats(*shape)
        dx, dw = single(
            gradients(lambda x, w, s=stride: functional.conv2d(x, w, None, s, 1, 1, 2), dy, x, w)
        )
        attrs = {"strides": stride, "pads_before": 1, "pads_after": 1, "groups": 2}
        yield Case("ConvolutionInputGrad", [dy, w], dx, sizes=[8, 7], **attrs).within(atol=1e-5)
        yield Case("ConvolutionFilterGrad", [dy, x], dw, window=[3, 2], **attrs).within(atol=1e-4)

    dy = floats(2, 4, 5, 4)
    grad = gradients(lambda x: functional.avg_pool2d(x, 3, 2, 1, True, False), dy, x)
    attrs = {"window": [3, 3], "strides": 2, "pads_before": 1, "pads_after": 1, "ceil_mode": True}
    yield Case("AveragePoolGrad", [dy, x], single(grad), **attrs)

    def max_pool(x):
        return functional.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True)

    indices = torch_case("MaxPool", [x], max_pool).expected[1]
    grad = gradients(lambda x: max_pool(x)[0], dy, x)
    yield Case("MaxPoolGrad", [dy, indices], single(grad), sizes=[8, 7])

    for sizes in ([1, 1], [4, 7], [5, 4], [11, 1]):
        pool = torch.nn.AdaptiveAvgPool2d(sizes)
        yield torch_case("AdaptiveAveragePool", [x], pool, sizes=sizes)
        dy = floats(2, 4, *sizes)
        yield Case("AdaptiveAveragePoolGrad", [dy], single(gradients(pool, dy, x)), sizes=[8, 7])


def draws():
    key = np.array(7, np.uint64)
    yield Program(
        """%p = RandomPermutation(%x0) {size = 50}
           %order = ArgSort(%p) {axis = 0}
           %y = Gather(%p, %order) {axis = 0}
           %first = Gather(%p, i64[3](0, 1, 2)) {axis = 0}
           %sum = ReduceSum(%first)
           %moved = Greater(%sum, i64[](3))
           return %y, %moved""",
        [key],
        (np.arange(50), np.array(True)),
    )
    yield Program(
        """%y, %kept = RandomDropout(%x0, %x1, f32[](0.25))
           %mean = ReduceMean(%y)
           %most = ReduceMax(%y)
           return %mean, %most""",
        [key, fixed(np.full(20_000, 3, f32))],
        (f32.type(3), f32.type(4)),
    ).within(atol=0.05)


def attention():
    def attend(q, k, v):
        k, v = (x.repeat_interleave(2, 1) for x in (k, v))
        return (q @ k.transpose(2, 3) / 2).softmax(-1) @ v

    dy, inputs = floats(2, 4, 3, 6), [floats(2, 4, 3, 4), floats(2, 2, 5, 4), floats(2, 2, 5, 6)]
    yield Case("AttentionGrad", [dy, *inputs], single(gradients(attend, dy, *inputs))).within(
        atol=1e-4
    )


def cases():
    for group in (by_position, by_index, statistics, windows, draws, attention):
        yield from group()
