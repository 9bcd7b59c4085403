"""Rearranging, indexing, quantisation, Einsum and Det, against NumPy and PyTorch."""

import ml_dtypes
import numpy as np
from op_harness import Case, Misuse, bools, f16, f32, f64, fixed, floats, i8, i64, ints, u8, u16
from op_oracles import load_torch, onnx_case, torch_case


def rearranging():
    x = floats(2, 5)
    yield Case("Split", [x], np.split(x, [2, 2], axis=1), axis=-1, sizes=[2, 0, 3])
    yield Misuse("Split", [x], "do not add up", axis=1, sizes=[2, 2])
    yield Misuse("Split", [x], "must not be negative", axis=1, sizes=[6, -1])
    for repeats in ([2, 1, 3], [2], [0, 1]):
        yield Case("Tile", [x], np.tile(x, repeats), repeats=repeats)
    yield Misuse("Tile", [x], "must not be negative", repeats=[-1, 1])

    image, functional = floats(2, 8, 4, 6), load_torch().nn.functional
    as_torch = {"block": 2, "mode": "CRD"}
    yield torch_case("DepthToSpace", [image], lambda x: functional.pixel_shuffle(x, 2), **as_torch)
    yield torch_case(
        "SpaceToDepth", [image], lambda x: functional.pixel_unshuffle(x, 2), **as_torch
    )
    yield Misuse("DepthToSpace", [image], "multiple of 9", block=3)
    yield Misuse("SpaceToDepth", [image], "mode must be one of", block=2, mode="RDC")

    # The padding is wider than the tensor, so reflection and wrapping go round more than once.
    for mode in ("edge", "reflect", "wrap"):
        padded = np.pad(x[:, 1:], [(3, 1), (0, 9)], mode)
        yield Case("PadWithSelf", [x], padded, before=[3, -1], after=[1, 9], mode=mode)
    one = floats(1)
    yield Case("PadWithSelf", [one], np.tile(one, 4), before=[1], after=[2], mode="reflect")
    yield Misuse("PadWithSelf", [floats(0)], "no element", before=[1], after=[0], mode="edge")

    stack = ints(2, 3, 4)
    yield Case("Trilu", [stack], np.triu(stack, 1), k=1)
    yield Misuse("Trilu", [floats(3)], "rank 2 or more")


def indexing():
    x, picks = floats(3, 4, 5), ints(2, 6, 5, low=-4, high=4, dtype=i64)
    yield Case("GatherElements", [x, picks], np.take_along_axis(x[:2], picks, 1), axis=-2)
    yield Misuse("GatherElements", [x, picks], "reach past", axis=0)
    yield Misuse("GatherElements", [x, ints(2)], "rank 3", axis=0)
    points = ints(3, 2, 2, low=-4, high=4)
    in_batches = x[np.arange(3)[:, None], points[..., 0], points[..., 1]]
    yield Case("GatherND", [x, points], in_batches, batch_dims=1)
    yield Misuse("GatherND", [x, points], "address 4 axes", batch_dims=2)
    places, updates = ints(2, 6, 5, low=0, high=4, dtype=i64), floats(2, 6, 5)
    yield torch_case(
        "ScatterElements",
        [x, places, updates],
        lambda x, places, updates: x.scatter_add(1, places, updates),
        axis=1,
        combine="add",
    )

    classes = np.array([2, 0, -1, 3], i64)
    hot = np.array([[-1, 5, -1, -1], [-1, -1, -1, -1], [5, -1, -1, -1]], f32)
    yield Case("OneHot", [classes, -1.0, 5.0], hot, depth=3, axis=0)

    ties = np.array([[1, 7, 7, 0], [4, 4, 4, 9]], f32)
    order = np.array([[1, 2, 0], [3, 0, 1]])
    yield Case("TopK", [ties], (np.take_along_axis(ties, order, 1), order), k=3)
    yield Misuse("TopK", [ties], "cannot take 5", k=5)
    for mask in (bools(2, 3, 4), np.zeros((2, 3), f32)):
        yield Case("NonZero", [mask], np.argwhere(mask))

    columns = ints(3, 12, low=0, high=2)
    values, first, inverse, counts = np.unique(columns, True, True, True, axis=1)
    yield Case("Unique", [columns], (values, first, inverse.ravel(), counts), axis=1)


