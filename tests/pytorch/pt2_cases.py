"""Saves PyTorch programs as cases for `expander test`, with what eager PyTorch gives."""

import copy
import json

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

# Of the largest output.
TOLERANCE = 1e-4


def as_array(value):
    if not isinstance(value, torch.Tensor):
        return np.array(value, np.float32 if isinstance(value, float) else None)
    return value.detach().contiguous().numpy().copy()


def eager_results(module, inputs):
    """The outputs, then each input and buffer that the run has changed."""
    module, inputs = copy.deepcopy((module, inputs))
    state = [x for x in (*tree_leaves(inputs), *module.buffers()) if isinstance(x, torch.Tensor)]
    before = [x.clone() for x in state]
    with torch.no_grad():
        outputs = [y for y in tree_leaves(module(*inputs)) if y is not None]
    changed = [x for x, old in zip(state, before, strict=True) if not torch.equal(x, old)]
    return [as_array(y) for y in outputs + changed]


def save_case(folder, module, program, input_sets):
    folder.mkdir(parents=True, exist_ok=True)
    torch.export.save(program, folder / "model.pt2")
    peaks = []
    for number, inputs in enumerate(input_sets):
        data = folder / f"test_data_set_{number}"
        data.mkdir(exist_ok=True)
        for i, x in enumerate(x for x in tree_leaves(inputs) if isinstance(x, torch.Tensor)):
            np.save(data / f"input_{i}.npy", as_array(x))
        results = eager_results(module, inputs)
        for i, y in enumerate(results):
            np.save(data / f"output_{i}.npy", y)
        floats = [y[np.isfinite(y)] for y in results if y.dtype.kind == "f"]
        peaks.append(max((float(np.abs(y).max(initial=0)) for y in floats), default=0))
    (folder / "data.json").write_text(json.dumps({"rtol": 0, "atol": TOLERANCE * min(peaks)}))


def save_example(folder, example):
    """With a second batch size, if PyTorch has left that open."""
    program = example.export()
    first_input = program.graph_signature.user_inputs[0]
    batch = next(n for n in program.graph.nodes if n.name == first_input).meta["val"].shape[0]
    batches = [2] if isinstance(batch, int) else [2, 3]
    save_case(folder, example.module, program, [example.inputs(n) for n in batches])


def save_program(folder, program):
    save_case(folder, program.module, program.export(), program.input_sets())
