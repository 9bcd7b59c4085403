"""Runs emitted CPU kernels with a small runtime that knows nothing but the manifest."""

import ctypes
import json
import math
import re
import subprocess

import ml_dtypes
import numpy as np
import pytest
from harness import ROOT, SHARED, expander, needs_shared, write_model

import onnx

OPERATORS = {
    "+": lambda *terms: sum(terms),
    "*": lambda *factors: math.prod(factors),
    "//": lambda a, b: a // b if b else 0,
    "%": lambda a, b: a % b if b else a,
    "min": min,
    "max": max,
    "bcast": lambda a, b: b if a == 1 else a,
}


def dtype_named(name):
    special = {"bool": np.bool_, "bf16": ml_dtypes.bfloat16}
    return np.dtype(special.get(name) or f"{name[0]}{int(name[1:]) // 8}")


def aligned_bytes(count):
    block = np.zeros(count + 64, np.uint8)
    return block[-block.ctypes.data % 64 :][:count]


class ManifestRuntime:
    def __init__(self, folder):
        self.folder = folder
        self.manifest = json.loads((folder / "manifest.json").read_text())
        self.buffers = self.manifest["buffers"]
        self.kernels = {}
        self.symbols = {}
        self.memory = {}
        for number, buffer in enumerate(self.buffers):
            if place := buffer.get("contents"):
                self.memory[number] = np.fromfile(
                    folder / place["file"], np.uint8, buffer["bytes"], offset=place["offset"]
                )

    def run(self, inputs):
        self.put_all([each["buffer"] for each in self.manifest["inputs"]], inputs)
        self.run_segments(self.manifest["segments"])
        results = self.manifest["outputs"] + self.manifest["updates"]
        return [self.get(each["buffer"]) for each in results]

    def size(self, expression):
        if isinstance(expression, list):
            return OPERATORS[expression[0]](*map(self.size, expression[1:]))
        return self.symbols[expression] if isinstance(expression, str) else expression

    def get(self, number):
        buffer = self.buffers[number]
        shape = [self.size(size) for size in buffer["shape"]]
        raw = self.memory[number] if math.prod(shape) else aligned_bytes(0)
        return raw.view(dtype_named(buffer["dtype"])).reshape(shape).copy()

    def put_all(self, numbers, arrays):
        for number, array in zip(numbers, arrays, strict=True):
            for size, actual in zip(self.buffers[number]["shape"], array.shape, strict=True):
                if isinstance(size, str):
                    self.symbols[size] = actual
            self.memory[number] = array.flatten().view(np.uint8)

    def kernel(self, name):
        if name not in self.kernels:
            convention, library = self.manifest["convention"], self.folder / f"{name}.so"
            command = ["cc", *convention["flags"], "-O0", self.folder / name, "-o", library, "-lm"]
            subprocess.run(command, check=True)
            self.kernels[name] = ctypes.CDLL(library)[convention["entry"]]
        return self.kernels[name]

    def launch(self, launch):
        numbers = [argument["buffer"] for argument in launch["buffers"]]
        for number in numbers:
            count = self.size(self.buffers[number]["bytes"])
            if number not in self.memory or self.memory[number].size != count:
                self.memory[number] = aligned_bytes(count)
        if (items := self.size(launch["grid"][0])) == 0:
            return
        addresses = np.array([self.memory[number].ctypes.data for number in numbers], np.uintp)
        sizes = np.array([self.size(size) for size in launch["sizes"]], np.int64)
        scratch, fault = aligned_bytes(self.size(launch["scratch_bytes"])), np.zeros(2, np.int64)
        work = ctypes.c_int64(0), ctypes.c_int64(items)
        self.kernel(launch["kernel"])(
            addresses.ctypes, sizes.ctypes, *work, scratch.ctypes, fault.ctypes
        )
        if fault[0]:
            check = launch["checks"][fault[0] - 1]
            raise IndexError(f"{fault[1]} of {self.size(check['size'])}")

    def run_segments(self, segments):
        for segment in segments:
            for launch in segment["launches"]:
                self.launch(launch)
            if step := segment.get("then"):
                results = getattr(self, f"do_{step['op']}")(step, *map(self.get, step["operands"]))
                self.put_all(step.get("results", []), results)

    def run_block(self, block, arguments=()):
        self.put_all(block["arguments"], arguments)
        self.run_segments(block["segments"])
        return [self.get(number) for number in block["results"]]

    def do_ReadSizes(self, step, sizes):
        self.symbols.update(zip(step["symbols"], sizes.ravel().tolist(), strict=True))
        return []

    def do_ArgSort(self, step, x):
        return [np.argsort(-x if step["descending"] else x, step["axis"], kind="stable")]

    def do_If(self, step, condition):
        return self.run_block(step["then_branch" if condition.item() else "else_branch"])

    def do_Loop(self, step, limit, condition, *carried):
        trips = []
        while len(trips) < limit.item() and condition.item():
            trip = np.array(len(trips), np.int64)
            condition, *rest = self.run_block(step["body"], [trip, condition, *carried])
            carried = rest[: len(carried)]
            trips.append(rest[len(carried) :])
        return [*carried, *(np.stack(slices) for slices in zip(*trips, strict=True))]


