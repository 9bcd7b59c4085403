"""Symbolic sizes in deep and wide graphs: right at any depth, and no longer for it."""

import re

import harness
import numpy as np
import pytest
from onnx_files import assert_same, export, parse, run_in_ort

DEPTH = 60
CONSTANTS = """<float[1, 1, 2] w2 = {0.5, 0.25}, float[1, 1, 3] w3 = {0.25, 0.5, 0.25},
  int64[1] axis = {2}, int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2},
  int64[1] many = {40}, int64[1] far = {9223372036854775807}>"""
# Each takes `x` to `y`. A name that starts with `_` is the layer's own.
LAYERS = {
    "same": 'y = Conv <auto_pad = "SAME_UPPER"> (x, w3)',
    "same_strided": 'y = Conv <auto_pad = "SAME_LOWER", strides = [2]> (x, w3)',
    "same_pool": 'y = AveragePool <auto_pad = "SAME_UPPER", kernel_shape = [2], strides = [2]> (x)',
    "margins": """_n = Shape <start = 2> (x) _m = Div (_n, many) _e = Sub (_n, _m)
      y = Slice (x, _m, _e, axis)""",
    "residual": """_c = Conv (x, w2) _n = Shape <start = 2> (_c) _m = Neg (_n)
      _s = Slice (x, _m, far, axis) y = Max (_c, _s)""",
    "halves": """_d = Concat <axis = 2> (x, x) _l = Slice (_d, zero, far, axis, two)
      _r = Slice (_d, one, far, axis, two) y = Min (_l, _r)""",
}
X = np.linspace(-1, 1, 203, dtype=np.float32).reshape(1, 1, -1)


def chain(kind, depth):
    def layer(i):
        names = {"x": f"x{i}", "y": f"x{i + 1}"}
        return re.sub(r"\b(x|y|_\w)\b", lambda m: names.get(m[0], f"t{i}{m[0]}"), LAYERS[kind])

    body = "\n".join(map(layer, range(depth)))
    return parse(f"g (float[1, 1, n] x0) => (float[1, 1, ?] x{depth}) {CONSTANTS} {{ {body} }}")


@pytest.mark.parametrize("kind", LAYERS)
def test_a_deep_chain_runs_and_lowers(tmp_path, kind):
    model = chain(kind, DEPTH)
    expected = run_in_ort(model, X)
    assert_same(harness.run_model(tmp_path, model, [X], "interp"), expected)
    for target in ("primitives", "onnx"):
        assert_same(run_in_ort(export(tmp_path, model, "--target", target), X), expected)


@pytest.mark.parametrize("kind", ["same_strided", "residual"])
def test_named_sizes_reach_the_kernels(tmp_path, kind, backend):
    model = chain(kind, 6)
    assert_same(harness.run_model(tmp_path, model, [X], backend), run_in_ort(model, X))


@pytest.mark.parametrize("kind", LAYERS)
def test_the_text_grows_no_faster_than_the_depth(tmp_path, kind):
    def expanded(model):
        return harness.expander("expand", harness.write_model(tmp_path, model)).stdout

    short, long = expanded(chain(kind, DEPTH)), expanded(chain(kind, 3 * DEPTH))
    assert len(long) < 4 * len(short)
    assert len(expanded(short)) < 2 * len(short)


def test_strides_leave_one_division(tmp_path):
    text = harness.expander(
        "expand", harness.write_model(tmp_path, chain("same_strided", 5))
    ).stdout
    assert ": f32[1, 1, (n + 31)//32]" in text


def test_a_split_into_many_parts_has_sizes_of_one_length(tmp_path):
    parts = [f"y{i}" for i in range(200)]
    outputs = ", ".join(f"float[?] {part}" for part in parts)
    model = parse(
        f"g (float[n] x) => ({outputs}) {{ {', '.join(parts)} = Split <num_outputs = 200> (x) }}"
    )
    x = np.arange(599, dtype=np.float32)
    assert_same(harness.run_model(tmp_path, model, [x], "interp"), run_in_ort(model, x))
    text = harness.expander("expand", tmp_path / "model.onnx").stdout
    assert max(len(line) for line in text.splitlines() if "StridedSlice" in line) < 250
