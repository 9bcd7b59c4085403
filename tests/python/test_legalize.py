"""Models on restricted devices. An independent reader judges legality, ONNX Runtime the values."""

import collections

import numpy as np
import pytest
from harness import SHARED, expander, needs_shared, write_model
from onnx_files import assert_same, ops_in, parse, run_in_ort
from target_check import assert_fits

import onnx
from onnx import helper, numpy_helper

ARITHMETIC = "Abs, Add, Cast, Clip, Div, Max, Min, Mul, Neg, Reshape, Sub"
SINGLE = "@tensors f32 i32 rank<=4"
HALF = "@tensors f16 i32 rank<=4"
INF = np.inf


def lower(folder, model, ops, *options, tensors=SINGLE, opset=18):
    """The legal result and its notes. `ops` holds the target's lines, with commas between."""
    lines = [tensors, f"@opset {opset}", "@formulas plain", *(f"onnx.{x}" for x in ops.split(", "))]
    target, result = folder / "device.target", folder / "result.onnx"
    source = write_model(folder, model)
    target.write_text("\n".join(lines) + "\n")
    done = expander("expand", source, "--target", target, "-o", result, *options)
    assert_fits(result, target)
    return onnx.load(result), [x for x in done.stderr.splitlines() if x.startswith("note:")]


def floats(*values):
    return np.array(values, np.float32)


# ---- Whole models ----

MODELS = sorted(x.parent.name for x in SHARED.glob("models/*/model.onnx"))


def in_f32(model):
    """The same model with f32 wherever it has f16."""
    half, single = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT
    attrs = [attr for node in model.graph.node for attr in node.attribute]
    for tensor in [*model.graph.initializer, *(attr.t for attr in attrs)]:
        if tensor.data_type == half:
            wide = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(wide, tensor.name))
    for attr in attrs:
        if attr.name == "to" and attr.i == half:
            attr.i = single
    for info in [*model.graph.input, *model.graph.value_info, *model.graph.output]:
        if info.type.tensor_type.elem_type == half:
            info.type.tensor_type.elem_type = single
    return model


@needs_shared
@pytest.mark.parametrize(("target", "tolerance"), [("edge", 1e-4), ("edge_f16", 3e-2)])
@pytest.mark.parametrize("name", [name for name in MODELS if name != "greedy_loop"])
def test_a_model_fits_the_edge_device(tmp_path, name, target, tolerance):
    source, result = SHARED / "models" / name / "model.onnx", tmp_path / "result.onnx"
    target = SHARED / "targets" / f"{target}.target"
    graph = onnx.load(source, load_external_data=False).graph
    data = source.parent / "test_data_set_0"
    inputs, outputs = (
        [numpy_helper.to_array(onnx.load_tensor(data / f"{kind}_{i}.pb")) for i in range(count)]
        for kind, count in (("input", len(graph.input)), ("output", len(graph.output)))
    )
    sizes = {
        f"--dim={dim.dim_param}={size}"
        for info, array in zip(graph.input, inputs, strict=True)
        for dim, size in zip(info.type.tensor_type.shape.dim, array.shape, strict=True)
        if dim.dim_param
    }
    # An f16 output is coarser than the bound, so an f32 device's are compared before that rounding.
    if target.stem == "edge" and outputs[0].dtype == np.float16:
        sizes.add("--retype-io")
        outputs = run_in_ort(in_f32(onnx.load(source)), *inputs)
    expander("expand", source, "--target", target, "-o", result, *sizes)
    assert_fits(result, target)
    lowered = onnx.load(result)
    inputs = [
        array.astype(helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type))
        for info, array in zip(lowered.graph.input, inputs, strict=True)
    ]
    for got, want in zip(run_in_ort(lowered, *inputs), outputs, strict=True):
        assert_same([got], [want], rtol=0, atol=tolerance * np.abs(want).max())


# ---- Dtypes ----

WHERE = "g (bool[4] c, float[4] a, float[4] b) => (float[4] y) { y = Where(c, a, b) }"


