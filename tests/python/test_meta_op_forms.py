"""Each meta-op's ONNX form and fallbacks, on awkward values and sizes, against the interpreter."""

import functools
import itertools
import re
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from harness import ROOT, expander, run_model, write_model
from onnx_files import assert_same, export, opset_of, runner_for

FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
INTEGERS = {f"{kind}{8 * size}": f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)}
DTYPES = FLOATS | INTEGERS | {"bool": bool}
TOLERANCES = {"f16": 2e-3, "bf16": 2e-2, "f32": 1e-5, "f64": 1e-12}

# %a and %b hold extreme values, and the other operands small whole ones.
MOVING = [
    "Select(%mask, %p, %b)",
    "Equal(%a, %b)",
    *(f"Cast(%a) {{dst_type = {dtype}}}" for dtype in ("bool", "u8", "i32", "i64", "u64", "f32")),
    "BroadcastTo(%a) {shape = [m, n, 4]}",
    "Reshape(%a) {shape = [2, 2, n]}",
    "Transpose(%a) {perm = [1, 0]}",
    "StridedSlice(%a) {begin = [1, -1], end = [-1, -9], strides = [2, -3]}",
    "StridedSlice(%a) {begin = [-3], end = [-99], strides = [-1]}",
    "StridedSlice(%a) {begin = [m], end = [2147483647], strides = [-2]}",
    "Concat(%a, %b, %a) {axis = 0}",
    "Gather(%v, %index) {axis = 0}",
    "Gather(%a, i32[2, 2](1, 2, -1, 0)) {axis = 1}",
    "Pad(%a, %one) {before = [m, 1], after = [1, -2]}",
    "Pad(%v, %one) {before = [-5], after = [7]}",
    "Unfold(%v) {axis = 0, size = 2, stride = 2, dilation = 1}",
    'Scatter(%v, %places, %first) {combine = "assign"}',
    "Iota() {size = n + m}",
    "Iota() {size = 100}",
]
ON_NUMBERS = [
    *(f"{op}(%a)" for op in ("Abs", "Neg")),
    *(f"{op}(%a, %b)" for op in ("Add", "Sub", "Mul", "Div", "Rem", "Maximum", "Minimum")),
    *(f"{op}(%a, %b)" for op in ("Greater", "GreaterEqual", "Less", "LessEqual")),
    *(f"Reduce{op}(%p) {{axis = [0]}}" for op in ("Sum", "Prod", "Max", "Min")),
    *(f"Reduce{op}(%cube) {{axis = [0, 2], keepdims = true}}" for op in ("Sum", "Max", "Min")),
    "MatMul(%p, %p) {transpose_a = true}",
    "MatMul(%cube, %p) {transpose_b = true}",
    "Conv(%image, %filters) {strides = [2], dilations = [1], "
    "pads_before = [m], pads_after = [2], groups = 2}",
    *(
        f'Cumulate(%p) {{axis = {axis}, combine = "{how}"}}'
        for axis in (0, 1)
        for how in ("add", "mul")
    ),
    *(f"ArgSort(%a) {{axis = 0, descending = {flag}}}" for flag in ("true", "false")),
    *(
        f'Scatter(%v, %places, %first) {{combine = "{how}"}}'
        for how in ("add", "mul", "max", "min")
    ),
    "TensorScatterAdd(%v, %places, %first)",
]
ON_FLOATS = [
    *(f"{op}(%a)" for op in ("Floor", "Round", "Reciprocal", "Sqrt", "Rsqrt", "IsInf", "IsNan")),
    *(f"{op}(%p)" for op in ("Exp", "Log", "Erf", "Sin", "Cos", "Tanh", "Sinh", "Cosh")),
    "Fma(%p, %p, %a)",
]
ON_INTEGERS = [f"{op}(%a, %b)" for op in ("BitAnd", "BitOr", "BitXor", "ShiftLeft", "ShiftRight")]
ON_BOOLS = ["LogicalNot(%a)", "LogicalAnd(%a, %b)", "LogicalOr(%a, %b)"]


def nodes_for(dtype):
    if dtype == "bool":
        return MOVING + ON_BOOLS
    return MOVING + ON_NUMBERS + (ON_FLOATS if dtype in FLOATS else ON_INTEGERS)


def graph_of(dtype, nodes):
    matrices = ", ".join(f"%{name}: {dtype}[n, 4]" for name in "abp")
    body = "\n".join(f"%y{i} = {node}" for i, node in enumerate(nodes))
    return f"""graph @main({matrices}, %v: {dtype}[m], %index: i16[m], %mask: bool[4],
            %cube: {dtype}[3, n, 4], %image: {dtype}[2, 4, m], %filters: {dtype}[6, 2, 3],
            %places: i32[2, 1], %first: {dtype}[2], %one: {dtype}[]) {{
        {body}
        return {", ".join(f"%y{i}" for i in range(len(nodes)))}
    }}"""


