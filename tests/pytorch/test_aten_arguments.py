"""What OpInfo's samples leave out: how a node holds arguments, promotion, and random numbers."""

import itertools
import re

import expander
import pytest
import torch

aten = torch.ops.aten


def run(arguments, body, *inputs, backend="interp"):
    graph = expander.parse(f"xir 1 graph @main({arguments}) {{ {body} }}")
    return [torch.from_numpy(y.copy()) for y in expander.compile(graph, backend)(*inputs)]


def test_numbers_promote_below_tensors_without_axes():
    dtypes = {"bool": torch.bool, "u8": torch.uint8, "i32": torch.int32, "f16": torch.float16}
    numbers = {"bool": True, "i64": 3, "f64": 0.1}
    for (name, dtype), shape, (kind, number) in itertools.product(
        dtypes.items(), ([], [2]), numbers.items()
    ):
        x = torch.full(shape, 7).to(dtype)
        scalar = torch.tensor(number, dtype=torch.float64 if kind == "f64" else None)
        ours = run(
            f"%x: {name}{shape}, %s: {kind}[]",
            f"""%written = aten.mul.Tensor(%x) {{other = {str(number).lower()}}}
                %first = aten.div.Tensor(%x) {{self = {str(number).lower()}}}
                %given = aten.mul.Tensor(%x, %s) {{other = "%"}}
                %tensor = aten.mul.Tensor(%x, %s)
                return %written, %first, %given, %tensor""",
            x,
            scalar,
        )
        expected = [x * number, aten.div.Tensor(number, x), x * number, x * scalar]
        torch.testing.assert_close(ours, expected)


def test_numbers_from_the_run_need_no_value_to_expand():
    graph = expander.parse(
        """xir 1 graph @main(%x: f32[n, 6], %end: i64[], %alpha: f64[]) {
             %front = aten.slice.Tensor(%x, _, %end) {dim = 1, end = "%"}
             %count = aten.sym_numel.default(%front)
             %flat = aten.view.default(%front, %count) {size = ["%"]}
             %y = aten.add.Tensor(%flat, %count, %alpha) {other = "%", alpha = "%"}
             return %y
           }"""
    )
    function = expander.compile(expander.expand(graph), "cpu")
    for rows, end, alpha in [(3, 2, 0.5), (1, -1, -2.0), (0, 9, 1.0)]:
        x = torch.randn(rows, 6)
        flat = x[:, :end].flatten()
        ours = torch.from_numpy(function(x, end, alpha)[0].copy())
        torch.testing.assert_close(ours, flat + alpha * flat.numel())


def test_a_mask_that_sets_one_value_leaves_the_sizes_fixed():
    text = """%y = aten.index_put.default(%x, _, %mask, f32[](-1)) return %y"""
    arguments = "%x: f32[2, 3, 4], %mask: bool[3]"
    x, mask = torch.randn(2, 3, 4), torch.tensor([True, False, True])
    expected = aten.index_put(x, [None, mask], torch.tensor(-1.0))
    torch.testing.assert_close(run(arguments, text, x, mask), [expected])
    expanded = expander.expand(expander.parse(f"xir 1 graph @main({arguments}) {{ {text} }}"))
    assert "ReadSizes" not in expanded.report.after


def test_a_half_input_with_f32_parameters_has_f32_statistics():
    x, w = torch.randn(4, 8).half(), torch.randn(8)
    ours = run(
        "%x: f16[4, 8], %w: f32[8]",
        """%y, %mean, %rstd = aten.native_layer_norm.default(%x, %w)
             {normalized_shape = [8], eps = 1e-5}
           return %y, %mean, %rstd""",
        x,
        w,
    )
    torch.testing.assert_close(ours, list(aten.native_layer_norm(x, [8], w, None, 1e-5)))


def test_draws_have_their_distributions_and_differ_between_nodes():
    count = 20_000
    first, second, normal, order, dropped, kept = run(
        "%x: f32[n]",
        """%first = aten.rand.default() {size = [n]}
           %second = aten.rand.default() {size = [n]}
           %count = aten.sym_size.int(%x) {dim = 0}
           %normal = aten.randn.default(%count) {size = ["%"]}
           %order = aten.randperm.default() {n = n}
           %dropped, %kept = aten.native_dropout.default(%x) {p = 0.2, train = true}
           return %first, %second, %normal, %order, %dropped, %kept""",
        torch.ones(count),
        backend="cpu",
    )
    statistics = [first.mean(), first.var(), normal.mean(), normal.var(), kept.float().mean()]
    assert torch.stack(statistics).tolist() == pytest.approx([0.5, 1 / 12, 0, 1, 0.8], abs=0.03)
    assert torch.equal(order.sort()[0], torch.arange(count))
    assert torch.equal(dropped, kept * 1.25)
    unrelated = torch.stack([first, second, normal, order.float(), torch.arange(count).float()])
    assert (unrelated.corrcoef() - torch.eye(5)).abs().max() < 0.03


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("aten.mm.default(%x)", "the operand mat2 is required; the op takes (Tensor self"),
        ("aten.relu.default(%x, %x)", "no argument is left for operand 1"),
        ("aten.relu.default(%x) {inplace = true}", "there is no attribute inplace"),
        ("aten.view.default(%x)", "the attribute size is required"),
        ('aten.view.default(%x) {size = ["%"]}', 'no operand is left for the "%" in size'),
        ('aten.view.default(%x, %x) {size = ["%"]}', "size must be a scalar"),
        ('aten.add.Tensor(%x) {other = "one"}', "expected a number for other"),
        ("aten.cat.default(%x) {tensors = 1000000000000}", "there are not 1000000000000 operands"),
        ("aten.full_like.default(%x) {fill_value = 300, dtype = i8}", "fill_value does not fit i8"),
        ("aten.reflection_pad1d.default(%x) {padding = [3, 0]}", "cannot reflect 3 elements"),
        ("aten.gather.default(%x, i64[1, 1](-1)) {dim = 0}", "must not be negative"),
    ],
)
def test_a_bad_call_is_refused_with_its_cause(node, message):
    with pytest.raises(expander.Error, match=re.escape(message)):
        run("%x: f32[2, 3]", f"%y = {node} return %y", torch.zeros(2, 3))
