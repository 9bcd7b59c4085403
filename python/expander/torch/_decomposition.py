"""The way back: an `ExportedProgram` in a given set of ATen ops."""

import copy
import itertools
import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, Literal

import numpy as np
import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch._ops import OpOverload
from torch._subclasses import FakeTensorMode
from torch.export import ExportedProgram
from torch.export._trace import _ignore_backend_decomps
from torch.export.graph_signature import InputKind, InputSpec, TensorArgument
from torch.fx import GraphModule, Node
from torch.fx.node import map_aggregate

from expander import _core
from expander._arrays import Array
from expander._core import Error, Size
from expander._expansion import attempt
from expander.torch._calls import as_torch, is_tensor, to_arguments, value_of
from expander.torch._rewriter import Rewriter
from expander.torch._segments import (
    Segment,
    cut,
    dtype_of_number,
    graph_of,
    is_random,
    why_not_expandable,
)
from expander.torch._sizes import Symbols

aten = torch.ops.aten

# Our graphs have no layouts, but these ops take only some.
NEEDS_LAYOUT = (aten.view.default, aten._unsafe_view.default, aten.view.dtype)
COPIES = (aten.clone.default, aten._to_copy.default, aten.contiguous.default)
# Their last argument lists the values that their sub-graphs take last.
CONTROL_FLOW = {"cond", "while_loop", "map_impl", "scan"}


def decompose(
    program: ExportedProgram,
    ops: Iterable[str | OpOverload],
    *,
    formulas: Literal["guarded", "plain"] = "guarded",
) -> ExportedProgram:
    """The same program, with the same parameters, in which only `ops` compute tensors."""
    listed = {_op_named(op) if isinstance(op, str) else op for op in ops}
    if wrong := [op for op in listed if not isinstance(op, OpOverload)]:
        raise Error(f"expected overloads such as aten.mm.default, but found {wrong[0]}")
    # With no table, this decomposes only as far as it takes to undo mutation and aliasing.
    functional = program.run_decompositions({})
    signature = copy.deepcopy(functional.graph_signature)
    fake_mode = detect_fake_mode([value_of(node) for node in functional.graph.nodes])
    job = _Job(listed, formulas, fake_mode or FakeTensorMode(), set(functional.constants))
    # As in `export`: choosing a library for a convolution would add a guard on the batch size.
    with _ignore_backend_decomps():
        lowering = _Lowering(job, functional.graph_module)

    first_of_user = sum(spec.kind is not InputKind.USER_INPUT for spec in signature.input_specs)
    names = list(lowering.constants)
    module = lowering.finish(names, first_of_user)
    signature.input_specs[first_of_user:first_of_user] = [
        InputSpec(InputKind.CONSTANT_TENSOR, TensorArgument(lowering.constants[name].name), name)
        for name in names
    ]
    for spec, value in zip(signature.output_specs, module.graph.output_node().args[0], strict=True):
        if isinstance(value, Node):
            spec.arg = type(spec.arg)(value.name)
    constants = functional.constants | {name: job.constants[name] for name in names}
    return functional._update(module, signature, constants=constants)


def _op_named(name: str) -> OpOverload:
    try:
        return reduce(getattr, name.removeprefix("torch.ops.").split("."), torch.ops)
    except AttributeError:
        raise Error(f"PyTorch has no op {name}") from None


