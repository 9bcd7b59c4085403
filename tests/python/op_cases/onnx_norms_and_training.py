"""ONNX's normalisations, losses and optimisers."""

import numpy as np
from op_harness import Case, Misuse, f16, f32, floats, i32, i64, ints
from op_oracles import load_torch, onnx_case, torch_case

F = load_torch().nn.functional
CLOSE = {"rtol": 2e-5, "atol": 5e-6}


def standardized(x, axes, epsilon=1e-5):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def layer_norms():
    x, scale, bias = floats(2, 3, 4), floats(3, 4), floats(4)
    yield onnx_case("onnx.LayerNormalization", [x, scale, bias], results=3, axis=1).within(**CLOSE)
    yield onnx_case("onnx.RMSNormalization", [x, scale], axis=-2, epsilon=0.1)
    yield onnx_case("onnx.SimplifiedLayerNormalization", [x, bias], runtime=True, epsilon=1e-3)
    large, ones = floats(2, 4, low=-6e4, high=6e4, dtype=f16), np.ones(4, f16)

    def rms_norm(x, _):
        return x / np.sqrt(np.mean(x * x, -1, keepdims=True))

    def with_statistics(x, _):
        statistics = x.mean(-1, keepdims=True), 1 / x.std(-1, keepdims=True)
        return standardized(x, -1), *(each.astype(f32) for each in statistics)

    yield Case("onnx.RMSNormalization", [large, ones], rms_norm)
    yield Case("com.microsoft.SimplifiedLayerNormalization", [large, ones], rms_norm)
    yield Case("onnx.LayerNormalization", [large, ones], with_statistics)
    shifted = floats(2, 4) + f32.type(1e5)
    yield Case(
        "onnx.LayerNormalization", [shifted, bias], lambda x, scale: standardized(x, -1) * scale
    ).within(**CLOSE)
    yield Misuse("onnx.LayerNormalization", [x, scale], "stash_type must name", stash_type=7)
    yield Misuse("onnx.LayerNormalization", [x.astype(i32), scale], "expected a float")


def channel_norms():
    x, scale, bias = floats(2, 6, 3, 4), floats(6), floats(6)
    yield torch_case(
        "onnx.GroupNormalization",
        [x, scale, bias],
        lambda x, scale, bias: F.group_norm(x, 3, scale, bias),
        num_groups=3,
        opset=21,
    ).within(**CLOSE)
    yield torch_case(
        "onnx.GroupNormalization",
        [x, scale[:2], bias[:2]],
        lambda x, *per_group: F.group_norm(x, 2, *(p.repeat_interleave(3) for p in per_group)),
        num_groups=2,
        opset=18,
    ).within(**CLOSE)
    yield onnx_case("onnx.InstanceNormalization", [x, scale, bias], epsilon=0.1).within(**CLOSE)
    yield Misuse("onnx.GroupNormalization", [x, scale, bias], "groups", num_groups=4, opset=21)

    operands = [x, scale, bias, floats(6), floats(6, low=0.1)]
    batch_norm = "onnx.BatchNormalization"
    yield onnx_case(batch_norm, operands, opset=15).within(**CLOSE)
    yield onnx_case(batch_norm, operands, results=3, training_mode=1, momentum=0.8).within(**CLOSE)
    yield onnx_case(batch_norm, operands, opset=9, runtime=True, momentum=0.0).within(**CLOSE)
    per_element = [x, *(floats(6, 3, 4, low=0.1) for _ in range(4))]
    yield onnx_case(batch_norm, per_element, opset=7, runtime=True, spatial=0).within(**CLOSE)
    yield Misuse(batch_norm, [x, floats(5), *operands[2:]], "6 channels")

    yield Case("onnx.MeanVarianceNormalization", [x], lambda x: standardized(x, (0, 2, 3), 0))
    yield onnx_case("onnx.LRN", [x], size=4, alpha=0.5, beta=0.6, bias=2.0)
    yield torch_case(
        "LocalResponseNorm", [x[..., 0]], lambda x: F.local_response_norm(x, 3), size=3
    )
    yield Misuse("onnx.LRN", [x], "size must be positive", size=0)


def p_norms():
    x = np.array([[3e30, -4e30], [0, 0], [3e-30, 4e-30]], f32)
    yield Case("LpNormalize", [x], np.array([[0.6, -0.8], [0, 0], [0.6, 0.8]], f32))
    yield Case("LpNorm", [x], lambda x: np.linalg.norm(x, 3, 1), p=3, axis=1).within(atol=0)
    yield onnx_case("onnx.LpNormalization", [floats(2, 3, 4)], p=1, axis=1)
    yield Misuse("onnx.LpNormalization", [x], "p must be 1 or 2", p=3)
    yield Misuse("LpNorm", [x], "p must be positive", p=0)


def losses():
    scores, weights = floats(3, 4, 2), floats(4, low=0.1)
    targets = np.array([[0, -100], [3, 2], [-100, 1]], i64)
    for reduction in ["none", "sum", "mean"]:
        attrs = {"reduction": reduction, "ignore_index": -100}
        yield torch_case(
            "onnx.NegativeLogLikelihoodLoss",
            [scores, targets, weights],
            lambda *operands, attrs=attrs: F.nll_loss(*operands, **attrs),
            **attrs,
        )
    yield torch_case(
        "onnx.SoftmaxCrossEntropyLoss",
        [floats(3, 4) * 100, ints(3, low=0, high=4)],
        lambda x, labels: (F.cross_entropy(x, labels.long()), F.log_softmax(x, 1)),
    )
    ignored_infinity = [np.array([[-np.inf, 0], [-1, -2]], f32), np.array([0, 1])]
    for op in ("onnx.NegativeLogLikelihoodLoss", "NegativeLogLikelihood"):
        yield Case(op, ignored_infinity, f32.type(2), ignore_index=0)
    yield Misuse("onnx.SoftmaxCrossEntropyLoss", [scores, targets[:2]], "targets of shape [3, 2]")
    yield Misuse("onnx.SoftmaxCrossEntropyLoss", [scores, targets], "reduction", reduction="max")


def optimizers():
    domain = "ai.onnx.preview.training"
    momentum = {"alpha": 0.9, "beta": 0.5}
    for op, states, attrs in [
        ("Adagrad", 1, {"decay_factor": 0.1, "epsilon": 0.01}),
        ("Momentum", 1, momentum | {"mode": "standard"}),
        ("Momentum", 1, momentum | {"mode": "nesterov"}),
        ("Adam", 2, momentum | {"epsilon": 0.01, "norm_coefficient_post": 0.1}),
    ]:
        for count in [0, 3]:
            tensors = [
                floats(*shape, low=0.1) for _ in range(2 + states) for shape in [[2, 3], [4]]
            ]
            operands = [f32.type(0.1), i64.type(count), *tensors]
            results = 2 + 2 * states
            yield onnx_case(
                f"{domain}.{op}", operands, results=results, norm_coefficient=0.01, **attrs
            )
    yield Misuse(f"{domain}.Adam", operands[:-1], "4 operands per tensor")


def cases():
    yield from layer_norms()
    yield from channel_norms()
    yield from p_norms()
    yield from losses()
    yield from optimizers()
