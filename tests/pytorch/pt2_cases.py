"""Saves PyTorch programs with their eager results as cases of `expander test`, and checks them."""

import copy
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch.utils._pytree import tree_leaves

import onnx

ROOT = Path(__file__).resolve().parents[2]
EXPANDER = Path(os.environ.get("EXPANDER_BUILD_DIR", ROOT / "build")) / "bin" / "expander"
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


def expander(*arguments):
    """Runs the program, and gives what it printed if it failed."""
    done = subprocess.run([EXPANDER, *arguments], capture_output=True, text=True, check=False)
    return done.stdout + done.stderr if done.returncode != 0 or "SKIP " in done.stdout else ""


def fault_in_run(folder, backend="cpu"):
    return expander("test", folder, "--backend", backend)


def fault_in_lowering(folder, target):
    """The lowered model may hold only the target's ops, and ONNX Runtime has to agree on it."""
    path = folder / "lowered.onnx"
    if fault := expander("expand", folder / "model.pt2", "--target", target, "-o", path):
        return fault
    if strays := set(ops_in(onnx.load(path).graph)) - set(target.read_text().split()):
        return f"the target lacks {strays}"
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    limit = json.loads((folder / "data.json").read_text())["atol"]
    for data in folder.glob("test_data_set_*"):
        feeds = {
            x.name: np.load(data / f"input_{i}.npy") for i, x in enumerate(session.get_inputs())
        }
        for i, found in enumerate(session.run(None, feeds)):
            expected = np.load(data / f"output_{i}.npy")
            if found.shape != expected.shape or not np.allclose(found, expected, 0, limit):
                return f"{data.name}: ONNX Runtime gives another output {i}"
    return ""


def ops_in(graph):
    for node in graph.node:
        yield f"onnx.{node.op_type}"
        for attribute in node.attribute:
            yield from ops_in(attribute.g)