@dataclass
class _Job:
    """What a program's graph and its sub-graphs share."""

    listed: set[OpOverload]
    formulas: str
    fake_mode: FakeTensorMode
    used_names: set[str]
    ops: dict[str, str] = field(default_factory=_core.ops)
    constants: dict[str, torch.Tensor] = field(default_factory=dict)
    names: dict[object, str] = field(default_factory=dict)

    def name_of(self, array: Array, device: torch.device) -> str:
        key = (array.dtype, array.shape, array.tobytes(), device)
        if key not in self.names:
            numbered = (f"constant_{i}" for i in itertools.count(len(self.names)))
            self.names[key] = name = next(n for n in numbered if n not in self.used_names)
            self.used_names.add(name)
            self.constants[name] = as_torch(array.copy()).to(device)
        return self.names[key]

    def expand(self, source: _core.Graph) -> _core.Graph:
        ops = sorted({str(op) for op in self.listed} & self.ops.keys())
        text = "\n".join([f"@formulas {self.formulas}", "ReadSizes", *ops])
        target = _core.parse_target(text, "the list of ops")
        try:
            return attempt(source, target, _core.ExpandOptions(), to_onnx=False)._handle
        except Error as error:
            if error.obstacles:
                # The library's advice is for a target file.
                advice = "list those ops, or ATen ops that do what their last step lacks"
                error.args = ("\n".join([*(each.example for each in error.obstacles), advice]),)
            raise


