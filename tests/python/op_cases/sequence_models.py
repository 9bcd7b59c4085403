"""Attention, rotary embeddings and recurrent layers."""

import numpy as np
from op_harness import Case, Misuse, Program, bools, f16, f32, floats, i32, i64, ints
from op_oracles import load_torch, onnx_case, torch_case

SUMS = {"rtol": 1e-4, "atol": 2e-5}


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def scores_of(q, k):
    return q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])


def attention():
    q, k, v = floats(2, 4, 3, 8), floats(2, 2, 5, 8), floats(2, 2, 5, 6)
    past = [floats(2, 2, 7, 8), floats(2, 2, 7, 6)]
    hides_a_row = bools(3, 5) & np.array([[True], [False], [True]])
    for operands, attrs in [
        ([hides_a_row], {}),
        ([np.where(hides_a_row, floats(3, 5), -np.inf)], {"scale": 0.2}),
        ([floats(2, 1, 3, 12), *past], {"is_causal": 1, "results": 4, "qk_matmul_output_mode": 2}),
        ([], {"softcap": 2.0, "results": 4, "qk_matmul_output_mode": 1}),
        ([None, past[0][:, :, :0], past[1][:, :, :0]], {"results": 3, "softmax_precision": 11}),
        ([bools(3, 4), None, None, np.array([4, 2])], {"is_causal": 1, "opset": 24}),
        ([None, *past], {"left_window_size": 2, "right_window_size": 1, "opset": 25}),
    ]:
        yield onnx_case("onnx.Attention", [q, k, v, *operands], **attrs).within(**SUMS)
    flat = [floats(2, 3, 16), floats(2, 5, 4), floats(2, 5, 6)]
    yield onnx_case("onnx.Attention", flat, q_num_heads=4, kv_num_heads=1).within(**SUMS)
    yield Misuse("onnx.Attention", flat, "q_num_heads")
    yield Misuse("onnx.Attention", flat, "divide into 3 heads", q_num_heads=3, kv_num_heads=1)
    yield Misuse("onnx.Attention", [q[:, :3], k, v], "not a multiple")
    yield Misuse("onnx.Attention", [q, k, v, None, past[0]], "come together")

    # The scores lie far outside the range of f16.
    large = [floats(1, 2, 3, 8, low=-300, high=300, dtype=f16) for _ in range(3)]
    yield Case(
        "Attention",
        large,
        lambda q, k, v: softmax(np.where(np.tri(3), scores_of(q, k), -np.inf)) @ v,
        causal=True,
    )
    yield Case(
        "AttentionWeights",
        [floats(2, 3), floats(2, 1)],
        lambda x, sink: softmax(np.concatenate([x, sink], 1))[:, :-1],
    )
    yield Program(
        """%y = ai.onnx.preview.FlexAttention(%x0, %x1, %x2) ^score_mod(%s: f32[?, ?, ?, ?]) {
             %t = Tanh(%s)
             return %t
           }
           return %y""",
        [q[:, :2], k, v],
        lambda q, k, v: softmax(np.tanh(scores_of(q, k))) @ v,
    ).within(**SUMS)


def rotary_embeddings():
    x, positions = floats(2, 3, 5, 8), ints(2, 5, low=0, high=7, dtype=i64)
    rotary = "onnx.RotaryEmbedding"
    yield onnx_case(rotary, [x, floats(7, 4), floats(7, 4), positions])
    yield onnx_case(
        rotary,
        [floats(2, 5, 24), floats(2, 5, 2), floats(2, 5, 2)],
        num_heads=3,
        interleaved=1,
        rotary_embedding_dim=4,
    )
    yield Case(
        "RotaryEmbedding",
        [x, floats(5, 4), floats(5, 4)],
        lambda x, cos, sin: (x.view(complex) * (cos + 1j * sin)).view(float),
        interleaved=True,
    )
    yield Misuse(rotary, [x, floats(7, 3), floats(7, 3), positions], "angles of shape [2, 5, 4]")