@pytest.mark.parametrize("tensors", [SINGLE, HALF])
def test_a_choice_keeps_chosen_infinities_and_no_others(tmp_path, tensors):
    result, _ = lower(tmp_path, parse(WHERE), ARITHMETIC, tensors=tensors)
    inputs = np.array([1, 0, 1, 0], bool), floats(1, INF, -INF, -INF), floats(-INF, 2, 3, INF)
    assert_same(run_in_ort(result, *inputs), [floats(1, 2, -INF, INF)])


def test_a_choice_keeps_out_a_nan_that_the_graph_makes(tmp_path):
    model = parse("""g (float[3] x) => (float[3] y) <float zero = {0}> {
        c = Greater(x, zero)  root = Sqrt(x)  y = Where(c, root, x) }""")
    result, _ = lower(tmp_path, model, f"{ARITHMETIC}, Sqrt, Concat, Gather")
    assert_same(run_in_ort(result, floats(4, -4, 0)), [floats(2, -4, 0)])


def test_comparisons_tell_neighbouring_floats_apart(tmp_path):
    model = parse("""g (float[4] a, float[4] b) => (bool[4] gt, bool[4] le, bool[4] eq) {
        gt = Greater(a, b)  le = LessOrEqual(a, b)  eq = Equal(a, b) }""")
    result, notes = lower(tmp_path, model, ARITHMETIC)
    a, b = floats(1e-45, 1, 3e38, 2), floats(0, 1 + 2**-23, -3e38, 2)
    assert_same(run_in_ort(result, a, b), [a > b, a <= b, a == b])
    assert any("NaN" in note for note in notes)


@pytest.mark.parametrize("tensors", [SINGLE, HALF])
def test_a_query_that_sees_no_key_gets_zeros(tmp_path, tensors):
    model = parse("""g (float[2, 2] scores, bool[2, 2] mask) => (float[2, 2] y)
        <float zero = {0}, float closed = {-inf}> {
        bias = Where(mask, zero, closed)  logits = Add(scores, bias)  p = Softmax(logits)
        nan = IsNaN(p)  y = Where(nan, zero, p) }""")
    result, _ = lower(tmp_path, model, f"{ARITHMETIC}, Softmax, ReduceMax", tensors=tensors)
    got = run_in_ort(result, floats([1, 2], [3, 4]), np.array([[0, 0], [0, 1]], bool))
    assert_same(got, [floats([0, 0], [0, 1])])


SQUARE = "g (int64[2] n) => (int64[2] y) { y = Mul(n, n) }"


def test_what_ranges_cannot_prove_is_reported(tmp_path):
    result, notes = lower(tmp_path, parse(SQUARE), ARITHMETIC)
    assert_same(run_in_ort(result, np.array([-3, 46340])), [np.array([9, 46340**2])])
    assert len(notes) == 2
    assert all("assumed to fit i32" in note for note in notes)


def test_what_ranges_prove_is_not_reported(tmp_path):
    model = parse("""g (bool[3] b) => (int64[1] y) <int64 k = {1000}> {
        n = Cast<to = 7>(b)  m = Mul(n, k)  y = ReduceSum(m) }""")
    result, notes = lower(tmp_path, model, f"{ARITHMETIC}, ReduceSum")
    assert_same(run_in_ort(result, np.array([1, 0, 1], bool)), [np.array([2000])])
    assert not notes


def test_retyped_inputs_and_outputs_need_no_casts(tmp_path):
    result, _ = lower(tmp_path, parse(SQUARE), "Mul", "--retype-io")
    assert_same(run_in_ort(result, np.array([2, 3], np.int32)), [np.array([4, 9], np.int32)])


@pytest.mark.parametrize("tensors", [SINGLE, "@tensors f32"])
def test_narrow_integers_still_wrap_around(tmp_path, tensors):
    model = parse("g (int8[3] a, int8[3] b) => (int8[3] y) { y = Mul(a, b) }")
    result, _ = lower(tmp_path, model, ARITHMETIC, tensors=tensors)
    a, b = np.array([100, -128, 5], np.int8), np.array([3, -1, -7], np.int8)
    assert_same(run_in_ort(result, a, b), [a * b])