class _Lowering(Rewriter):
    """One graph in the listed ops. Each new constant is an input, as in any exported program."""

    def __init__(self, job: _Job, module: GraphModule) -> None:
        super().__init__(Symbols(module.graph))
        self.constants: dict[str, Node] = {}
        self._job = job
        self._source = module
        self._attributes: dict[str, object] = {}
        self.rewrite(cut(module.graph, self.symbols, self._takes))

    def finish(self, constants: list[str], position: int | None = None) -> GraphModule:
        """The module takes `constants` as its inputs from `position` on, or else last."""
        added = [self._constant(name) for name in constants]
        inputs = [node for node in self.graph.find_nodes(op="placeholder") if node not in added]
        position = len(inputs) if position is None else position
        for node in reversed([*inputs[:position], *added, *inputs[position:]]):
            next(iter(self.graph.nodes)).prepend(node)
        self.graph.eliminate_dead_code()
        module = GraphModule(self._attributes, self.graph)
        module.meta.update(self._source.meta)
        return module

    def _takes(self, node: Node) -> bool:
        if str(node.target) in CONTROL_FLOW:
            return False
        reason = why_not_expandable(node, self._job.ops)
        if is_random(node):
            reason = "it draws from PyTorch's generator"
        elif node.meta.get("unbacked_bindings"):
            reason = "the size of its result depends on data"
        if reason and node.target not in self._job.listed:
            raise Error(f"{node.name}: {node.target} has to be in the list of ops, since {reason}")
        return reason is None

    def copy(self, node: Node) -> Node | None:
        if node.target is aten._assert_tensor_metadata.default:
            return None
        if node.op == "get_attr":
            self._attributes[node.target] = operator.attrgetter(node.target)(self._source)
        copied = super().copy(node)
        if node.op == "placeholder":
            # FX renames a built-in such as `input`, but the signature goes by the old name.
            copied.name = node.name
        if str(node.target) in CONTROL_FLOW:
            self._lower_sub_graphs(copied)
        return copied

    def _lower_sub_graphs(self, call: Node) -> None:
        names = [each.target for each in call.all_input_nodes if each.op == "get_attr"]
        children = {name: _Lowering(self._job, self._attributes[name]) for name in names}
        constants = sorted({name for child in children.values() for name in child.constants})
        self._attributes |= {name: child.finish(constants) for name, child in children.items()}
        last = len(call.args) - 1
        call.update_arg(last, (*call.args[last], *map(self._constant, constants)))

    def _constant(self, name: str) -> Node:
        if name not in self.constants:
            node = self.constants[name] = self.graph.placeholder(f"c_{name}")
            node.target = node.name
            tensor = self._job.constants[name]
            node.meta["val"] = self._job.fake_mode.from_tensor(tensor, static_shapes=True)
        return self.constants[name]

    def replace(self, segment: Segment) -> list[Node]:
        lowered = self._job.expand(graph_of(segment, self.symbols, lambda _: None))
        device = value_of(segment.outputs[0]).device
        values: dict[int, Any] = dict(
            zip(lowered.body.arguments, map(self.lookup, segment.inputs), strict=True)
        )

        def tensor(value: int) -> Node:
            given = values[value]
            if isinstance(given, np.ndarray):
                return self._constant(self._job.name_of(given, device))
            return given if is_tensor(given) else self._tensor_of_number(given, device)

        def number(value: int) -> object:
            given = values[value]
            if is_tensor(given):
                raise Error("a number would have to be read from a tensor, which no listed op does")
            return given.item() if isinstance(given, np.ndarray) else given

        for node in lowered.body.nodes:
            if node.op == "Constant":
                results = [node.attrs["value"]]
            elif node.op == "ReadSizes":
                [symbol], results = node.attrs["symbols"], [number(node.operands[0])]
                self.read_sizes[symbol] = results[0]
            else:
                op = _op_named(node.op)
                arguments = to_arguments(op, node.operands, node.attrs, tensor, number)
                results = self._results_of(self._call_with_layout(op, arguments, device))
            values.update(zip(node.results, results, strict=False))
        return [tensor(value) for value in lowered.body.results]

    def _tensor_of_number(self, number: Node, device: torch.device) -> Node:
        options = {"dtype": dtype_of_number(value_of(number)), "device": device}
        if aten.scalar_tensor.default in self._job.listed:
            return self._call(aten.scalar_tensor.default, {"s": number, **options})
        if aten.full.default in self._job.listed:
            return self._call(aten.full.default, {"size": [], "fill_value": number, **options})
        raise Error(f"add aten.full.default to the list of ops, to make a tensor of {number.name}")

    def _call_with_layout(
        self, op: OpOverload, arguments: dict[str, Any], device: torch.device
    ) -> Node:
        parameters = {parameter.name for parameter in op._schema.arguments}
        if "device" in parameters:
            arguments["device"] = device
        if op in COPIES:
            arguments["memory_format"] = torch.contiguous_format
        try:
            return self._call(op, arguments)
        except (RuntimeError, ValueError):
            if op not in NEEDS_LAYOUT:
                raise
        if op is not aten.view.dtype and aten.reshape.default in self._job.listed:
            return self._call(
                aten.reshape.default, {"self": arguments["self"], "shape": arguments["size"]}
            )
        return self._call(op, arguments | {"self": self._row_major(arguments["self"])})

    def _row_major(self, x: Node) -> Node:
        for op in COPIES:
            if op in self._job.listed:
                return self._call(op, {"self": x, "memory_format": torch.contiguous_format})
        if aten.cat.default in self._job.listed:
            joined = self._call(aten.cat.default, {"tensors": [x]})
            if value_of(joined).is_contiguous():
                return joined
        raise Error(f"add aten.clone.default to the list of ops, to view {x.name} in a new shape")

    def _call(self, op: OpOverload, arguments: dict[str, Any]) -> Node:
        """Emits a call, with the types that PyTorch gives it."""
        spelled = map_aggregate(arguments, lambda x: self.spell(x) if isinstance(x, Size) else x)
        positional = [each for each in op._schema.arguments if not each.kwarg_only]
        while positional and positional[-1].name not in spelled:
            positional.pop()
        args = tuple(spelled.get(each.name, each.default_value) for each in positional)
        kwargs = {k: v for k, v in spelled.items() if all(k != each.name for each in positional)}
        fake_args, fake_kwargs = map_aggregate((args, kwargs), value_of)
        with self._job.fake_mode, enable_python_dispatcher(), torch.no_grad():
            value = op(*fake_args, **fake_kwargs)
        node = self.graph.call_function(op, args, kwargs)
        node.meta["val"] = value
        return node

    def _results_of(self, call: Node) -> list[Node]:
        if not isinstance(value_of(call), list | tuple):
            return [call]
        results = []
        for i, value in enumerate(value_of(call)):
            results.append(self.graph.call_function(operator.getitem, (call, i)))
            results[-1].meta["val"] = value
        return results
