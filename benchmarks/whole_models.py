"""Times full-size models on the cpu backend against ONNX Runtime and OpenVINO.

Each model is a folder in the layout of ONNX's backend tests, and each of its data sets is a row.
"""

import argparse
import json
import re
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime as ort
import openvino
from onnxruntime.transformers import optimizer
from program import RESULTS, Job, require_agreement
from racing import THREADS, Work, bound_session, fastest, machine, print_row, race
from tables import Row

import onnx
from onnx import numpy_helper

Feed = dict[str, np.ndarray]


def feeds_of(folder: Path) -> Iterator[Feed]:
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    weights = {weight.name for weight in graph.initializer}
    names = [value.name for value in graph.input if value.name not in weights]
    for data in sorted(folder.glob("test_data_set_*")):
        yield {
            name: numpy_helper.to_array(onnx.load_tensor(data / f"input_{i}.pb"))
            for i, name in enumerate(names)
        }


def onnxruntime_forms(model: Path, folder: Path) -> list[tuple[Path, list[str]]]:
    """Files, with the optimisers to turn off, of which any may be the fastest."""
    ops = {node.op_type for node in onnx.load(model, load_external_data=False).graph.node}
    if "Softmax" not in ops:
        return [(model, [])]
    forms: list[tuple[Path, list[str]]] = [(model, []), (model, ["SkipLayerNormFusion"])]
    fused = optimizer.optimize_model(str(model), opt_level=0)
    if any(
        count for op, count in fused.get_fused_operator_statistics().items() if "Attention" in op
    ):
        fused.save_model_to_file(str(folder / "fused.onnx"))
        forms.append((folder / "fused.onnx", []))
    return forms


def openvino_call(model: Path, feed: Feed, threads: int) -> tuple[Work, np.ndarray]:
    """With fixed sizes, which suit it best."""
    core = openvino.Core()
    network = core.read_model(model)
    network.reshape({name: list(array.shape) for name, array in feed.items()})
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    call = partial(request.infer, feed, share_inputs=True, share_outputs=True)
    return call, np.array(call()[0])


def rows_of(source: Path, folder: Path, rounds: int) -> Iterator[Row]:
    model = source / "model.onnx"
    # A flipped rounding spreads through a model whose activations are quantised.
    tolerance = 0.1 if "int8" in source.name else 1e-3
    forms = onnxruntime_forms(model, folder)
    for feed in feeds_of(source):
        job = Job(folder, model, feed)
        ours = job.outputs()[:1]
        for threads in THREADS:
            sessions = [bound_session(file, feed, threads, off) for file, off in forms]
            difference = require_agreement(source.name, ours, sessions[0][1][:1], tolerance)
            peers = {"onnxruntime": fastest(call for call, _ in sessions)}
            del sessions
            try:
                call, theirs = openvino_call(model, feed, threads)
                require_agreement(source.name, ours, [theirs], tolerance)
                peers["openvino"] = call
            except (RuntimeError, SystemExit) as error:
                print(f"OpenVINO is left out: {str(error).strip().splitlines()[-1]}")
            shape = list(next(iter(feed.values())).shape)
            times = race(job, threads, peers, rounds)
            yield {"case": source.name, "shape": shape, "difference": difference, **times}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="a folder of the models' folders")
    parser.add_argument("--only", default="", help="a pattern of the models; nothing is saved")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    rows: list[Row] = []
    for model in sorted(arguments.models.glob("*/model.onnx")):
        if not re.search(arguments.only, model.parent.name):
            continue
        with tempfile.TemporaryDirectory() as folder:
            rows += map(print_row, rows_of(model.parent, Path(folder), arguments.rounds))
    if not rows:
        raise SystemExit(f"{arguments.models} has no such model")
    if not arguments.only:
        versions = {"onnxruntime": ort.__version__, "openvino": openvino.__version__.split("-")[0]}
        results = {"machine": machine(), "versions": versions, "rows": rows}
        (RESULTS / "models.json").write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
