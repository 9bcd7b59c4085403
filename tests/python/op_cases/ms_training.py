"""Gradients against PyTorch's autograd, and optimisers against their formulas."""

import numpy as np
from op_harness import Case, Misuse, f16, f32, floats, i32, ints
from op_oracles import gradients, in_torch, load_torch


def backward(function, dy, *inputs):
    return tuple(gradient.astype(f32) for gradient in gradients(function, dy, *inputs))


def forward(function, *inputs):
    return in_torch(function)(*inputs)[0]


def elementwise_gradients():
    torch = load_torch()
    functional = torch.nn.functional
    x, dy = floats(2, 3, low=-4, high=4), floats(2, 3)
    of_input = {
        torch.relu: ("ReluGrad", "ms.ReluGrad"),
        functional.silu: ("SiluGrad", "ms.SiLUGrad"),
        functional.softplus: ("SoftplusGrad", "ms.SoftplusGrad"),
        lambda x: x * (1.702 * x).sigmoid(): (
            "QuickGeluGrad",
            "ms.FastGeLUGrad",
            "ms.FastGeluGrad",
        ),
        lambda x: functional.gelu(x, approximate="tanh"): ("GeluTanhGrad", "ms.GeLUGrad"),
    }
    for function, ops in of_input.items():
        for op in ops:
            yield Case(op, [dy, x], backward(function, dy, x))
    positive = abs(x) + f32.type(0.1)
    for name, operand in {"Sigmoid": x, "Tanh": x, "Sqrt": positive, "Rsqrt": positive}.items():
        function = getattr(torch, name.lower())
        y, dx = forward(function, operand), backward(function, dy, operand)
        yield Case(f"{name}Grad", [dy, y], dx)
        yield Case(f"ms.{name}Grad", [y, dy], dx)
    yield Case("ms.ReluGrad", [f32.type([np.inf, np.nan]), f32.type([0, -1])], f32.type([0, 0]))
    infinities = [f32.type([2, 2, 2]), f32.type([-np.inf, np.inf, np.nan])]
    for op in ("SiluGrad", "GeluTanhGrad"):
        yield Case(op, infinities, f32.type([0, 2, np.nan]))

    mask, target = ints(2, 3, low=0, high=2, dtype=f32), floats(2, 3, low=0, high=1)
    dx = backward(lambda x, mask: x * mask / 0.6, dy, x, mask)[0]
    yield Case("ms.DropoutGrad", [dy, mask], dx, keep_prob=0.6)
    loss = functional.binary_cross_entropy_with_logits
    dx = backward(lambda x, t: loss(x, t, reduction="none"), dy, x, target)[0]
    yield Case("ms.SigmoidCrossEntropyWithLogitsGrad", [x, target, dy], dx)
    yield Case("SigmoidCrossEntropyGrad", [dy, x, target], dx)


def summing_gradients():
    torch = load_torch()
    x, dy = floats(2, 3, 4), floats(2, 3, 4)
    a, b = ints(3, 1, low=0, high=3, dtype=f32), ints(2, 1, 4, low=0, high=3, dtype=f32)
    yield Case("ms.MaximumGrad", [a, b, dy], backward(lambda a, b: a.where(a >= b, b), dy, a, b))
    dab = backward(lambda a, b: a.where(a <= b, b), dy, x, b)
    yield Case("ms.MinimumGrad", [x, b, dy], dab, grad_y=False)
    yield Case("BroadcastGrad", [dy, a], backward(lambda a: a.expand(2, 3, 4), dy, a))
    yield Case("ms.BiasAddGrad", [dy], backward(lambda b: b[:, None].expand(2, 3, 4), dy, a[:, 0]))
    yield Misuse("ms.MaximumGrad", [a, b, dy], "both false", grad_x=False, grad_y=False)

    y, (dx,) = forward(lambda x: x.softmax(1), x), backward(lambda x: x.softmax(1), dy, x)
    yield Case("SoftmaxGrad", [dy, y], dx, axis=1)
    yield Case("ms.SoftmaxBackward", [dy, y, 1], dx)
    yield Case("ms.SoftmaxGradExt", [dy, y, 0.5], dx / 2, axis=[1])
    y, dx = np.log(y), backward(lambda x: torch.log_softmax(x, 1), dy, x)
    yield Case("LogSoftmaxGrad", [dy, y], dx, axis=1)
    yield Case("ms.LogSoftmaxGrad", [y, dy], dx, axis=1)


