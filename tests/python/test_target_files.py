"""What the lines of a target file mean, and how its mistakes are reported."""

import json

import pytest
from harness import expander, write_model
from onnx_files import parse
from target_check import faults

import onnx

IMAGE = "float[1, 2, 8, 8]"
WEIGHTS = "<float[2, 2, 1, 1] w = {1, 2, 3, 4}, int64[1] last = {-1}>"
RELU = "graph @main(%x: f32[2]) {\n%y = onnx.Relu(%x)\nreturn %y\n}"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def is_kept(tmp_path, model, target):
    """Whether expansion leaves the node "y" as it is."""
    report = tmp_path / "report.json"
    expander("expand", model, "-t", target, "--passes", "expand", "--report", report, status=None)
    found = json.loads(report.read_text())
    return found["status"] == "legal" and not found["rewritten"]


@pytest.mark.parametrize(
    ("node", "holds", "fails"),
    [
        ("Relu(x)", "f16 f32", "f16"),
        ("Relu(x)", "rank=4", "rank=3"),
        ("Relu(x)", "rank = 3 | 4", "rank>=5"),
        ("Relu(x)", "result=f32", "result=f16|i32"),
        ("Conv(x, w)", "operand1=constant operand2=constant", "operand0=constant"),
        ("Conv(x, w)", "operand1=f32 operand2=absent", "operand1=absent"),
        ("Conv(x, w)", "strides=[1, 1] dilations<=1 pads<=0 group=1", "group>=2"),
        ("Conv(x, w)", "kernel_shape=[1, 1]", "kernel_shape>=2"),
        ("MaxPool<kernel_shape = [1, 5], pads = [0, 2, 0, 2]>(x)", "kernel_shape<=5", "pads<=1"),
        ("MaxPool<kernel_shape = [1, 5], pads = [0, 2, 0, 2]>(x)", "pads=0|2", "pads=0|1"),
        ("Softmax(x)", "axis=3", "axis=1"),
        ("Softmax<axis = 3>(x)", "axis=-1", "axis=-2"),
        ("ReduceMax(x, last)", "axes=3 keepdims=1", "axes=[2, 3]"),
        ("ReduceMax(x)", "axes=[3, 2, 1, 0]", "axes>=1"),
        ("Transpose(x)", "perm=[3, 2, 1, 0]", "perm=[0, 2, 3, 1]"),
        ("LeakyRelu(x)", "alpha=0.01", "alpha>=0.1"),
        ("Gelu(x)", "approximate=none|tanh", 'approximate="tanh"'),
    ],
)
def test_condition(tmp_path, node, holds, fails):
    model = parse(f"g ({IMAGE} x) => (float[a, b, c, d] y) {WEIGHTS} {{[y] y = {node}}}", 20)
    path = write_model(tmp_path, model)
    for conditions, expected in [(holds, True), (fails, False)]:
        target = write(tmp_path / "t.target", f"onnx.{model.graph.node[0].op_type} {conditions}\n")
        assert (not faults(model, target)) == expected
        assert is_kept(tmp_path, path, target) == expected, conditions


def test_softmax_has_the_default_axis_of_its_opset(tmp_path):
    model = write_model(tmp_path, parse(f"g ({IMAGE} x) => ({IMAGE} y) {{y = Softmax(x)}}", 11))
    assert is_kept(tmp_path, model, write(tmp_path / "t.target", "onnx.Softmax axis=1"))


def test_includes_are_found_beside_the_file_and_later_lines_win(tmp_path):
    write(tmp_path / "chips/base/all ops.target", "@opset 11\n@static\n@include onnx\n")
    write(tmp_path / "chips/old.target", '@include "base/all ops.target"\n@without onnx.Relu\n')
    new = write(tmp_path / "new.target", "@include chips/old.target\n@opset 14\nonnx.Relu f32\n")
    model = write_model(tmp_path, RELU)
    for target, op, opset in [(tmp_path / "chips/old.target", False, 11), (new, True, 14)]:
        expander("expand", model, "-t", target, "-o", tmp_path / "out.onnx")
        result = onnx.load(tmp_path / "out.onnx")
        assert (result.graph.node[0].op_type == "Relu") == op
        assert result.opset_import[0].version == opset