def linear_attention():
    q, k, v = (floats(2, 5, width, low=-1, high=1) for width in (12, 6, 8))
    state, decay, beta = floats(2, 2, 3, 4), floats(2, 5, 6, high=0), floats(2, 5, 2, low=0, high=1)
    heads = {"q_num_heads": 4, "kv_num_heads": 2, "opset": 27}
    for rule, operands in {
        "linear": [],
        "gated": [None, decay[..., :2]],
        "delta": [state, None, beta[..., :1]],
        "gated_delta": [state, decay, beta],
    }.items():
        yield onnx_case(
            "onnx.LinearAttention", [q, k, v, *operands], results=2, update_rule=rule, **heads
        ).within(**SUMS)
    yield Misuse("onnx.LinearAttention", [q, k, v], "decay", **heads)
    yield Case(
        "LinearAttention",
        [floats(1, 2, 5, 3), floats(1, 2, 5, 3), floats(1, 2, 5, 4), np.zeros((1, 2, 3, 4), f32)],
        lambda q, k, v, _: (np.tril(q @ k.swapaxes(2, 3)) @ v, k.swapaxes(2, 3) @ v),
    ).within(**SUMS)


def recurrent_operands(gates, directions):
    """X, W, R, B, ragged lengths and a first state, for 4 steps, a batch of 3 and 5 hidden."""
    shapes = [(gates * 5, 2), (gates * 5, 5), (gates * 10,), (3, 5)]
    w, r, b, h = (floats(directions, *shape, low=-0.7, high=0.7) for shape in shapes)
    return [floats(4, 3, 2), w, r, b, np.array([4, 1, 3], i32), h]


def onnx_recurrent():
    leaky = ["LeakyRelu", "Tanh", "Tanh", "HardSigmoid", "ScaledTanh", "Softsign"]
    options = {"activation_alpha": [0.1, 0.3, 0.8], "activation_beta": [0.4, 1.5]}
    both = {"direction": "bidirectional"}
    for op, gates, attrs in [
        ("RNN", 1, {"clip": 0.9}),
        ("RNN", 1, both | {"activations": ["Relu", "Sigmoid"]}),
        ("GRU", 3, {"direction": "reverse"}),
        ("GRU", 3, both | {"linear_before_reset": 1, "clip": 0.9}),
        ("LSTM", 4, both | options | {"activations": leaky}),
        ("LSTM", 4, {"input_forget": 1, "clip": 0.9}),
    ]:
        directions = 2 if both.items() <= attrs.items() else 1
        operands = recurrent_operands(gates, directions)
        if op == "LSTM":
            operands += [floats(directions, 3, 5), floats(directions, 15)]
        results = 3 if op == "LSTM" else 2
        yield onnx_case(
            f"onnx.{op}", operands, results=results, runtime=True, hidden_size=5, **attrs
        ).within(**SUMS)
    x, w, r, b, _, _ = recurrent_operands(3, 1)
    yield onnx_case("onnx.GRU", [x, w, r, b], results=2, hidden_size=5, layout=1).within(**SUMS)
    no_steps = np.zeros((0, 1, 3, 5), f32), np.zeros((1, 3, 5), f32)
    yield Case("onnx.GRU", [x[:0], w, r], no_steps)
    yield Misuse("onnx.LSTM", [x, w, r], "weights of shape [20, 2]")
    yield Misuse("onnx.GRU", [x, w, r], "of shape [2, 15, 2]", **both)
    yield Misuse("onnx.GRU", [x, w, r], "hidden_size", hidden_size=4)
    yield Misuse("onnx.GRU", [x, w, r], 'no activation "Swish"', activations=["Swish", "Tanh"])


def torch_layer(kind, gate_order):
    def run(x, *parameters):
        layer = getattr(load_torch().nn, kind)(2, 5)
        for target, source in zip(layer.parameters(), parameters, strict=True):
            target.data = source.unflatten(0, (-1, 5))[gate_order].flatten(0, 1)
        return layer(x)[0]

    return run


def layers():
    for op, kind, gate_order, attrs in [
        ("RnnLayer", "RNN", [0], {}),
        ("GruLayer", "GRU", [1, 0, 2], {"linear_before_reset": True}),
        ("LstmLayer", "LSTM", [0, 2, 3, 1], {}),
    ]:
        x, w, r, b, _, _ = recurrent_operands(len(gate_order), 1)
        operands = [x, w[0], r[0], *np.split(b[0], 2)]
        yield torch_case(op, operands, torch_layer(kind, gate_order), **attrs).within(**SUMS)
    yield Case("Affine", [floats(3)], lambda x: 2 * x + 3, alpha=2, beta=3)
    yield Case("ScaledTanh", [floats(3)], lambda x: 2 * np.tanh(3 * x), alpha=2, beta=3)


def cases():
    yield from attention()
    yield from rotary_embeddings()
    yield from linear_attention()
    yield from onnx_recurrent()
    yield from layers()
