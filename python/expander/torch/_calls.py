"""A call of an ATen op in an FX graph as a node of ours, and back. docs/aten.md has the rules."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Node

from expander._arrays import LONG_NAMES, Array

ABSENT = -1
FROM_OPERAND = "%"
DTYPES = {getattr(torch, long): short for short, long in LONG_NAMES.items() if hasattr(torch, long)}
TORCH_DTYPES = {short: dtype for dtype, short in DTYPES.items()}


def value_of(argument: object) -> Any:  # noqa: ANN401
    """The fake tensor or symbolic number that a node gives."""
    return argument.meta.get("val") if isinstance(argument, Node) else argument


def is_tensor(argument: object) -> bool:
    return isinstance(value_of(argument), torch.Tensor)


def results_of(node: Node) -> list[Any]:
    value = value_of(node)
    return list(value) if isinstance(value, list | tuple) else [value]


def arguments_of(node: Node) -> dict[str, Any]:
    """Those that are given, in the schema's order."""
    names = [argument.name for argument in node.target._schema.arguments]
    given = dict(zip(names, node.args, strict=False)) | node.kwargs
    return {name: given[name] for name in names if name in given}


def _is_tensor_list(parameter: torch.Argument) -> bool:
    return "List" in str(parameter.type) and "Tensor" in str(parameter.type)


def to_operands(
    node: Node, operand: Callable[[Node], int], size: Callable[[Node], object]
) -> tuple[list[int], dict[str, object]]:
    """The operands and attributes of a call. `size` is None for a number that needs an operand."""
    operands: list[int] = []
    attrs: dict[str, object] = {}

    def constant(value: object) -> object:
        if isinstance(value, list | tuple):
            return [constant(item) for item in value]
        if not isinstance(value, Node):
            return DTYPES.get(value, value) if isinstance(value, torch.dtype) else value
        if (known := size(value)) is not None:
            return known
        operands.append(operand(value))
        return FROM_OPERAND

    given = arguments_of(node)
    for parameter in node.target._schema.arguments:
        value: Any = given.get(parameter.name)
        if value is None and (parameter.name in given or "Tensor" in str(parameter.type)):
            operands.append(ABSENT)
        elif is_tensor(value):
            operands.append(operand(value))
        elif _is_tensor_list(parameter):
            operands += [ABSENT if item is None else operand(item) for item in value]
            attrs[parameter.name] = len(value)
        elif not isinstance(value, torch.layout | torch.device | torch.memory_format | None):
            attrs[parameter.name] = constant(value)
    while operands and operands[-1] == ABSENT:
        operands.pop()
    return operands, attrs


def to_arguments(
    op: OpOverload,
    operands: Iterable[int],
    attrs: dict[str, Any],
    tensor: Callable[[int], object],
    number: Callable[[int], object],
) -> dict[str, Any]:
    """The inverse of `to_operands`, without what is left at its default."""
    waiting = list(operands)

    def take(count: int) -> Iterator[object]:
        for _ in range(count):
            operand = waiting.pop(0) if waiting else ABSENT
            yield None if operand == ABSENT else tensor(operand)

    def constant(value: object) -> object:
        if isinstance(value, list):
            return [constant(item) for item in value]
        return number(waiting.pop(0)) if value == FROM_OPERAND else value

    arguments: dict[str, Any] = {}
    for parameter in op._schema.arguments:
        name, kind = parameter.name, str(parameter.real_type)
        if _is_tensor_list(parameter):
            arguments[name] = list(take(attrs.get(name, len(waiting))))
        elif name in attrs:
            value = constant(attrs[name])
            if "List" in kind and not isinstance(value, list):
                value = [value] * (parameter.N or 1)
            arguments[name] = TORCH_DTYPES[attrs[name]] if "ScalarType" in kind else value
        elif "Tensor" in kind or (waiting[:1] == [ABSENT] and "Optional" in kind):
            [arguments[name]] = take(1)
        elif not parameter.has_default_value():
            arguments[name] = None
    return arguments


def as_torch(array: Array) -> torch.Tensor:
    """Shares the bytes, also for the dtypes that PyTorch does not take from NumPy."""
    if array.dtype.type.__module__ == "numpy":
        return torch.from_numpy(array)
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(getattr(torch, array.dtype.name))
