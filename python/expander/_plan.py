"""Plans: graphs compiled once and for all, which can be saved and can keep state."""

import os
from collections.abc import Mapping
from typing import Literal, TypeAlias

from expander import _core
from expander._arrays import Array
from expander._executable import in_order
from expander._expansion import bind
from expander._graph import Model, StrPath, TensorInfo, load

Backend: TypeAlias = Literal["cpu", "vulkan", "metal"]
State: TypeAlias = Mapping[str, str] | Literal["auto"] | None


class PlanInstance:
    """Runs a plan, with state of its own. Threads that each have one run at once."""

    def __init__(self, handle: _core.PlanInstance, inputs: list[TensorInfo]) -> None:
        self._handle = handle
        self._inputs = inputs

    def __call__(self, /, *inputs: object, **named: object) -> list[Array]:
        """As `Executable`, without the states: they stay on the device."""
        return self._handle.run(in_order(self._inputs, inputs, named, {}))

    def reset_state(self) -> None:
        self._handle.reset_state()

    def get_state(self, name: str) -> Array:
        """A copy, by the name of the input."""
        return self._handle.get_state(name)

    def set_state(self, name: str, value: object) -> None:
        self._handle.set_state(name, value)


class Plan:
    """Kernels and weights on a device, from `load_plan` or `compile_plan`."""

    def __init__(self, handle: _core.Plan) -> None:
        self._handle = handle
        self.inputs = [TensorInfo(*each) for each in handle.inputs]
        self.outputs = [TensorInfo(*each) for each in handle.outputs]
        self.states = [TensorInfo(*each) for each in handle.states]

    def instance(self, *, threads: int = 0, reserve: int = 0) -> PlanInstance:
        """A state that grows has room for a length of `reserve` from the start."""
        return PlanInstance(self._handle.instance(threads, reserve), self.inputs)


def _options(state: State, threads: int, device: str) -> _core.PlanOptions:
    options = _core.PlanOptions()
    if state == "auto":
        options.find_state = True
    elif isinstance(state, str):
        raise TypeError(f'state must be "auto" or map inputs to outputs, but is {state!r}')
    else:
        options.state = dict(state or {})
    options.threads = threads
    options.device = device
    return options


def compile_plan(
    model: Model,
    backend: Backend = "cpu",
    *,
    state: State = None,
    dims: Mapping[str, int] | None = None,
    constants: Mapping[str, object] | None = None,
    threads: int = 0,
    device: str = "",
    seed: int = 0,
) -> Plan:
    """As `save_plan` and then `load_plan`, with no file."""
    options = _options(state, threads, device)
    bind(options, dims, constants, seed)
    return Plan(_core.compile_plan(load(model)._handle, backend, options))


def save_plan(
    model: Model,
    path: StrPath,
    backend: Backend = "cpu",
    *,
    isa: str = "",
    state: State = None,
    dims: Mapping[str, int] | None = None,
    constants: Mapping[str, object] | None = None,
    threads: int = 0,
    device: str = "",
    seed: int = 0,
) -> None:
    """Writes the file whole or not at all. The options are those of `expander compile`."""
    options = _options(state, threads, device)
    options.isa = isa
    bind(options, dims, constants, seed)
    _core.save_plan(load(model)._handle, backend, os.fsencode(path), options)


def load_plan(path: StrPath, *, device: str = "", check_weights: bool = True) -> Plan:
    """A plan holds machine code: load only one that you would trust as a library."""
    return Plan(_core.load_plan(os.fsencode(path), device, check_weights))
