"""Checks full-size models whose sizes and branches are settled only as they run.

Each must run in agreement with ONNX Runtime, at several input sizes, and so must what it lowers to.
Needs onnxruntime, and for Faster R-CNN (random weights) torchvision. Piper is any voice of
rhasspy/piper-voices; Silero VAD is silero_vad.onnx of the package silero-vad.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import onnx

ROOT = Path(__file__).resolve().parents[1]
RTOL, ATOL = 1e-3, 1e-3
Arrays = list[Any]
rng = np.random.default_rng(0)


def piper_inputs() -> list[Arrays]:
    """With the noise scales at 0, so that the random numbers do not show."""
    scales = np.array([0, 1, 0], np.float32)
    return [[rng.integers(1, 100, (1, n)), np.array([n]), scales] for n in (20, 45)]


def silero_inputs() -> list[Arrays]:
    def noise(*shape: int) -> Any:  # noqa: ANN401
        return rng.normal(0, 0.1, shape).astype(np.float32)

    calls = [(1, 576, 16000), (3, 576, 16000), (2, 288, 8000)]
    return [[noise(b, samples), noise(2, b, 128), np.array(rate)] for b, samples, rate in calls]


def faster_rcnn_inputs() -> list[Arrays]:
    return [[rng.random((3, h, w), np.float32)] for h, w in [(100, 140), (160, 120)]]


def export_faster_rcnn(path: Path) -> None:
    import torch
    import torchvision

    torch.manual_seed(0)
    model = torchvision.models.detection.fasterrcnn_mobilenet_v3_large_320_fpn(
        weights=None, weights_backbone=None, num_classes=5, min_size=128, max_size=256
    )
    # Until its norms have seen data, its features vanish and all scores tie.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    model.backbone(torch.rand(4, 3, 128, 128) * 4 - 2)
    torch.onnx.export(
        model.eval(),
        ([torch.rand(3, 100, 140)],),
        path,
        opset_version=17,
        input_names=["image"],
        dynamic_axes={"image": {1: "height", 2: "width"}},
        dynamo=False,
    )


def run_in_ort(path: Path, calls: list[Arrays]) -> list[Arrays]:
    session = onnxruntime.InferenceSession(path)
    names = [each.name for each in session.get_inputs()]
    return [session.run(None, dict(zip(names, inputs, strict=True))) for inputs in calls]


def check(model: Path, calls: list[Arrays], case: Path, options: argparse.Namespace) -> bool:
    expected = run_in_ort(model, calls)
    for i, tensors in enumerate(zip(calls, expected, strict=True)):
        (folder := case / f"test_data_set_{i}").mkdir(parents=True)
        for stem, arrays in zip(("input", "output"), tensors, strict=True):
            for k, array in enumerate(arrays):
                onnx.save_tensor(onnx.numpy_helper.from_array(array), folder / f"{stem}_{k}.pb")
    shutil.copy(model, case / "model.onnx")
    (case / "data.json").write_text(json.dumps({"rtol": RTOL, "atol": ATOL}))
    passed = subprocess.call([options.program, "test", case, "--backend", options.backend]) == 0

    lowered = case / "lowered.onnx"
    command = [options.program, "expand", model, "--target", options.target, "-o", lowered]
    agrees = subprocess.call(command) == 0 and all(
        got.shape == want.shape and np.allclose(got, want, RTOL, ATOL)
        for outputs in zip(run_in_ort(lowered, calls), expected, strict=True)
        for got, want in zip(*outputs, strict=True)
    )
    print("PASS" if agrees else "FAIL", case.name, "lowered to", options.target, flush=True)
    return passed and agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--piper", type=Path, metavar="FILE")
    parser.add_argument("--silero", type=Path, metavar="FILE")
    parser.add_argument("--faster-rcnn", type=Path, metavar="FILE", help="exported if missing")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--target", default="onnx")
    parser.add_argument("--program", default=ROOT / "build/bin/expander")
    options = parser.parse_args()
    makers = {"piper": piper_inputs, "silero": silero_inputs, "faster_rcnn": faster_rcnn_inputs}
    models = {name: path for name in makers if (path := getattr(options, name))}
    if not models:
        parser.error("name at least one model")
    if options.faster_rcnn and not options.faster_rcnn.exists():
        export_faster_rcnn(options.faster_rcnn)
    onnxruntime.set_default_logger_severity(3)
    with tempfile.TemporaryDirectory() as folder:
        verdicts = [
            check(path, makers[name](), Path(folder, name), options)
            for name, path in models.items()
        ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
