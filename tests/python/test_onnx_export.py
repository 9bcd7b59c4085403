"""What an exported model keeps of its source, and which ops and opset it is written in."""

import re

import numpy as np
import pytest
from harness import ROOT, expander, write_model
from onnx_files import (
    assert_same,
    export,
    nodes_in,
    ops_in,
    opset_of,
    parse,
    run_in_ort,
    write_target,
)

import onnx
from onnx import helper, numpy_helper

X = np.linspace(-3, 3, 24, dtype=np.float32).reshape(2, 3, 4)
ARITHMETIC = ["Add", "Sub", "Mul", "Div", "Exp", "Reciprocal", "ReduceMax", "ReduceSum"]


def softmax(opset, more=""):
    text = f"g (float[n, 3, 4] x) => (float[n, 3, 4] y) {{[soft] s = Softmax<axis = 1>(x) {more}}}"
    return parse(text if more else text.replace("] s = ", "] y = "), opset)


def assert_round_trip(model, result, *inputs):
    assert_same(run_in_ort(result, *inputs), run_in_ort(model, *inputs))


def test_signature_and_metadata_stay(tmp_path):
    model = parse("""net (float[batch, ?, 4] "in put", float[len] unused) => (float[rows, 4] "é") {
        shape = Constant<value_ints = [-1, 4]>() "é" = Reshape("in put", shape)}""")
    model.producer_name, model.producer_version, model.domain = "tool", "1.2", "org.example"
    model.model_version, model.doc_string, model.graph.doc_string = 7, "model", "graph"
    helper.set_model_props(model, {"labels": "cat\ndog", "empty": ""})
    helper.set_metadata_props(model.graph, {"stage": "final"})
    result = export(tmp_path, model)
    assert_round_trip(model, result, X, X[0, 0])
    for each in (model, result):
        for field in ("node", "initializer"):
            each.graph.ClearField(field)
    assert result == model


def test_metadata_survives_the_text_form(tmp_path):
    model = softmax(13)
    helper.set_model_props(model, {"key": "value"})
    expander("expand", write_model(tmp_path, model), "-o", tmp_path / "middle.xir")
    result = export(tmp_path, tmp_path / "middle.xir")
    assert (opset_of(result), result.metadata_props) == (13, model.metadata_props)
    assert_round_trip(model, result, X)


def test_name_that_is_not_utf8_is_copied_without_a_word(tmp_path):
    source, out = tmp_path / "model.onnx", tmp_path / "out.onnx"
    source.write_bytes(softmax(18).SerializeToString().replace(b"soft", b"s\xff\xfet"))
    said = expander("expand", source, "-o", out).stderr.splitlines()
    assert [line for line in said if not re.search(r"(before|\d) +(after|\d+)$", line)] == []
    assert b"s\xff\xfet/Softmax/Exp" in out.read_bytes()


def test_pinned_size_folds_its_arithmetic_away(tmp_path):
    model = parse("""g (float[n, m, 4] x) => (float[rows, 4] y) {y = Flatten<axis = 2>(x)}""")
    result = export(tmp_path, model, "--dim", "n=2", "--dim", "m=3")
    assert ops_in(result) == ["Reshape"]
    assert [dim.dim_value for dim in result.graph.output[0].type.tensor_type.shape.dim] == [6, 4]


def test_kept_nodes_keep_their_names_and_new_ones_show_their_source(tmp_path):
    target = write_target(tmp_path, [*ARITHMETIC, "Relu"])
    result = export(tmp_path, softmax(18, "[last] y = Relu(s)"), "--target", target)
    *new, kept = result.graph.node
    assert (kept.name, list(kept.input)) == ("last", ["s"])
    assert [node.name for node in new] == [f"soft/Softmax/{node.op_type}" for node in new]


@pytest.mark.parametrize("opset", [7, 9, 11, 12, 13, 17, 18, 23])
def test_opset_stays(tmp_path, opset):
    result = export(tmp_path, softmax(opset))
    assert opset_of(result) == opset
    assert_round_trip(softmax(opset), result, X)


def test_opset_is_raised_as_far_as_needed(tmp_path):
    """Slice takes its bounds as operands from opset 10 on."""
    text = """g (float[n, 3, 4] x) => (float[n, 1, 4] y, float[n, 2, 4] z) {
        y, z = Split<axis = 1, split = [1, 2]>(x)}"""
    model = parse(text, 9)
    result = export(tmp_path, model, "--target", write_target(tmp_path, ["Slice"]))
    assert (opset_of(result), ops_in(result)) == (10, ["Slice", "Slice"])
    assert_round_trip(model, result, X)


@pytest.mark.parametrize(("source", "wanted"), [(11, 13), (12, 21), (18, 11), (21, 13)])
def test_kept_node_whose_form_changed_is_written_again(tmp_path, source, wanted):
    target = write_target(tmp_path, ["Softmax", "Relu", "Reshape", *ARITHMETIC])
    model = softmax(source, "y = Relu(s)")
    result = export(tmp_path, model, "--target", target, "--opset", wanted)
    assert opset_of(result) == wanted
    assert ops_in(result)[-1] == "Relu"
    assert_round_trip(model, result, X)


