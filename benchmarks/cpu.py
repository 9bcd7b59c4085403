"""Times the cpu backend against ONNX Runtime and PyTorch, and saves the figures as JSON.

The sides take turns for several rounds. A side's time is the least of its rounds' medians, since
noise only ever adds. Inputs and outputs are allocated beforehand wherever the side allows it.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import models
import numpy as np
import onnxruntime as ort
import torch
from cases import COMPOSITES, OTHERS, Case
from expansion import LAUNCHER
from program import RESULTS, Job, require_agreement

from onnx import TensorProto, helper

THREADS = (1, 2)
MAIN_SHAPES = [(512, 768), (4096, 4096)]
ODD_SHAPES = [(512, 1001), (16384, 24)]
SECONDS_PER_TURN = 0.15

Row = dict[str, Any]

FIRST_RESULT = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
session.run(None, {x.name: numpy.load(f"{sys.argv[2]}/{x.name}.npy") for x in session.get_inputs()})
"""


def times_of(work: Callable[[], object]) -> list[float]:
    work()
    times: list[float] = []
    while len(times) < 5 or sum(times) < SECONDS_PER_TURN * 1e6:
        start = time.perf_counter()
        work()
        times.append((time.perf_counter() - start) * 1e6)
    return times


def race(job: Job, threads: int, peers: dict[str, Callable[[], object]], rounds: int) -> Row:
    """Microseconds for each side."""
    best: dict[str, float] = {}
    for _ in range(rounds):
        turn = {name: statistics.median(times_of(work)) for name, work in peers.items()}
        # The peers' idle threads spin for a while.
        time.sleep(0.2 if threads > 1 else 0)
        runs = max(5, int(SECONDS_PER_TURN * 1e6 / best.get("expander", min(turn.values()))))
        report = job.bench("--threads", threads, "--runs", runs)
        turn["expander"] = report["median_us"]
        best = {name: min(value, best.get(name, value)) for name, value in turn.items()}
    return {"threads": threads, "kernels": report["kernels"], **best}


def bound_session(
    model: bytes | Path, inputs: dict[str, np.ndarray], threads: int
) -> tuple[Callable[[], object], list[np.ndarray]]:
    """A call that runs ONNX Runtime with every optimisation, and its outputs."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
    outputs = session.run(None, inputs)
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for info, array in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_ortvalue_output(info.name, ort.OrtValue.ortvalue_from_numpy(array))
    return partial(session.run_with_iobinding, binding), outputs


def onnx_model(case: Case, inputs: dict[str, np.ndarray]) -> bytes | None:
    """None if ONNX Runtime lacks the op."""
    nodes = []
    for node in case.nodes:
        domain, _, op = node.op.rpartition(".")
        if domain not in ("onnx", "com.microsoft"):
            return None
        nodes.append(helper.make_node(op, node.operands.split(), node.results.split()))
        nodes[-1].domain = domain.removeprefix("onnx")
        nodes[-1].attribute.extend(helper.make_attribute(*attr) for attr in node.attrs.items())
    infos = [helper.make_tensor_value_info(x, TensorProto.FLOAT, inputs[x].shape) for x in inputs]
    graph = helper.make_graph(
        nodes, case.name, infos, [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)]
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
        peers: dict[str, Callable[[], object]] = {
            "pytorch": partial(case.reference, *tensors),
            "torch_copy": partial(copy.copy_, tensors[0]),
            "memcpy": partial(np.copyto, copy.numpy(), tensors[0].numpy()),
        }
        if model := onnx_model(case, inputs):
            peers["onnxruntime"], theirs = bound_session(model, inputs, threads)
            require_agreement(case.name, ours, theirs, 1e-4)
        row = race(job, threads, peers, rounds)
        # What the quicker copy would take for the bytes that the case must move.
        row["copy"] = min(row.pop("torch_copy"), row.pop("memcpy")) * case.moved / 2
        yield {"case": case.name, "shape": list(shape), **row}


def model_rows(
    name: str, model: Path, inputs: dict[str, np.ndarray], folder: Path, rounds: int
) -> Iterator[Row]:
    job = Job(folder, model, inputs)
    ours = job.outputs()
    flops = sum(
        1e3 * k["gflop_per_s"] * k["us"] for k in job.bench("--profile", "--runs", 1)["profile"]
    )
    for threads in THREADS:
        run, theirs = bound_session(model, inputs, threads)
        difference = max(float(np.abs(a - b).max()) for a, b in zip(ours, theirs, strict=True))
        if not difference <= 1e-4:
            raise SystemExit(f"{name}: the results differ by {difference:.2g}")
        yield {
            "case": name,
            "difference": difference,
            "flops": flops,
            **race(job, threads, {"onnxruntime": run}, rounds),
        }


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


def peak_gflops(folder: Path) -> float:
    source = Path(__file__).with_name("peak.c")
    subprocess.run(
        ["cc", "-O2", "-march=native", "-ffp-contract=fast", source, "-o", folder / "peak"],
        check=True,
    )
    return max(float(subprocess.check_output(folder / "peak")) for _ in range(5))


def suite() -> Iterator[tuple[Case, tuple[int, int]]]:
    yield from ((case, shape) for shape in MAIN_SHAPES + ODD_SHAPES for case in COMPOSITES)
    yield from ((case, shape) for shape in MAIN_SHAPES for case in OTHERS)


def measure(folder: Path, only: str, rounds: int) -> Iterator[Row]:
    for case, shape in suite():
        if re.search(only, f"{case.name} {shape[0]}x{shape[1]}"):
            yield from composite_rows(case, shape, folder, rounds)
    for batch in (1, 8):
        if re.search(only, name := f"MiniLM {batch}x128"):
            yield from model_rows(
                name, models.minilm(), models.minilm_inputs(batch, 128), folder, rounds
            )
    if re.search(only, name := "ResNet-18 1x3x224x224"):
        yield from model_rows(
            name, models.resnet18(folder), models.resnet18_inputs(), folder, rounds
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", default="", help="a pattern of the cases to run; nothing is saved"
    )
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = []
        for row in measure(folder, arguments.only, arguments.rounds):
            rows.append(row)
            print(
                *(
                    f"{key}={value:.4g}" if isinstance(value, float) else value
                    for key, value in row.items()
                ),
                flush=True,
            )
        if arguments.only:
            return
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        vectors = torch.backends.cpu.get_cpu_capability()
        results = {
            "machine": f"{''.join(processor[:1])} ({vectors}), {os.cpu_count()} cores",
            "versions": {"onnxruntime": ort.__version__, "pytorch": torch.__version__},
            "peak_gflops": peak_gflops(folder),
            "first_result": first_result(folder),
            "rows": rows,
        }
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / "cpu.json").write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