def inputs_for(dtype, n, m):
    kind = np.dtype(DTYPES[dtype])
    random = np.random.RandomState(n)

    def small(*shape):
        return random.randint(0 if dtype == "bool" else 1, 3, shape).astype(kind)

    if dtype in INTEGERS:
        info = np.iinfo(kind)
        extremes = [info.max, info.min, 0, 1, 3, 70, info.max - 1, -7 if info.min else 7]
    else:
        extremes = [np.nan, np.inf, -np.inf, 0, 2.5, -0.5, 300, -6e4, 0]
    a, b = (np.array(extremes, kind)[random.randint(len(extremes), size=(n, 4))] for _ in "ab")
    index = random.randint(-m, m, m).astype(np.int16)
    operands = [a, b, small(n, 4), small(m), index, np.array([True, False, False, True])]
    operands += [small(3, n, 4), small(2, 4, m), small(6, 2, 3), np.int32([[-1], [0]])]
    return [*operands, small(2), np.ones((), kind)]


SIZES = [(7, 5), (1, 2), (0, 3)]


@functools.cache
def interpreted(dtype, n, m):
    """The result of each node."""
    nodes = nodes_for(dtype)
    with tempfile.TemporaryDirectory() as folder:
        results = run_model(Path(folder), graph_of(dtype, nodes), inputs_for(dtype, n, m), "interp")
    return dict(zip(nodes, results, strict=True))


def assert_agrees(dtype, nodes, run):
    tolerance = TOLERANCES.get(dtype, 0)
    for n, m in SIZES:
        faults = []
        for node, got in zip(nodes, run(inputs_for(dtype, n, m)), strict=True):
            try:
                assert_same([got], [interpreted(dtype, n, m)[node]], rtol=tolerance, atol=0)
            except AssertionError as error:
                faults.append(f"{node} with n = {n}: {' '.join(str(error).split())}")
        assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    ("dtype", "opset"),
    [*itertools.product(DTYPES, [11, 18]), *itertools.product(["f16", "i8", "u32"], [13, 26])],
)
def test_onnx_runtime_agrees(tmp_path, dtype, opset):
    nodes = nodes_for(dtype)
    text = graph_of(dtype, nodes).replace(") {", f") metadata {{opset = {opset}}} {{", 1)
    result = export(tmp_path, text)
    # bf16 came with opset 13, and so did arithmetic on u64 in ONNX Runtime.
    assert opset_of(result) == max(opset, 13 if dtype in ("bf16", "u64") else 0)
    assert_agrees(dtype, nodes, runner_for(result))


META_OPS = set(re.findall(r"X\((\w+)\)", (ROOT / "include/expander/meta_op.h").read_text()))


@pytest.mark.parametrize(
    "missing",
    [
        "Sizes Unfold Conv Cumulate ArgSort ReduceProd ReduceMin TensorScatterAdd Pad",
        "BroadcastTo Transpose StridedSlice Iota MatMul Scatter ReduceMax",
        "Gather Unfold BroadcastTo Scatter TensorScatterAdd",
        "Concat ReduceSum Iota Cumulate",
        "ReduceSum ReduceMax ReduceMin MatMul Conv",
    ],
)
@pytest.mark.parametrize("dtype", ["f32", "i32", "bool"])
def test_fallbacks_agree(tmp_path, dtype, missing):
    nodes = [node for node in nodes_for(dtype) if node.split("(")[0] in missing.split()]
    target, result = tmp_path / "poor.target", tmp_path / "result.xir"
    target.write_text("\n".join(META_OPS - set(missing.split())))
    source = write_model(tmp_path, graph_of(dtype, nodes))
    expander("expand", source, "--target", target, "-o", result)
    assert not set(re.findall(r"= (\w+)\(", result.read_text())) & set(missing.split())
    assert_agrees(dtype, nodes, lambda x: run_model(tmp_path, result, x, "interp"))


def test_short_loop_is_unrolled_for_a_target_without_loops(tmp_path):
    text = """graph @main(%x: f32[2]) {
        %y, %all = Loop(i64[](3), bool[](true), %x) ^body(%i: i64[], %go: bool[], %v: f32[2]) {
            %twice = Add(%v, %v)
            return %go, %twice, %v
        }
        return %y, %all
    }"""
    target = tmp_path / "straight.target"
    target.write_text("onnx.Add\nonnx.Unsqueeze\nonnx.Concat")
    x = np.float32([1, -3])
    actual = runner_for(export(tmp_path, text, "--target", target))([x])
    assert_same(actual, [8 * x, [x, 2 * x, 4 * x]])
