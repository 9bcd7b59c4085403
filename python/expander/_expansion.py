"""Targets, and expansion to one."""

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Literal, Self

from expander import _core
from expander._core import Error
from expander._graph import Graph, Model, StrPath, load
from expander._report import Obstacle, make_report


class Target:
    """What a device takes: a built-in target by its name, or a target file by its path."""

    def __init__(self, name_or_path: StrPath) -> None:
        self._adopt(_core.load_target(os.fsencode(name_or_path)))

    @classmethod
    def parse(cls, text: str, name: str = "target") -> Self:
        """From the text of a target file, such as one op a line. `name` stands for its path."""
        target = cls.__new__(cls)
        target._adopt(_core.parse_target(text, name))
        return target

    def _adopt(self, handle: _core.Target) -> None:
        self._handle = handle
        for warning in handle.warnings:
            warnings.warn(warning, stacklevel=3)

    @property
    def name(self) -> str:
        return self._handle.name

    def __repr__(self) -> str:
        return f"<expander.Target {self.name}>"


def targets() -> list[str]:
    """The names of the built-in targets."""
    return _core.target_names()


def bind(
    bindings: _core.Bindings,
    dims: Mapping[str, int] | None,
    constants: Mapping[str, object] | None,
    seed: int,
) -> None:
    bindings.dims = dict(dims or {})
    bindings.seed = seed
    for name, array in (constants or {}).items():
        bindings.fix(name, array)


def attempt(
    source: _core.Graph, target: _core.Target, options: _core.ExpandOptions, *, to_onnx: bool
) -> Graph:
    notes: list[str] = []
    told: list[tuple[str, str, list[str], str]] = []
    try:
        result = _core.expand(source, target, options, to_onnx, notes, told)
    except Error as error:
        error.obstacles = tuple(Obstacle(*fields) for fields in told)
        raise
    illegal = [Obstacle(*fields) for fields in told] if options.partial else []
    return Graph(result, make_report(source, result, notes, illegal))


def _expand(source: _core.Graph, target: _core.Target, options: _core.ExpandOptions) -> Graph:
    """A result in ONNX ops needs an opset, but only the result shows that a target wants those."""
    if options.onnx_opset or target.max_opset:
        return attempt(source, target, options, to_onnx=True)
    try:
        result = attempt(source, target, options, to_onnx=False)
    except Error as error:
        if not error.obstacles:
            raise
        try:
            return attempt(source, target, options, to_onnx=True)
        except Error:
            pass
        raise
    ops = result.report.after
    if ops and all(op.startswith("onnx.") for op in ops):
        return attempt(source, target, options, to_onnx=True)
    return result


def expand(
    model: Model,
    target: Target | StrPath = "primitives",
    *,
    keep: Iterable[str] = (),
    dims: Mapping[str, int] | None = None,
    constants: Mapping[str, object] | None = None,
    formulas: Literal["guarded", "plain"] | None = None,
    opset: int | None = None,
    partial: bool = False,
    retype_io: bool = False,
    seed: int = 0,
) -> Graph:
    """A graph that holds only what `target` takes. The options are those of `expander expand`."""
    source = load(model)._handle
    handle = (target if isinstance(target, Target) else Target(target))._handle
    if formulas not in (None, "guarded", "plain"):
        raise Error(f'formulas must be "guarded" or "plain", but is {formulas!r}')
    if formulas:
        handle = handle.with_formulas(formulas == "plain")
    options = _core.ExpandOptions()
    bind(options, dims, constants, seed)
    options.keep = [keep] if isinstance(keep, str) else list(keep)
    options.onnx_opset = opset or 0
    options.partial = partial
    options.retype_io = retype_io
    return _expand(source, handle, options)
