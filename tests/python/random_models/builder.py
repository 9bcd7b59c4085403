"""Grows a graph a node at a time. ONNX Runtime runs each proposed node on every data set at once,
so a proposal need not be valid, and later ones can look at the real values."""

import itertools
from dataclasses import dataclass, field

import numpy as np
from onnx_files import nodes_in, runner_for

import onnx
from onnx import helper, numpy_helper

DATA_SETS = 2
MAX_ELEMENTS = 3000
MAX_MAGNITUDE = 200


class UnfitError(Exception):
    """The proposal does not suit the values at hand."""


@dataclass(eq=False)
class Value:
    name: str
    data: list  # For each data set an array, or for a sequence a list of them.
    # Every correct runtime gives the same bits, so it is safe to compare, sort or round.
    exact: bool = True

    @property
    def is_sequence(self):
        return isinstance(self.data[0], list)

    @property
    def dtype(self):
        return self.data[0][0].dtype if self.is_sequence else self.data[0].dtype

    @property
    def rank(self):
        return self.data[0].ndim

    def sizes(self, axis):
        return [array.shape[axis] for array in self.data]

    def info(self, shape=None):
        code = helper.np_dtype_to_tensor_dtype(self.dtype)
        if self.is_sequence:
            return helper.make_tensor_sequence_value_info(self.name, code, None)
        return helper.make_tensor_value_info(self.name, code, shape)


def _is_tame(data):
    arrays = [a for each in data for a in (each if isinstance(each, list) else [each])]
    return (
        all(len(each) > 0 for each in data if isinstance(each, list))
        and len({a.ndim for a in arrays}) == 1
        and all(a.ndim <= 5 and a.size <= MAX_ELEMENTS for a in arrays)
        and all(np.all(np.abs(a.astype(float)) <= MAX_MAGNITUDE) for a in arrays)
    )


def _has_few_bits(data):
    """Sums and products of such numbers are exact."""
    arrays = [a for each in data for a in (each if isinstance(each, list) else [each])]
    return all(np.all(a.astype(float) * 16 % 1 == 0) for a in arrays)


@dataclass
class Builder:
    random: np.random.Generator
    opset: int
    # Operands to choose from, and everything in scope by name.
    pool: list = field(default_factory=list)
    known: dict = field(default_factory=dict)
    nodes: list = field(default_factory=list)
    initializers: list = field(default_factory=list)
    names: itertools.count = field(default_factory=itertools.count)
    depth: int = 0

    def nested(self):
        shared = (self.random, self.opset, list(self.pool), self.known, [], self.initializers)
        return Builder(*shared, self.names, self.depth + 1)

    # ---- Choices ----

    def integer(self, low, high):
        return int(self.random.integers(low, high + 1))

    def chance(self, share=0.5):
        return self.random.random() < share

    def choice(self, *options):
        return options[self.integer(0, len(options) - 1)]

    def pick(self, kinds="f", ranks=range(6), test=lambda value: True):
        """A tensor from the pool, most likely a recent one."""
        tensors = [v for v in self.pool if not v.is_sequence and v.dtype.kind in kinds]
        fitting = [v for v in tensors if v.rank in ranks and test(v)]
        if not fitting:
            raise UnfitError
        return fitting[-min(self.random.geometric(0.4), len(fitting))]

    def axis(self, x):
        return self.integer(-x.rank if self.opset >= 11 else 0, x.rank - 1)

    def quarters(self, *shape):
        return (self.random.integers(-8, 9, shape) / 4).astype(np.float32)

    def needs(self, opset):
        if self.opset < opset:
            raise UnfitError

    # ---- Values ----

    def value(self, data, exact=True):
        value = Value(f"v{next(self.names)}", data, exact)
        self.known[value.name] = value
        return value

    def constant(self, array):
        array = np.asarray(array)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        value = self.value([array] * DATA_SETS)
        self.initializers.append(numpy_helper.from_array(array, value.name))
        return value

    def model_of(self, graph):
        imports = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=imports, ir_version=10)

    def ops(self, op, *operands, results, exact=True, **attrs):
        """Adds a node. An operand that is no `Value` becomes a constant, and None is left out."""
        operands = [x if x is None or isinstance(x, Value) else self.constant(x) for x in operands]
        outputs = [f"v{next(self.names)}" for _ in range(results)]
        node = helper.make_node(op, [x.name if x else "" for x in operands], outputs, **attrs)
        used = self._free_values(node)
        untyped = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph([node], "step", [x.info() for x in used], untyped)
        try:
            run = runner_for(self.model_of(graph))
            runs = [run([x.data[i] for x in used]) for i in range(DATA_SETS)]
        except Exception as error:
            raise UnfitError from error
        values = []
        for name, data in zip(outputs, map(list, zip(*runs, strict=True)), strict=True):
            if not _is_tame(data):
                raise UnfitError
            values.append(Value(name, data, exact and all(x.exact for x in used)))
            values[-1].exact &= _has_few_bits(data)
            values[-1].exact |= values[-1].dtype.kind != "f"
            self.known[name] = values[-1]
        self.nodes.append(node)
        return values

    def op(self, op, *operands, **attrs):
        return self.ops(op, *operands, results=1, **attrs)[0]

    def _free_values(self, node):
        used, defined = {}, set()
        for each in nodes_in(onnx.GraphProto(node=[node])):
            used |= dict.fromkeys(each.input)
            defined |= {*each.output, *(x.name for a in each.attribute for x in a.g.input)}
        return [self.known[name] for name in used if name and name not in defined]

    def grow(self, proposals, count):
        """Adds to the pool the results of `count` proposals that turn out to fit."""
        for _ in range(6 * count):
            before = len(self.nodes)
            try:
                made = self.choice(*proposals)(self)
            except UnfitError:
                del self.nodes[before:]
                continue
            self.pool += made if isinstance(made, list) else [made]
            count -= 1
            if count == 0:
                return

    # ---- Ops whose spelling depends on the opset ----

    def with_axes(self, op, x, axes, since=13, **attrs):
        if self.opset >= since:
            return self.op(op, x, axes, **attrs)
        return self.op(op, x, axes=axes, **attrs)

    def size(self, x, axis):
        """One size of `x` as i64[1], in one of the ways that exporters write."""
        axis %= x.rank
        if self.opset >= 15 and self.chance(0.3):
            return self.op("Shape", x, start=axis, end=axis + 1)
        if self.opset >= 10 and self.chance(0.3):
            return self.op("Slice", self.op("Shape", x), [axis], [axis + 1])
        return self.with_axes("Unsqueeze", self.op("Gather", self.op("Shape", x), axis), [0])

    def scalar(self, x):
        return self.with_axes("Squeeze", x, [0])

    def vector(self, *parts):
        return self.op("Concat", *(x if isinstance(x, Value) else [x] for x in parts), axis=0)
