"""MindSpore's forward ops, against PyTorch or their formulas in f64."""

import numpy as np
from op_harness import Case, Misuse, bools, f16, f32, f64, floats, i32, ints
from op_oracles import in_torch, load_torch


def activations():
    torch = load_torch()
    functional = torch.nn.functional
    x = floats(2, 3, low=-5, high=5)

    def gelu(x):
        return functional.gelu(x, approximate="tanh")

    functions = {"AsinhExt": torch.asinh, "ExpFusion": torch.exp, "GeLU": gelu}
    for name in ("Cosh", "Sinh", "Tanh", "Erf", "Erfc", "Square", "Sigmoid", "ReLU"):
        functions[name] = getattr(torch, name.lower())
    for name in ("SiLU", "Softplus", "Softsign", "HSigmoid", "HSwish", "HShrink"):
        functions[name] = getattr(functional, name.replace("H", "hard").lower())
    functions |= dict.fromkeys(("FastGeLU", "FastGelu"), lambda x: x * torch.sigmoid(1.702 * x))
    functions |= {"EluExt": functional.elu, "LeakyReLUExt": functional.leaky_relu}
    for name, function in functions.items():
        yield Case(f"ms.{name}", [x], in_torch(function))
    yield Case("ms.AcoshExt", [1 + abs(x)], np.arccosh)
    yield Case("ms.Sigmoid", [ints(2, 3)], lambda n: 1 / (1 + np.exp(-n.astype(f64))))
    yield Case("ms.HShrink", [x, f32.type(2)], lambda x, limit: np.where(abs(x) <= limit, 0, x))
    yield Case("ms.EluExt", [x, 1.5], in_torch(lambda x, _: functional.elu(x, 1.5)))
    yield Case(
        "ms.SoftplusExt", [x, 2.0, 3.0], in_torch(lambda x, *_: functional.softplus(x, 2, 3))
    )
    by_code = {0: torch.clone, 1: torch.relu, 2: torch.sigmoid, 18: functional.silu, 19: gelu}
    for code, function in by_code.items():
        yield Case("ms.Activation", [x], in_torch(function), activation_type=code)
    yield Misuse("ms.Activation", [x], "activation_type 3", activation_type=3)
    yield Misuse("ms.EluExt", [x, x], "must be a scalar")


