"""Sizes that reach each way in which the GPU schedule maps a kernel onto threads, against NumPy.

Each graph runs with fixed sizes, and again with symbolic ones, where the kernel picks its way.
"""

import harness
import numpy as np
import pytest
from op_oracles import in_torch, load_torch

pytestmark = pytest.mark.parametrize(
    "gpu", [name for name in harness.BACKENDS if name in ("vulkan", "metal")]
)

NAMES = {"float32": "f32", "float16": "f16", "int8": "i8", "uint8": "u8", "int16": "i16"}
NAMES |= {"int32": "i32", "int64": "i64", "bool": "bool"}
HALF = {"rtol": 1e-3, "atol": 1e-6}
rng = np.random.default_rng(6)


def normal(*shape, dtype=np.float32):
    return rng.standard_normal(shape).astype(dtype)


def whole(*shape, dtype=np.int32, limit=100):
    return rng.integers(-limit, limit, shape).astype(dtype)


def add(cases, body, formula, data_sets, symbols=None, **tolerance):
    """`body` reads %a, %b, ... and defines %y. `symbols` has the symbolic shape of each input."""

    def model(inputs, shapes):
        pairs = enumerate(zip(inputs, shapes, strict=True))
        types = [f"%{'abc'[i]}: {NAMES[x.dtype.name]}[{shape}]" for i, (x, shape) in pairs]
        return "graph @main({}) {{\n{}\nreturn %y\n}}".format(", ".join(types), body)

    pairs = [(inputs, [np.asarray(formula(*inputs))]) for inputs in data_sets]
    for inputs, outputs in pairs:
        shapes = [", ".join(map(str, x.shape)) for x in inputs]
        name = f"{body[:30]} {inputs[0].dtype} {shapes}"
        cases.add(name, model(inputs, shapes), inputs, outputs, **tolerance)
    if symbols:
        text = model(data_sets[0], symbols)
        cases.add(f"{body[:30]} {symbols}", text, *pairs[0], more_data=pairs[1:], **tolerance)


def exactly(formula):
    """The formula in f64, rounded to the dtype of the first input."""
    return lambda *xs: np.asarray(formula(*(x.astype(np.float64) for x in xs))).astype(xs[0].dtype)


def softmax(axis):
    def formula(x):
        exp = np.exp(x - x.max(axis, keepdims=True))
        return exp / exp.sum(axis, keepdims=True)

    return exactly(formula)


def test_vectors_of_every_width(cases, gpu):
    shapes = [(64, 48), (64, 36), (67, 35), (0, 16)]
    for dtype in (np.int8, np.uint8, np.int16, np.int32, np.int64, np.float16, np.float32):
        data = [[whole(n, m, dtype=dtype), whole(m, dtype=dtype)] for n, m in shapes]
        add(cases, "%y = Maximum(%a, %b)", np.maximum, data, ["n, m", "m"], rtol=0, atol=0)
    data = [[whole(*s) > 0, whole(*s, dtype=np.int8), whole(*s, dtype=np.int8)] for s in shapes]
    body = "%s = Select(%a, %b, %c)\n%y = Less(%s, %c)"
    add(cases, body, lambda a, b, c: np.where(a, b, c) < c, data, ["n, m"] * 3)
    data = [[normal(64, 48), normal(*shape)] for shape in [(64, 48), (64, 1), (1, 48)]]
    add(cases, "%y = Sub(%a, %b)", np.subtract, data, ["n, m", "p, q"], rtol=0, atol=0)
    cases.assert_pass(gpu)


def test_vectors_through_views(cases, gpu):
    data = [[normal(64, 48), normal(64, m)] for m in (16, 3)]
    joined = "%y = Concat(%a, %b) {axis = 1}"
    add(cases, joined, lambda a, b: np.hstack([a, b]), data, ["n, m", "n, k"])
    data = [[normal(*shape)] for shape in [(64, 2, 48), (45, 3, 70), (40, 0, 40)]]
    add(cases, "%y = Transpose(%a) {perm = [2, 1, 0]}", np.transpose, data, ["n, c, m"])
    body = "%y = Transpose(%a) {perm = [9, 8, 7, 6, 5, 4, 3, 2, 1, 0]}"
    add(cases, body, np.transpose, [[normal(*[2] * 10)]])
    data = [[normal(50, m), whole(64, limit=50)] for m in (48, 50)]
    add(cases, "%y = Gather(%a, %b) {axis = 0}", lambda a, b: a[b], data, ["n, m", "k"])
    data = [[normal(64, 50), whole(48, limit=50)]]
    add(cases, "%y = Gather(%a, %b) {axis = 1}", lambda a, b: a[:, b], data, ["n, m", "k"])
    cases.assert_pass(gpu)


