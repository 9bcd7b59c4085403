"""What `expand` promises to the owner of a device: a legal file, or a report to act on."""

import json
import subprocess
import sys

import numpy as np
import pytest
from harness import ROOT, expander, write_model
from onnx_files import assert_same, export, ops_in, opset_of, parse, run_in_ort
from target_check import assert_fits

X = np.linspace(-3, 3, 24, dtype=np.float32).reshape(1, 2, 3, 4)
IMAGE = "float[1, 2, 3, 4]"
QUANTISED = f"""g ({IMAGE} x) => ({IMAGE} y) <float[2] s = {{0.1, 0.2}}, int8[2] z = {{0, 1}}> {{
    [quantise] q = QuantizeLinear<saturate = 1>(x, s, z) y = DequantizeLinear(q, s, z)}}"""
KEEP_QDQ = ("--keep", "onnx.QuantizeLinear,onnx.DequantizeLinear")


def target_file(folder, text):
    (folder / "chip.target").write_text(text)
    return folder / "chip.target"


def refusal(folder, model, *options):
    """The message and the report. Nothing else may have been written."""
    out, report = folder / "out.onnx", folder / "report.json"
    arguments = ["expand", write_model(folder, model), *options, "-o", out, "--report", report]
    message = expander(*arguments, status=1).stderr
    assert not out.exists()
    return message, json.loads(report.read_text())


def test_the_table_of_schemas_is_that_of_the_specification():
    script = ROOT / "scripts/generate_onnx_schemas.py"
    subprocess.run([sys.executable, script, "--check"], check=True)


@pytest.mark.parametrize(("opset", "ir_version"), [(11, 6), (13, 7), (18, 8), (20, 9)])
def test_a_file_has_the_ir_version_of_its_targets_opset(tmp_path, opset, ir_version):
    target = target_file(tmp_path, f"@opset {opset}\nonnx.Relu")
    model = parse(f"g ({IMAGE} x) => ({IMAGE} y) {{y = Relu(x)}}", 13)
    result = export(tmp_path, model, "-t", target)
    assert (opset_of(result), result.ir_version) == (opset, ir_version)


def test_an_opset_past_the_targets_is_refused(tmp_path):
    target = target_file(tmp_path, "@opset 13\nonnx.Relu")
    model = parse(f"g ({IMAGE} x) => ({IMAGE} y) {{y = Relu(x)}}")
    assert "opset 14 is past 13" in refusal(tmp_path, model, "-t", target, "--opset", 14)[0]


@pytest.mark.parametrize(
    ("node", "stays"),
    [
        ("ConvTranspose<strides = [2, 2]>(x, w)", True),
        ("AveragePool<kernel_shape = [2, 2], dilations = [1, 1]>(x)", True),
        ("AveragePool<kernel_shape = [2, 2], dilations = [1, 2]>(x)", False),
        ('Resize<mode = "linear", antialias = 0>(x, , scales)', True),
        ('Resize<mode = "linear", antialias = 1>(x, , scales)', False),
        ('Pad<mode = "edge">(x, pads, , )', True),
        ('Pad<mode = "wrap">(x, pads)', False),
    ],
)
def test_a_node_goes_down_in_opset_if_it_uses_nothing_newer(tmp_path, node, stays):
    constants = """<float[2, 1, 1, 1] w = {1, 2}, float[4] scales = {1, 1, 1, 0.5},
                    int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}>"""
    model = parse(f"g ({IMAGE} x) => (float[a, b, c, d] y) {constants} {{[n] y = {node}}}", 22)
    result = export(tmp_path, model, "-t", "onnx", "--opset", 13)
    assert ([each.name for each in result.graph.node] == ["n"]) == stays
    assert_same(run_in_ort(result, X), run_in_ort(model, X))


def test_an_op_that_lacks_its_dtype_in_an_older_opset_is_written_another_way(tmp_path):
    model = parse("g (int32[3] x) => (int32[3] y) {y = Relu(x)}", 14)
    result = export(tmp_path, model, "-t", "onnx", "--opset", 13)
    assert_same(run_in_ort(result, np.int32([-2, 0, 5])), [np.int32([0, 0, 5])])


def test_kept_quantisation_survives_a_lower_opset(tmp_path):
    model = parse(QUANTISED, 19)
    result = export(tmp_path, model, "--opset", 13, *KEEP_QDQ)
    assert ops_in(result) == ["QuantizeLinear", "DequantizeLinear"]
    assert_same(run_in_ort(result, X), run_in_ort(model, X))


def test_a_keep_that_cannot_be_honoured_says_why(tmp_path):
    message, _ = refusal(tmp_path, parse(QUANTISED, 19), "--opset", 12, *KEEP_QDQ)
    assert "cannot keep onnx.QuantizeLinear, since opset 12 does not have this form" in message


def test_open_sizes_are_named_with_their_flags(tmp_path):
    target = target_file(tmp_path, "@static\nonnx.Add")
    model = parse("g (float[batch, n] x, float[?, 1] w) => (float[batch, n] y) {y = Add(x, w)}")
    message, report = refusal(tmp_path, model, "-t", target, "--dim", "n=3")
    assert "pass --dim batch=N --shape w=N,1" in message
    assert report["status"] == "failed"
    assert_fits(
        export(tmp_path, model, "-t", target, "--shape", "x=2,3", "--shape", "w=2x1"), target
    )


