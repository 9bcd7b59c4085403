"""Measures `expander expand` from file to file: its growth with the graph, its speed against
ONNX's own tools, and its memory on a large model.
Times are CPU seconds, the least of several runs."""

import argparse
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from program import EXPANDER, RESULTS

import onnx
from onnx import TensorProto, helper, inliner, numpy_helper

WIDTH = 64
OPSET = 20
MEGABYTE = 10**6

# A child inherits its parent's peak memory, so a small process starts it and reports.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)
"""


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    peak_bytes: float


def chain_model(
    nodes: list[onnx.NodeProto], weights: dict[str, np.ndarray], width: int
) -> onnx.ModelProto:
    """`nodes` lead from v0 to the last one's result."""
    first, last = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])
        for name in ("v0", nodes[-1].output[0])
    )
    initializers = [numpy_helper.from_array(value, name) for name, value in weights.items()]
    graph = helper.make_graph(nodes, "chain", [first], [last], initializers)
    # The inliner needs the types of the weights declared.
    graph.value_info.extend(
        helper.make_tensor_value_info(each.name, each.data_type, each.dims) for each in initializers
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)])


def mixed_chain(length: int) -> onnx.ModelProto:
    kinds = [("LayerNormalization", ["scale", "bias"]), ("Gelu", []), ("Softmax", [])]
    nodes = []
    for i in range(length):
        op, parameters = kinds[i % len(kinds)]
        nodes.append(helper.make_node(op, [f"v{i}", *parameters], [f"v{i + 1}"], f"n{i}"))
    ramp = np.linspace(1, 2, WIDTH, dtype=np.float32)
    return chain_model(nodes, {"scale": ramp, "bias": -ramp}, WIDTH)


def heavy_chain(layers: int, width: int) -> onnx.ModelProto:
    nodes, weights = [], {}
    for i in range(layers):
        weights[f"w{i}"] = np.full((width, width), i + 1, np.float32)
        nodes.append(helper.make_node("Gemm", [f"v{i}", f"w{i}"], [f"t{i}"], transB=1))
        nodes.append(helper.make_node("Gelu", [f"t{i}"], [f"v{i + 1}"]))
    return chain_model(nodes, weights, width)


def expansion_cost(command: list[str], source: Path, runs: int) -> Cost:
    launch = [sys.executable, "-c", LAUNCHER, *command, str(source), "-o", f"{source}.out.onnx"]
    return min(Cost(*map(float, subprocess.check_output(launch).split())) for _ in range(runs))


def inliner_seconds(source: Path) -> float:
    start = time.process_time()
    model = onnx.shape_inference.infer_shapes(onnx.load(source))
    result = inliner.inline_selected_functions(model, [], True, inline_schema_functions=True)
    onnx.save(result, f"{source}.inlined.onnx")
    return time.process_time() - start


def inference_seconds(source: Path, runs: int) -> float:
    """What ONNX takes merely to read, type and write the result of expanding `source`."""
    times = []
    for _ in range(runs):
        start = time.process_time()
        onnx.shape_inference.infer_shapes_path(f"{source}.out.onnx", f"{source}.typed.onnx")
        times.append(time.process_time() - start)
    return min(times)


def table(
    chains: dict[int, Cost], inference: float, inlining: float, heavy_bytes: int, heavy: Cost
) -> str:
    per_node = {length: cost.seconds / length for length, cost in chains.items()}
    rows = [
        "| Model | CPU time | For a node, against 10,000 | Peak memory |",
        "|---|---|---|---|",
        *(
            f"| {length:,} nodes | {cost.seconds:.2f} s "
            f"| {per_node[length] / per_node[10_000]:.2f} "
            f"| {cost.peak_bytes / MEGABYTE:,.0f} MB |"
            for length, cost in chains.items()
        ),
        f"| {heavy_bytes / MEGABYTE:.0f} MB of weights | | "
        f"| {heavy.peak_bytes / MEGABYTE:.0f} MB |",
        "",
        f"With ONNX {onnx.__version__}, shape inference alone takes {inference:.2f} s on the "
        f"result of 10,000 nodes, {inference / chains[10_000].seconds:.2f} times our time.",
        f"`onnx.inliner` takes {inlining:.1f} s on 1,000 nodes, "
        f"{inlining / chains[1_000].seconds:.0f} times as long.",
    ]
    return "\n".join(rows) + "\n"


def measure(command: list[str], folder: Path, runs: int) -> str:
    chains = {}
    for length in (1_000, 10_000, 100_000):
        source = folder / f"chain{length}.onnx"
        onnx.save(mixed_chain(length), source)
        chains[length] = expansion_cost(command, source, max(runs * 1_000 // length, 3))
    peers = (
        inference_seconds(folder / "chain10000.onnx", max(runs // 10, 1)),
        inliner_seconds(folder / "chain1000.onnx"),
    )
    heavy = folder / "heavy.onnx"
    onnx.save(heavy_chain(layers=24, width=2048), heavy)
    return table(chains, *peers, heavy.stat().st_size, expansion_cost(command, heavy, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="primitives", help="a target's name or file")
    parser.add_argument("--runs", type=int, default=40, help="runs on the shortest chain")
    parser.add_argument("--output", type=Path, default=RESULTS / "expansion.md", help="the table")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        text = measure([str(EXPANDER), "expand", "--target", args.target], Path(folder), args.runs)
    print(text, end="")
    args.output.parent.mkdir(parents=True, exist_ok=True)
    args.output.write_text(text)


if __name__ == "__main__":
    main()
