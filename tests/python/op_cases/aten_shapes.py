"""PyTorch's ops that make, rearrange or index tensors, against PyTorch."""

import numpy as np
from op_harness import Case, Misuse, bools, f64, fixed, floats, i32, ints, u8
from op_oracles import aten_case, load_torch, torch_case


def creation():
    torch = load_torch()
    for value in (True, 7, 2.5):
        yield aten_case("full", [], size=[2, 3], fill_value=value)
    yield Case("aten.full", [np.array(2), 3], np.full((2, 3), 2, i32), fill_value=2.7, dtype=i32)
    yield aten_case("full_like", [ints(2, 3)], fill_value=4.0)
    yield aten_case("arange", [], start=7, end=-3, step=-3)
    yield aten_case("arange", [], start=0.5, end=2, step=0.25)
    tenths = Case("aten.arange", [], lambda: np.arange(20) * 0.1 - 1, start=-1, end=1, step=0.1)
    yield tenths.within(atol=1e-12)
    yield torch_case("aten.arange", [np.array(5)], torch.arange)
    yield Case("aten.arange", [], np.arange(4, dtype=f64), end=4, dtype=f64)
    yield Misuse("aten.full", [], "fill_value does not fit u8", size=[2], fill_value=300, dtype=u8)
    yield Misuse("aten.full", [2], "both an operand and an attribute", size=[2], fill_value=0)
    yield Misuse("aten.arange", [], "step must lead from start to end", end=4, step=0)
    yield Misuse("aten.arange", [], "step must lead from start to end", end=4.0, step=-1)


def rearranging():
    torch = load_torch()
    x, thin = floats(2, 3, 4), floats(1, 3, 1)
    yield aten_case("permute", [x], dims=[-1, 0, 1])
    yield Case("aten.view", [x], x.reshape(4, 6), size=[4, -1])
    yield Case("aten.view", [x[:0]], x[:0].reshape(3, 0), size=[3, 0])
    yield Case("aten.view", [x, np.array(6), [2, -1]], x.reshape(6, 2, 2))
    yield torch_case("aten.expand", [thin], lambda x: x.expand(2, 4, -1, 5), size=[2, 4, -1, 5])
    yield torch_case("aten.expand", [thin, fixed([2, -1, 4])], lambda x, _: x.expand(2, -1, 4))
    yield aten_case("unsqueeze", [x], dim=-2)
    yield aten_case("squeeze", [thin])
    yield torch_case("aten.squeeze", [thin], lambda x: x.squeeze(-1).squeeze(1), dims=[1, -1])
    parts = [x, floats(0), ints(2, 1, 4)]
    yield torch_case("aten.cat", parts, lambda *parts: torch.cat(parts, 1), dim=1)
    yield aten_case("split_with_sizes", [x], split_sizes=[1, 0, 3], dim=-1)
    yield Case("aten.slice", [x], x[..., -3::2], dim=2, start=-3, end=2**63 - 1, step=2)
    yield Case("aten.slice", [x], x[2:1], start=2, end=1)
    yield Case("aten.slice", [x, np.array(1), np.array(-1)], x[:, 1:-1], dim=1)
    yield aten_case("pixel_shuffle", [floats(2, 1, 8, 2, 3)], upscale_factor=2)
    yield aten_case("constant_pad_nd", [x], pad=[1, 2, -1, 1], value=1.5)
    yield Misuse("aten.view", [x], "cannot reshape", size=[5, -1])
    yield Misuse("aten.expand", [x], "cannot broadcast", size=[2, 5, 4])
    yield Misuse("aten.slice", [x], "step must be positive", step=-1)
    yield Misuse("aten.split_with_sizes", [x], "do not add up", split_sizes=[1, 2])
    yield Misuse("aten.constant_pad_nd", [x], "a pair for each", pad=[1, 2, 3])


def indexing():
    torch = load_torch()
    x = floats(2, 3, 4, 5)
    yield aten_case("select", [x], dim=1, index=-2)
    yield torch_case(
        "aten.index_select", [x, np.array(2)], lambda x, i: x.index_select(2, i), dim=2
    )
    rows = np.array([[0, 3], [3, 1]])
    yield torch_case("aten.embedding", [x[0, 0], rows], torch.embedding, padding_idx=3)

    i, j = np.array([[1], [-2]]), np.array([0, -1, 2])
    for indices in ([None, j], [None, i, j], [i, None, j], [None, np.array(1), None, j]):
        yield torch_case("aten.index", [x, *indices], lambda x, *ix: torch.ops.aten.index(x, ix))
    yield Case("Index", [x, None, i, j], x[:, i, j])
    for indices, values in (([None, i[:1], j], floats(3, 1)), ([i, None, j], floats(2, 1, 3, 5))):
        y = x.copy()
        y[tuple(slice(None) if index is None else index for index in indices)] = values
        yield Case("aten.index_put", [x, *indices, values], y)
    yield Case("IndexPut", [x, values, *indices], y)
    for base, values in ((floats(4), floats(3)), (bools(4), bools(3))):
        operands = [base, np.array([1, 1, -1]), values]
        yield torch_case(
            "aten.index_put", operands, lambda x, i, v: x.index_put([i], v, True), accumulate=True
        )
    operands = [x[0, 0], np.array([[4, 0], [1, 2], [3, 0]]), floats(4, 3)]
    yield torch_case("aten.scatter", operands, lambda x, i, src: x.scatter(1, i, src), dim=1)

    yield Misuse("aten.select", [x], "index 3 is out of range", dim=1, index=3)
    yield Misuse("aten.index_select", [x, [-1]], "must not be negative", dim=0)
    yield Misuse("aten.embedding", [x[0, 0], -rows], "RequireNonNegativeIndex")
    yield Misuse("aten.index", [x, bools(2)], "must be signed integers")
    yield Misuse("aten.index", [x, None, i, j + 2], "out of range")
    yield Misuse("aten.index", [floats(3), j, j], "found 2 indices")


def cases():
    for group in (creation, rearranging, indexing):
        yield from group()
