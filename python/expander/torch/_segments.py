"""Cuts a functional FX graph into the fewest segments that our expanders can take."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch._ops import OpOverload
from torch.fx import Node

from expander import _core
from expander.torch._calls import DTYPES, arguments_of, is_tensor, results_of, to_operands, value_of
from expander.torch._sizes import Symbols

aten = torch.ops.aten


def is_about_numbers(node: Node) -> bool:
    """Arithmetic on sizes, reading one number, a check, or picking a result: no work on tensors."""
    if node.target is operator.getitem:
        return True
    if value_of(node) is None:
        return str(node.target).startswith(("aten._assert", "aten.sym_constrain_range"))
    return isinstance(value_of(node), torch.types.py_sym_types + (int, float))  # noqa: RUF005


def is_random(node: Node) -> bool:
    if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
        return False
    given = arguments_of(node)
    parameters = {parameter.name for parameter in node.target._schema.arguments}
    drops_nothing = any(not given.get(name) for name in parameters & {"dropout", "dropout_p"})
    return not drops_nothing and given.get("train") is not False


def is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return is_view(node.args[0])
    return getattr(node.target, "is_view", False) or node.target is aten._unsafe_view.default


def why_not_expandable(node: Node, ops: dict[str, str]) -> str | None:
    if not isinstance(node.target, OpOverload) or str(node.target) not in ops:
        return "there is no expander for it"
    for value in [*map(value_of, node.all_input_nodes), *results_of(node)]:
        if not isinstance(value, torch.Tensor):
            continue
        if value.dtype not in DTYPES or value.layout != torch.strided or value.is_nested:
            return f"it works on a tensor of {value.dtype} in the layout {value.layout}"
    if "as_strided" in str(node.target):
        base = node.args[0]
        if base.op == "placeholder" or is_view(base) or not value_of(base).is_contiguous():
            return "it depends on where its operand lies in memory"
    return None


@dataclass
class Segment:
    """Nodes that become one graph of ours, and the other nodes that have to run before it."""

    before: list[Node] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    inputs: list[Node] = field(default_factory=list)
    outputs: list[Node] = field(default_factory=list)


def cut(
    graph: torch.fx.Graph,
    symbols: Symbols,
    takes: Callable[[Node], bool],
    is_free: Callable[[Node], bool] = lambda _: False,
) -> list[Segment]:
    """A free node is never an output: whoever needs it outside its segment computes it again."""
    needs = {node: symbols.needs_of(node) for node in graph.nodes}
    taken: set[Node] = set()
    level: dict[Node, int] = {}
    last_draw = 0
    for node in graph.nodes:
        picks_result = node.target is operator.getitem and node.args[0] in taken
        if picks_result or (
            node.op == "call_function" and not is_about_numbers(node) and takes(node)
        ):
            taken.add(node)
        waits = node not in taken
        level[node] = max((level[n] + (waits and n in taken) for n in needs[node]), default=0)
        if is_random(node):
            level[node] = last_draw = max(last_draw, level[node])
    level[graph.output_node()] = max(level.values()) + 1

    segments = [Segment() for _ in range(level[graph.output_node()] + 1)]
    inside: set[Node] = set()
    outside: set[Node] = set()
    for node in reversed(graph.nodes):
        segment = segments[level[node]]
        if node not in taken and (node in outside or node.is_impure()):
            segment.before.append(node)
            outside.update(needs[node])
        elif node in outside and is_free(node):
            outside.update(needs[node])
        elif node in outside:
            segment.outputs.append(node)
            inside.add(node)
        if node in inside:
            segment.nodes.append(node)
            for needed in needs[node]:
                is_local = needed in taken and level[needed] == level[node]
                (inside if is_local else outside).add(needed)
                segment.inputs += [] if is_local else [needed]
    for segment in segments:
        for nodes in (segment.before, segment.nodes, segment.inputs, segment.outputs):
            nodes[:] = dict.fromkeys(reversed(nodes))
    return segments


def graph_of(
    segment: Segment, symbols: Symbols, order_of: Callable[[torch.Tensor], list[int] | None]
) -> _core.Graph:
    """Its inputs and outputs have their axes in `order_of`, unless that is None.

    An empty input of the shape [n, 0] defines the symbol n. Other numbers are inputs of rank 0.
    """
    builder = _core.GraphBuilder()
    values: dict[Node, list[int]] = {}

    def permuted(value: int, order: list[int] | None) -> int:
        return builder.op("Transpose", [value], {"perm": order}, 1)[0] if order else value

    for node in segment.inputs:
        value = value_of(node)
        if (size := symbols.size_of(node)) is not None:
            builder.input(node.name, "bool", [size, 0])
        elif is_tensor(node):
            order = order_of(value)
            shape = symbols.shape_of(node)
            given = builder.input(
                node.name, DTYPES[value.dtype], [shape[i] for i in order] if order else shape
            )
            values[node] = [permuted(given, order and inverse_of(order))]
        else:
            values[node] = [builder.input(node.name, DTYPES[dtype_of_number(value)], [])]
    for node in segment.nodes:
        if node.target is operator.getitem:
            values[node] = [values[node.args[0]][node.args[1]]]
        else:
            operands, attrs = to_operands(node, lambda each: values[each][0], symbols.size_of)
            values[node] = builder.op(str(node.target), operands, attrs, len(results_of(node)))
    for node in segment.outputs:
        builder.output(node.name, permuted(values[node][0], order_of(value_of(node))))
    return builder.build()


def inverse_of(order: list[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def dtype_of_number(number: object) -> torch.dtype:
    if isinstance(number, bool | torch.SymBool):
        return torch.bool
    return torch.int64 if isinstance(number, int | torch.SymInt) else torch.float64
