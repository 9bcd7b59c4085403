"""What the built-in targets write, run by the consumers themselves where those are at hand."""

import json

import cv2
import numpy as np
import pytest
import tract
from harness import SHARED, expander, needs_shared
from onnx_files import run_in_ort
from target_check import assert_fits

import onnx
from onnx import numpy_helper

MODELS = sorted(path.parent.name for path in SHARED.glob("models/*/model.onnx"))
# None of these consumers has loops whose trips depend on data.
STRAIGHT = [name for name in MODELS if name != "greedy_loop"]


def in_opencv(path, inputs):
    graph = onnx.load(path).graph
    net = cv2.dnn.readNetFromONNX(str(path))
    for info, array in zip(graph.input, inputs, strict=True):
        net.setInput(array.astype(np.float32), info.name)
    return net.forward([info.name for info in graph.output])


def in_tract(path, inputs):
    runnable = tract.onnx().load(str(path)).into_model().into_runnable()
    return [output.to_numpy() for output in runnable.run(inputs)]


def in_onnx_runtime(path, inputs):
    return run_in_ort(onnx.load(path), *inputs)


def check(folder, name, target, run):
    """Lowers the model for the sizes of its last data set, and compares with what that expects."""
    source = SHARED / "models" / name
    inputs, expected = (
        [
            numpy_helper.to_array(onnx.load_tensor(file))
            for file in sorted(source.glob(f"test_data_set_2/{stem}_*.pb"))
        ]
        for stem in ("input", "output")
    )
    infos = onnx.load(source / "model.onnx", load_external_data=False).graph.input
    shapes = [f"--shape={i.name}={list(x.shape)}" for i, x in zip(infos, inputs, strict=True)]
    path = folder / "lowered.onnx"
    expander("expand", source / "model.onnx", "-t", target, *shapes, "-o", path)
    assert_fits(path, target)
    own_atol = json.loads((source / "data.json").read_text())["atol"]
    for got, want in zip(run(path, inputs), expected, strict=True):
        atol = max(own_atol, 1e-4 * np.abs(want).max())
        np.testing.assert_allclose(np.reshape(got, want.shape), want, rtol=0, atol=atol)


@needs_shared
@pytest.mark.parametrize("name", STRAIGHT)
def test_opencv(tmp_path, name):
    check(tmp_path, name, "opencv", in_opencv)


@needs_shared
@pytest.mark.parametrize("name", STRAIGHT)
def test_tract(tmp_path, name):
    check(tmp_path, name, "tract", in_tract)


@needs_shared
@pytest.mark.parametrize("target", ["webnn", "coreml", "qnn", "rknn"])
@pytest.mark.parametrize("name", ["gpt2", "lstm_tagger", "unet"])
def test_a_consumer_that_is_not_at_hand_gets_a_legal_model(tmp_path, name, target):
    check(tmp_path, name, target, in_onnx_runtime)
