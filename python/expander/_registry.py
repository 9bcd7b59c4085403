"""The table of expanders: what is in it, and adding to it."""

import inspect
import os
from collections.abc import Callable, Sequence
from inspect import Parameter
from typing import Any, TypeVar

from expander import _core
from expander._core import Builder, Error, Node
from expander._graph import StrPath

Body = TypeVar("Body", bound=Callable[..., Node | Sequence[Node]])

# Each node of an ONNX file has this attribute, whether or not the body asks for it.
_VERSION = "opset"


def ops() -> dict[str, str]:
    """Every op that can be expanded, with its operands and attributes."""
    return _core.ops()


def load_plugin(path: StrPath) -> None:
    """Loads a shared library of expanders, for the life of the process."""
    _core.load_plugin(os.fsencode(path))


def _signature_of(parameters: list[Parameter]) -> str | None:
    """As `Takes` spells it. A body with **attrs takes anything, and has none."""
    operands: list[str] = []
    attrs: list[str] = []
    for each in parameters:
        if each.kind is Parameter.VAR_KEYWORD:
            return None
        if each.default is Parameter.empty:
            mark = "..." if each.kind is Parameter.VAR_POSITIONAL else ""
        elif each.default is None:
            mark = "?"
        elif each.kind is Parameter.KEYWORD_ONLY:
            mark = "=" + _core.literal(each.default)
        else:
            raise TypeError(f"the operand {each.name} has a default; attributes come after a *")
        (attrs if each.kind is Parameter.KEYWORD_ONLY else operands).append(each.name + mark)
    return ", ".join(operands) + ("; " + ", ".join(attrs) if attrs else "")


def register(
    op: str,
    *,
    compute_in_f32: bool = False,
    processor: str | None = None,
    alternative: str | None = None,
) -> Callable[[Body], Body]:
    """Makes `body(ib, *operands, **attributes)` the definition of `op`, or an alternative to it."""
    if not isinstance(op, str):
        raise TypeError('register takes the name of the op: @expander.register("Name")')

    def decorate(body: Body) -> Body:
        parameters = list(inspect.signature(body).parameters.values())[1:]
        signature = _signature_of(parameters)
        takes_version = signature is None or any(each.name == _VERSION for each in parameters)

        def call(ib: Builder, operands: list[Node | None], attrs: dict[str, Any]) -> object:
            if not takes_version:
                attrs.pop(_VERSION, None)
            results: object = body(ib, *operands, **attrs)
            if results is None:
                raise Error("the body returned None; to decline, return ib.Decline(reason)")
            return results

        _core.register(op, call, signature, compute_in_f32, processor, alternative)
        return body

    return decorate
