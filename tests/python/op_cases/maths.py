"""The elementary functions, activations, reductions and norms, against PyTorch in f64."""

import numpy as np
from op_harness import Case, Misuse, f32, floats, i32, ints
from op_oracles import in_torch, load_torch


def elementary():
    torch = load_torch()
    x, positive = floats(2, 3), floats(2, 3, low=0.1)
    domains = [
        (x, ("Expm1", "Exp2", "Erfc", "Tan", "Atan", "Asinh", "Ceil", "Trunc", "Sign")),
        (positive, ("Log1p", "Log2", "Log10")),
        (x / 3, ("Asin", "Acos", "Atanh")),
        (1 + positive, ("Acosh",)),
    ]
    for operand, ops in domains:
        for op in ops:
            yield Case(op, [operand], in_torch(getattr(torch, op.lower())))
    yield Case("NormCdf", [x], in_torch(torch.special.ndtr))
    y = floats(3)
    yield Case("Atan2", [x, y], np.arctan2)
    yield Case("Pow", [positive, y], np.power)
    yield Case("FloorDiv", [x, y], np.floor_divide)
    yield Case("FloorMod", [x, y], np.mod)
    yield Misuse("Log1p", [ints(2)], "expected a float")


def activations():
    functional = load_torch().nn.functional
    x = floats(2, 3, low=-5, high=5)
    ops = ("Relu", "Selu", "Silu", "Softplus", "Softsign", "Mish", "HardSwish", "Gelu")
    for op in ops:
        yield Case(op, [x], in_torch(getattr(functional, op.lower())))
    for op, function in {"LeakyRelu": "leaky_relu", "Elu": "elu", "Celu": "celu"}.items():
        yield Case(
            op, [x], in_torch(lambda x, f=function: getattr(functional, f)(x, 2.5)), alpha=2.5
        )
    yield Case("Sigmoid", [x], in_torch(lambda x: x.sigmoid()))
    yield Case("QuickGelu", [x], in_torch(lambda x: x * (1.702 * x).sigmoid()))
    yield Case("SwiGlu", [x, floats(2, 3)], in_torch(lambda gate, up: functional.silu(gate) * up))
    yield Case("HardSigmoid", [x], lambda x: np.clip(0.3 * x + 0.4, 0, 1), alpha=0.3, beta=0.4)


def reductions():
    x = floats(2, 3, 4)
    yield Case(
        "ReduceMean", [x], lambda x: x.mean((0, 2), keepdims=True), axis=[0, 2], keepdims=True
    )
    yield Case("ReduceL2", [x], lambda x: np.linalg.norm(x, axis=2), axis=-1)
    yield Case("ReduceLogSumExp", [x], lambda x: np.log(np.exp(x).sum()))
    yield Case("Moments", [x], lambda x: (x.mean(1), x.var(1), x.std(1)), axis=1)
    ties = ints(3, 5, low=0, high=3, dtype=f32)
    yield Case("ArgMax", [ties], ties.argmax(1), axis=1)
    yield Case("ArgMin", [ties], 2 - ties[::-1].argmin(0), axis=0, last=True)
    yield Misuse("ArgMax", [x[:0]], "is empty", axis=0)


def normalizations():
    torch = load_torch()
    x, scale, bias = floats(2, 4, 3), floats(3), floats(3)
    yield Case("Softmax", [x], in_torch(lambda x: x.softmax(1)), axis=1)
    yield Case("LogSoftmax", [x], in_torch(lambda x: x.log_softmax(-1)))
    layer_norm = in_torch(lambda x, w, b: torch.native_layer_norm(x, [3], w, b, 1e-5))
    yield Case("LayerNorm", [x, scale, bias], layer_norm)
    yield Case(
        "RMSNorm", [x, scale], lambda x, w: x * w / np.sqrt((x**2).mean(-1)[..., None] + 1e-5)
    )
    channels = [floats(4), floats(4), floats(4), floats(4, low=0.5)]
    group_norm = in_torch(lambda x, w, b: torch.group_norm(x, 2, w, b))
    yield Case("GroupNorm", [x, *channels[:2]], group_norm, groups=2)
    batch_norm = in_torch(lambda x, w, b, *stats: torch.nn.functional.batch_norm(x, *stats, w, b))
    yield Case("BatchNorm", [x, *channels], batch_norm)
    training = in_torch(
        lambda x, w, b: torch.native_batch_norm(x, w, b, None, None, True, 0, 1e-5)[:2]
    )
    yield Case("BatchNormTraining", [x, *channels[:2]], training)
    standardized = (x - x.mean(2, keepdims=True)) / x.std(2, keepdims=True)
    yield Case("MeanVarianceNorm", [x], standardized, axis=2)
    yield Misuse("GroupNorm", [x], "do not divide into 3 groups", groups=3)


def exponents():
    x = floats(2, 3, low=0.1, high=90)
    yield Case("Ldexp", [x, ints(2, 3, dtype=f32)], lambda x, n: np.ldexp(x, n.astype(i32)))
    yield Case("SplitExponent", [x], lambda x: (x / 2 ** np.rint(np.log2(x)), np.rint(np.log2(x))))


def cases():
    for group in (elementary, activations, reductions, normalizations, exponents):
        yield from group()
