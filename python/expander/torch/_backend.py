"""The backend of `torch.compile`."""

import operator
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from functorch.compile import make_boxed_func, min_cut_rematerialization_partition
from torch._decomp import core_aten_decompositions, decomposition_table
from torch._dynamo.backends.common import aot_autograd
from torch.fx import GraphModule, Node

from expander import _core
from expander._arrays import Array
from expander._core import Error
from expander.torch._calls import arguments_of, as_torch, is_tensor, results_of, value_of
from expander.torch._rewriter import Rewriter
from expander.torch._segments import (
    Segment,
    cut,
    graph_of,
    inverse_of,
    is_random,
    is_view,
    why_not_expandable,
)
from expander.torch._sizes import Symbols

aten, prims = torch.ops.aten, torch.ops.prims

# PyTorch only chooses which of their sub-graphs to run, and those are compiled.
CONTROL_FLOW = {"cond", "while_loop", "invoke_subgraph"}


def backend(module: GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    """Runs the forward and backward graphs as fused CPU kernels."""
    ops = _core.ops()
    compiler = _Compiler(ops)
    compile_both: Callable[..., Callable[..., Any]] = aot_autograd(
        fw_compiler=lambda graph, _: make_boxed_func(compiler.compile(graph).forward),
        decompositions=_decompositions(ops),
        partition_fn=min_cut_rematerialization_partition,
    )
    return compile_both(module, example_inputs)


def _decompositions(ops: dict[str, str]) -> dict[object, Callable[..., Any]]:
    """PyTorch's own ways from the ops that we lack, mostly gradients, to other ATen ops."""
    # Those of the other modules end in ops of `torch._prims`.
    table = {
        op: way
        for op, way in decomposition_table.items()
        if way.__module__ == "torch._decomp.decompositions"
    }
    table |= dict(core_aten_decompositions().items())
    ways = {op: way for op, way in table.items() if str(op) not in ops}
    return ways | {aten.native_dropout.default: _dropout}


def _dropout(x: torch.Tensor, p: float, train: bool | None) -> tuple[torch.Tensor, torch.Tensor]:
    """Draws what eager mode draws. The draw does not wait for `x`, so it splits no segment."""
    if train is False or p in (0, 1):
        keeps = train is False or p == 0
        return x * keeps, torch.full_like(x, keeps, dtype=torch.bool)
    noise = aten.bernoulli.p(torch.empty(x.shape, dtype=x.dtype, device=x.device), 1 - p)
    return x * (noise / (1 - p)), noise != 0


def _order_in_memory(tensor: torch.Tensor) -> list[int] | None:
    """The axes from the outermost to the innermost, or None if that is their own order."""
    sizes, strides = (
        [n.node.hint if isinstance(n, torch.SymInt) else n for n in numbers]
        for numbers in (tensor.shape, tensor.stride())
    )
    if None in sizes + strides:
        return None
    walked = [
        stride for size, stride in zip(sizes, strides, strict=True) if size > 1 and stride > 0
    ]
    if walked == sorted(walked, reverse=True):
        return None
    return sorted(range(tensor.dim()), key=lambda axis: (-strides[axis], sizes[axis] == 1))


class _Kernels:
    """Runs a segment. Tensors keep the layout in which they were traced, and so need no copy."""

    def __init__(self, segment: Segment, symbols: Symbols) -> None:
        options = _core.CompileOptions()
        options.threads = torch.get_num_threads()
        self._executable = _core.compile(
            graph_of(segment, symbols, _order_in_memory), "cpu", options
        )
        self._inputs = [self._converter_for(node, symbols) for node in segment.inputs]
        orders = [_order_in_memory(value_of(node)) for node in segment.outputs]
        self._output_orders = [order and inverse_of(order) for order in orders]

    @staticmethod
    def _converter_for(node: Node, symbols: Symbols) -> Callable[[Any], object]:
        if symbols.size_of(node) is not None:
            return lambda size: np.empty((size, 0), bool)
        if not is_tensor(node):
            return np.asarray
        order = _order_in_memory(value_of(node))
        return (lambda tensor: tensor.detach().permute(order)) if order else torch.Tensor.detach

    def run(self, *values: object) -> list[torch.Tensor]:
        inputs = [convert(value) for convert, value in zip(self._inputs, values, strict=True)]
        outputs: list[Array] = self._executable.run(inputs)
        return [
            as_torch(array.transpose(order) if order else array)
            for array, order in zip(outputs, self._output_orders, strict=True)
        ]


class _KernelCalls(Rewriter):
    def replace(self, segment: Segment) -> list[Node]:
        kernels = _Kernels(segment, self.symbols)

        def run_kernels(*values: object) -> list[torch.Tensor]:
            return kernels.run(*values)

        call = self.graph.call_function(run_kernels, tuple(map(self.lookup, segment.inputs)))
        return [
            self.graph.call_function(operator.getitem, (call, i))
            for i in range(len(segment.outputs))
        ]

    def copy(self, node: Node) -> Node:
        copy = super().copy(node)
        # Our outputs have no gaps, even where the traced tensor had.
        if copy.target in (aten.view.default, aten._unsafe_view.default):
            copy.target = aten.reshape.default
        return copy


class _Compiler:
    """For the forward and the backward graph of one frame, which share their warnings."""

    def __init__(self, ops: dict[str, str]) -> None:
        self._ops = ops
        self._warned: set[str] = set()
        self._refused: set[Node] = set()

    def compile(self, module: GraphModule) -> GraphModule:
        # AOTAutograd keeps its graphs, and may compile one again.
        graph = torch.fx.Graph()
        graph.output(graph.graph_copy(module.graph, {}))
        # Where PyTorch makes tensors of Python's floats, it casts them by this op.
        for cast in graph.find_nodes(op="call_function", target=prims.convert_element_type.default):
            source, dtype = arguments_of(cast).values()
            with graph.inserting_before(cast):
                same = graph.call_function(aten._to_copy.default, (source,), {"dtype": dtype})
            cast.replace_all_uses_with(same, propagate_meta=True)
            graph.erase_node(cast)
        symbols = Symbols(graph)
        try:
            rewritten = self._rewrite(graph, symbols)
        except Error:
            if not self._find_refusals(graph, symbols):
                raise
            rewritten = self._rewrite(graph, symbols)
        compiled = GraphModule(module, rewritten)
        for node in rewritten.find_nodes(op="get_attr"):
            if all(str(user.target) in CONTROL_FLOW for user in node.users) and isinstance(
                child := getattr(module, node.target, None), GraphModule
            ):
                setattr(compiled, node.target, self.compile(child))
        return compiled

    def _rewrite(self, graph: torch.fx.Graph, symbols: Symbols) -> torch.fx.Graph:
        return _KernelCalls(symbols).rewrite(cut(graph, symbols, self._takes, is_free=is_view))

    def _takes(self, node: Node) -> bool:
        # Draws come from PyTorch's generator, so that its seed holds.
        is_allocation = node.target is aten.empty.memory_format and all(map(is_random, node.users))
        if node in self._refused or is_allocation or is_random(node):
            return False
        if str(node.target) in CONTROL_FLOW:
            return False
        reason = why_not_expandable(node, self._ops)
        for value in [*map(value_of, node.all_input_nodes), *results_of(node)]:
            if isinstance(value, torch.Tensor) and value.device.type != "cpu":
                reason = f"it works on a tensor on {value.device}"
        if reason:
            self._refuse(node, reason)
        return reason is None

    def _refuse(self, node: Node, reason: str) -> None:
        self._refused.add(node)
        op = str(node.target)
        # A view is no work, whoever takes it.
        if op not in self._warned and not is_view(node):
            self._warned.add(op)
            warnings.warn(f"expander leaves {op} to PyTorch: {reason}", stacklevel=1)

    def _find_refusals(self, graph: torch.fx.Graph, symbols: Symbols) -> bool:
        """Expands each node by itself, since an expander may not cover every use of its op."""
        before = len(self._refused)
        primitives = _core.load_target(b"primitives")
        for segment in cut(graph, symbols, self._takes):
            for node in segment.nodes:
                if node.target is operator.getitem:
                    continue
                picks = [user for user in node.users if user.target is operator.getitem]
                needs = list(dict.fromkeys(symbols.needs_of(node)))
                alone = Segment([], [node, *picks], needs, picks or [node])
                try:
                    source = graph_of(alone, symbols, lambda _: None)
                    _core.expand(source, primitives, _core.ExpandOptions(), False, [], [])
                except Error as error:
                    self._refuse(node, str(error))
        return len(self._refused) > before
