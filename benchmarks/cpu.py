"""Times composites on the cpu backend against ONNX Runtime and PyTorch."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import models
import numpy as np
import onnxruntime as ort
import torch
from cases import COMPOSITES, OTHERS, Case, Node
from expansion import LAUNCHER
from program import RESULTS, Job, require_agreement
from racing import THREADS, Work, bound_session, fastest, machine, print_row, race
from tables import Row

from onnx import TensorProto, helper

MAIN_SHAPES = [(512, 768), (4096, 4096)]
ODD_SHAPES = [(512, 1001), (16384, 24)]

FIRST_RESULT = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
session.run(None, {x.name: numpy.load(f"{sys.argv[2]}/{x.name}.npy") for x in session.get_inputs()})
"""


def onnx_model(spelling: list[Node], inputs: dict[str, np.ndarray]) -> bytes | None:
    """None if ONNX Runtime lacks the op."""
    nodes = []
    for node in spelling:
        domain, _, op = node.op.rpartition(".")
        if domain not in ("onnx", "com.microsoft"):
            return None
        nodes.append(helper.make_node(op, node.operands.split(), node.results.split()))
        nodes[-1].domain = domain.removeprefix("onnx")
        nodes[-1].attribute.extend(helper.make_attribute(*attr) for attr in node.attrs.items())
    infos = [helper.make_tensor_value_info(x, TensorProto.FLOAT, inputs[x].shape) for x in inputs]
    graph = helper.make_graph(
        nodes, "case", infos, [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)]
    )
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    return bytes(helper.make_model(graph, ir_version=10, opset_imports=opsets).SerializeToString())


def composite_rows(case: Case, shape: tuple[int, int], folder: Path, rounds: int) -> Iterator[Row]:
    inputs = case.arrays(*shape)
    (folder / "case.xir").write_text(case.xir(*shape))
    job = Job(folder, folder / "case.xir", inputs)
    ours = job.outputs()
    tensors = [torch.from_numpy(array) for array in inputs.values()]
    expected = case.reference(*tensors)
    expected = expected if isinstance(expected, tuple) else (expected,)
    require_agreement(case.name, ours, [tensor.numpy() for tensor in expected], 1e-4)
    copy = torch.empty_like(tensors[0])
    for threads in THREADS:
        torch.set_num_threads(threads)
        peers: dict[str, Work] = {
            "pytorch": partial(case.reference, *tensors),
            "torch_copy": partial(copy.copy_, tensors[0]),
            "memcpy": partial(np.copyto, copy.numpy(), tensors[0].numpy()),
        }
        forms = filter(None, (onnx_model(x, inputs) for x in (case.nodes, *case.other_spellings)))
        if sessions := [bound_session(form, inputs, threads) for form in forms]:
            peers["onnxruntime"] = fastest(call for call, _ in sessions)
        for _, theirs in sessions:
            require_agreement(case.name, ours, theirs, 1e-4)
        row = race(job, threads, peers, rounds)
        # What the quicker copy would take for the bytes that the case must move.
        row["copy"] = min(row.pop("torch_copy"), row.pop("memcpy")) * case.moved / 2
        yield {"case": case.name, "shape": list(shape), **row}


def whole_process(command: list[str], cache: Path) -> Row:
    start = time.perf_counter()
    environment = {**os.environ, "EXPANDER_CACHE_DIR": str(cache)}
    output = subprocess.check_output(
        [sys.executable, "-S", "-c", LAUNCHER, *command], env=environment
    )
    return {"seconds": time.perf_counter() - start, "peak_bytes": int(output.split()[-1])}


def first_result(folder: Path) -> Row:
    """MiniLM, from the start of a process to its output. ONNX Runtime's includes Python."""
    job = Job(folder, models.minilm(), models.minilm_inputs(1, 128))
    command = job.command("run", "--output-dir", folder / "first")
    commands = {
        "cold": command,
        "warm": command,
        "onnxruntime": [sys.executable, "-c", FIRST_RESULT, str(models.minilm()), str(folder)],
        "python": [sys.executable, "-c", "import numpy, onnxruntime"],
    }
    return {name: whole_process(each, folder / "cache") for name, each in commands.items()}


def suite() -> Iterator[tuple[Case, tuple[int, int]]]:
    yield from ((case, shape) for shape in MAIN_SHAPES + ODD_SHAPES for case in COMPOSITES)
    yield from ((case, shape) for shape in MAIN_SHAPES for case in OTHERS)


def measure(folder: Path, only: str, rounds: int) -> Iterator[Row]:
    for case, shape in suite():
        if re.search(only, f"{case.name} {shape[0]}x{shape[1]}"):
            yield from composite_rows(case, shape, folder, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", default="", help="a pattern of the cases to run; nothing is saved"
    )
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = list(map(print_row, measure(folder, arguments.only, arguments.rounds)))
        if arguments.only:
            return
        results = {
            "machine": machine(),
            "versions": {"onnxruntime": ort.__version__, "pytorch": torch.__version__},
            "first_result": first_result(folder),
            "rows": rows,
        }
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / "cpu.json").write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