def test_a_target_that_is_code_can_be_included(tmp_path):
    target = write(tmp_path / "t.target", "@include aicore\n@without Maximum\nSinh")
    model = write_model(
        tmp_path, "graph @main(%x: f32[2]) { %a = Tanh(%x) %b = Sinh(%a) %y = Relu(%b) return %y }"
    )
    text = expander("expand", model, "-t", target).stdout
    assert ["Tanh(" in text, "Sinh(" in text, "Maximum(" in text] == [False, True, False]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("onnx.Sofmax", "did you mean onnx.Softmax?"),
        ("onnx.Softmax axes=-1", "did you mean axis?"),
        ("onnx.Relu alpha=1", "onnx.Relu has no attribute alpha"),
        ("onnx.Conv operand3=constant", "its operands, from 0, are X, W, B"),
        ("onnx.Conv operand1=constnt", "did you mean constant?"),
        ("onnx.Conv oprand1=constant", "did you mean operand1?"),
        ("onnx.Conv group<2", "NAME<=N"),
        ("onnx.Conv group==2", "NAME=VALUE"),
        ("onnx.Conv group<=many", "expected a number"),
        ("onnx.Conv group=", "expected a value"),
        ("onnx.Conv cost=-1", "cost=N"),
        ("onnx.Exp float32", "did you mean f32?"),
        ("@tensor f32", "did you mean @tensors?"),
        ("@tensors f32 rank=4", "rank<=N"),
        ("@opset new", "an opset such as 13"),
        ("@static yes", "nothing after @static"),
        ("@formulas plane", "did you mean plain?"),
        ("@without Relu", "did you mean onnx.Relu?"),
        ("@include onxx", "did you mean onnx?"),
        ("@include missing.target", "missing.target"),
        ("@include ./t.target", "includes itself"),
    ],
)
def test_a_mistake_gets_its_line_and_a_suggestion(tmp_path, line, message):
    target = write(tmp_path / "t.target", f"@static\nonnx.Relu\n{line}\n")
    said = expander("expand", write_model(tmp_path, RELU), "-t", target, status=1).stderr
    assert "t.target:3: " in said
    assert message in said


def test_a_cycle_of_includes_is_shown_link_by_link(tmp_path):
    write(tmp_path / "b.target", "onnx.Relu\n@include a.target")
    target = write(tmp_path / "a.target", "@include b.target")
    said = expander("expand", write_model(tmp_path, RELU), "-t", target, status=1).stderr
    assert "a.target:1: b.target:2: a.target includes itself" in said.replace(f"{tmp_path}/", "")


def test_a_file_without_directives_still_loads_with_its_slips(tmp_path):
    target = write(tmp_path / "t.target", "onnx.Relu\nonnx.Sofmax\nonnx.Softmax axes=-1")
    said = expander("expand", write_model(tmp_path, RELU), "-t", target).stderr.splitlines()
    assert [line.partition("t.target:")[2] for line in said] == [
        "2: ONNX has no op onnx.Sofmax; did you mean onnx.Softmax?",
        "3: onnx.Softmax has no attribute axes; did you mean axis?",
    ]


def test_ops_with_no_expander_are_no_mistake(tmp_path):
    text = "@static\nonnx.Relu\nonnx.StringConcat\ncom.example.Frobnicate level<=3\nWarpImage"
    target = write(tmp_path / "t.target", text)
    assert not expander("expand", write_model(tmp_path, RELU), "-t", target).stderr


def test_each_built_in_target_prints_as_a_file_that_means_the_same(tmp_path):
    model = write_model(tmp_path, RELU.replace("onnx.Relu", "Gelu"))
    names = [line.split()[0] for line in expander("targets").stdout.splitlines()]
    assert {"primitives", "onnx", "opencv", "tract", "webnn", "coreml", "qnn", "rknn"} <= set(names)
    for name in names:
        text = expander("targets", name).stdout
        assert "# Source: " in text
        by_file = expander("expand", model, "-t", write(tmp_path / f"{name}.target", text))
        assert "warning" not in by_file.stderr
        assert by_file.stdout == expander("expand", model, "-t", name).stdout


def test_the_onnx_target_lists_every_standard_op():
    listed = {line for line in expander("targets", "onnx").stdout.split("\n") if "onnx." in line}
    schemas = onnx.defs.get_all_schemas_with_history()
    assert listed >= {f"onnx.{schema.name}" for schema in schemas if not schema.domain}