def normalization_gradients():
    functional = load_torch().nn.functional
    x, dy, gamma = floats(2, 3, 5), floats(2, 3, 5), floats(5)
    mean, variance = x.mean(-1, keepdims=True), x.var(-1, keepdims=True)
    expected = backward(lambda x, *wb: functional.layer_norm(x, [5], *wb, 0), dy, x, gamma, gamma)
    yield Case("LayerNormGrad", [dy, x, gamma, mean, variance**-0.5], expected)
    attrs = {"begin_norm_axis": -1, "begin_params_axis": 2}
    yield Case("ms.LayerNormGrad", [x, dy, variance, mean, gamma], expected, **attrs)
    row = [x[0, 0], dy[0, 0], variance[0, 0], mean[0, 0], gamma]
    expected = backward(
        lambda x, *wb: functional.layer_norm(x, [5], *wb, 0), *row[1::-1], gamma, gamma
    )
    yield Case("ms.LayerNormGrad", row, expected, begin_norm_axis=0, begin_params_axis=0)

    rstd = (x**2).mean(-1, keepdims=True) ** -0.5
    expected = backward(lambda x, w: x * (x**2).mean(-1, True).rsqrt() * w, dy, x, gamma)
    yield Case("RMSNormGrad", [dy, x, gamma, rstd], expected)
    yield Case("ms.RmsNormGrad", [dy, x, rstd, gamma], expected)

    x, dy, scale = floats(2, 3, 2, 2), floats(2, 3, 2, 2), floats(3)
    axes = (0, 2, 3)
    mean, rstd = x.mean(axes), (x.var(axes) + f32.type(1e-5)) ** -0.5
    expected = backward(
        lambda x, w, b: functional.batch_norm(x, None, None, w, b, True), dy, x, scale, scale
    )
    yield Case("BatchNormGrad", [dy, x, scale, mean, rstd], expected)
    yield Case("ms.BatchNormGrad", [dy, x, scale, mean, rstd, mean], expected, is_training=True)
    dx, dscale, dbias = expected
    yield Case("BatchNormInputGrad", [dy, x, scale, mean, rstd, dbias / 8, dscale / 8], dx)
    operands = [dy, x, mean, rstd, scale, dbias, dscale / rstd, np.array([3, 5], i32)]
    yield Case("ms.BatchNormElemtGrad", operands, dx)

    operands = [x.transpose(0, 2, 3, 1), scale, mean, floats(3, low=0.5)]
    dy = dy.transpose(0, 2, 3, 1)
    expected = backward(
        lambda x, w, mean, var, b: (x - mean) * (var + 1e-5).rsqrt() * w + b, dy, *operands, scale
    )
    yield Case(
        "ms.BatchNormGrad", [dy, *operands], (*expected[:2], expected[4]), data_format="NHWC"
    )