def emit(folder, model, *options):
    path = write_model(folder, model) if isinstance(model, str) else model
    expander("emit", path, "-o", folder / "out", *options)
    return folder / "out"


def test_sizes_read_from_data_and_a_sort(tmp_path):
    model = """graph @main(%x: f32[n], %k: i64[1]) {
      %values, %indices = onnx.TopK(%x, %k)
      return %values, %indices
    }"""
    runtime = ManifestRuntime(emit(tmp_path, model))
    for x, k in ([3, 9, 4, 7], 2), ([5, 1, 8], 3):
        values, indices = runtime.run([np.float32(x), np.int64([k])])
        assert values.tolist() == sorted(x, reverse=True)[:k]
        assert indices.tolist() == np.argsort(x)[::-1][:k].tolist()


def test_index_out_of_range_is_reported(tmp_path):
    model = "graph @main(%x: f32[n], %i: i64[2]) { %y = onnx.Gather(%x, %i) return %y }"
    runtime = ManifestRuntime(emit(tmp_path, model))
    assert runtime.run([np.float32([5, 6, 7]), np.int64([-1, 1])])[0].tolist() == [7, 6]
    with pytest.raises(IndexError, match="9 of 3"):
        runtime.run([np.float32([5, 6, 7]), np.int64([0, 9])])


@needs_shared
def test_model_with_weights_and_control_flow(tmp_path):
    case = SHARED / "models/greedy_loop"
    runtime = ManifestRuntime(emit(tmp_path, case / "model.onnx"))
    tolerance = json.loads((case / "data.json").read_text())
    for data in sorted(case.glob("test_data_set_*")):
        inputs, expected = (
            [onnx.numpy_helper.to_array(onnx.load_tensor(p)) for p in sorted(data.glob(pattern))]
            for pattern in ("input_*", "output_*")
        )
        for actual, wanted in zip(runtime.run(inputs), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, tolerance["rtol"], tolerance["atol"])


@pytest.mark.parametrize("backend", ["cpu", "vulkan", "metal"])
def test_needs_no_device_or_compiler_and_writes_each_source_once(tmp_path, monkeypatch, backend):
    for variable in ("PATH", "VK_DRIVER_FILES", "VK_ICD_FILENAMES"):
        monkeypatch.setenv(variable, str(tmp_path / "nothing"))
    folder = emit(tmp_path, ROOT / "examples/transformer.xir", "--backend", backend)
    manifest = (folder / "manifest.json").read_text()
    assert json.loads(manifest)["backend"] == backend
    sources = {path.name: path.read_text() for path in folder.glob("kernel_*")}
    assert set(re.findall(r'"kernel": "(.*)"', manifest)) == set(sources)
    assert len(set(sources.values())) == len(sources) > 1


def test_interpreter_has_no_kernels(tmp_path):
    options = ("--backend", "interp", "-o", tmp_path)
    done = expander("emit", ROOT / "examples/softmax.xir", *options, status=1)
    assert "has no kernels" in done.stderr


@pytest.mark.parametrize("backend", ["cpu", "vulkan", "metal"])
def test_prints_each_level(tmp_path, backend):
    model = "graph @main(%x: f32[n, 64]) { %y = ReduceMax(%x) {axis = [1]} return %y }"
    path = write_model(tmp_path, model)

    def printed(level):
        return expander("emit", path, "--backend", backend, "--print", level).stdout

    assert "Fused(%x)" in printed("fused")
    assert "parallel ix0 < n\nreduced ix1 < 64\n" in printed("kernels")
    assert "global f32 b0[64*n]" in printed("loops")
    (source,) = emit(tmp_path, path, "--backend", backend).glob("kernel_*")
    assert printed("source") == f'// {source.stem} for "y"\n{source.read_text()}'
    assert "--output-dir or --print" in expander("emit", path, status=2).stderr
