"""Whole graphs in which something is known only at run time: branches, loops, sequences, axes,
steps and scales. ONNX Runtime on the source gives the expected values."""

import numpy as np
import pytest
from harness import expander, run_model, write_model, write_tensors
from onnx_files import assert_same, export, ops_in, parse, run_in_ort, write_target

DEVICE_OPS = """Abs Add And Cast Concat ConstantOfShape Div Equal Exp Expand Floor Gather Greater
    Identity If Less Loop MatMul Max Min Mod Mul Neg Not Or Pad Range ReduceMax ReduceMin ReduceSum
    Reshape Round ScatterND Shape Slice Squeeze Sub Transpose Unsqueeze Where""".split()  # noqa: SIM905
CONSTANTS = """<int64 zero = {0}, int64 one = {1}, int64 last = {-1}, bool yes = {1},
    int64[1] v0 = {0}, int64[1] v1 = {1}, int64[1] v2 = {2}>"""
YES, NO = np.array(True), np.array(False)


def floats(*shape):
    return np.random.default_rng(shape).uniform(-2, 2, shape).astype(np.float32)


def ints(values):
    return np.array(values, np.int64)


def f32(values):
    return np.array(values, np.float32)


def graph(signature, body):
    return parse(f"g {signature} {CONSTANTS} {{ {body} }}")


def branches(then_nodes, else_nodes, kind="float[]"):
    return f"""<then_branch = a () => ({kind} t) {{ {then_nodes} }},
                else_branch = b () => ({kind} e) {{ {else_nodes} }}>"""


def collecting(step):
    """A loop whose `step` makes `longer` from `list`, `i`, `at` and `next`."""
    return f"""
      empty = SequenceEmpty <dtype = 1> ()
      all = Loop(n, yes, empty) <body = b (int64 i, bool go, seq(float[]) list)
          => (bool more, seq(float[]) longer) {{
        more = Identity(go)  at = Unsqueeze(i, v0)  next = Add(at, v1)  {step} }}>"""


