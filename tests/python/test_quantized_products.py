"""Products of bytes are exact, and narrow weights stay narrow, at each level of instructions."""

import json

import harness
import ml_dtypes
import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_files import run_in_ort

import onnx
from onnx import helper

U8, I8, F16, F32 = np.uint8, np.int8, np.float16, np.float32
rng = np.random.default_rng(0)


def codes(dtype, *shape):
    """A third of them at the ends of their range, where 16-bit sums of products would saturate."""
    low, high = ml_dtypes.iinfo(dtype).min, ml_dtypes.iinfo(dtype).max
    reach = (high - low) // 4
    return rng.integers(low - reach, high + reach + 1, shape).clip(low, high).astype(dtype)


def normal(dtype, *shape):
    return rng.normal(size=shape).astype(dtype)


def scales(*shape):
    return rng.uniform(0.001, 0.01, shape).astype(F32)


class Case:
    """`nodes` holds (op, operands, result, attributes). Each input lists its values for each run,
    and the sizes in which those differ are symbolic."""

    def __init__(self, nodes, inputs, weights, tolerance=2e-5):
        self.runs = [list(run) for run in zip(*inputs.values(), strict=True)]
        self.weights, self.tolerance = weights, tolerance
        self.nodes = [helper.make_node(op, x.split(","), [y], **more) for op, x, y, more in nodes]
        self.inputs = []
        for name, arrays in inputs.items():
            sizes = enumerate(zip(*(array.shape for array in arrays), strict=True))
            shape = [each[0] if len(set(each)) == 1 else f"size_{each[-1]}" for _, each in sizes]
            dtype = helper.np_dtype_to_tensor_dtype(arrays[0].dtype)
            self.inputs.append(helper.make_tensor_value_info(name, dtype, shape))

    def model(self):
        weights = [onnx.numpy_helper.from_array(np.asarray(x), n) for n, x in self.weights.items()]
        graph = helper.make_graph(self.nodes, "g", self.inputs, [], weights)
        graph.output.add(name="y")
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def expected(self, run):
        """Not from ONNX Runtime where there is a choice: its products of bytes saturate."""
        if self.nodes[0].domain:
            return run_in_ort(self.model(), *run)
        feeds = {info.name: x for info, x in zip(self.inputs, run, strict=True)}
        return ReferenceEvaluator(self.model()).run(None, feeds)


def integer_product(a, b, rows, depth, columns, zeros=True):
    weights = {"b": codes(b, depth, columns)}
    if zeros:
        weights |= {"za": codes(a), "zb": codes(b, columns)}
    node = ("MatMulInteger", ",".join(["a", *weights]), "y", {})
    return Case([node], {"a": [codes(a, m, depth) for m in rows]}, weights, 0)


def integer_convolution(x, w, **attributes):
    weights = {"w": w, "zx": codes(x.dtype), "zw": codes(w.dtype)}
    return Case([("ConvInteger", "x,w,zx,zw", "y", attributes)], {"x": [x]}, weights, 0)


def dequantized(last, x, w, axis, **attributes):
    """Both operands of the op `last`, with a scale for each index of the weight's `axis`."""
    nodes = [
        ("DequantizeLinear", "x,sx,zx", "a", {}),
        ("DequantizeLinear", "w,sw,zw", "b", {"axis": axis}),
        (last, "a,b", "y", attributes),
    ]
    weights = {"w": w, "sx": scales(), "zx": codes(x.dtype), "sw": scales(w.shape[axis])}
    return Case(nodes, {"x": [x]}, weights | {"zw": codes(w.dtype, w.shape[axis])})


