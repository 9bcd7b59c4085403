"""Proposals with sub-graphs and sequences."""

import numpy as np

from onnx import helper

from . import layers, tensor_ops
from .builder import DATA_SETS, UnfitError
from .tensor_ops import RANKED, is_exact, is_filled, some_size

MAX_DEPTH = 2


def inner_builder(b):
    b.needs(11)
    if b.depth == MAX_DEPTH:
        raise UnfitError
    return b.nested()


def graph_of(inner, arguments, results):
    results = [inner.op("Identity", x) if not x.is_sequence else x for x in results]
    inputs = [x.info(None if x.is_sequence or x.rank else []) for x in arguments]
    return helper.make_graph(inner.nodes, "body", inputs, [x.info() for x in results])


def all_exact(inner):
    return all(inner.known[name].exact for node in inner.nodes for name in node.output)


def condition(b):
    if b.chance():
        return b.op("Greater", b.scalar(some_size(b)), b.integer(1, 4))
    return b.op("Greater", b.op("ReduceSum", b.pick(test=is_exact), keepdims=0), 0.0)


def branch(b):
    rank, graphs, exact = b.pick().rank, {}, True
    for name in ("then_branch", "else_branch"):
        inner = inner_builder(b)
        inner.grow(PROPOSALS, b.integer(1, 2))
        graphs[name] = graph_of(inner, [], [inner.pick("f", (rank,))])
        exact &= all_exact(inner)
    return b.op("If", condition(b), exact=exact, **graphs)


def trip_count(b):
    return b.choice(b.integer(1, 3), b.op("Add", b.op("Mod", b.scalar(some_size(b)), 3), 1))


def loop_arguments(inner, *carried):
    counter, going = (inner.value([np.array(first)] * DATA_SETS) for first in (0, True))
    # After the first trip a carried value is only as exact as the body.
    states = [inner.value(x.data, exact=False) for x in carried]
    inner.pool += [counter, *states]
    return counter, going, *states


def loop(b):
    x, inner = b.pick("f", RANKED, is_filled), inner_builder(b)
    counter, going, state = arguments = loop_arguments(inner, x)
    inner.grow(PROPOSALS, b.integer(1, 2))
    if b.chance(0.3):
        after = inner.op("Concat", state, inner.op("Neg", x), axis=b.axis(x))
    else:
        after = inner.op("Add", inner.op("Tanh", state), inner.pick("f", range(x.rank + 1)))
    more = inner.op("Less", counter, 1) if b.chance(0.3) else going
    body = graph_of(inner, arguments, [more, after, inner.pick()])
    return b.ops("Loop", trip_count(b), True, x, body=body, results=2, exact=False)


def scan(b):
    x, inner = b.pick("f", range(2, 5), is_filled), inner_builder(b)
    first = b.op("Gather", x, 0)
    arguments = [inner.value(first.data, exact=False) for _ in range(2)]
    inner.pool += arguments
    total = inner.op("Add", *arguments)
    inner.grow(tensor_ops.PROPOSALS, 1)
    body = graph_of(inner, arguments, [total, inner.pick(test=is_filled)])
    attrs = {"num_scan_inputs": 1, "scan_input_directions": [b.integer(0, 1)]}
    return b.ops("Scan", first, x, body=body, results=2, exact=False, **attrs)


def collected(b):
    """A sequence to which a loop appends."""
    x, inner = b.pick("f", RANKED, is_filled), inner_builder(b)
    b.needs(13)
    start = b.op("SequenceConstruct", x)
    counter, going, members = arguments = loop_arguments(inner, start)
    piece = inner.op("Mul", x, inner.op("Cast", counter, to=1))
    if b.chance():
        end = inner.with_axes("Unsqueeze", inner.op("Add", counter, 1), [0])
        piece = inner.op("Slice", piece, [0], end, [0])
    body = graph_of(inner, arguments, [going, inner.op("SequenceInsert", members, piece)])
    return b.op("Loop", trip_count(b), True, start, body=body, exact=False)


def sequence(b):
    b.needs(11)
    x = b.pick("f", RANKED, is_filled)
    how = b.choice("list", "pieces", "loop")
    if how == "list":
        members = b.op("SequenceConstruct", x, b.op("Neg", x), b.pick("f", (x.rank,), is_filled))
    elif how == "pieces":
        members = b.op("SplitToSequence", x, *b.choice([], [2]), axis=b.axis(x))
    else:
        members = collected(b)
    if b.chance(0.3):
        members = b.op(
            "SequenceInsert", members, b.op("SequenceAt", members, -1), *b.choice([], [0])
        )
    if b.chance(0.2):
        members = b.op("SequenceErase", members, b.choice(0, -1))
    if b.chance(0.3):
        return [b.op("SequenceLength", members), b.op("SequenceAt", members, b.choice(0, -1))]
    return b.op("ConcatFromSequence", members, axis=b.choice(0, 0, -1), new_axis=b.choice(0, 0, 1))


PROPOSALS = [
    *tensor_ops.PROPOSALS,
    *layers.PROPOSALS,
    branch,
    branch,
    loop,
    scan,
    sequence,
    sequence,
]
