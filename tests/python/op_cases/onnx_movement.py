"""ONNX ops that make, reshape, cut, pad and index tensors."""

import functools

import numpy as np
from op_harness import (
    Case,
    Misuse,
    Program,
    bools,
    f16,
    f32,
    fixed,
    floats,
    i32,
    i64,
    ints,
)
from op_oracles import onnx_case

LAST, BEFORE_FIRST = np.iinfo(i64).max, np.iinfo(i64).min


def given(*values):
    """Sizes that arrive only when the graph runs."""
    return fixed(np.array(values, i64))


def creation():
    x = floats(2, 3, 4)
    yield onnx_case("onnx.Constant", [], value=ints(2, 2))
    yield onnx_case("onnx.Constant", [], value_float=0.1)
    yield onnx_case("onnx.Constant", [], value_ints=[3])
    yield Misuse("onnx.Constant", [], "one value attribute", value_int=1, value_float=1.0)
    yield Misuse("onnx.Constant", [], "strings", value_string="a")
    yield onnx_case("onnx.ConstantOfShape", [given(2, 3)], value=np.array([7], i32))
    yield onnx_case("onnx.EyeLike", [ints(3, 4)], k=-1, dtype=f32)
    yield onnx_case("onnx.Range", [i32.type(10), i32.type(3), i32.type(-3)])
    yield onnx_case("onnx.Range", [f32.type(1), f32.type(2.1), 0.25])
    for bounds in [(0, 1, 0.01), (0.1, 0.7, 0.1), (0.3, 3.1, 0.1), (2.9, 0.2, -0.3), (1, 0, 0.1)]:
        for operands in (list(map(float, bounds)), list(map(f32.type, bounds))):
            yield onnx_case("onnx.Range", operands, runtime=True).within(atol=2e-6)
    yield onnx_case("onnx.Range", [5, i64.type(2), 1])
    steps = [f16.type(2040), f16.type(2060), f16.type(1)]
    yield Case("onnx.Range", steps, np.arange(2040, 2060).astype(f16))
    yield Misuse("onnx.Range", [0, 3, 0], "delta must not be 0")
    yield onnx_case("onnx.Shape", [x], start=-2, end=9)
    yield onnx_case("onnx.Size", [x])
    yield onnx_case("onnx.Identity", [x])
    yield onnx_case("onnx.Dropout", [x, 0.5, False], results=2)
    yield Case("onnx.Dropout", [x], (x, np.ones_like(x)), ratio=0.3, opset=7)
    yield onnx_case("onnx.Dropout", [x, f32.type(0.5), np.False_], results=2)
    yield onnx_case("onnx.Dropout", [x, f32.type(0), True], results=2)


def reshapes():
    x, padded = floats(2, 3, 4), floats(1, 3, 1)
    yield onnx_case("onnx.Reshape", [x, [0, -1, 2]])
    yield onnx_case("onnx.Reshape", [x, given(-1, 0, 2, 1, 1, 2, 1, 1)])
    yield onnx_case("onnx.Reshape", [floats(0, 3), given(3, 0)], allowzero=1)
    yield Misuse("onnx.Reshape", [x, [5, -1]], "cannot reshape")
    yield Misuse("onnx.Reshape", [x, [2, 3, 4, 0]], "copies axis 3")
    for axis in (-1, 3):
        yield onnx_case("onnx.Flatten", [x], axis=axis)
    yield onnx_case("onnx.Squeeze", [padded])
    yield onnx_case("onnx.Squeeze", [padded], axes=[-1], opset=11)
    yield Misuse("onnx.Squeeze", [padded, [1]], "must have size 1")
    yield onnx_case("onnx.Unsqueeze", [x, given(-1, 1)])
    yield Misuse("onnx.Unsqueeze", [x, [1, -4]], "repeat an axis")
    yield Misuse("onnx.Unsqueeze", [x], "axes is required")
    yield onnx_case("onnx.Transpose", [x])
    yield onnx_case("onnx.DepthToSpace", [floats(2, 8, 3, 5)], blocksize=2)
    yield onnx_case("onnx.SpaceToDepth", [floats(2, 3, 4, 6)], blocksize=2)
    yield onnx_case("onnx.Expand", [padded, given(2, 1, 1, 4)])
    yield onnx_case("onnx.Tile", [x, given(1, 2, 3)])
    yield Misuse("onnx.Tile", [x, [2]], "repeats needs an entry for each")
    yield onnx_case("onnx.Concat", [x, floats(2, 0, 4), x], axis=-2)

    as_exported = """
      %shape = onnx.Shape(%x0)
      %rows = onnx.Gather(%shape, i64[1](1))
      %wanted = onnx.Concat(i64[2](2, -1), %rows) {axis = 0}
      %keep = onnx.Equal(%wanted, i64[](-1))
      %sizes = onnx.Where(%keep, i64[](1), %wanted)
      %y = onnx.Expand(%x1, %sizes)
      return %y"""
    column = floats(5, 1)
    yield Program(as_exported, [x, column], np.broadcast_to(column, (2, 5, 3)))