def optimizers():
    w, m, v, g = floats(2, 3), floats(2, 3), floats(2, 3, low=0), floats(2, 3)
    rate, beta1, beta2, epsilon, decay = map(f32.type, (0.1, 0.9, 0.999, 1e-8, 0.01))

    def adam(nesterov):
        def step(w, m, v, g, rate, beta1, beta2, epsilon, power1, power2):
            m, v = m + (1 - beta1) * (g - m), v + (1 - beta2) * (g**2 - v)
            u = beta1 * m + (1 - beta1) * g if nesterov else m
            return w - rate * np.sqrt(1 - power2) / (1 - power1) * u / (np.sqrt(v) + epsilon), m, v

        return step

    def adam_case(w, m, v, g, nesterov):
        scalars, powers = [rate, beta1, beta2, epsilon], [beta1**3, beta2**3]
        wide = [np.float64(x) for x in (w, m, v, g, *scalars, *powers)]
        results = tuple(y.astype(w.dtype) for y in adam(nesterov)(*wide))
        operands = [w, m, v, *powers, *scalars, g]
        return Case("ms.Adam", operands, results * 2, use_nesterov=nesterov).with_results(3)

    yield Case("AdamStep", [w, m, v, g, rate, beta1, beta2, epsilon, 0.5, 0.75], adam(False))
    yield adam_case(w, m, v, g, nesterov=True)
    # With nothing in the moments, only an epsilon that survives keeps 0/0 away.
    yield adam_case(w.astype(f16), *[np.zeros((2, 3), f16)] * 3, nesterov=False)

    c1, c2 = f32.type(0.2), f32.type(0.3)

    def with_decay(c1, c2):
        next_m, next_v = beta1 * m + c1 * g, beta2 * v + c2 * g**2
        return w - rate * (next_m / (np.sqrt(next_v) + epsilon) + decay * w), next_m, next_v

    weights = [beta1, c1, beta2, c2]
    results = with_decay(c1, c2)
    yield Case("AdamDecayStep", [w, m, v, g, rate, *weights, epsilon, decay], results)
    operands = [g, v, m, w, rate, *weights, decay, epsilon]
    yield Case("ms.AdamApplyOneWithDecay", operands, results[::-1])
    yield Case("ms.AdamApplyOneWithDecayAssign", operands, results[::-1] * 2).with_results(3)
    operands = [w, m, v, rate, beta1, beta2, epsilon, decay, g]
    yield Case("ms.AdamWeightDecay", operands, with_decay(1 - beta1, 1 - beta2) * 2).with_results(3)
    yield Misuse("ms.AdamWeightDecay", [w, m[0], *operands[2:]], "of shape [2, 3]")
    yield Misuse("ms.AdamWeightDecay", [*operands[:3], w, *operands[4:]], "must be a scalar")

    _, next_m, next_v = results
    corrections = [1 - np.float64(beta) ** 2 for beta in (beta1, beta2)]
    update = next_m / corrections[0] / (np.sqrt(next_v / corrections[1]) + epsilon) + decay * w
    update = update.astype(f32)
    yield Case(
        "LambDirection", [w, m, v, g, 2.0, *weights, epsilon, decay], (update, next_m, next_v)
    )
    operands = [g, v, m, w, *weights, epsilon, np.array([2], i32), 1.0, decay]
    yield Case(
        "ms.LambApplyOptimizerAssign", operands, (update, *(next_v, next_m) * 2)
    ).with_results(3)
    yield Case("LambStep", [w, g, rate, 3.0, 2.0], w - 1.5 * rate * g)
    operands = [f32.type(3), f32.type(0), rate, g, w]
    yield Case("ms.LambApplyWeightAssign", operands, (w - rate * g,) * 2).with_results(1)

    squares = v + g * g
    results = (w - rate * g / (np.sqrt(squares) + epsilon), squares)
    yield Case("AdagradStep", [w, v, g, rate, epsilon], results)

    velocity = beta1 * m + g
    results = (w - rate * velocity, velocity)
    yield Case("MomentumStep", [w, m, g, rate, beta1], results)
    yield Case("ms.ApplyMomentum", [w, m, rate, g, beta1], (results[0], *results)).with_results(1)
    yield Case("ms.AssignAdd", [w, ints(3)], lambda w, x: (w + x,) * 2).with_results(1)


def cases():
    yield from elementwise_gradients()
    yield from summing_gradients()
    yield from normalization_gradients()
    yield from optimizers()
