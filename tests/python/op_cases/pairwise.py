"""The composites behind PyTorch's ops above Core ATen, against NumPy and PyTorch."""

import numpy as np
from op_harness import Case, Misuse, fixed, floats, ints
from op_oracles import load_torch, torch_case


def formulas():
    torch = load_torch()
    a, b, share = floats(4, 5), floats(4, 5), floats(5, low=0, high=1)
    yield Case("Lerp", [a, b, share], lambda a, b, w: a + w * (b - a))
    yield torch_case("XLogY", [a.round(), np.abs(b).round()], torch.xlogy)
    edges = np.array([-np.inf, np.inf, 100, -100], np.float32)
    yield Case("LogAddExp", [edges, edges[:, None]], np.logaddexp)
    yield Case("LogAddExp", [a, b], np.logaddexp)
    yield torch_case("Logit", [share], torch.logit)

    def huber(x):
        return torch.nn.functional.huber_loss(x, 0 * x, reduction="none", delta=1.5)

    yield torch_case("Huber", [a], huber, delta=1.5)
    yield torch_case("CosineSimilarity", [a, b], torch.cosine_similarity)
    yield Case("CrossProduct", [floats(4, 3), floats(3)], np.cross)
    yield Misuse("CrossProduct", [a, b], "expected size 3")


def positions():
    sequence, values = np.sort(ints(7)), ints(3, 4)
    for side in ("left", "right"):
        places = np.searchsorted(sequence, values, side)
        yield Case("SearchSorted", [sequence, values], places, right=side == "right")
    for shift in (0, 1, -6):
        yield Case("Roll", [values], np.roll(values, shift, 1), axis=-1, shift=shift)

    def pool(x):
        return load_torch().nn.functional.adaptive_max_pool2d(x, (3, 2), return_indices=True)

    yield torch_case("AdaptiveMaxPool", [floats(2, 7, 4).round()], pool, sizes=[3, 2])
    x, w = floats(6, 4), floats(3, 4, 5)
    products = np.concatenate([x[:2] @ w[0], x[2:5] @ w[2], np.zeros((1, 5), np.float32)])
    yield Case("GroupedProduct", [x, w, np.array([2, 2, 5], np.int32)], products)
    yield Case("RequireTrue", [values, np.array([True])], values)
    yield Misuse("RequireTrue", [values, fixed(np.array(False))], "out of range")


def cases():
    yield from formulas()
    yield from positions()