SQUEEZE_IF_ONE = branches("t = Squeeze(x, v1)", "e = Identity(x)")
PREFIX = "piece = Slice(x, v0, next, v1)"
CASES = {
    "branches_of_different_rank": (
        "(float[b, n, 3] x) => (float[b, m] y)",
        f"""size = Shape <start = 1, end = 2> (x)  single = Equal(size, v1)
            s = If(single) {SQUEEZE_IF_ONE}  soft = Softmax(s)  y = Flatten(soft)""",
        [[floats(2, 1, 3)], [floats(2, 4, 3)]],
    ),
    "rank_chosen_by_data_in_a_nested_branch": (
        "(float[b, 1, 3] x, bool c) => (float[b, m] y)",
        f"""total = ReduceSum <keepdims = 0> (x)  size = Abs(total)  up = Equal(total, size)
            s = If(c) <then_branch = p () => (float[] r) {{ r = If(up) {SQUEEZE_IF_ONE} }},
                       else_branch = q () => (float[] r) {{ r = Neg(x) }}>
            soft = Softmax <axis = 1> (s)  y = Flatten(soft)""",
        [[sign * np.abs(floats(2, 1, 3)), c] for sign in (1, -1) for c in (YES, NO)],
    ),
    "ill_typed_branch": (
        "(float[4] x, bool c) => (float[k] y)",
        "y = If(c) " + branches("t = Reshape(x, v2)", "e = Neg(x)"),
        [[floats(4), NO]],
    ),
    "trip_count_only": (
        "(float[2] x, int64 n) => (float[k, 2] y)",
        """y = Loop(n, "") <body = b (int64 i, bool go) => (bool more, float[2] row) {
             more = Identity(go)  factor = Cast <to = 1> (i)  row = Mul(x, factor) }>""",
        [[floats(2), ints(3)]],
    ),
    "counter_as_a_constant": (
        "(float[2, 3] x) => (float[k] y)",
        """two = Add(one, one)
           y = Loop(two, yes) <body = b (int64 i, bool go) => (bool more, float r) {
             more = Identity(go)  at = Unsqueeze(i, v0)  count = Add(at, v1)
             ones = Expand(v1, count)  shape = Concat <axis = 0> (ones, v2)
             row = Gather(x, i)  pair = Slice(row, v0, v2)  high = Reshape(pair, shape)
             soft = Softmax(high)  r = ReduceMax <keepdims = 0> (soft) }>""",
        [[floats(2, 3)]],
    ),
    "ragged_pieces_joined_on_an_inner_axis": (
        "(float[2, w, 3] x, int64 n) => (float[2, m, 3] y, int64 count, float[2, k, 3] z)",
        collecting(f"{PREFIX}  longer = SequenceInsert(list, piece)")
        + """y = ConcatFromSequence <axis = 1> (all)  count = SequenceLength(all)
             z = SequenceAt(all, last)""",
        [[floats(2, 4, 3), ints(n)] for n in (1, 4)],
    ),
    "loop_inserts_in_front_and_erases": (
        "(float[2, w] x, int64 n) => (float[2, m] y)",
        collecting(f"{PREFIX}  longer = SequenceInsert(list, piece, zero)")
        + "rest = SequenceErase(all, one)  y = ConcatFromSequence <axis = -1> (rest)",
        [[floats(2, 4), ints(n)] for n in (2, 4)],
    ),
    "loop_appends_under_a_condition": (
        "(float[w, 2] x, int64 n) => (float[2, m] y)",
        collecting(
            "row = Gather(x, i)  skip = Equal(i, one)  longer = If(skip) "
            + branches("t = Identity(list)", "e = SequenceInsert(list, row)", "seq(float[])")
        )
        + "y = ConcatFromSequence <axis = 1, new_axis = 1> (all)",
        [[floats(4, 2), ints(4)]],
    ),
    "sequence_appended_under_a_condition": (
        "(float[w] x, bool c) => (float[m] y)",
        "s = SequenceConstruct(x)  all = If(c) "
        + branches("n = Neg(x)  t = SequenceInsert(s, n)", "e = Identity(s)", "seq(float[])")
        + "y = ConcatFromSequence <axis = 0> (all)",
        [[floats(3), YES], [floats(3), NO]],
    ),
    "chunks_of_a_symbolic_axis": (
        "(float[2, w] x, int64 at) => (float[2, m] y, int64 count)",
        """two = Add(one, one)  parts = SplitToSequence <axis = 1> (x, two)
           y = SequenceAt(parts, at)  count = SequenceLength(parts)""",
        [[floats(2, w), ints(at)] for w, at in [(5, -1), (5, 1), (4, -1)]],
    ),
    "optional_from_a_branch": (
        "(float[w] x, bool c) => (float[w] y)",
        "maybe = If(c) "
        + branches("t = Optional <type = float[w]> ()", "e = Optional(x)", "optional(float[w])")
        + "there = OptionalHasElement(maybe)  y = If(there) "
        + branches("t = OptionalGetElement(maybe)", "e = Neg(x)"),
        [[floats(3), YES], [floats(3), NO]],
    ),
    "axis": (
        "(float[2, w, 4] x, int64 axis) => (float[2, w, 4] y)",
        "sums = CumSum(x, axis)  y = Softmax(sums)",
        [[floats(2, 3, 4), ints(axis)] for axis in (0, -2, 2)],
    ),
    "two_reduced_axes": (
        "(float[2, 3, 4] x, int64[2] axes) => (float[k] y)",
        "mean = ReduceMean <keepdims = 0> (x, axes)  y = Softmax(mean)",
        [[floats(2, 3, 4), ints(axes)] for axes in ([0, 1], [-1, 0])],
    ),
    "steps": (
        "(float[2, w] x, int64[1] begin, int64[1] end, int64[1] step) => (float[2, m] y)",
        "part = Slice(x, begin, end, v1, step)  y = Sigmoid(part)",
        [
            [floats(2, 7), *ints([[begin], [end], [step]])]
            for begin, end, step in [(1, 2**63 - 1, 2), (-1, -(2**63), -3), (5, 2, 1), (-9, -9, -1)]
        ],
    ),
    "scales": (
        "(float[1, 1, h, w] x, float[4] scales) => (float[1, 1, p, q] y, float[1, 1, p, q] z)",
        """y = Resize <mode = "linear"> (x, "", scales)
           z = Resize <coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">
             (x, "", scales)""",
        [[floats(1, 1, 4, 10), f32([1, 1, *s])] for s in [(2, 1 / 3), (0.75, 1.2345)]],
    ),
    "region_of_interest": (
        "(float[1, 1, 4, 5] x, float[8] roi, int64[4] sizes) => (float[1, 1, p, q] y)",
        """y = Resize <mode = "linear", coordinate_transformation_mode = "tf_crop_and_resize">
             (x, roi, "", sizes)""",
        [[floats(1, 1, 4, 5), f32([0, 0, 0.25, 0.5, 1, 1, 0.75, 1.25]), ints([1, 1, 3, 3])]],
    ),
}


