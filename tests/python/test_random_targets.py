"""Random models on random devices: the result is legal and agrees, or the refusal is true."""

import json
import os

import numpy as np
import pytest
from awkward_models import AwkwardModel
from harness import expander, write_model
from onnx_files import run_in_ort
from target_check import assert_fits

import onnx

SEEDS = range(*map(int, os.environ.get("EXPANDER_TEST_SEEDS", "0:60").split(":")))

# What every device here has, and what each may have.
CORE = "Add Cast Mul Reshape Sub"
OTHERS = """Abs And ArgMax AveragePool Clip Concat Conv ConvTranspose Div Equal Erf Exp Expand Floor
Gather Gelu Gemm GlobalAveragePool Greater HardSigmoid InstanceNormalization LayerNormalization
LeakyRelu Less Log MatMul Max MaxPool Min Neg Not Or Pad PRelu Reciprocal ReduceMax ReduceMean
ReduceSum Relu Resize Sigmoid Sign Slice Softmax Split Sqrt Tanh Transpose Where"""
RARE = "And ArgMax Equal Erf Expand Floor Greater InstanceNormalization Less Not Or Sign Where"
CONDITIONS = {
    "AveragePool": ["rank=4", "kernel_shape<=3", "pads<=0"],
    "Clip": ["operand1=constant operand2=constant"],
    "Concat": ["rank=4"],
    "Conv": ["rank=4", "operand1=constant", "kernel_shape<=3", "pads<=0", "group=1", "strides<=1"],
    "ConvTranspose": ["rank=4", "operand1=constant"],
    "Div": ["f32 f16"],
    "Gather": ["axis=0", "f32 f16"],
    "Gemm": ["operand1=constant"],
    "LayerNormalization": ["axis=-1", "operand1=constant operand2=constant", "rank<=3"],
    "MatMul": ["rank<=3", "rank=4"],
    "Max": ["f32 f16"],
    "MaxPool": ["rank=4", "kernel_shape<=3", "pads<=0"],
    "Pad": ["mode=constant"],
    "ReduceMean": ["rank=4"],
    "Relu": ["rank=4"],
    "Resize": ["mode=nearest"],
    "Sigmoid": ["rank<=3"],
    "Softmax": ["axis=-1", "rank<=3"],
    "Transpose": ["rank<=3"],
}
TENSORS = ["f32 i32", "f32 i32", "f32 i32 bool", "f32 i32 i64", "f16 i32", "f32 i32 i64 bool"]


def random_target(rng):
    lines = [
        "@static",
        f"@opset {rng.choice([11, 13, 17, 20])}",
        f"@tensors {rng.choice(TENSORS)} rank<={rng.choice([4, 4, 5])}",
        f"@formulas {rng.choice(['plain', 'plain', 'guarded'])}",
        *(f"onnx.{op}" for op in CORE.split()),
    ]
    for op in OTHERS.split():
        if rng.random() < (0.4 if op in RARE.split() else 0.85):
            conditions = [each for each in CONDITIONS.get(op, []) if rng.random() < 0.4]
            lines.append(" ".join([f"onnx.{op}", *conditions]))
    return lines


def attempt(folder, source, lines):
    """The written model, or else the lines that the report says the target lacks."""
    target, report, result = (folder / name for name in ("t.target", "report.json", "out.onnx"))
    target.write_text("\n".join(lines) + "\n")
    options = ("--target", target, "--report", report, "-o", result)
    done = expander("expand", source, *options, status=None, timeout=120)
    assert done.returncode in (0, 1), done.stderr
    if done.returncode == 0:
        assert_fits(result, target)
        return onnx.load(result), []
    assert not result.exists()
    lacking = json.loads(report.read_text())["smallest_change"]
    assert lacking, done.stderr
    assert all(line.startswith("onnx.") and line not in lines for line in lacking), done.stderr
    return None, lacking


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_model_fits_a_random_device_or_is_told_what_it_lacks(tmp_path, seed):
    rng = np.random.default_rng(seed)
    random, lines = AwkwardModel(rng), random_target(rng)
    source = write_model(tmp_path, random.model())
    result, lacking = attempt(tmp_path, source, lines)
    if not result:
        # A cause is true if the model fits once it is removed.
        result, still_lacking = attempt(tmp_path, source, [*lines, *lacking])
        assert result, still_lacking

    tolerance = 3e-2 if any(line.startswith("@tensors f16") for line in lines) else 1e-4
    expected = run_in_ort(random.model(), *random.feeds)
    for got, want in zip(run_in_ort(result, *random.feeds), expected, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        bound = tolerance * max(np.abs(want).max(), 1) if want.dtype.kind == "f" else 0
        np.testing.assert_allclose(got.astype(float), want.astype(float), rtol=0, atol=bound)
