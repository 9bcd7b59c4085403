"""Faults that only whole graphs show: the outside cases, their twins, and seeded random graphs."""

import harness
import numpy as np
import pytest
from harness import SHARED, needs_shared
from onnx_files import assert_same, export, parse, run_in_ort
from random_models.compare import compare
from test_conformance import NODE_CASES
from test_onnx_suites import NPU, assert_fits_the_npu, assert_gives_expected_outputs

import onnx

GRAPHS = sorted(path.parent for path in SHARED.glob("graphs/*/model.onnx"))
# What the target cannot say, by the remedy that the refusal names.
NOT_LOWERED = {
    "input_of_unknown_rank": "--shape",
    "reshape_target_of_unknown_length": "--dim",
    "squeeze_without_axes_symbolic": "--dim",
}


@needs_shared
def test_outside_cases_run(backend):
    harness.assert_all_pass(harness.check_folders(GRAPHS, backend))


@pytest.mark.parametrize("case", GRAPHS, ids=lambda case: case.name)
def test_outside_case_lowers_or_names_the_remedy(tmp_path, case):
    if case.name in NOT_LOWERED:
        options = ("--target", NPU, "-o", tmp_path / "lowered.onnx")
        done = harness.expander("expand", case / "model.onnx", *options, status=1)
        assert NOT_LOWERED[case.name] in done.stderr
        return
    result = export(tmp_path, case / "model.onnx", "--target", NPU)
    assert_fits_the_npu(result)
    assert_gives_expected_outputs(result, case)


def assert_as_in_the_runtime(folder, model, *data_sets):
    lowered = export(folder, model)
    for shapes in data_sets:
        inputs = [np.arange(np.prod(shape), dtype=np.float32).reshape(shape) for shape in shapes]
        expected = run_in_ort(model, *inputs)
        assert_same(harness.run_model(folder, model, inputs, "interp"), expected)
        assert_same(run_in_ort(lowered, *inputs), expected)


@pytest.mark.parametrize("name", ["None", "?", "-1", "<unknown>", "Dynamic", "*"])
def test_a_placeholder_name_does_not_make_sizes_equal(tmp_path, name):
    model = parse("g (float[a, b] x, float[c] y) => (float[?, ?] z) { z = Add (x, y) }")
    for info in model.graph.input:
        for dim in info.type.tensor_type.shape.dim:
            dim.dim_param = name
    assert_as_in_the_runtime(tmp_path, model, [(2, 3), (3,)], [(4, 1), (5,)])


@pytest.mark.parametrize(
    "target",
    [
        "t = Concat <axis = 0> (p, open)",
        "t = Concat <axis = 0> (p, six)",
        "t = Concat <axis = 0> (open, p)",
        "n = Shape <end = 1> (x) r = Mod (n, two) t = Concat <axis = 0> (r, open)",
    ],
)
def test_a_computed_zero_copies_the_size(tmp_path, target):
    model = parse(f"""g (float[n, 6] x, float[k] past) => (float[?, ?] y)
      <int64[1] open = {{-1}}, int64[1] six = {{6}}, int64[1] two = {{2}}>
      {{ p = Shape (past) {target} y = Reshape (x, t) }}""")
    assert_as_in_the_runtime(tmp_path, model, [(4, 6), (0,)], [(3, 6), (3,)])


@pytest.mark.parametrize("axis", [0, 1])
def test_a_chunk_that_does_not_exist_may_have_any_size(tmp_path, axis):
    model = parse(f"""g (float[n, m] x) => (float[?, ?, ?] y) <int64 two = {{2}}> {{
      s = SplitToSequence <axis = 1> (x, two)
      y = ConcatFromSequence <axis = {axis}, new_axis = 1> (s) }}""")
    assert_as_in_the_runtime(tmp_path, model, [(3, 4)], [(3, 1)])


def test_an_exporters_reshape_keeps_plain_sizes(tmp_path):
    model = parse("""g (float[batch, seq, 8] x) => (float[?, ?, ?] y)
      <int64[2] rows = {-1, 8}, int64[1] open = {-1}> {
      flat = Reshape (x, rows) lead = Shape <end = 2> (x) t = Concat <axis = 0> (lead, open)
      soft = Softmax (flat) y = Reshape (soft, t) }""")
    text = harness.expander("expand", harness.write_model(tmp_path, model)).stdout
    assert "{shape = [batch, seq, 8]}" in text


def test_kept_nodes_keep_their_values_in_the_newest_opset(tmp_path):
    """Takes a case for each op, from an opset in which the op had an earlier version."""
    chosen = {}
    for path in sorted(NODE_CASES.glob("*/model.onnx")):
        model = onnx.load(path)
        node, opset = model.graph.node[0], model.opset_import[0].version
        alone = len(model.graph.node) == len(model.opset_import) == 1 and not node.domain
        if alone and onnx.defs.get_schema(node.op_type).since_version > opset:
            chosen.setdefault(node.op_type, path.parent)
    verdicts = harness.check_folders(chosen.values(), "interp")
    for case in chosen.values():
        if verdicts[case.name].status != "PASS":
            continue
        raised = tmp_path / case.name
        raised.mkdir()
        (raised / "test_data_set_0").symlink_to(case / "test_data_set_0")
        options = ("--target", "onnx", "--opset", onnx.defs.onnx_opset_version())
        harness.expander("expand", case / "model.onnx", *options, "-o", raised / "model.onnx")
    assert "HammingWindow" in chosen
    harness.assert_all_pass(harness.check_folders([tmp_path], "interp"))


# In 2511, the sizes inside a sequence grow with each op that changes it.
@pytest.mark.parametrize(
    ("backend", "seeds"), [("interp", [*range(80), 2511]), ("cpu", range(80, 86))]
)
def test_random_graphs_agree_with_the_runtime(tmp_path, backend, seeds):
    verdicts = list(compare(seeds, backend, tmp_path))
    assert not [verdict for verdict in verdicts if verdict[2] == "FAILED"]
    assert sum(verdict[2] == "agreed" for verdict in verdicts) > 1.5 * len(seeds)
