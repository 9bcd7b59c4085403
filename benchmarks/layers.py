"""Times single layers that are no composites on the cpu backend, against ONNX Runtime."""

import argparse
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
from program import Job, require_agreement
from racing import THREADS, bound_session, machine, print_row, race
from tables import Row, milliseconds, ratios, save, shape_text, table

import onnx
from onnx import helper, numpy_helper

random = np.random.default_rng(0)


def noise(*shape: int) -> np.ndarray:
    return random.standard_normal(shape, dtype=np.float32)


@dataclass(frozen=True)
class Layer:
    name: str
    op: str
    shapes: list[tuple[int, ...]]
    constants: list[np.ndarray | None] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)

    def model(self, inputs: dict[str, np.ndarray]) -> onnx.ModelProto:
        given = {f"c{i}": array for i, array in enumerate(self.constants) if array is not None}
        names = [f"c{i}" if f"c{i}" in given else "" for i in range(len(self.constants))]
        results = ["y", "positions"] if self.op == "TopK" else ["y"]
        graph = helper.make_graph(
            [helper.make_node(self.op, [*inputs, *names], results, **self.attrs)],
            "layer",
            [
                helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, inputs[x].shape)
                for x in inputs
            ],
            [helper.make_empty_tensor_value_info(name) for name in results],
            [numpy_helper.from_array(array, name) for name, array in given.items()],
        )
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


def depthwise(side: int, channels: int, size: int, stride: int = 1) -> Layer:
    attrs = {"group": channels, "pads": [side // 2] * 4, "strides": [stride] * 2}
    name = f"depthwise {side}x{side}" + (f", stride {stride}" if stride > 1 else "")
    return Layer(name, "Conv", [(1, channels, size, size)], [noise(channels, 1, side, side)], attrs)


LAYERS = [
    depthwise(7, 96, 56),
    depthwise(7, 384, 14),
    depthwise(3, 64, 112, stride=2),
    Layer(
        "ConvTranspose 4x4",
        "ConvTranspose",
        [(1, 128, 32, 32)],
        [noise(128, 64, 4, 4)],
        {"strides": [2, 2], "pads": [1] * 4},
    ),
    Layer("nearest Resize", "Resize", [(1, 64, 64, 64)], [None, np.array([1, 1, 2, 2], "f")]),
    Layer("matrix by vector", "MatMul", [(1024, 1024), (1024, 1)]),
    Layer("vector by matrix", "MatMul", [(1, 1024), (1024, 1024)]),
    Layer("TopK of 50", "TopK", [(1, 50257)], [np.array([50])]),
    Layer("TopK of 5", "TopK", [(256, 1000)], [np.array([5])]),
    Layer("sort", "TopK", [(16, 4096)], [np.array([4096])]),
]


def rows_of(layer: Layer, folder: Path, rounds: int) -> Iterator[Row]:
    inputs = {f"x{i}": noise(*shape) for i, shape in enumerate(layer.shapes)}
    onnx.save(layer.model(inputs), model := folder / "layer.onnx")
    job = Job(folder, model, inputs)
    for threads in THREADS:
        call, theirs = bound_session(model, inputs, threads)
        require_agreement(layer.name, job.outputs(), theirs, 1e-4)
        times = race(job, threads, {"onnxruntime": call}, rounds)
        yield {"case": layer.name, **times}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern of the layers; nothing is saved")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for layer in LAYERS:
            if re.search(arguments.only, layer.name):
                pair = list(map(print_row, rows_of(layer, Path(folder), arguments.rounds)))
                shape = shape_text(layer.shapes[0])
                lines.append([layer.name, shape, milliseconds(pair), ratios(pair, "onnxruntime")])
    if not arguments.only:
        text = table(["Layer", "Input", "ms", "ONNX Runtime"], lines)
        save("layers", f"{machine()}; onnxruntime {ort.__version__}.", text)


if __name__ == "__main__":
    main()