def test_division_and_roots_are_correctly_rounded(cases, gpu):
    special = [0, -0.0, np.inf, -np.inf, np.nan, 1, 3, 2e38]
    a, b = (np.float32([*normal(4096), *x.flat]) for x in np.meshgrid(special, special[:-1]))
    a[0], b[0] = 3e30, 2e38
    with np.errstate(all="ignore"):
        add(cases, "%y = Div(%a, %b)", np.divide, [[a, b]], rtol=0, atol=0)
        add(cases, "%y = Sqrt(%a)", np.sqrt, [[a]], rtol=0, atol=0)
    cases.assert_pass(gpu)


def test_widened_integers_compare_with_constants(cases, gpu):
    body = "%w = Cast(%a) {dst_type = i64}\n%y = GreaterEqual(%w, i64[](-7))"
    add(cases, body, lambda x: x >= -7, [[whole(50)]])
    add(cases, "%y = Gather(%a, %b) {axis = 0}", np.take, [[normal(100), whole(50)]])
    cases.assert_pass(gpu)


def test_clamps_go_only_where_they_are_idle(cases, gpu):
    body = """
    %size = Abs(%a)
    %small = Minimum(%size, f32[](4.0))
    %divisor = Add(%small, f32[](1.0))
    %ratio = Div(f32[](-3.0), %divisor)
    %idle = Minimum(%ratio, f32[](-0.5))
    %y = Maximum(%idle, f32[](-2.0))
    """

    def formula(a):
        return np.maximum(np.float32(-3) / (np.minimum(abs(a), 4) + 1), -2)

    add(cases, body, formula, [[np.float32([0, 0.75, -1, 3, -np.inf, np.nan])]], rtol=0, atol=0)
    cases.assert_pass(gpu)


def test_halves_round_to_nearest_even(cases, gpu):
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = np.float32([*(halves[1:] + halves[:-1]) / 2, 65520, 65519, 1e9, np.inf, np.nan])
    data = [[np.concatenate([ties, -ties])], [ties[:-1]]]
    narrow = "%y = Cast(%a) {dst_type = f16}"
    there_and_back = "%h = Cast(%a) {dst_type = f16}\n%y = Cast(%h) {dst_type = f32}"
    with np.errstate(all="ignore"):
        add(cases, narrow, np.float16, data, rtol=0, atol=0)
        add(cases, there_and_back, lambda x: np.float32(np.float16(x)), data, rtol=0, atol=0)
    data = [[np.float16(halves)], [np.float16(halves[1:])]]
    add(cases, "%y = Cast(%a) {dst_type = f32}", np.float32, data, rtol=0, atol=0)
    cases.assert_pass(gpu)


def test_rows_of_every_length(cases, gpu):
    shapes = [(700, 3), (90, 32), (70, 49), (9, 768), (5, 1001), (3, 4096), (2, 9000), (1, 70001)]
    for dtype, tolerance in ((np.float32, {"atol": 0}), (np.float16, HALF)):
        data = [[normal(*shape, dtype=dtype)] for shape in shapes]
        add(cases, "%y = Softmax(%a)", softmax(-1), data, ["n, m"], **tolerance)
    data = [[whole(*shape, dtype=np.int64, limit=2**40)] for shape in [*shapes[2::3], (4, 0)]]
    add(cases, "%y = ReduceSum(%a) {axis = [1]}", lambda x: x.sum(1), data, ["n, m"])
    cases.assert_pass(gpu)


def test_columns(cases, gpu):
    data = [[normal(*shape)] for shape in [(5, 512), (100, 36), (300, 7), (2100, 64), (40000, 2)]]
    add(cases, "%y = Softmax(%a) {axis = 0}", softmax(0), data, ["n, m"], atol=0)
    data[2][0][17, 3] = np.nan
    add(cases, "%y = ReduceMax(%a) {axis = [0]}", lambda x: x.max(0), data, ["n, m"])
    data = [[normal(40, 3, 2000)], [normal(6, 5, 7)]]
    body = "%y = ReduceSum(%a) {axis = [0, 2]}"
    add(cases, body, exactly(lambda x: x.sum((0, 2))), data, ["n, c, m"], atol=1e-4)
    cases.assert_pass(gpu)


