"""Expanders written in Python."""

import threading

import expander
import numpy as np
import onnx.parser
import onnxruntime
import pytest
from harness import ROOT

X = np.linspace(-3, 3, 12, dtype=np.float32).reshape(3, 4)


def applying(op, attrs="", dtype="f32", results="%y"):
    body = f"{results} = {op}(%x) {{{attrs}}} return {results}"
    return expander.parse(f"xir 1 graph @main(%x: {dtype}[n, 4]) {{ {body} }}")


@expander.register("test.CenteredSwish", compute_in_f32=True)
def centered_swish(ib, x, bias=None, *, beta=1.0, axis=-1):
    y = x * ib.Sigmoid(beta * x)
    y = y - ib.ReduceSum(y, axis, keepdims=True) / x.shape[axis]
    return y if bias is None else y + bias


def expected_swish(beta, axis):
    y = X / (1 + np.exp(-beta * X.astype(np.float64)))
    return y - y.mean(axis, keepdims=True)


def test_a_body_fuses_into_one_kernel():
    run = expander.compile(applying("test.CenteredSwish", "beta = 2.0"))
    np.testing.assert_allclose(run(X)[0], expected_swish(2, -1), atol=1e-6)
    assert run.kernels == 1


def test_a_body_lowers_to_a_target_with_its_sizes_symbolic():
    lowered = expander.expand(applying("test.CenteredSwish", "axis = 0"), "onnx").to_onnx()
    [y] = onnxruntime.InferenceSession(lowered.SerializeToString()).run(None, {"x": X})
    np.testing.assert_allclose(y, expected_swish(1, 0), atol=1e-6)


def test_half_precision_is_widened_once():
    lowered = expander.expand(applying("test.CenteredSwish", dtype="f16"))
    assert lowered.ops["Cast"] == 2
    assert lowered.outputs[0].dtype == "f16"


def test_the_signature_is_that_of_the_function():
    assert expander.ops()["test.CenteredSwish"] == "x, bias?; beta=1.0, axis=-1"
    with pytest.raises(expander.Error, match="there is no attribute bta"):
        expander.expand(applying("test.CenteredSwish", "bta = 2"))
    with pytest.raises(TypeError, match="attributes come after"):
        expander.register("test.Slip")(lambda ib, x, beta=1.0: x)


def test_a_body_serves_a_node_of_an_onnx_file():
    @expander.register("test.Shifted")
    def shifted(ib, x, *, by):
        return ib.Apply("Relu", x + by)

    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17, "test": 1]>'
        "g (float[n, 4] x) => (float[n, 4] y) { y = test.Shifted <by = 0.5> (x) }"
    )
    np.testing.assert_array_equal(expander.compile(model, "interp")(X)[0], np.maximum(X + 0.5, 0))


def test_operators_sizes_arrays_and_control_flow():
    @expander.register("test.Many")
    def many(ib, x):
        rows, columns = x.shape
        flat = ib.Reshape(x, [rows * columns])
        positive = ib.ReduceSum(x) > -1
        trips, go_on = ib.Scalar(rows + 1, "i64"), ib.Scalar(True, "bool")
        return [
            ib.Slice(flat, 0, 1, (4 * rows) // 2),
            ib.Select(~((x < -1) | (x == 3)), 1 - x, np.float32(2) / -x),
            x * np.arange(4, dtype=np.float32),
            *ib.If(positive, lambda: x + 1, lambda: x - 1),
            *ib.Loop(trips, go_on, [x], lambda i, cond, y: [cond, y * 2]),
        ]

    outputs = expander.compile(applying("test.Many", results="%a, %b, %c, %d, %e"), "interp")(X)
    chosen = np.where(~((X < -1) | (X == 3)), 1 - X, 2 / -X)
    expected = [X.ravel()[1:6], chosen, X * np.arange(4, dtype="f"), X + 1, X * 16]
    for found, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_array_equal(found, wanted)


def test_a_value_that_a_body_asks_for_comes_from_the_run():
    @expander.register("test.SumAlong")
    def sum_along(ib, x, axis):
        return ib.ReduceSum(x, ib.IntsIn(axis))

    text = "xir 1 graph @m(%x: f32[3, 4], %a: i64[1]) { %y = test.SumAlong(%x, %a) return %y }"
    run = expander.compile(expander.parse(text), "interp")
    for axis in (0, 1):
        np.testing.assert_allclose(run(X, [axis])[0], X.sum(axis), atol=1e-6)


def test_an_alternative_follows_a_body_that_declines():
    expander.register("test.Twice")(lambda ib, x: ib.Decline("not today"))
    with pytest.raises(expander.Error, match="not today"):
        expander.expand(applying("test.Twice"))
    expander.register("test.Twice", alternative="sum")(lambda ib, x: x + x)
    expander.register("test.Twice", processor="small")(lambda ib, x: x * 2)
    assert expander.expand(applying("test.Twice")).ops == {"Add": 1}
    assert "onnx.Mul" in expander.expand(applying("test.Twice"), ROOT / "examples/small.target").ops


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda ib, x: None, "returned None"),
        (lambda ib, x: 3, "expected a node, but found int"),
        (lambda ib, x: x if x > 0 else -x, "no truth value"),
        (lambda ib, x: x + "1", "but found str"),
        (lambda ib, x: ib.Reshape(x, {}), "but found dict"),
        (lambda ib, x: ib.Cast(x, "float"), "dtype"),
        (lambda ib, x: x + 2**70, "not an i64"),
        (lambda ib, x: ib.Transpose(x, [0, 0]), "test.Faulty -> Transpose"),
    ],
)
def test_a_faulty_body_gives_an_error(body, message):
    expander.register("test.Faulty")(body)
    with pytest.raises(expander.Error, match=message):
        expander.expand(applying("test.Faulty"))


def test_an_exception_in_a_body_is_the_cause_of_the_error():
    expander.register("test.Raising")(lambda ib, x: {}["key"])
    with pytest.raises(expander.Error, match=r"test\.Raising.*KeyError: 'key'") as raised:
        expander.expand(applying("test.Raising"))
    assert isinstance(raised.value.__cause__, KeyError)


def test_an_interrupt_ends_the_search():
    @expander.register("test.Interrupted")
    def interrupted(ib, x):
        if x.shape[-1] == 4 and not isinstance(x.shape[0], int):
            raise KeyboardInterrupt
        return ib.Decline("another shape")

    with pytest.raises(KeyboardInterrupt):
        expander.expand(applying("test.Interrupted"))


def test_a_builder_and_its_nodes_do_not_outlive_the_body():
    kept = []
    expander.register("test.Keeping")(lambda ib, x: kept.append((ib, x)) or -x)
    expander.expand(applying("test.Keeping"))
    old_builder, old_node = kept[-1]
    for use in (lambda: old_node + 1, lambda: old_builder.Iota(2)):
        with pytest.raises(expander.Error, match="only inside the call"):
            use()
    expander.register("test.Keeping")(lambda ib, x: x + old_node)
    with pytest.raises(expander.Error, match="only inside the call"):
        expander.expand(applying("test.Keeping"))


def test_threads_expand_at_once():
    results = []

    def work():
        results.extend(expander.expand(applying("test.CenteredSwish")).ops for _ in range(5))

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [results[0]] * 15