def test_a_constant_output_stays_behind_a_cast(tmp_path):
    model = parse("g (float[2, 3] x) => (int64[2] y) { y = Shape(x) }")
    result, _ = lower(tmp_path, model, ARITHMETIC)
    assert_same(run_in_ort(result, np.zeros((2, 3), np.float32)), [np.array([2, 3])])


def test_a_nan_case_is_refused_where_it_would_always_win(tmp_path):
    model = parse("""g (bool[2] c, float[2] x) => (float[2] y) <float bad = {nan}> {
        y = Where(c, bad, x) }""")
    with pytest.raises(AssertionError, match="cannot make Select"):
        lower(tmp_path, model, ARITHMETIC)


def test_a_hash_is_refused_rather_than_cut_short(tmp_path):
    model = parse("g (int64[2] n) => (int64[2] y) <int64 k = {1099511628211}> { y = Mul(n, k) }")
    with pytest.raises(AssertionError, match="no tensors of i64"):
        lower(tmp_path, model, ARITHMETIC)


def test_a_quantised_group_stays_where_the_device_has_its_ops(tmp_path):
    model = parse("""g (float[1, 2] x) => (float[1, 2] y)
        <int8[2, 2] q = {1, 2, 3, 4}, float s = {0.5}, int8 z = {0}> {
        w = DequantizeLinear(q, s, z)  p = MatMul(x, w)
        r = QuantizeLinear(p, s, z)  y = DequantizeLinear(r, s, z) }""")
    ops = "DequantizeLinear, QuantizeLinear, MatMul"
    result, _ = lower(tmp_path, model, ops, tensors="@tensors f32 i8")
    assert ops_in(result) == ops_in(model)


# ---- Ways ----