def arithmetic():
    x, y, z = floats(2, 3), floats(3), floats(2, 3)
    for name, formula in {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply}.items():
        yield Case(f"ms.{name}Fusion", [x, y], formula)
    yield Case("ms.DivFusion", [x, y], np.divide)
    yield Case("ms.AddExt", [x, y, 0.3], lambda x, y, alpha: x + alpha * y)
    yield Case("ms.SubExt", [x, y, 0.3], lambda x, y, alpha: x - alpha * y)
    yield Case("ms.AddN", [x, y, z], lambda x, y, z: x + y + z)
    yield Case("ms.Addcmul", [x, y, z, 0.3], lambda x, a, b, value: x + value * a * b)
    yield Case("ms.FusedMulAdd", [x, y, z], lambda x, y, z: x * y + z)
    yield Case("ms.ScaleFusion", [x, y, floats(3)], lambda x, y, z: x * y + z, axis=1)
    yield Case("ms.SquaredDifference", [x, z], lambda x, z: (x - z) ** 2)
    yield Case("ms.LogicalXor", [bools(2, 3), bools(3)], np.logical_xor)
    yield Case("ms.Muls", [x, 3], x * 3)
    yield Case("ms.Muls", [x.astype(f16), 0.5], x.astype(f16).astype(f32) / 2)
    m, n = np.array([-7, 2**31 - 1], i32), np.array([2, 3], i32)
    yield Case("ms.DivMod", [m, n], (m / n).astype(f32))
    yield Case("ms.DivMod", [m, n, 1], np.trunc(m / n).astype(i32))
    yield Case("ms.DivMod", [m, n, 2], m // n)
    yield Case(
        "ms.ClipByNormNoDivSum",
        [x**2, 2.0, 1.0, 0.5],
        lambda s, t, _, c: np.maximum(np.where(s > t, np.sqrt(s), s), c),
    )
    uniform = floats(2, 3, low=0, high=1)
    mask = (uniform <= 0.6).astype(f32)
    yield Case("ms.GkDropout", [x, uniform], (x * mask / f32.type(0.6), mask), keep_prob=0.6)
    yield Misuse("ms.AddN", [x], "the operand y is required")
    yield Misuse("ms.AddExt", [bools(2), bools(2), 1], "found bool")
    yield Misuse("ms.AddFusion", [x, y], "activation_type 1", activation_type=1)
    yield Misuse("ms.DivMod", [x, y, 3], "rounding_mode must be")
    yield Misuse("ms.ExpFusion", [x], "no attribute base", base=2.0)
    yield Misuse("ms.GkDropout", [x, uniform], "keep_prob must lie", keep_prob=0.0)


def complex_numbers():
    def on_pairs(function, real=None):
        def formula(*operands):
            z = function(*(x if i == real else x @ [1, 1j] for i, x in enumerate(operands)))
            return np.stack([z.real, z.imag], -1)

        return formula

    x, y = floats(3, 2), floats(3, 2)
    formulas = {"CAdd": np.add, "CSub": np.subtract, "CMul": np.multiply, "CDiv": np.divide}
    for name, function in formulas.items():
        yield Case(f"ms.{name}", [x, y], on_pairs(function))
    for name, real in [("CSub", 0), ("CMul", 1), ("CDiv", 0), ("CDiv", 1)]:
        operands = [z[:, 0] if i == real else z for i, z in enumerate((x, y))]
        yield Case(f"ms.{name}", operands, on_pairs(formulas[name], real), real_operand=real)
    yield Case("ComplexMul", [x, y], on_pairs(np.multiply))
    extremes = np.array([[1e30], [1e-30], [1]], f32)
    for op in ("ms.CRealDiv", "ComplexDiv"):
        yield Case(op, [x * extremes, y * extremes], on_pairs(np.divide))
    for op, z in [
        ("ms.CAbs", x * extremes),
        ("ComplexAbs", f32.type([[0, 0], [np.inf, 1], [3, 4]])),
    ]:
        yield Case(op, [z], lambda z: np.hypot(z[:, 0], z[:, 1])).within(atol=0)
    yield Misuse("ms.CAdd", [x, floats(3, 1)], "last size of 2")
    yield Misuse("ms.CMul", [x, y], "real_operand must be 0 or 1", real_operand=2)


def reductions():
    x = floats(2, 3, 4)
    yield Case("ms.ReduceMean", [x], lambda x: x.mean((0, 2)), axis=[0, 2], keep_dims=False)
    yield Case("ms.MeanExt", [x, [1], True], lambda x, *_: x.mean(1, keepdims=True))
    large = np.full((3, 4), 6e4, f16)
    yield Case("ms.SumExt", [large, None, False, 1], f32.type(72e4))
    yield Case(
        "ms.ReduceFusion", [x, [2]], lambda x, _: 2 * x.sum(2), mode=4, keep_dims=0, coeff=2.0
    )
    yield Case(
        "ms.ReduceFusion", [x], lambda x: x.mean(0), mode=0, axis=[0], keep_dims=0, coeff=1.0
    )
    ties = ints(3, 5, low=0, high=3, dtype=f32)
    yield Case("ms.ArgMaxWithValue", [ties], (ties.argmax(1).astype(i32), ties.max(1)), axis=1)
    yield Case("ms.ArgMinWithValue", [ties], (ties.argmin(0).astype(i32), ties.min(0)))
    yield Case("ms.EqualCount", [ties, ties[::-1]], f32.type([(ties == ties[::-1]).sum()]))
    yield Case("ms.FloatStatus", [f32.type([1, np.nan, -np.inf])], f32.type([1]))
    yield Case("ms.FloatStatus", [f32.type([1, 3e38, 3e38])], f32.type([0]))
    yield Case("ms.SquareSumAll", [x, x + 1], lambda x, y: ((x**2).sum(), (y**2).sum()))
    rows = np.array([[300, 400, 0], [0.25, 0, -0.5]], f16)
    yield Case("ms.ClipByNorm", [rows, 2.0], f32.type([[1.2, 1.6, 0], rows[1]]), axis=1)
    softmax = in_torch(lambda x: x.flatten(1).softmax(1).view_as(x))
    yield Case("ms.Softmax", [x], softmax, axis=[1, 2])
    yield Case("ms.LogSoftmax", [x], in_torch(lambda x: x.log_softmax(-1)))
    yield Misuse("ms.SumExt", [x, [1, -2], False], "repeat an axis")
    yield Misuse("ms.ReduceFusion", [x], "mode 1", mode=1, axis=[0], keep_dims=0, coeff=1.0)


def losses():
    functional = load_torch().nn.functional
    x, target = f32.type([[-40, 0.3, 40], [-2, 1, 3]]), floats(2, 3, low=0, high=1)
    weights = [floats(2, 3, low=0), floats(3, low=0)]

    def with_logits(reduction):
        return in_torch(
            lambda x, t, weight=None, positive=None, _=None: (
                functional.binary_cross_entropy_with_logits(
                    x, t, weight, pos_weight=positive, reduction=reduction
                )
            )
        )

    for code, reduction in enumerate(("sum", "mean", "none")):
        yield Case("ms.BCEWithLogitsLoss", [x, target, *weights, code], with_logits(reduction))
    for op in ("ms.SigmoidCrossEntropyWithLogits", "SigmoidCrossEntropy"):
        yield Case(op, [x, target], with_logits("none"))
    confident = [f32.type([-30, 30]), f32.type([0, 1])]
    yield Case("SigmoidCrossEntropy", confident, f32.type([np.exp(-30)] * 2)).within(atol=0)

    p = f32.type([[0, 1, 0.25], [0.5, 1e-3, 0.9]])
    yield Case(
        "ms.BinaryCrossEntropy", [p, target, weights[0]], in_torch(functional.binary_cross_entropy)
    )
    yield Case("BinaryCrossEntropy", [f32.type([1e-12]), 0.0], f32.type([1e-12])).within(atol=0)
    yield Case(
        "ms.SoftmaxCrossEntropyWithLogits",
        [x, target],
        in_torch(lambda x, t: (functional.cross_entropy(x, t, reduction="none"), x.softmax(1) - t)),
    )
    masked = [f32.type([[0, -np.inf, 0]]), f32.type([[1, 0, 0]])]
    yield Case("SoftmaxCrossEntropy", masked, f32.type([np.log(2)]))
    yield Misuse("ms.BinaryCrossEntropy", [p, target, None, 3], "reduction must be")


def cases():
    for group in (activations, arithmetic, complex_numbers, reductions, losses):
        yield from group()