def cutting():
    x = floats(2, 7)
    yield onnx_case("onnx.Split", [x], axis=1, num_outputs=3, results=3)
    yield onnx_case("onnx.Split", [x, given(3, 4)], axis=-1, results=2)
    yield onnx_case("onnx.Split", [x], opset=11, results=2)
    yield Misuse("onnx.Split", [x], "do not add up", axis=1, opset=13).with_results(2)
    yield Misuse("onnx.Split", [x, [3, 4]], "does not fit 1 outputs", axis=1)
    yield onnx_case("onnx.Slice", [x], starts=[-3], ends=[99], axes=[1], opset=9)
    yield onnx_case("onnx.Slice", [x, given(1, -2), given(LAST, BEFORE_FIRST), None, [1, -2]])
    yield onnx_case("onnx.Slice", [x, [-1], [LAST], [1], [-1]])
    yield onnx_case("onnx.Slice", [x, [-99], [BEFORE_FIRST], [1], [-1]], runtime=True)
    yield Misuse("onnx.Slice", [x, [0], [1], [0], [0]], "must not be 0")
    yield Misuse("onnx.Slice", [x, [0], [1, 1]], "ends needs an entry for each")


def padding():
    x = floats(3, 4)
    yield onnx_case("onnx.Pad", [x], pads=[1, 0, 0, 2], value=1.5, opset=7, runtime=True)
    yield onnx_case("onnx.Pad", [x, given(-1, 2), None, [-1]], runtime=True)
    yield onnx_case("onnx.Pad", [x, given(2, 0, 1, 3)], mode="reflect")
    yield Misuse("onnx.Pad", [x, [1, 1]], "two entries for each")
    yield Misuse("onnx.Pad", [x, [0, 0, 0, 0]], "mode must be one of", mode="mirror")
    yield onnx_case("onnx.CenterCropPad", [x, given(1, 6)], axes=[1, 0])


def indexing():
    x, picks = floats(3, 4), np.array([[-1, 0], [-4, 2], [1, 1]])
    points = np.array([[-1, -2], [0, 3], [2, 2]])
    yield onnx_case("onnx.Gather", [x, picks], axis=-1)
    yield onnx_case("onnx.GatherElements", [x, picks], axis=1, runtime=True)
    yield onnx_case("onnx.GatherND", [x, points])
    yield onnx_case("onnx.Compress", [x, np.array([False, True, True])], axis=1)
    yield onnx_case("onnx.Compress", [x, bools(9)])
    yield onnx_case("onnx.Compress", [x, bools(2, 3)], axis=1, runtime=True)
    yield onnx_case("onnx.ReverseSequence", [floats(4, 3, 2), np.array([4, 1, 3])])
    yield Misuse("onnx.ReverseSequence", [x, [1, 1, 1]], "in either order", batch_axis=0)

    yield onnx_case("onnx.Scatter", [x, picks[:2] % 4, floats(2, 2)], axis=1, opset=9, runtime=True)
    yield onnx_case("onnx.ScatterElements", [x, picks, floats(3, 2)], axis=1, reduction="max")
    yield onnx_case("onnx.ScatterND", [x, points, floats(3)], reduction="mul")
    yield Misuse("onnx.ScatterND", [x, points, floats(3)], "must be one of", reduction="median")
    cache = [floats(2, 3, 5, 4), floats(2, 3, 2, 4), np.array([4, 1])]
    yield onnx_case("onnx.TensorScatter", cache, mode="circular", opset=24)
    yield Misuse("onnx.TensorScatter", cache, "batch axis", axis=0)

    one_hot = [np.array([1, -1, 5], f32), f32.type(3), fixed(ints(2))]
    yield onnx_case("onnx.OneHot", one_hot, axis=0)
    yield Case("onnx.OneHot", [[-1, 0], 2, [0, 1]], np.array([[0, 0], [1, 0]]), opset=9)
    yield onnx_case("onnx.Trilu", [x, i64.type(-1)], upper=0)


def finding():
    x = ints(3, 8, low=0, high=4).astype(f32)
    yield onnx_case("onnx.TopK", [x], k=2, axis=0, opset=9, results=2, runtime=True)
    yield onnx_case("onnx.TopK", [x, given(3)], largest=0, results=2, runtime=True)
    yield onnx_case("onnx.NonZero", [x])
    yield onnx_case("onnx.Unique", [x], sorted=0, results=4, runtime=True)

    pool = {"pool_int64s": [0, 3, 1, 2, 2, 2, 0, 1, 0], "ngram_counts": [0, 2, 6]}
    pool |= {"min_gram_length": 1, "max_gram_length": 3, "max_skip_count": 2}
    grams = functools.partial(onnx_case, "onnx.TfIdfVectorizer", runtime=True, **pool)
    yield grams([x.astype(i32)], mode="TF", ngram_indexes=[5, 0, 2, 1, 3])
    weights = [0.5, 2.0, 3.0, 4.0, 5.0]
    yield grams([x[0].astype(i64)], mode="IDF", ngram_indexes=[0, 1, 2, 3, 4], weights=weights)
    yield Misuse(
        "onnx.TfIdfVectorizer", [[1]], "expected size 2", mode="TF", ngram_indexes=[0, 1], **pool
    )


def cases():
    for group in (creation, reshapes, cutting, padding, indexing, finding):
        yield from group()
