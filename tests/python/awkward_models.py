"""Seeded random ONNX models, full of what devices lack: high ranks, bool, i64, odd attributes."""

import math
from dataclasses import dataclass

import numpy as np

from onnx import helper, numpy_helper

F32, I64, BOOL = np.float32, np.int64, np.bool_
OPSET = 20


@dataclass(frozen=True)
class Value:
    name: str
    dtype: type
    shape: tuple
    # It is on a coarse grid, so no rounding error can turn a comparison of it.
    exact: bool = False


class AwkwardModel:
    def __init__(self, rng, steps=7):
        self.rng = rng
        self.nodes, self.weights, self.inputs, self.feeds, self.values = [], [], [], [], []
        self.used = set()
        shape = tuple(int(n) for n in rng.integers(2, 5, rng.integers(2, 5)))
        self.add_input(rng.integers(-16, 17, shape).astype(F32) / 8)
        self.add_input(rng.integers(-3, 4, shape[rng.integers(len(shape)) :]))
        makers = [getattr(self, name) for name in sorted(dir(self)) if name.startswith("make_")]
        for _ in range(steps):
            self.values.append(self.choice(makers)())
        self.outputs = [value for value in self.values[2:] if value.name not in self.used]

    def model(self):
        def info(value):
            code = helper.np_dtype_to_tensor_dtype(np.dtype(value.dtype))
            return helper.make_tensor_value_info(value.name, code, value.shape)

        inputs, outputs = ([info(v) for v in each] for each in (self.inputs, self.outputs))
        graph = helper.make_graph(self.nodes, "random", inputs, outputs, self.weights)
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=9
        )

    # ---- Parts ----

    def choice(self, options):
        return options[self.rng.integers(len(options))]

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def add_input(self, array):
        value = Value(f"input{len(self.inputs)}", array.dtype.type, array.shape, exact=True)
        self.inputs.append(value)
        self.values.append(value)
        self.feeds.append(array)

    def constant(self, array, dtype=I64):
        array = np.asarray(array, dtype)
        self.weights.append(numpy_helper.from_array(array, f"c{len(self.weights)}"))
        return Value(self.weights[-1].name, dtype, array.shape, exact=True)

    def weight(self, *shape):
        return self.constant(self.rng.normal(0, 1 / math.sqrt(math.prod(shape[1:])), shape), F32)

    def node(self, op, operands, shape, dtype=None, exact=False, **attrs):
        name = f"v{len(self.nodes)}"
        names = [x.name if x else "" for x in operands]
        self.nodes.append(helper.make_node(op, names, [name], name, **attrs))
        self.used.update(names)
        return Value(name, dtype or operands[0].dtype, tuple(int(n) for n in shape), exact)

    def move(self, op, operands, shape, **attrs):
        return self.node(op, operands, shape, exact=operands[0].exact, **attrs)

    def pick(self, dtype=None, exact=False):
        """The later a value, the likelier."""
        pool = [v for v in self.values if dtype in (None, v.dtype) and (v.exact or not exact)]
        pool = [v for v in pool if math.prod(v.shape) <= 2000]
        return pool[max(self.rng.integers(len(pool), size=2))] if pool else self.make_comparison()

    def in_rank(self, x, rank):
        shape, count = [1] * rank, math.prod(x.shape)
        for factor in range(2, count + 1):
            while count % factor == 0:
                least = [i for i in range(rank) if shape[i] == min(shape)]
                shape[self.choice(least)] *= factor
                count //= factor
        return self.move("Reshape", [x, self.constant(shape)], shape)

    def some_rank(self, dtype=None, **wishes):
        return self.in_rank(self.pick(dtype, **wishes), self.between(1, 6))

    def image(self):
        return self.in_rank(self.pick(F32), self.choice([3, 4, 4, 4, 5]))

    def partner(self, x):
        """A constant that broadcasts to `x`."""
        shape = [self.choice([1, n]) for n in x.shape[self.between(0, len(x.shape)) :]]
        return self.constant(self.rng.integers(1, 4, shape) * self.choice([-1, 1]), x.dtype)

    def axis(self, x):
        return self.between(0, len(x.shape) - 1)

    def lowered(self, y):
        """No device takes an output of a high rank."""
        return self.in_rank(y, self.between(1, 4)) if len(y.shape) > 4 else y

    # ---- Steps ----

    def make_activation(self):
        x = self.some_rank(F32)
        ops = "Relu Sigmoid Tanh Abs Neg LeakyRelu Elu HardSwish HardSigmoid Gelu Erf Softplus"
        return self.lowered(self.node(self.choice(ops.split()), [x], x.shape))

    def make_rounding(self):
        x = self.pick(F32, exact=True)
        return self.move(self.choice(["Floor", "Ceil", "Round", "Sign"]), [x], x.shape)

    def make_arithmetic(self):
        x = self.some_rank(self.choice([F32, I64]))
        op = self.choice(
            ["Add", "Sub", "Mul", "Div", "Max", "Min", "PRelu" if x.dtype is F32 else "Mod"]
        )
        exact = x.exact and (op != "Div" or x.dtype is I64)
        return self.lowered(self.node(op, [x, self.partner(x)], x.shape, exact=exact))

    def make_comparison(self):
        x = self.pick(self.choice([F32, I64]), exact=True)
        op = self.choice(["Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"])
        return self.node(op, [x, self.partner(x)], x.shape, BOOL, exact=True)

    def make_logic(self):
        x = self.pick(BOOL)
        other = self.constant(self.rng.integers(0, 2, x.shape[-1:]), BOOL)
        op = self.choice(["And", "Or", "Xor", "Not"])
        return self.move(op, [x] if op == "Not" else [x, other], x.shape)

    def make_choice(self):
        x = self.pick(self.choice([F32, I64]), exact=True)
        mask = self.node("Greater", [x, self.partner(x)], x.shape, BOOL)
        cases = [x, self.choice([self.partner(x), self.move("Neg", [x], x.shape)])]
        return self.node("Where", [mask, *cases[:: self.choice([1, -1])]], x.shape, x.dtype, True)

    def make_cast(self):
        x = self.pick(exact=True)
        dtype = self.choice([each for each in (F32, I64, BOOL) if each is not x.dtype])
        code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self.node("Cast", [x], x.shape, dtype, exact=True, to=code)

    def make_transpose(self):
        x = self.some_rank()
        perm = self.rng.permutation(len(x.shape)).tolist()
        return self.lowered(self.move("Transpose", [x], [x.shape[i] for i in perm], perm=perm))

    def make_slice(self):
        x = self.some_rank()
        steps = [self.choice([1, 1, 2]) for _ in x.shape]
        starts = [self.between(0, n // 3) for n in x.shape]
        shape = [len(range(*each)) for each in zip(starts, x.shape, steps, strict=True)]
        bounds = map(self.constant, (starts, x.shape, range(len(shape)), steps))
        return self.lowered(self.move("Slice", [x, *bounds], shape))

    def make_concat(self):
        x = self.some_rank()
        axis = self.axis(x)
        shape = [n * (1 + (i == axis)) for i, n in enumerate(x.shape)]
        return self.lowered(self.move("Concat", [x, x], shape, axis=axis))

    def make_pad(self):
        x = self.some_rank(F32)
        pads = [self.between(0, min(n - 1, 1)) for n in x.shape * 2]
        shape = np.add(x.shape, np.reshape(pads, (2, -1)).sum(0))
        mode = self.choice(["constant", "reflect", "edge"])
        return self.lowered(self.move("Pad", [x, self.constant(pads)], shape, mode=mode))

    def make_expand(self):
        x = self.some_rank()
        shape = [2] + [self.between(1, 2) if n == 1 else n for n in x.shape]
        return self.lowered(self.move("Expand", [x, self.constant(shape)], shape))

    def make_gather(self):
        x = self.some_rank()
        axis = self.axis(x)
        indices = self.constant(self.rng.integers(-x.shape[axis], x.shape[axis], (2, 2)))
        if self.choice([False, True]):
            x, axis, indices = self.weight(7, 3), 0, self.inputs[1]
        shape = x.shape[:axis] + indices.shape + x.shape[axis + 1 :]
        return self.lowered(
            self.node("Gather", [x, indices], shape, axis=axis, exact=x.dtype is not F32)
        )

    def make_reduction(self):
        x = self.some_rank(F32)
        axes = sorted({self.axis(x) for _ in range(3)})
        op = self.choice(["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2"])
        shape = [1 if i in axes else n for i, n in enumerate(x.shape)]
        return self.lowered(self.node(op, [x, self.constant(axes)], shape))

    def make_along_axis(self):
        x = self.some_rank(F32, exact=True)
        axis, op = (
            self.axis(x),
            self.choice(["Softmax", "Softmax", "LogSoftmax", "CumSum", "ArgMax"]),
        )
        if op == "CumSum":
            return self.lowered(self.node(op, [x, self.constant(axis)], x.shape))
        if op == "ArgMax":
            shape = [1 if i == axis else n for i, n in enumerate(x.shape)]
            return self.lowered(self.node(op, [x], shape, I64, exact=True, axis=axis))
        return self.lowered(self.node(op, [x], x.shape, axis=axis))

    def make_norm(self):
        x = self.image()
        if self.choice([False, True]):
            scales = [self.weight(x.shape[1]) for _ in range(2)]
            y = self.node("InstanceNormalization", [x, *scales], x.shape, epsilon=0.1)
        else:
            axis = self.axis(x)
            scales = [self.weight(*x.shape[axis:]) for _ in range(2)]
            y = self.node("LayerNormalization", [x, *scales], x.shape, axis=axis, epsilon=0.1)
        return self.lowered(y)

    def make_product(self):
        x = self.in_rank(self.pick(F32), self.between(2, 6))
        batch = [self.choice([1, n]) for n in x.shape[:-2]] * self.between(0, 1)
        w = self.weight(*batch, x.shape[-1], 3)
        return self.lowered(self.node("MatMul", [x, w], (*x.shape[:-1], 3)))

    def window(self, x, widest):
        size = [self.between(1, min(n + 2, widest)) for n in x.shape[2:]]
        pads = [
            min(k - 1, max(k - n, self.between(0, 1)))
            for k, n in zip(size, x.shape[2:], strict=True)
        ]
        strides = [self.between(1, 2) for _ in size]
        counts = (np.add(x.shape[2:], np.multiply(pads, 2)) - size) // strides + 1
        return size, counts, {"kernel_shape": size, "pads": pads * 2, "strides": strides}

    def make_convolution(self):
        x = self.image()
        size, counts, attrs = self.window(x, 4)
        channels, group = x.shape[1], self.choice([1, x.shape[1]])
        op, w = "Conv", self.weight(2 * group, channels // group, *size)
        lengths = np.subtract(x.shape[2:], 1) * attrs["strides"] + size
        lengths -= np.multiply(attrs["pads"][: len(size)], 2)
        if self.choice([False, False, True]) and min(lengths) > 0:
            op, w, counts = "ConvTranspose", self.weight(channels, 2, *size), lengths
        shape = (x.shape[0], 2 * group, *counts)
        return self.lowered(
            self.node(op, [x, w, self.weight(2 * group)], shape, group=group, **attrs)
        )

    def make_pool(self):
        x = self.image()
        _, counts, attrs = self.window(x, 5)
        op = self.choice(["MaxPool", "AveragePool"])
        attrs |= {"count_include_pad": self.between(0, 1)} if op == "AveragePool" else {}
        return self.lowered(self.node(op, [x], (*x.shape[:2], *counts), **attrs))

    def make_resize(self):
        x = self.in_rank(self.pick(F32), 4)
        shape = (*x.shape[:2], x.shape[2] * 2, x.shape[3] + self.between(0, 3))
        mode = self.choice(["linear", "cubic"])
        return self.node("Resize", [x, None, None, self.constant(shape)], shape, mode=mode)