def test_graphs_run(cases, backend):
    for name, (signature, body, feeds) in CASES.items():
        model = graph(signature, body)
        first, *more = [(inputs, run_in_ort(model, *inputs)) for inputs in feeds]
        cases.add(name, model, *first, atol=1e-5, more_data=more)
    cases.assert_pass(backend)


@pytest.mark.parametrize("target", ["device", "onnx"])
@pytest.mark.parametrize("name", CASES)
def test_graphs_lower(tmp_path, name, target):
    signature, body, feeds = CASES[name]
    model = graph(signature, body)
    if target == "device":
        lowered = export(tmp_path, model, "--target", write_target(tmp_path, DEVICE_OPS))
        assert set(ops_in(lowered)) <= set(DEVICE_OPS)
    else:
        lowered = export(tmp_path, model, "--target", target)
    for inputs in feeds:
        assert_same(run_in_ort(lowered, *inputs), run_in_ort(model, *inputs), atol=1e-5)


@pytest.mark.parametrize(
    ("signature", "body", "flag", "value"),
    [
        ("(float[] x) => (float[k] y)", "y = Sigmoid(x)", "--shape", "x=2"),
        ("(float[n, 3] x) => (float[3] y)", "s = Squeeze(x)  y = Softmax(s)", "--dim", "n=1"),
        (
            "(float[6] x, int64[k] to) => (float[?, ?] y)",
            "r = Reshape(x, to)  s = Neg(r)  y = Softmax(s)",
            "--dim",
            "k=2",
        ),
    ],
)
def test_a_refusal_names_the_flag_that_helps(tmp_path, signature, body, flag, value):
    path = write_model(tmp_path, graph(signature, body))
    options = ["--target", write_target(tmp_path, DEVICE_OPS), "-o", tmp_path / "out.onnx"]
    message = expander("expand", path, *options, status=1).stderr
    assert f"{flag} {value.split('=')[0]}=" in message
    assert "--const" not in message
    expander("expand", path, *options, flag, value)


def test_a_target_that_cannot_join_sizes_is_told_so(tmp_path):
    body = """shape = Shape(x)  order = Concat <axis = 0> (v1, v0)  to = Gather(shape, order)
        r = Reshape(x, to)  back = Unsqueeze(last, v0)  flat = Reshape(r, back)  y = Relu(flat)"""
    path = write_model(tmp_path, graph("(float[m, n] x) => (float[k] y)", body))
    ops = ["Add", "Cast", "Equal", "Max", "Mul", "ReduceSum", "Reshape", "Shape", "Slice", "Loop"]
    options = ["--target", write_target(tmp_path, ops), "-o", tmp_path / "out.onnx"]
    message = expander("expand", path, *options, status=1).stderr
    assert 'add "onnx.' in message
    assert 'add "Sizes' not in message


