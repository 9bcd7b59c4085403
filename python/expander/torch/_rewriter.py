"""Puts an FX graph together again from its segments."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Node

from expander import _core
from expander.torch._calls import value_of
from expander.torch._segments import Segment
from expander.torch._sizes import Symbols, expression_of

PYTHON_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "min": torch.sym_min,
    "max": torch.sym_max,
}


class Rewriter(ABC):
    """Builds the FX graph in which something else stands for each segment."""

    def __init__(self, symbols: Symbols) -> None:
        self.graph = torch.fx.Graph()
        self.symbols = symbols
        self.values: dict[Node, object] = {}
        # The nodes that give the symbols which an expansion has made.
        self.read_sizes: dict[_core.Size, Node] = {}
        self._sizes: dict[object, Node] = {}

    def rewrite(self, segments: list[Segment]) -> torch.fx.Graph:
        for segment in segments:
            for node in segment.before:
                self.values[node] = self.copy(node)
            if segment.outputs:
                self.values.update(zip(segment.outputs, self.replace(segment), strict=True))
        return self.graph

    @abstractmethod
    def replace(self, segment: Segment) -> list[Node]:
        """Emits what computes the segment's outputs."""

    def copy(self, node: Node) -> Node:
        return self.graph.node_copy(node, self.lookup)

    def lookup(self, node: Node) -> object:
        if node not in self.values:
            size = self.symbols.size_of(node)
            self.values[node] = self.copy(node) if size is None else self.spell(size)
        return self.values[node]

    def spell(self, size: int | _core.Size) -> int | Node:
        """A size as arithmetic on the sources of its symbols."""
        if isinstance(size, int):
            return size
        kind, parts = size._tree
        if kind == "symbol":
            return self.read_sizes.get(size) or self.values[self.symbols.source_named(parts)]
        result, *rest = map(self.spell, parts)
        for other in rest:
            result = self._combine(kind, result, other)
        return result

    def _combine(self, kind: str, a: int | Node, b: int | Node) -> int | Node:
        if kind == "bcast":  # PyTorch makes a number of any size that is 1.
            return b if a == 1 else a
        value = PYTHON_OPERATORS[kind](value_of(a), value_of(b))
        expression = expression_of(value)
        if expression.is_Integer:
            return int(expression)
        for operand in (a, b):
            if expression_of(value_of(operand)) == expression:
                return operand
        if expression not in self._sizes:
            self._sizes[expression] = self.graph.call_function(PYTHON_OPERATORS[kind], (a, b))
            self._sizes[expression].meta["val"] = value
        return self._sizes[expression]