def test_long_sums_keep_their_precision(cases, gpu):
    data = [[np.full((1, n), 0.1, np.float32)] for n in (3_000_000, 1_000_001, 5, 0)]
    body = "%y = ReduceSum(%a) {axis = [1]}"
    for symbols, sets in ((["1, m"], data), (["n, m"], data[:2])):
        add(cases, body, exactly(lambda x: x.sum(1)), sets, symbols, rtol=2e-6)
    cases.assert_pass(gpu)


def test_matrix_products(cases, gpu):
    sizes = [(64, 64, 64), (33, 50, 71), (1, 300, 40), (130, 24, 136), (40, 0, 40)]
    for dtype, tolerance in ((np.float32, {"atol": 2e-4}), (np.float16, {**HALF, "atol": 1e-3})):
        data = [[normal(m, k, dtype=dtype), normal(k, n, dtype=dtype)] for m, k, n in sizes]
        add(cases, "%y = MatMul(%a, %b)", exactly(np.matmul), data, ["m, k", "k, n"], **tolerance)
        body = "%y = MatMul(%a, %b) {transpose_a = true, transpose_b = true}"
        data = [[a.T.copy(), b.T.copy()] for a, b in data[:2]]
        add(cases, body, exactly(lambda a, b: a.T @ b.T), data, **tolerance)
    data = [[whole(8, 9000, dtype=np.float32, limit=9), whole(9000, 8, dtype=np.float32, limit=9)]]
    add(cases, "%y = MatMul(%a, %b)", np.matmul, data, ["m, k", "k, n"], rtol=0, atol=0)
    data = [[whole(3, 40, 36), whole(3, 36, 44), whole(44)]]
    body = "%p = MatMul(%a, %b)\n%y = Add(%p, %c)"
    add(cases, body, lambda a, b, c: a @ b + c, data, ["g, m, 36", "g, 36, 44", "44"])
    cases.assert_pass(gpu)


def test_the_largest_tiles(cases, gpu):
    for dtype in (np.float32, np.float16):
        data = [
            [whole(130, 68, 16, dtype=dtype, limit=9), whole(130, 16, 72, dtype=dtype, limit=9)]
        ]
        add(cases, "%y = MatMul(%a, %b)", np.matmul, data, rtol=0, atol=0)
    cases.assert_pass(gpu)


def test_convolutions(cases, gpu):
    for dtype, groups in ((np.float32, 1), (np.float32, 2), (np.float32, 16), (np.float16, 1)):
        window = "strides = [1, 2], dilations = [1, 1], pads_before = [1, 1], pads_after = [1, 1]"
        body = f"%h = Conv(%a, %b) {{{window}, groups = {groups}}}\n"
        body += f"%y = Conv(%h, %b) {{{window}, groups = {groups}}}"

        @in_torch
        def twice(x, w, groups=groups):
            for _ in range(2):
                x = load_torch().conv2d(x, w, None, (1, 2), 1, 1, groups)
            return x

        weights = whole(16, 16 // groups, 3, 3, dtype=dtype, limit=2)
        data = [[whole(2, 16, 9, 21, dtype=dtype, limit=2), weights]]
        symbols = ["n, 16, h, w", f"16, {16 // groups}, 3, 3"]
        add(
            cases,
            body,
            exactly(lambda x, w, twice=twice: twice(x, w)[0]),
            data,
            symbols,
            rtol=0,
            atol=0,
        )
    cases.assert_pass(gpu)


def test_scans_and_scatters(cases, gpu):
    data = [[whole(*shape)] for shape in [(300, 5), (3, 1000), (1, 100_000), (2, 0)]]
    body = '%y = Cumulate(%a) {axis = 1, combine = "add"}'
    add(cases, body, lambda x: x.cumsum(1, dtype=x.dtype), data, ["n, m"])

    def scatter_add(x, indices, updates):
        result = x.copy()
        np.add.at(result, indices[:, 0], updates)
        return result

    data = [[whole(9, m), whole(k, 1, limit=9), whole(k, m)] for k, m in [(20, 300), (70_000, 1)]]
    body = "%y = TensorScatterAdd(%a, %b, %c)"
    add(cases, body, scatter_add, data, ["9, m", "k, 1", "k, m"])
    cases.assert_pass(gpu)