def test_taking_an_ill_typed_branch_is_an_error(tmp_path):
    model = graph(*CASES["ill_typed_branch"][:2])
    files = write_tensors(tmp_path, "input", [floats(4), YES])
    options = ["--input", *files, "--backend", "interp", "-o", tmp_path / "out"]
    path = write_model(tmp_path, model)
    assert "cannot reshape [4] to [2]" in expander("run", path, *options, status=1).stderr
    lowered = tmp_path / "lowered.onnx"
    assert "cannot reshape [4] to [2]" in expander("expand", path, "-o", lowered).stderr
    assert "out of range" in expander("run", lowered, *options, status=1).stderr


@pytest.mark.parametrize("target", ["primitives", "onnx"])
def test_deeply_nested_loops_export(tmp_path, target):
    """Each level grows what it carries. Tracing a body twice at each would take 2**20 times."""
    depth = 20
    body = f"r{depth} = Concat <axis = 0> (c{depth}, x)"
    for level in reversed(range(depth)):
        carried = f"c{level}" if level else "x"
        body = f"""r{level} = Loop(n, yes, {carried}) <body = b{level}
            (int64 i{level}, bool go{level}, float[?] c{level + 1})
            => (bool more{level}, float[?] r{level + 1}) {{
              more{level} = Identity(go{level})  {body} }}>"""
    model = graph("(float[2] x, int64 n) => (float[k] r0)", body)
    lowered = export(tmp_path, model, "--target", target)
    assert ops_in(lowered).count("Loop") == depth
    x = floats(2)
    assert_same(run_model(tmp_path, lowered, [x, ints(1)], "interp"), [np.tile(x, 2)])


# ---- Inputs that have a default ----

SCALED = """g (float gain, float[2] x, float offset) => (float[2] y)
    <float gain = {2}, float offset = {10}> {
      twice = Add(gain, gain)  scaled = Mul(x, twice)  y = Add(scaled, offset) }"""


def test_a_caller_overrides_defaults_by_name_or_by_position(tmp_path):
    x = f32([1, 2])
    assert_same(run_model(tmp_path, parse(SCALED), [x], "interp"), [4 * x + 10])
    assert_same(run_model(tmp_path, parse(SCALED), [f32(3), x, f32(1)], "interp"), [6 * x + 1])
    np.save(tmp_path / "offset.npy", f32(-1))
    for flag in ("--input", "--const"):
        given = (flag, f"offset={tmp_path / 'offset.npy'}")
        assert_same(run_model(tmp_path, parse(SCALED), [x], "interp", *given), [4 * x - 1])


def test_a_lowered_model_keeps_its_defaults(tmp_path):
    lowered = export(tmp_path, parse(SCALED))
    assert [each.name for each in lowered.graph.input] == ["x", "gain", "offset"]
    x = f32([1, 2])
    assert_same(run_in_ort(lowered, x, f32(3), f32(1)), [6 * x + 1])
    assert_same(run_model(tmp_path, lowered, [x], "interp"), [4 * x + 10])


def test_listed_weights_and_defaults_that_must_be_known_are_constants(tmp_path):
    weights = parse("""g (float[1, 2] x, float[2, 2] w, float[2] b) => (float[1, 2] y)
        <float[2, 2] w = {1, 2, 3, 4}, float[2] b = {5, 6}> { y = Gemm(x, w, b) }""")
    assert [each.name for each in export(tmp_path, weights).graph.input] == ["x"]
    shaped = parse("""g (float[4] x, int64[k] to, float gain) => (float[2, 2] y)
        <int64[2] to = {2, 2}, float gain = {2}> {
          r = Reshape(x, to)  s = Softmax(r)  y = Mul(s, gain) }""")
    assert [each.name for each in export(tmp_path, shaped).graph.input] == ["x", "gain"]
