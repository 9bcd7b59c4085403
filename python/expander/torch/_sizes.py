"""PyTorch's symbolic sizes as ours."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import sympy
import torch
from torch.fx import Node
from torch.utils._sympy import functions

from expander import _core
from expander._core import Size
from expander.torch._calls import is_tensor, value_of

OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    sympy.Add: operator.add,
    sympy.Mul: operator.mul,
    functions.FloorDiv: operator.floordiv,
    functions.CleanDiv: operator.floordiv,
    functions.Mod: operator.mod,
    functions.PythonMod: operator.mod,
    functions.Min: _core.smaller,
    functions.Max: _core.larger,
}


def expression_of(size: int | torch.SymInt) -> sympy.Expr:
    return size.node.expr if isinstance(size, torch.SymInt) else sympy.Integer(size)


class Symbols:
    """For each symbol of a graph that is never negative, the first node that gives it.

    Where that is an axis of a tensor, the graph gains a node that reads it.
    """

    def __init__(self, graph: torch.fx.Graph) -> None:
        self._sources: dict[str, Node] = {}
        self._sizes: dict[sympy.Expr, int | Size | None] = {}
        first_call = next(node for node in graph.nodes if node.op != "placeholder")
        for node in list(graph.nodes):
            value = value_of(node)
            if self._is_new(value):
                self._sources[str(expression_of(value))] = node
            for axis, size in enumerate(value.shape if is_tensor(node) else ()):
                if not self._is_new(size):
                    continue
                with graph.inserting_before(first_call if node.op == "placeholder" else node.next):
                    source = graph.call_function(torch.ops.aten.sym_size.int, (node, axis))
                source.meta["val"] = size
                self._sources[str(expression_of(size))] = source

    def _is_new(self, size: object) -> bool:
        if not isinstance(size, torch.SymInt) or not (symbol := expression_of(size)).is_Symbol:
            return False
        return (
            symbol.name not in self._sources and size.node.shape_env.bound_sympy(symbol).lower >= 0
        )

    def source_named(self, symbol: str) -> Node:
        return self._sources[symbol]

    def size_of(self, node: Node) -> int | Size | None:
        """None unless the node gives an integer that our sizes can spell."""
        value = value_of(node)
        is_integer = isinstance(value, int | torch.SymInt) and not isinstance(value, bool)
        return self._convert(expression_of(value)) if is_integer else None

    def shape_of(self, node: Node) -> list[int | Size]:
        """A size that we cannot spell is a symbol of its own."""
        sizes = {e: self._convert(e) for e in map(expression_of, value_of(node).shape)}
        return [
            _core.symbol(str(e)) if (size := sizes[e]) is None else size
            for e in map(expression_of, value_of(node).shape)
        ]

    def needs_of(self, node: Node) -> list[Node]:
        """The nodes that it reads, with the sources of its symbols in place of each size."""
        needs = []
        for argument in node.all_input_nodes:
            value = value_of(argument)
            if self.size_of(argument) is None:
                needs.append(argument)
                sizes = value.shape if is_tensor(argument) else []
            else:
                sizes = [value]
            names = sorted(
                {each.name for size in sizes for each in expression_of(size).free_symbols}
            )
            needs += [self._sources[name] for name in names if name in self._sources]
        # Reading an axis needs the tensor alone, though this may be the source of another axis.
        return node.all_input_nodes if node.target is torch.ops.aten.sym_size.int else needs

    def _convert(self, expression: sympy.Expr) -> int | Size | None:
        if expression.is_Integer:
            return int(expression)
        if expression.is_Symbol:
            return _core.symbol(expression.name) if expression.name in self._sources else None
        if expression not in self._sizes:
            combine, parts = OPERATORS.get(type(expression)), expression.args
            if expression.is_Pow and parts[1].is_Integer and parts[1] > 0:
                combine, parts = operator.mul, [parts[0]] * int(parts[1])
            sizes = [self._convert(part) for part in parts]
            self._sizes[expression] = (
                reduce(combine, sizes) if combine and None not in sizes else None
            )
        return self._sizes[expression]