def n_bits(bits, block, rows, depth, columns, zeros, dtype=F32):
    blocks = -(-depth // block)
    weights = {"w": codes(U8, columns, blocks, block * bits // 8)}
    weights["s"] = scales(columns, blocks).astype(dtype)
    if zeros:
        weights["z"] = codes(U8, columns, -(-blocks * bits // 8))
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    node = ("MatMulNBits", ",".join(["x", *weights]), "y", sizes | {"domain": "com.microsoft"})
    inputs = {"x": [normal(dtype, m, depth) for m in rows]}
    return Case([node], inputs, weights, 2e-5 if dtype == F32 else 3e-3)


def widened(weights, xs, last=("MatMul", "x,b", "y", {}), **attributes):
    """A float `x`, and a weight that is cast, or dequantised if it comes with a scale."""
    first = ("DequantizeLinear", ",".join(weights), "b", attributes)
    if len(weights) == 1:
        first = ("Cast", "w", "b", {"to": onnx.TensorProto.FLOAT})
    return Case([first, last], {"x": xs}, weights)


def rows_of(depth, *counts):
    return [normal(F32, count, depth) for count in counts]


BYTES = {
    "u8 by i8": integer_product(U8, I8, [1, 15], 68, 128, zeros=False),
    "padded groups": integer_convolution(
        codes(U8, 2, 16, 7, 6), codes(U8, 40, 8, 3, 3), group=2, pads=[1, 0, 2, 1]
    ),
    "i8 by u8, long": integer_product(I8, U8, [7], 3101, 45),
    "dequantised convolution": dequantized(
        "Conv", codes(U8, 1, 3, 12, 12), codes(I8, 20, 3, 7, 7), 0, strides=[2, 2], pads=[3] * 4
    ),
    "no constant": Case(
        [("MatMulInteger", "a,b,za", "y", {})],
        {"a": [codes(U8, 2, 9, k) for k in (0, 3, 22)],
         "b": [codes(I8, 2, k, 19) for k in (0, 3, 22)],
         "za": [codes(U8, 2, 9, 1)] * 3}, {}, 0,
    ),
    "dequantised and transposed": dequantized(
        "Gemm", codes(I8, 30, 5), codes(I8, 21, 30), 0, transA=1, transB=1
    ),
    "scales along the sum": dequantized("MatMul", codes(U8, 3, 256), codes(I8, 256, 70), 0),
}  # fmt: skip

# Large enough for a GPU's tiles. An operand lies in words, is packed once, or is joined when read.
TILED = {
    "words by a packed weight": integer_product(U8, I8, [9, 70], 132, 72),
    "an odd depth": integer_product(I8, U8, [33], 67, 45),
    "two inputs": Case(
        [("MatMulInteger", "a,b", "y", {})],
        {"a": [codes(U8, 2, 20, k) for k in (0, 3, 70)],
         "b": [codes(I8, 2, k, 36) for k in (0, 3, 70)]}, {}, 0,
    ),
    "words by words": dequantized("Gemm", codes(U8, 40, 64), codes(I8, 24, 64), 0, transB=1),
    "padded with a zero point": Case(
        [("ConvInteger", "x,w,zx,zw", "y", {"pads": [1, 0, 2, 1]})],
        {"x": [codes(U8, 1, 6, 12, 11)]},
        {"w": codes(I8, 16, 6, 3, 3), "zx": U8(77), "zw": I8(-9)}, 0,
    ),
    "padded with the code 0": Case(
        [("ConvInteger", "x,w", "y", {"pads": [1] * 4})],
        {"x": [codes(U8, 1, 8, 9, 7)]}, {"w": codes(I8, 12, 8, 3, 3)}, 0,
    ),
}  # fmt: skip

NARROW = {
    "4 bits": n_bits(4, 32, [1, 2, 9], 1056, 93, zeros=False),
    "int4 in short blocks": widened(
        {"w": codes(ml_dtypes.int4, 201, 128), "s": scales(7, 128)}, rows_of(201, 1, 8),
        axis=0, block_size=32,
    ),
    "f16": widened({"w": normal(F16, 808, 64)}, rows_of(808, 1, 7)),
    "4 bits, zero points, a short block": n_bits(4, 128, [3], 576, 64, zeros=True),
    "2 bits": n_bits(2, 16, [1], 256, 128, zeros=False),
    "4 bits of f16": n_bits(4, 32, [1], 256, 64, zeros=True, dtype=F16),
    "bf16 first": widened(
        {"w": normal(ml_dtypes.bfloat16, 128, 131)}, rows_of(1, 131), ("MatMul", "b,x", "y", {})
    ),
    "u8 filters": widened(
        {"w": codes(U8, 64, 32, 3, 3), "s": scales(64), "z": codes(U8, 64)},
        [normal(F32, 1, 32, 4, 5)], ("Conv", "x,b", "y", {"pads": [1] * 4}), axis=0,
    ),
    "f8": widened({"w": normal(ml_dtypes.float8_e4m3fn, 256, 64), "s": scales()}, rows_of(256, 2)),
}  # fmt: skip


def check(folder, names, backend):
    cases = harness.Cases(folder)
    for name in names:
        case = (BYTES | TILED | NARROW)[name]
        data = [(run, case.expected(run)) for run in case.runs]
        largest = max(float(np.abs(outputs[0]).max()) for _, outputs in data)
        bound = case.tolerance * largest
        cases.add(name, case.model(), *data[0], rtol=0, atol=bound, more_data=data[1:])
    cases.assert_pass(backend)


def some(cases):
    return list(cases)[: None if harness.EVERYTHING else 2]


def test_on_the_host(tmp_path):
    check(tmp_path, BYTES | NARROW, "cpu")


@pytest.mark.parametrize("level", ["avx2", "portable"])
def test_on_lower_levels(tmp_path, monkeypatch, level):
    monkeypatch.setenv("EXPANDER_CPU_ISA", level)
    check(tmp_path, some(BYTES) + some(NARROW), "cpu")


@pytest.mark.parametrize(
    "backend", [name for name in harness.BACKENDS if name in ("vulkan", "metal")]
)
def test_on_gpus(tmp_path, backend):
    check(tmp_path, some(BYTES) + some(NARROW), backend)


@pytest.mark.parametrize("backend", [name for name in harness.BACKENDS if name == "vulkan"])
def test_in_a_gpus_tiles(tmp_path, backend):
    check(tmp_path, TILED, backend)


@pytest.mark.parametrize("name", TILED)
def test_a_gpu_takes_four_terms_at_once_only_if_it_can(tmp_path, name):
    model = harness.write_model(tmp_path, TILED[name].model())
    for can in (False, True):
        options = ["--backend", "vulkan", "--limits", f"shaderIntegerDotProduct={can:d}"]
        loops = harness.expander("emit", model, *options, "--print", "loops").stdout
        assert ("dot_bytes" in loops) == can


@pytest.mark.parametrize("name", NARROW)
def test_a_run_reads_no_widened_weight(tmp_path, name):
    case = NARROW[name]
    harness.expander("emit", harness.write_model(tmp_path, case.model()), "-o", tmp_path / "out")
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    (segment,) = manifest["segments"]
    once = {use["buffer"] for x in segment["launches"] if x["once"] for use in x["buffers"]}
    read = {use["buffer"] for x in segment["launches"] if not x["once"] for use in x["buffers"]}
    kept = sum(manifest["buffers"][buffer]["bytes"] for buffer in once & read)
    stored = sum(tensor.ByteSize() for tensor in case.model().graph.initializer)
    # Panels are padded, and so are short blocks.
    assert 0.9 * stored < kept < 1.25 * stored
