"""What an expansion did, assumed and left illegal."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from expander import _core


@dataclass(frozen=True)
class Obstacle:
    """One cause, and the nodes that it keeps illegal."""

    cause: str
    example: str
    """The first node, its operands, and the expanders that led from it to the cause."""
    nodes: list[str]
    line: str
    """The line of a target file that removes the cause; empty if none does."""


@dataclass(frozen=True)
class Report:
    before: Counter[str]
    after: Counter[str]
    rewritten: dict[str, Counter[str]]
    """For each op of the source that was expanded, the ops that it became."""
    assumptions: list[str]
    illegal: list[Obstacle]


def _nodes_of(block: _core.Block) -> Iterator[_core.Operation]:
    """Sub-graphs included. Constants count as weights, and not as nodes."""
    for node in block.nodes:
        if node.op not in ("Constant", "onnx.Constant"):
            yield node
        for nested in node.blocks:
            yield from _nodes_of(nested)


def count_ops(graph: _core.Graph) -> Counter[str]:
    return Counter(node.op for node in _nodes_of(graph.body))


def make_report(
    source: _core.Graph, result: _core.Graph, notes: list[str], obstacles: list[Obstacle]
) -> Report:
    rewritten: dict[str, Counter[str]] = defaultdict(Counter)
    for node in _nodes_of(result.body):
        if len(steps := node.provenance) > 1:
            rewritten[steps[1]][node.op] += 1
    assumptions = list(dict.fromkeys(notes))
    return Report(count_ops(source), count_ops(result), dict(rewritten), assumptions, obstacles)
