"""Compiling a graph to fused kernels, and running it."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from expander import _core
from expander._arrays import Array, numpy_dtype
from expander._core import Error
from expander._expansion import bind
from expander._graph import Graph, Model, TensorInfo, load


class Executable:
    """A compiled graph, from `compile`. Threads may share one; their runs take turns."""

    def __init__(self, handle: _core.Executable, graph: Graph) -> None:
        self._handle = handle
        self._inputs = graph.inputs
        self._stored = _core.initial_state(graph._handle)

    @property
    def kernels(self) -> int:
        """The kernel launches of one run, with a loop's body counted once."""
        return self._handle.kernels

    def __call__(self, /, *inputs: object, **named: object) -> list[Array]:
        """Runs on arrays or DLPack tensors, in order or by name, and returns the outputs.

        After those comes the new value of each input that the graph updates. A program's buffer is
        such an input, and has its stored value unless it is given.
        """
        return self._handle.run(in_order(self._inputs, inputs, named, self._stored))


def in_order(
    declared: list[TensorInfo],
    inputs: tuple[object, ...],
    named: Mapping[str, object],
    stored: Mapping[str, object],
) -> list[object]:
    names = [each.name for each in declared]
    rest, given = names[len(inputs) :], {**stored, **named}
    if len(inputs) > len(names) or not named.keys() <= set(rest) <= given.keys():
        found = f"{len(inputs)} in order" + (f" and {list(named)}" if named else "")
        raise Error(f"expected the inputs {names}, but found {found}")
    values = [*inputs, *(given[name] for name in rest)]
    return list(map(_with_dtype, values, declared))


def _with_dtype(value: object, declared: TensorInfo) -> object:
    """Python's own numbers and lists have no dtype, and take that of the input."""
    if not isinstance(value, int | float | list | tuple) or isinstance(value, np.generic):
        return value
    array = np.asarray(value)
    dtype = numpy_dtype(declared.dtype)
    # Where that would drop a fraction, the run refuses the array for its dtype.
    truncates = array.size > 0 and array.dtype.kind == "f" and "f" not in declared.dtype
    return array if truncates else np.asarray(value, dtype)


def compile(
    model: Model,
    backend: Literal["cpu", "interp", "vulkan", "metal"] = "cpu",
    *,
    dims: Mapping[str, int] | None = None,
    constants: Mapping[str, object] | None = None,
    threads: int = 0,
    device: str = "",
    seed: int = 0,
) -> Executable:
    """Compiles to fused kernels. The options are those of `expander run`."""
    graph = load(model)
    options = _core.CompileOptions()
    bind(options, dims, constants, seed)
    options.threads = threads
    options.device = device
    return Executable(_core.compile(graph._handle, backend, options), graph)