@pytest.mark.parametrize(
    ("shape", "status", "message"),
    [
        ("x=2,5", 1, "the model itself fixes axis 1"),
        ("x=2", 1, "cannot be [2]"),
        ("xx=2,3", 1, "did you mean x?"),
        ("x=4,3", 1, "n is already 2"),
        ("x=2,-3", 2, "expected NAME=1,3,224,224"),
    ],
)
def test_a_shape_that_does_not_suit_the_input_is_refused(tmp_path, shape, status, message):
    model = write_model(tmp_path, "graph @main(%x: f32[n, 3]) { return %x }")
    assert (
        message in expander("expand", model, "--dim", "n=2", "--shape", shape, status=status).stderr
    )


def test_sizes_read_from_data_do_not_pass_for_fixed(tmp_path):
    model = parse("g (float[6] x) => (int64[1, n] y) {[find] y = NonZero(x)}")
    message, report = refusal(
        tmp_path, model, "-t", target_file(tmp_path, "@static\n@include onnx")
    )
    assert "fixed sizes" in message
    assert [node["name"] for node in report["illegal"][0]["nodes"]] == ["find"]


def test_a_tensor_that_no_pass_can_change_is_caught_last(tmp_path):
    model = parse(
        "g (float[1, 1, 1, 1, 2] x) => (float[1, 1, 1, 1, 2] y) {y = my.Op(x)}", domains=["my"]
    )
    target = target_file(tmp_path, "@tensors f32 rank<=4\nmy.Op")
    message, report = refusal(tmp_path, model, "-t", target)
    assert "no tensors of rank 5" in message
    assert report["smallest_change"] == ["@tensors f32 rank<=5"]


def test_the_report_tells_what_was_rewritten(tmp_path):
    model = parse(f"g ({IMAGE} x) => ({IMAGE} y) {{[a] s = Softsign(x) [b] y = Relu(s)}}")
    target = target_file(tmp_path, "onnx.Abs\nonnx.Add\nonnx.Div\nonnx.Relu\n@formulas plain")
    arguments = ["-t", target, "-o", tmp_path / "out.onnx", "--report", tmp_path / "report.json"]
    table = expander("expand", write_model(tmp_path, model), *arguments).stderr
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["status"], report["illegal"]) == ("legal", [])
    into = {"onnx.Abs": 1, "onnx.Add": 1, "onnx.Div": 1}
    assert report["rewritten"] == [
        {"op": "onnx.Softsign", "count": 1, "nodes": ["a"], "into": into}
    ]
    rows = [line.split() for line in table.splitlines()]
    assert ["onnx.Softsign", "1", "0"] in rows
    assert rows[-2:] == [["all", "nodes", "2", "4"], ["bytes", "of", "weights", "0", "4"]]


def test_stuck_nodes_are_grouped_by_cause_and_the_change_frees_them(tmp_path):
    steps = " ".join(f"a{i} = Exp(x{i}) x{i + 1} = Sigmoid(a{i})" for i in range(30))
    model = parse(f"g ({IMAGE} x0) => ({IMAGE} y) {{{steps} y = Sqrt(x30)}}")
    text = "@formulas plain\nonnx.Add\nonnx.Div\nonnx.Neg\nonnx.Exp f16 rank=3\nonnx.Sqrt rank=2"
    message, report = refusal(tmp_path, model, "-t", target_file(tmp_path, text))
    assert len(message.splitlines()) < 20
    assert sum(cause["count"] for cause in report["illegal"]) == 61
    assert report["smallest_change"] == ["onnx.Exp f32 rank=4", "onnx.Sqrt rank=4"]
    target = target_file(tmp_path, "\n".join([text, *report["smallest_change"]]))
    assert_fits(export(tmp_path, model, "-t", target), target)


def test_partial_reports_what_it_leaves(tmp_path):
    model = write_model(tmp_path, parse(f"g ({IMAGE} x) => ({IMAGE} y) {{[e] y = Exp(x)}}"))
    options = [
        "-t",
        target_file(tmp_path, "onnx.Neg"),
        "--partial",
        "--report",
        tmp_path / "r.json",
    ]
    assert "left illegal: 1 node (onnx.Exp)" in expander("expand", model, *options).stderr
    assert json.loads((tmp_path / "r.json").read_text())["status"] == "partial"


def test_check_blames_an_overflow_and_not_the_mask_before_it(tmp_path):
    model = parse("""g (float[2] x) => (float[2] y) <float[2] mask = {0, -1e9}, float big = {300}> {
        [masked] m = Add(x, mask) [soft] s = Softmax(m) [scaled] t = Mul(s, big)
        [square] q = Mul(t, t) [root] y = Sqrt(q)}""")
    target = target_file(tmp_path, "@include onnx\n@tensors f16\n@formulas guarded")
    message, _ = refusal(tmp_path, model, "-t", target, "--check")
    assert 'the first to overflow f16 is node "square" (onnx.Mul)' in message


def test_the_change_for_an_onnx_file_names_onnx_ops(tmp_path):
    model = "graph @main(%x: f32[4]) { %a = Neg(%x) %y = Rsqrt(%a) return %y }"
    target = target_file(tmp_path, "onnx.Neg\nonnx.Reciprocal")
    assert refusal(tmp_path, model, "-t", target)[1]["smallest_change"] == ["onnx.Sqrt"]