def test_opset_that_is_too_low_is_refused_and_nothing_is_written(tmp_path):
    source = write_model(tmp_path, softmax(18))
    out = tmp_path / "out.onnx"
    out.write_text("precious")
    assert "opset 3" in expander("expand", source, "--opset", 3, "-o", out, status=1).stderr
    assert out.read_text() == "precious"


@pytest.mark.parametrize(
    ("node", "op"),
    [
        ("Softmax(%x) {axis = 1}", "Softmax"),
        ("LayerNorm(%x, %w, %w)", "LayerNormalization"),
        ("RMSNorm(%x, %w)", "RMSNormalization"),
        ('Gelu(%x) {approximate = "tanh"}', "Gelu"),
        ("aten.sigmoid(%x)", "Sigmoid"),
        ("onnx.LeakyRelu(%x) {alpha = 2}", "LeakyRelu"),
        ("ReduceMean(%x) {axis = [0, 2]}", "ReduceMean"),
        ("MaxPool(%x) {window = [2]}", "MaxPool"),
    ],
)
def test_expansion_stops_at_the_highest_op_listed(tmp_path, node, op):
    text = f"graph @main(%x: f32[n, 3, 4], %w: f32[4]) {{\n%y = {node}\nreturn %y\n}}"
    result = export(
        tmp_path, text, "--target", write_target(tmp_path, [op, *ARITHMETIC]), "--opset", 23
    )
    assert [(each.op_type, len(each.output)) for each in result.graph.node] == [(op, 1)]
    assert_round_trip(export(tmp_path, text), result, X, X[0, 0])


@pytest.mark.parametrize("opset", [13, 14])
def test_reshape_to_an_empty_shape_does_not_copy_a_size(tmp_path, opset):
    text = "graph @main(%x: f32[a, b, c]) {\n%y = Reshape(%x) {shape = [c, a, 1, b]}\nreturn %y\n}"
    result = export(tmp_path, text, "--opset", opset)
    for a, b, c in [(2, 3, 4), (0, 3, 4), (2, 0, 4), (2, 3, 0), (0, 0, 0)]:
        assert_same(run_in_ort(result, X[:a, :b, :c]), [X[:a, :b, :c].reshape(c, a, 1, b)])


def test_size_arithmetic_floors(tmp_path):
    sizes = "(n - 7) // 3, (n - 7) % 3, (n - 7) // m, n // m, min(n, m) - max(n, 2) * m"
    text = f"""graph @main(%a: f32[n], %b: f32[m]) {{
        %y = Sizes() {{values = [{sizes}], shape = [5]}}
        return %y\n}}"""
    result = export(tmp_path, text)
    for n, m in [(0, 2), (3, 3), (8, 5), (20, 1)]:
        expected = [(n - 7) // 3, (n - 7) % 3, (n - 7) // m, n // m, min(n, m) - max(n, 2) * m]
        actual = run_in_ort(result, np.zeros(n, np.float32), np.zeros(m, np.float32))
        assert_same(actual, [np.int64(expected)])


SHARED_RESULTS = """graph @main(%x: f32[n, 3, 4]) {
    %y = Neg(%x)
    %c = Constant() {value = f32[1](5.0)}
    return %y, %y as "again", %x as "same", %c
}"""


@pytest.mark.parametrize("copier", ["Identity", "Cast", "Concat", "Transpose", "Max"])
def test_results_are_copied_by_an_op_of_the_target(tmp_path, copier):
    result = export(tmp_path, SHARED_RESULTS, "--target", write_target(tmp_path, ["Neg", copier]))
    assert [output.name for output in result.graph.output] == ["y", "again", "same", "c"]
    assert ops_in(result) == ["Neg", copier, copier]
    assert_same(run_in_ort(result, X), [-X, -X, X, np.float32([5])])


def test_target_that_cannot_copy_is_told_so(tmp_path):
    options = ("--target", write_target(tmp_path, ["Neg"]), "-o", tmp_path / "out.onnx")
    done = expander("expand", write_model(tmp_path, SHARED_RESULTS), *options, status=1)
    assert 'add "onnx.Identity"' in done.stderr


def test_updates_are_extra_outputs(tmp_path):
    text = "graph @main(%w: f32[n, 3, 4]) {\n%y = Neg(%w)\n%z = Assign(%w, %y)\nreturn %y\n}"
    result = export(tmp_path, text)
    assert [output.name for output in result.graph.output] == ["y", "w_updated"]
    assert_same(run_in_ort(result, X), [-X, -X])


def test_strings_sequences_and_other_domains_pass_through(tmp_path):
    model = parse(
        """g (string[n] s, seq(float[k]) q) => (bool[n] same, float[n] code, seq(float[k]) r)
        <string[1] word = {"cat"}> {
            same = Equal(s, word)
            raw = ai.onnx.ml.LabelEncoder<keys_strings = ["cat"], values_floats = [-2.0]>(s)
            code = Identity(raw)
            r = SequenceErase(q)}""",
        19,
    )
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 3))
    keep = "onnx.Equal,onnx.Constant,onnx.Identity,onnx.SequenceErase,ai.onnx.ml.LabelEncoder"
    result = export(tmp_path, model, "--keep", keep)
    assert (result.graph.input, result.graph.output) == (model.graph.input, model.graph.output)
    same, code, rest = run_in_ort(result, np.array(["dog", "cat"]), [X[0, 0], X[0, 1]])
    assert_same([same, code, *rest], [[False, True], np.float32([0, -2]), X[0, 0]])


