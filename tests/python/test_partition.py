"""`expander partition`: the pieces are legal, few, and together compute what their source does."""

import json

import numpy as np
import pytest
from harness import SHARED, expander, needs_shared, write_model
from onnx_files import assert_same, ops_in, parse, run_in_ort
from target_check import assert_fits

import onnx
from onnx import numpy_helper

X = np.linspace(-1, 1, 4, dtype=np.float32).reshape(2, 2)
WEIGHT = "<float[2, 2] w = {1, 2, 3, 4}>"
# Nothing here can stand in for Exp.
DEVICE = "onnx.MatMul\nonnx.Add\nonnx.Neg\nonnx.Cast\n"


class Chain:
    """What the command wrote, run as its description says."""

    def __init__(self, folder, model, target, *options):
        (folder / "chip.target").write_text(target)
        source = model if hasattr(model, "suffix") else write_model(folder, model)
        out = folder / "pieces"
        expander("partition", source, "-t", folder / "chip.target", "-o", out, *options)
        self.description = json.loads((out / "chain.json").read_text())
        self.models = [onnx.load(out / piece["file"]) for piece in self.description["pieces"]]
        self.sides = [piece["runs_on"] for piece in self.description["pieces"]]
        for side, piece in zip(self.sides, self.models, strict=True):
            onnx.checker.check_model(piece, full_check=True)
            if side == "device":
                assert_fits(piece, folder / "chip.target")

    def __call__(self, *inputs):
        values = dict(zip(self.description["inputs"], inputs, strict=True))
        for piece, model in zip(self.description["pieces"], self.models, strict=True):
            outputs = run_in_ort(model, *(values[name] for name in piece["inputs"]))
            values |= dict(zip(piece["outputs"], outputs, strict=True))
        return [values[name] for name in self.description["outputs"]]


def graph(body, outputs="float[n, 2] y"):
    return parse(f"g (float[n, 2] x) => ({outputs}) {WEIGHT} {{{body}}}")


@pytest.mark.parametrize(
    ("body", "sides"),
    [
        pytest.param("a = Neg(x) y = Add(a, x)", ["device"], id="legal"),
        pytest.param("y = Exp(x)", ["host"], id="illegal"),
        pytest.param(
            "a = MatMul(x, w) b = Exp(a) c = MatMul(b, w) y = Add(c, a)",
            ["device", "host", "device"],
            id="skip connection",
        ),
        pytest.param(
            "a = MatMul(x, w) b = Exp(x) c = MatMul(b, w) d = Exp(x) e = Add(a, c) y = Add(e, d)",
            ["host", "device"],
            id="branches side by side",
        ),
        pytest.param(
            "a = Exp(x) b = Neg(a) c = Exp(b) y = MatMul(c, w)", ["host", "device"], id="island"
        ),
    ],
)
def test_as_few_pieces_as_can_be(tmp_path, body, sides):
    chain = Chain(tmp_path, graph(body), DEVICE, "--check")
    assert chain.sides == sides
    assert_same(chain(X), run_in_ort(graph(body), X))


def test_an_island_is_kept_if_the_user_says_so(tmp_path):
    chain = Chain(tmp_path, graph("a = Exp(x) b = Neg(a) y = Exp(b)"), DEVICE, "--min-nodes", 1)
    assert chain.sides == ["host", "device", "host"]
    assert [cause["count"] for cause in chain.description["on_host"]] == [2]


def test_outputs_may_be_handed_on_repeated_or_constant(tmp_path):
    body = "a = MatMul(x, w) b = Exp(a) c = Identity(b) d = Identity(x) e = Neg(w)"
    model = graph(body, "float[n, 2] b, float[n, 2] a, float[n, 2] c, float[n, 2] d, float[2, 2] e")
    assert_same(Chain(tmp_path, model, DEVICE, "--check")(X), run_in_ort(model, X))


def test_sizes_that_come_from_data_stay_on_the_host(tmp_path):
    body = """a = MatMul(x, w) i = NonZero(a) f = Cast<to = 1>(i) y = MatMul(w, f)"""
    model = graph(body, "float[2, k] y")
    chain = Chain(tmp_path, model, f"@static\n{DEVICE}", "--dim", "n=2")
    assert [ops_in(piece) for piece in chain.models] == [["MatMul"], ["NonZero", "Cast", "MatMul"]]
    assert_same(chain(X), run_in_ort(model, X))


def test_a_piece_never_replaces_its_source(tmp_path):
    source = write_model(tmp_path, graph("y = Neg(x)")).rename(tmp_path / "0_device.onnx")
    before = source.read_bytes()
    expander("partition", source, "-t", "onnx", "-o", tmp_path, status=1)
    assert source.read_bytes() == before


def test_the_host_casts_what_a_device_without_casts_is_handed(tmp_path):
    model = graph("a = MatMul(x, w) b = Exp(a) y = MatMul(b, w)")
    chain = Chain(tmp_path, model, "@tensors f16\nonnx.MatMul\n", "--retype-io", "--check")
    assert [ops_in(piece) for piece in chain.models] == [
        ["MatMul"],
        ["Cast", "Exp", "Cast"],
        ["MatMul"],
    ]
    expected = run_in_ort(model, X)[0]
    assert_same(chain(X.astype(np.float16)), [expected.astype(np.float16)], rtol=1e-2)


@needs_shared
@pytest.mark.parametrize(
    ("name", "lines", "on_host"),
    [
        ("greedy_loop", f"@include {SHARED}/targets/edge.target", "Loop"),
        ("greedy_loop", f"@include {SHARED}/npu.target\n@without onnx.Loop", "Loop"),
        ("bert", f"@include {SHARED}/targets/edge.target\n@without onnx.Gather", "Gather"),
        ("bert", f"@include {SHARED}/npu.target\n@without onnx.Gather", "Gather"),
    ],
    ids=["loop, edge", "loop, npu", "no gather, edge", "no gather, npu"],
)
def test_a_model_agrees_when_its_pieces_are_chained(tmp_path, name, lines, on_host):
    source = SHARED / "models" / name / "model.onnx"
    model = onnx.load(source)
    files = sorted(source.parent.glob("test_data_set_2/input_*.pb"))
    inputs = [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]
    shapes = [
        f"--shape={i.name}={list(x.shape)}" for i, x in zip(model.graph.input, inputs, strict=True)
    ]
    # Nearly all of greedy_loop is its loop, and what comes before would be an island.
    chain = Chain(tmp_path, source, lines + "\n", *shapes, "--min-nodes", 1)
    assert "device" in chain.sides
    assert len(chain.sides) <= 3
    for side, piece in zip(chain.sides, chain.models, strict=True):
        assert side == "host" or on_host not in ops_in(piece)
    assert_same(chain(*inputs), run_in_ort(model, *inputs), rtol=1e-4, atol=1e-4)
