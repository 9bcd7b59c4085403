"""Graphs, and the ways in and out of them."""

import os
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from expander import _core
from expander._core import Error, Size
from expander._report import Report, count_ops

if TYPE_CHECKING:
    from torch.export import ExportedProgram

    import onnx

StrPath: TypeAlias = str | os.PathLike[str]
Model: TypeAlias = "Graph | StrPath | onnx.ModelProto | ExportedProgram"


@dataclass(frozen=True)
class TensorInfo:
    name: str
    dtype: str
    """As in .xir, such as "f32". Before `expand`, an output's may be "unknown"."""
    shape: tuple[int | Size, ...] | None


class Graph:
    """An immutable graph, from `load`, `parse` or `expand`."""

    def __init__(self, handle: _core.Graph, report: Report | None = None) -> None:
        self._handle = handle
        self._report = report

    @property
    def inputs(self) -> list[TensorInfo]:
        return [TensorInfo(*self._handle.value(each)) for each in self._handle.body.arguments]

    @property
    def outputs(self) -> list[TensorInfo]:
        named = zip(self._handle.output_names, self._handle.body.results, strict=True)
        return [TensorInfo(name, *self._handle.value(each)[1:]) for name, each in named]

    @property
    def ops(self) -> Counter[str]:
        """How often each op occurs, sub-graphs included and constants left out."""
        return count_ops(self._handle)

    @property
    def report(self) -> Report:
        """Of the call of `expand` that made this graph."""
        if self._report is None:
            raise AttributeError("only a graph that expand() returns has a report")
        return self._report

    def save(self, path: StrPath) -> None:
        """Writes .onnx or .xir, by the extension, whole or not at all."""
        path = Path(path)
        if path.suffix.lower() == ".onnx":
            _core.save_onnx(self._handle, bytes(path))
        elif path.suffix.lower() == ".xir":
            with tempfile.TemporaryDirectory(dir=path.resolve().parent) as folder:
                draft = Path(folder, path.name)
                draft.write_text(self._handle.text(False), encoding="utf-8")
                draft.replace(path.resolve())
        else:
            raise Error(f"{path}: the name must end in .onnx or .xir")

    def to_onnx(self) -> "onnx.ModelProto":
        import onnx

        with tempfile.TemporaryDirectory() as folder:
            self.save(path := Path(folder, "model.onnx"))
            return onnx.load(path)

    def __str__(self) -> str:
        """As .xir, without the data of large constants."""
        return self._handle.text(True)

    def __repr__(self) -> str:
        return f"<expander.Graph of {self.ops.total()} nodes>"


def parse(text: str) -> Graph:
    """Reads .xir text."""
    return Graph(_core.parse_xir(text.encode(), b"<xir>"))


def _is_instance(value: object, module: str, name: str) -> bool:
    """Imports nothing: whoever has such a value has imported its module."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _load_file(path: Path) -> _core.Graph:
    if path.suffix.lower() == ".pt2":
        return _core.load_pt2(bytes(path))
    if path.suffix.lower() != ".xir":
        return _core.load_onnx(bytes(path))
    try:
        return _core.parse_xir(path.read_bytes(), bytes(path))
    except OSError as error:
        raise Error(f"{path}: cannot open: {error.strerror}") from error


def load(model: Model) -> Graph:
    """Reads a .onnx, .pt2 or .xir file, an `onnx.ModelProto` or an `ExportedProgram`."""
    if isinstance(model, Graph):
        return model
    if isinstance(model, str | os.PathLike):
        return Graph(_load_file(Path(model)))
    if _is_instance(model, "onnx", "ModelProto"):
        name, save = "model.onnx", sys.modules["onnx"].save
    elif _is_instance(model, "torch.export", "ExportedProgram"):
        name, save = "model.pt2", sys.modules["torch.export"].save
    else:
        raise TypeError(
            "expected a Graph, a path, an onnx.ModelProto or a torch.export.ExportedProgram, "
            f"but found {type(model).__name__}"
        )
    # The weights stay mapped after the file has lost its name.
    with tempfile.TemporaryDirectory() as folder:
        save(model, path := Path(folder, name))
        try:
            return Graph(_load_file(path))
        except Error as error:
            raise Error(str(error).removeprefix(f"{path}: ")) from None