def test_result_that_is_left_out_stays_out(tmp_path):
    model = parse("""g (float[n, 3, 4] x) => (float[n, 3, 4] y, float[n, 3, 1] r)
        <float[4] w = {1, 2, 3, 4}> {y, , r = LayerNormalization(x, w)}""")
    result = export(tmp_path, model, "--keep", "onnx.LayerNormalization")
    assert list(result.graph.node[0].output) == ["y", "", "r"]


@pytest.mark.parametrize("kept", [[], ["If", "Loop", "Scan"]])
def test_expansion_reaches_into_sub_graphs(tmp_path, kept):
    model = parse("""g (float[n, 3, 4] x, int64 trips, bool c)
        => (float[3, 4] sum, float[t, 3, 4] all) {
        zero = Constant<value = float[3, 4] {0,0,0,0,0,0,0,0,0,0,0,0}>()
        first = Scan<num_scan_inputs = 1,
                     body = scan (float[3, 4] a, float[3, 4] row) => (float[3, 4] b) {
            s = Softmax(row) b = Add(a, s)}>(zero, x)
        sum, all = Loop<body = loop (int64 i, bool go, float[3, 4] v)
                => (bool on, float[3, 4] w, float[3, 4] old) {
            on = Identity(go) old = Identity(v)
            w = If(c)<then_branch = yes () => (float[3, 4] p) {p = Softmax(v)},
                      else_branch = no () => (float[3, 4] q) {q = Identity(first)}>
        }>(trips, , first)}""")
    options = ["--target", write_target(tmp_path, [*kept, *ARITHMETIC, "Identity"])] if kept else []
    result = export(tmp_path, model, *options)
    assert "Softmax" not in ops_in(result)
    assert set(kept) <= set(ops_in(result))
    names = [node.name for node in nodes_in(result.graph)]
    assert len(set(names)) == len(names)
    for trips, flag in [(3, True), (2, False)]:
        assert_round_trip(model, result, X, np.array(trips), np.array(flag))


def test_model_may_be_written_over_itself(tmp_path):
    model = parse("g (float[4096] x) => (float[4096] y) {y = Mul(x, w)}")
    weights = np.arange(4096, dtype=np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    path = write_model(tmp_path, model)
    expander("expand", path, "-o", path)
    assert_same(run_in_ort(onnx.load(path), weights), [weights * weights])


def test_table_of_op_versions_agrees_with_the_specification():
    text = (ROOT / "src/onnx/opsets.cc").read_text()
    rows = [row.split() for row in re.search(r'R"\((.*?);\s*\)"', text, re.DOTALL)[1].split(";")]
    table = {op: [int(version.lstrip("!x")) for version in versions] for op, *versions in rows}
    newest = min(onnx.defs.onnx_opset_version(), max(map(max, table.values())))
    specified = {
        (schema.name, schema.since_version)
        for schema in onnx.defs.get_all_schemas_with_history()
        if schema.domain == "" and schema.since_version <= newest
    }
    assert {(op, v) for op, versions in table.items() for v in versions if v <= newest} == specified


def test_a_kept_composite_takes_its_form_in_an_opset_that_has_one(tmp_path):
    model = "xir 1 graph @main(%x: f32[n]) { %y = Gelu(%x) return %y }"
    result = export(tmp_path, model, "--keep", "Gelu")
    assert ([node.op_type for node in result.graph.node], opset_of(result)) == (["Gelu"], 20)


@pytest.mark.parametrize("kept_by", ["option", "target"])
def test_a_kept_composite_without_a_form_is_refused(tmp_path, kept_by):
    model = write_model(tmp_path, "xir 1 graph @main(%x: f32[n]) { %y = Log1p(%x) return %y }")
    target = tmp_path / "device.target"
    target.write_text("onnx.Add\nLog1p\n")
    flags = ["--keep", "Log1p"] if kept_by == "option" else ["--target", target]
    done = expander("expand", model, *flags, "-o", tmp_path / "out.onnx", status=1)
    assert 'node "y": cannot keep Log1p in an ONNX file' in done.stderr
    assert not (tmp_path / "out.onnx").exists()
