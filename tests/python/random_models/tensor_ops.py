"""Proposals without sub-graphs. Each adds a few nodes, and returns the values for later ones."""

import numpy as np

from onnx import TensorProto, numpy_helper

RANKED = range(1, 6)
ANY = "fib"


def is_exact(x):
    return x.exact


def is_filled(x):
    return all(array.size > 0 for array in x.data)


def some_size(b):
    """A size of some tensor after a little arithmetic, as i64[1]."""
    x = b.pick(ANY, RANKED)
    size = b.size(x, b.axis(x))
    for _ in range(b.choice(0, 0, 1, 1, 2)):
        op = b.choice("Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "ratio")
        if op == "ratio":
            scaled = b.op("Mul", b.op("Cast", size, to=TensorProto.FLOAT), b.choice(0.5, 0.75, 1.5))
            size = b.op("Cast", b.op(b.choice("Floor", "Ceil"), scaled), to=TensorProto.INT64)
        elif op in ("Div", "Mod") or b.chance(0.7):
            size = b.op(op, size, [b.integer(1, 3)])
        else:
            size = b.op(op, size, b.size(b.pick(ANY, RANKED), 0))
    return size


def unary(b):
    if b.chance():
        return b.op(b.choice("Relu", "Abs", "Neg"), b.pick())
    if b.chance(0.3):
        return b.op(b.choice("Floor", "Ceil", "Sign", "Round"), b.pick(test=is_exact))
    return b.op(b.choice("Tanh", "Sigmoid", "Softsign", "Elu", "Erf"), b.pick(), exact=False)


def binary(b):
    x = b.pick("fi")
    y = b.pick("fi", test=lambda y: y.dtype == x.dtype)
    return b.op(b.choice("Add", "Sub", "Mul", "Max", "Min"), x, y)


def select(b):
    x = b.pick(test=is_exact)
    mask = b.op(b.choice("Greater", "Less", "Equal"), x, b.choice(0.0, b.pick(test=is_exact)))
    return [mask, b.op("Where", mask, b.pick(), b.choice(x, 0.5))]


def cast(b):
    to = b.choice(TensorProto.FLOAT, TensorProto.FLOAT, TensorProto.INT64, TensorProto.INT32)
    return b.op("Cast", b.pick(ANY, test=is_exact), to=to)


def reduce(b):
    x = b.pick("f", RANKED, is_filled)
    axis, keepdims = b.axis(x), b.integer(0, 1)
    op = b.choice("ReduceSum", "ReduceMax", "ReduceMin", "ReduceMean", "ReduceL2", "ArgMax")
    if op == "ArgMax":
        return b.op(op, x, axis=axis, keepdims=keepdims) if x.exact else x
    exact = op not in ("ReduceMean", "ReduceL2")
    return b.with_axes(
        op, x, [axis], 13 if op == "ReduceSum" else 18, keepdims=keepdims, exact=exact
    )


def along_an_axis(b):
    x = b.pick("f", RANKED, is_filled)
    if b.chance():
        return b.op(b.choice("Softmax", "LogSoftmax"), x, axis=b.axis(x), exact=False)
    return b.op("CumSum", x, b.axis(x), exclusive=b.integer(0, 1), reverse=b.integer(0, 1))


def product(b):
    x = b.pick("f", range(2, 5), is_filled)
    return b.op(
        "MatMul", x, b.op("Transpose", x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
    )


def window(b):
    x = b.pick("f", (3, 4), is_filled)
    kernel, strides = ([b.integer(1, 3) for _ in range(x.rank - 2)] for _ in range(2))
    attrs = {"kernel_shape": kernel, "strides": strides}
    op = b.choice("Conv", "Conv", "MaxPool", "AveragePool", "ConvTranspose")
    # ONNX Runtime's SAME pads go negative where a stride passes the window.
    if b.chance() and all(k >= s for k, s in zip(kernel, strides, strict=True)):
        attrs["auto_pad"] = b.choice("SAME_UPPER", "SAME_LOWER")
    else:
        attrs["pads"] = [b.integer(0, k - 1) for k in kernel * 2]
        if any(min(x.sizes(2 + i)) < k for i, k in enumerate(kernel)):
            return x
    if op.endswith("Pool"):
        return b.op(op, x, exact=op == "MaxPool", **attrs)
    channels = x.sizes(1)[0]
    filters = (2, channels) if op == "Conv" else (channels, 2)
    return b.op(op, x, b.quarters(*filters, *kernel), **attrs)


def resize(b):
    b.needs(13)
    x = b.pick("f", (4,), is_filled)
    attrs = {"mode": "linear", "exact": False}
    attrs["coordinate_transformation_mode"] = b.choice("half_pixel", "align_corners", "asymmetric")
    if b.chance():
        return b.op("Resize", x, None, [1, 1, b.choice(0.5, 2.0), b.choice(1.0, 2.0)], **attrs)
    sizes = b.vector(b.size(x, 0), b.size(x, 1), some_size(b), b.integer(2, 4))
    return b.op("Resize", x, None, None, sizes, **attrs)


def reshape(b):
    x = b.pick(ANY, RANKED, is_filled)
    sizes = [b.size(x, axis) for axis in range(x.rank)]
    i = b.integer(0, x.rank - 1)
    how = b.choice("merge", "swap", "split", "foreign")
    if how == "merge" and i > 0:
        sizes[i - 1 : i + 1] = [b.op("Mul", sizes[i - 1], sizes[i])]
    elif how == "swap":
        sizes[0], sizes[i] = sizes[i], sizes[0]
    elif how == "split":
        sizes[i : i + 1] = [b.choice(1, 2), -1]
    else:
        sizes = [some_size(b), -1]
    if b.chance(0.3):
        sizes[b.integer(0, len(sizes) - 1)] = b.choice(0, -1)
    return b.op("Reshape", x, b.vector(*sizes))


def change_rank(b):
    x = b.pick(ANY, RANKED)
    if b.chance(0.3):
        return b.op("Flatten", x, axis=b.integer(0, x.rank))
    return b.with_axes(b.choice("Unsqueeze", "Unsqueeze", "Squeeze"), x, [b.axis(x)])


def transpose(b):
    x = b.pick(ANY, range(2, 6))
    return b.op("Transpose", x, perm=b.random.permutation(x.rank).tolist())


def cut(b):
    x = b.pick(ANY, RANKED)
    if b.opset < 10:
        return b.op(
            "Slice", x, starts=[b.integer(-3, 1)], ends=[b.choice(-1, 3, 99)], axes=[b.axis(x)]
        )
    step = b.choice(1, 1, 1, 2, -1, -2)
    start = some_size(b) if b.chance(0.3) else [b.choice(0, 1, -2) if step > 0 else b.choice(-1, 2)]
    end = some_size(b) if b.chance(0.4) else [b.choice(-1, 3, 2**40) if step > 0 else -(2**40)]
    if b.chance(0.1):
        start = b.op("Neg", start)
    return b.op("Slice", x, start, end, [b.axis(x)], [step])


def split(b):
    x = b.pick(ANY, RANKED, is_filled)
    axis = b.axis(x)
    if b.opset >= 13 and b.chance():
        first = some_size(b)
        sizes = b.vector(first, b.op("Sub", b.size(x, axis), first))
        return b.ops("Split", x, sizes, axis=axis, results=2)
    count = b.integer(2, 3)
    return b.ops("Split", x, axis=axis, results=count, num_outputs=count if b.opset >= 18 else None)


def join(b):
    x = b.pick(ANY, RANKED, is_filled)
    y = b.pick(ANY, (x.rank,), lambda y: y.dtype == x.dtype and is_filled(y))
    return b.op("Concat", x, y, axis=b.axis(x))


def pad(b):
    b.needs(11)
    x = b.pick("f", RANKED, is_filled)
    pads = [b.choice(0, 0, 1) for _ in range(2 * x.rank)]
    mode = b.choice("constant", "constant", "edge")
    if mode == "constant":
        pads[-1] = b.op("Abs", some_size(b))
    return b.op("Pad", x, b.vector(*pads), mode=mode)


def repeat(b):
    x = b.pick(ANY, range(1, 4), is_filled)
    if b.chance():
        return b.op("Tile", x, b.vector(*[1] * (x.rank - 1), b.choice(2, some_size(b))))
    return b.op("Expand", x, b.vector(b.op("Abs", some_size(b)), *[1] * x.rank))


def create(b):
    if b.chance():
        fill = numpy_helper.from_array(b.quarters(1))
        return b.op("ConstantOfShape", b.vector(some_size(b), b.integer(1, 3)), value=fill)
    return b.op("Range", b.integer(-1, 1), b.scalar(some_size(b)), b.choice(1, 1, 2))


def gather(b):
    x = b.pick(ANY, RANKED, is_filled)
    axis = b.axis(x)
    if b.chance(0.3):
        return b.op("Gather", x, b.choice(0, -1 if b.opset >= 11 else 0), axis=axis)
    return b.op(
        "Gather", x, b.op("Mod", b.pick("i", range(3)), b.scalar(b.size(x, axis))), axis=axis
    )


def find(b):
    """Results whose sizes depend on the data."""
    x = b.pick("f", RANKED, lambda x: x.exact and is_filled(x))
    how = b.choice("NonZero", "Compress", "TopK", "Unique")
    if how == "NonZero":
        return b.op(how, b.op("Greater", x, 0.0))
    if how == "Compress":
        return b.op(how, x, b.op("Greater", b.op("Reshape", x, [-1]), 0.0))
    if how == "Unique":
        return b.op(how, b.op("Add", b.op("Cast", x, to=TensorProto.INT64), np.int64(0)))
    axis = b.axis(x)
    k = b.op("Div", b.op("Add", b.size(x, axis), [1]), [2])
    return b.ops(how, x, k, axis=axis, largest=b.integer(0, 1), results=2)


# The last few twice, since sizes are what whole graphs get wrong.
PROPOSALS = [unary, binary, select, cast, reduce, along_an_axis, product, resize, change_rank]
PROPOSALS += [transpose, split, pad, repeat, create, gather, find, some_size]
PROPOSALS += 2 * [window, reshape, cut, join]
