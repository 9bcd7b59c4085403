"""What the tensor ops do beyond their values: checks in the run, and sizes that stay symbolic."""

import json
import re

import harness
import numpy as np
import pytest

X = np.arange(6, dtype=np.float32).reshape(2, 3)

# Each node gets X and the integers. Taken as flat offsets, the bad indices would lie inside X.
REFUSED_IN_THE_RUN = {
    "element": ("onnx.GatherElements(%x, %n) {axis = 1}", [[3]], "out of range"),
    "element from the end": ("onnx.GatherElements(%x, %n) {axis = 1}", [[0], [-4]], "out of range"),
    "coordinates": ("onnx.GatherND(%x, %n)", [[0, 3]], "out of range"),
    "scattered element": ("onnx.ScatterElements(%x, %n, f32[1, 1](9)) {axis = 1}", [[3]], "range"),
    "sequence length": ("onnx.ReverseSequence(%x, %n)", [1, 3, 1], "out of range"),
    "split": ("Split(%x) {axis = 1, sizes = [2]}", [0], "cannot reshape"),
    "k": ("onnx.TopK(%x, %n)", [4], "cannot reshape"),
    "negative k": ("onnx.TopK(%x, %n)", [-1], "cannot reshape"),
    "shape": ("onnx.Reshape(%x, %n)", [4, -1], "cannot reshape"),
    "squeezed axis": ("onnx.Squeeze(%x, %n)", [0], "cannot reshape"),
}


@pytest.mark.parametrize("name", REFUSED_IN_THE_RUN)
def test_what_only_the_run_can_tell_is_checked(name, backend, cases):
    node, integers, message = REFUSED_IN_THE_RUN[name]
    n = np.array(integers)
    model = (
        f"graph @main(%x: f32[rows, columns], %n: i64{list(n.shape)}) {{ %y = {node} return %y }}"
    )
    cases.add(name, model, [X, n], [X])
    (verdict,) = cases.verdicts(backend).values()
    assert verdict.status == "FAIL"
    assert message in verdict.reason


def expanded(folder, graph):
    return harness.expander("expand", harness.write_model(folder, graph)).stdout


def ops_in(text):
    return [op for op in re.findall(r"= ([\w.]+)\(", text) if op != "Constant"]


def test_exported_shape_arithmetic_folds_into_the_reshape(tmp_path):
    graph = """graph @main(%x: f32[batch, seq, 12]) {
      %shape = onnx.Shape(%x)
      %batch = onnx.Slice(%shape, i64[1](0), i64[1](1))
      %last = onnx.Gather(%shape, i64[](-1))
      %head = onnx.Div(%last, i64[](3))
      %heads = onnx.Unsqueeze(%head, i64[1](0))
      %wanted = onnx.Concat(%batch, i64[2](0, -1), %heads) {axis = 0}
      %y = onnx.Reshape(%x, %wanted)
      return %y
    }"""
    text = expanded(tmp_path, graph)
    assert ops_in(text) == ["Reshape"]
    assert "f32[batch, seq, 3, 4]" in text


def test_a_loop_that_unbinds_and_stacks_expands_for_any_length(tmp_path):
    graph = """graph @main(%x: f32[steps, 4]) {
      %rows = onnx.SplitToSequence(%x) {keepdims = 0}
      %count = onnx.SequenceLength(%rows)
      %empty = onnx.SequenceEmpty()
      %all = onnx.Loop(%count, _, %empty)
        ^body(%i: i64[], %go: bool[], %earlier: opaque("sequence(f32[4])")) {
          %row = onnx.SequenceAt(%rows, %i)
          %result = onnx.Exp(%row)
          %longer = onnx.SequenceInsert(%earlier, %result)
          return %go, %longer
        }
      %y = onnx.ConcatFromSequence(%all) {axis = 1, new_axis = 1}
      return %y
    }"""
    text = expanded(tmp_path, graph)
    assert ops_in(text).count("Loop") == ops_in(text).count("Exp") == 1
    assert "f32[4, steps]" in text


def test_dequantise_add_quantise_is_one_kernel(tmp_path):
    graph = """graph @main(%a: i8[batch, 8, 16], %b: u8[batch, 8, 16], %scales: f32[8]) {
      %x = onnx.DequantizeLinear(%a, %scales) {axis = 1}
      %y = onnx.DequantizeLinear(%b, f32[](0.5), u8[](128))
      %sum = onnx.Add(%x, %y)
      %q = onnx.QuantizeLinear(%sum, f32[](0.25), i8[](3))
      return %q
    }"""
    model = harness.write_model(tmp_path, graph)
    report = json.loads(harness.expander("bench", model, "--dim", "batch=2", "--json").stdout)
    assert report["kernels"] == 1
