"""Makes small ONNX models, exports through the program, and runs the result in ONNX Runtime."""

import copy

import numpy as np
import onnxruntime
from harness import expander, write_model

import onnx
from onnx import helper

onnxruntime.set_default_logger_severity(4)


def parse(text, opset=18, domains=()):
    """A model from ONNX's own text form, without its header."""
    imports = ", ".join([f'"" : {opset}', *(f'"{domain}" : 1' for domain in domains)])
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]>\n{text}")


def write_target(folder, ops):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "ops.target"
    path.write_text("\n".join(op if "." in op else f"onnx.{op}" for op in ops))
    return path


def export(folder, model, *options):
    """The checked result of `expand -o`. `model` is as for `write_model`, or a path."""
    source = model if hasattr(model, "suffix") else write_model(folder, model)
    path = folder / "exported.onnx"
    expander("expand", source, *options, "-o", path)
    onnx.checker.check_model(path, full_check=True)
    return onnx.load(path)


def nodes_in(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nodes_in(attribute.g)


def ops_in(model):
    return [node.op_type for node in nodes_in(model.graph)]


def opset_of(model):
    return next(entry.version for entry in model.opset_import if entry.domain == "")


def _is_exotic(dtype):
    """ONNX Runtime's Python interface cannot pass these, so they travel as f32."""
    return np.dtype(dtype).type.__module__ == "ml_dtypes"


def _passable(array):
    exotic = isinstance(array, np.ndarray) and _is_exotic(array.dtype)
    return array.astype(np.float32) if exotic else array


def _with_passable_signature(model):
    model = copy.deepcopy(model)
    graph = model.graph
    for infos in (graph.input, graph.output):
        for info in infos:
            code = info.type.tensor_type.elem_type
            if not code or not _is_exotic(helper.tensor_dtype_to_np_dtype(code)):
                continue
            inner, info.name = info.name, f"{info.name} {len(graph.node)} as f32"
            info.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
            if infos is graph.input:
                exact = {"saturate": 0} if "FLOAT8" in onnx.TensorProto.DataType.Name(code) else {}
                graph.node.insert(
                    0, helper.make_node("Cast", [info.name], [inner], to=code, **exact)
                )
            else:
                graph.node.append(helper.make_node("Cast", [inner], [info.name], to=1))
    return model


def runner_for(model):
    """Without optimisations, so that what runs is what was written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    model = _with_passable_signature(model)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [each.name for each in model.graph.input]
    return lambda inputs: session.run(None, dict(zip(names, map(_passable, inputs), strict=True)))


def run_in_ort(model, *inputs):
    return runner_for(model)(inputs)


def assert_same(actual, expected, rtol=1e-5, atol=1e-6):
    assert len(actual) == len(expected)
    for got, want in zip(
        *(map(_passable, map(np.asarray, each)) for each in (actual, expected)), strict=True
    ):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if got.dtype.kind == "f":
            np.testing.assert_allclose(got, want, rtol=rtol, atol=atol)
        else:
            np.testing.assert_array_equal(got, want)