def quantization():
    x = np.array([-1e30, -64.5, -0.25, 0.25, 0.75, 61.5, 62.5, np.inf], f32)
    steps = np.array([-128, -126, 3, 3, 5, 126, 127, 127], i8)
    yield Case("Quantize", [x, 0.5, i8.type(3)], steps, dtype=i8)
    # Neither the zero point nor the sum is a value of f16.
    halves = np.array([1, 2, 60000], f16)
    words = np.array([40002, 40003, 65535], u16)
    yield Case("Quantize", [halves, f16.type(1), u16.type(40001)], words, dtype=u16)
    yield Case("Dequantize", [words[:2], f16.type(1), u16.type(40001)], halves[:2])
    yield Misuse("Quantize", [ints(2), 1], "expected a float", dtype=i8)

    e4m3 = ml_dtypes.float8_e4m3fn
    yield Case("SaturatingCast", [x], np.clip(x, -448, 448).astype(e4m3), dtype=e4m3)
    yield Misuse("SaturatingCast", [x], "at most 8 bits", dtype=f16)

    e8m0 = ml_dtypes.float8_e8m0fnu
    sizes = np.array([0.3, 1, 1.4, 3, 3e38, np.inf], f32)
    exponents = {
        "up": [-1, 0, 1, 2, 127, 127],
        "down": [-2, 0, 0, 1, 127, 127],
        "nearest": [-2, 0, 0, 2, 127, 127],
    }
    for mode, expected in exponents.items():
        yield Case("CastToExponent", [sizes], np.exp2(expected).astype(e8m0), round_mode=mode)
    unsaturated = np.array([0.5, 1, 2, 4, np.nan, np.nan]).astype(e8m0)
    yield Case("CastToExponent", [sizes], unsaturated, saturate=False)

    spread = np.array([-1, 0.5, 4.1], f32)
    bytes_ = (np.array([0, 75, 255], u8), f32.type(0.02), u8.type(50))
    yield Case("QuantizeToOwnRange", [spread], bytes_)
    yield onnx_case("onnx.DynamicQuantizeLinear", [np.zeros(3, f32)], results=3, runtime=True)


def einsum():
    shapes_by_equation = {
        "...ij, ...jk": [(2, 1, 3, 4), (5, 4, 2)],
        "iij,kj,kl->li": [(3, 3, 4), (2, 4), (2, 5)],
        "Ba,b": [(2, 3), (4,)],
        "ij,ij->i": [(3, 4), (3, 1)],
        "i...i": [(3, 2, 3)],
        ",ij->j": [(), (2, 3)],
    }
    for equation, shapes in shapes_by_equation.items():
        operands = [ints(*shape).astype(f32) for shape in shapes]
        yield Case("Einsum", operands, np.einsum(equation, *operands), equation=equation)
    rules = {
        "ij,jk": "2 subscripts for 1 operands",
        "ijk": "does not fit",
        "i1": "takes letters",
        "ij->k": "in no operand",
        "ij->ii": "repeats label i",
        "ii": "the label i has size 2",
    }
    for equation, rule in rules.items():
        yield Misuse("Einsum", [floats(2, 3)], rule, equation=equation)


def determinant():
    yield Case("Det", [floats(2, 3, 5, 5, dtype=f64)], np.linalg.det)
    needs_a_swap, singular = [[0, 2], [3, 0]], [[0, 1], [0, 2]]
    yield Case("Det", [np.array([needs_a_swap, singular], f32)], np.array([-6, 0], f32))
    yield Case("Det", [fixed(floats(0, 0))], f32.type(1))
    yield Misuse("Det", [floats(2, 3)], "square")


def cases():
    for group in (rearranging, indexing, quantization, einsum, determinant):
        yield from group()
