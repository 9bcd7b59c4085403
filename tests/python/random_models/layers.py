"""Proposals of the larger ops, whose expansions do arithmetic on sizes of their own."""

import numpy as np

from .tensor_ops import RANKED, is_filled, some_size


def normalization(b):
    x = b.pick("f", range(2, 5), is_filled)
    if b.chance():
        scale = b.op("Expand", 1.5, b.size(x, -1))
        return b.op("LayerNormalization", x, scale, epsilon=0.01, exact=False)
    parameters = [b.op("Expand", value, b.size(x, 1)) for value in (1.5, 0.25, -0.5, 2.0)]
    return b.op("BatchNormalization", x, *parameters, exact=False)


def pooling(b):
    b.needs(11)
    x = b.pick("f", (3, 4), lambda x: is_filled(x) and all(min(a.shape[2:]) >= 3 for a in x.data))
    count = x.rank - 2
    attrs = {"kernel_shape": [2] * count, "strides": [b.integer(1, 2)] * count, "ceil_mode": 1}
    if b.chance():
        return b.op("MaxPool", x, dilations=[b.integer(1, 2)] * count, **attrs)
    return b.op("AveragePool", x, exact=False, **attrs)


def contraction(b):
    x = b.pick("f", (2, 3), is_filled)
    if x.rank == 2:
        return b.op("Gemm", x, x, 0.5, transA=1, alpha=2.0)
    return b.op("Einsum", x, x, equation=b.choice("bij,bkj->bik", "abc,abc->cb", "...j,...j->..."))


def recurrence(b):
    x = b.pick("f", (3,), is_filled)
    op, gates = b.choice(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    w, r = b.quarters(1, 2 * gates, x.sizes(2)[0]) / 8, b.quarters(1, 2 * gates, 2) / 8
    direction = b.choice("forward", "reverse")
    return b.ops(op, x, w, r, hidden_size=2, direction=direction, results=2, exact=False)


def by_index(b):
    b.needs(11)
    x = b.pick("f", RANKED, lambda x: x.exact and is_filled(x))
    axis = b.axis(x)
    best = b.op("ArgMax", x, axis=axis)
    how = b.choice("GatherElements", "ScatterElements", "OneHot", "GatherND")
    if how == "OneHot":
        return b.op(how, best, b.size(x, axis), np.float32([0, 1]), axis=b.axis(x))
    if how == "GatherND":
        return b.op(how, x, b.op("Transpose", b.op("NonZero", x), perm=[1, 0]))
    updates = [b.op("Cast", best, to=1)] if how == "ScatterElements" else []
    return b.op(how, x, best, *updates, axis=axis)


def triangle(b):
    x = b.pick("f", range(2, 5), is_filled)
    return b.op("Trilu", x, b.scalar(b.op("Sub", some_size(b), [2])), upper=b.integer(0, 1))


def doubled(b):
    x = b.pick("f", (4,), is_filled)
    if b.opset < 10:
        return b.op("Upsample", x, [1.0, 1.0, 2.0, 2.0])
    if b.chance():
        return b.op("DepthToSpace", b.op("Tile", x, [1, 4, 1, 1]), blocksize=2)
    return b.op("Resize", x, np.float32([]), [1.0, 1.0, 2.0, 1.0], nearest_mode="floor")


def reflected(b):
    b.needs(11)
    x = b.pick("f", RANKED, lambda x: is_filled(x) and min(x.sizes(-1)) > 2)
    pads = [0] * (x.rank - 1)
    return b.op("Pad", x, [*pads, 1, *pads, 2], mode="reflect")


PROPOSALS = [
    normalization,
    pooling,
    contraction,
    recurrence,
    by_index,
    triangle,
    doubled,
    reflected,
]