def one_node(op, shape, *constants, **attrs):
    """A constant is an array, or the shape of random weights."""
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=c).astype(np.float32) if type(c) is tuple else c for c in constants]
    names = ["" if array is None else f"c{i}" for i, array in enumerate(arrays)]
    weights = [
        numpy_helper.from_array(np.asarray(a), n) for n, a in zip(names, arrays, strict=True) if n
    ]
    node = helper.make_node(op, ["x", *names], ["y"], **attrs)
    x, y = (helper.make_tensor_value_info(n, 1, s) for n, s in (("x", shape), ("y", None)))
    graph = helper.make_graph([node], op, [x], [y], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    return onnx.shape_inference.infer_shapes(model), rng.normal(size=shape).astype(np.float32)


IMAGE = (1, 4, 9, 10)
TWICE = (None, floats(1, 1, 2, 2))
# The source node; the device's ops besides arithmetic; and how often the result uses some of them.
WAYS = {
    "softmax on channels": (
        one_node("Softmax", IMAGE, axis=1),
        "Softmax axis=-1, Transpose, Exp, ReduceMax, ReduceSum",
        {"Softmax": 1},
    ),
    "softmax of channels only": (
        one_node("Softmax", (2, 3, 4)),
        "Softmax axis=1 rank=4",
        {"Softmax": 1},
    ),
    "norm over two axes": (
        one_node("LayerNormalization", IMAGE, (9, 10), (9, 10), axis=2),
        "LayerNormalization axis=-1",
        {"LayerNormalization": 1, "Mul": 0},
    ),
    "group norm": (
        one_node("GroupNormalization", IMAGE, (4,), (4,), num_groups=2),
        "LayerNormalization axis=-1 operand1=constant",
        {"LayerNormalization": 1},
    ),
    "group norm by instances": (
        one_node("GroupNormalization", IMAGE, (4,), (4,), num_groups=2),
        "InstanceNormalization, ReduceMean, Sqrt",
        {"InstanceNormalization": 1, "ReduceMean": 0},
    ),
    "pixel shuffle": (
        one_node("DepthToSpace", (2, 8, 3, 5), blocksize=2, mode="CRD"),
        "Transpose",
        {"Transpose": 2},
    ),
    "1-D conv": (
        one_node("Conv", (1, 4, 9), (6, 4, 3), (6,), strides=[2]),
        "Conv rank=4",
        {"Conv": 1, "Add": 0},
    ),
    "large kernel": (
        one_node("Conv", IMAGE, (2, 4, 5, 5), pads=[2] * 4),
        "Conv kernel_shape<=3 operand1=constant, Pad, Slice",
        {"Conv": 4},
    ),
    "dilated conv": (
        one_node("Conv", IMAGE, (2, 4, 3, 2), dilations=[2, 3]),
        "Conv dilations<=1 operand1=constant",
        {"Conv": 1},
    ),
    "grouped conv": (
        one_node("Conv", IMAGE, (6, 2, 3, 3), group=2),
        "Conv group=1 operand1=constant, Slice, Concat",
        {"Conv": 2},
    ),
    "conv as a product": (one_node("Conv", IMAGE, (6, 4, 1, 1)), "MatMul", {"MatMul": 1}),
    "product as a conv": (
        one_node("MatMul", (2, 3, 200), (200, 100)),
        "Conv operand1=constant, ReduceSum",
        {"Conv": 1},
    ),
    "transposed conv": (
        one_node("ConvTranspose", IMAGE, (4, 3, 3, 2), strides=[2, 3], group=2, pads=[1, 0, 1, 0]),
        "Conv operand1=constant, Pad",
        {"Conv": 1},
    ),
    "wide max pool": (
        one_node("MaxPool", IMAGE, kernel_shape=[9, 9], pads=[4] * 4),
        "MaxPool kernel_shape<=5",
        {"MaxPool": 2},
    ),
    "wide average pool": (
        one_node("AveragePool", (1, 2, 16, 8), kernel_shape=[8, 8], strides=[8, 8]),
        "AveragePool kernel_shape<=4",
        {"AveragePool": 2},
    ),
    "pool that rounds up": (
        one_node("AveragePool", IMAGE, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1),
        "AveragePool ceil_mode=0",
        {"AveragePool": 1},
    ),
    "1-D pool": (
        one_node("MaxPool", (1, 4, 9), kernel_shape=[3]),
        "MaxPool rank=4",
        {"MaxPool": 1},
    ),
    "mean as a pool": (
        one_node("ReduceMean", IMAGE, [2, 3]),
        "GlobalAveragePool",
        {"GlobalAveragePool": 1},
    ),
    "resize as products": (
        one_node("Resize", IMAGE, *TWICE, mode="cubic"),
        "MatMul",
        {"MatMul": 2},
    ),
    "resize as transposed convs": (
        one_node("Resize", IMAGE, *TWICE, mode="linear"),
        "ConvTranspose, Slice, Concat",
        {"ConvTranspose": 2},
    ),
    "nearest as a broadcast": (one_node("Resize", IMAGE, *TWICE), "Transpose", {"Mul": 2}),
    "expand": (one_node("Expand", (3, 1), [2, 3, 4]), "Gather", {"Mul": 1, "Gather": 0}),
    "gather as slices": (
        one_node("Gather", IMAGE, [1, 3, 5, 7, 0], axis=2),
        "Slice, Concat",
        {"Slice": 2},
    ),
    "gather as a product": (
        one_node("Gather", (5, 3), [4, 0, 3, 1, 2, 0, 4, 1, 0, -2, 3, 3]),
        "MatMul",
        {"MatMul": 1},
    ),
    "running sum": (one_node("CumSum", IMAGE, np.int64(3)), "MatMul", {"MatMul": 1}),
}


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize("way", WAYS)
def test_an_op_is_written_in_what_the_device_has(tmp_path, way, opset):
    (model, x), ops, expected = WAYS[way]
    opset = max(opset, 17) if "LayerNorm" in ops else opset
    result, _ = lower(tmp_path, model, f"{ARITHMETIC}, {ops}", opset=opset)
    counts = collections.Counter(ops_in(result))
    assert {op: counts[op] for op in expected} == expected, counts
    assert_same(run_in_ort(result, x), run_in_ort(model, x), rtol=1e-4, atol=1e-4)
