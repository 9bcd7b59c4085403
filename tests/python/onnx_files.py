"""Makes small ONNX models, exports through the program, and runs the result in ONNX Runtime."""

import numpy as np
import onnxruntime
from harness import expander, write_model

import onnx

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


def session_for(model):
    """Without optimisations, so that what runs is what was written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def run_session(session, inputs):
    names = [each.name for each in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=True)))


def run_in_ort(model, *inputs):
    return run_session(session_for(model), inputs)


def assert_same(actual, expected, rtol=1e-5, atol=1e-6):
    assert len(actual) == len(expected)
    for got, want in zip(actual, map(np.asarray, expected), strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if got.dtype.kind == "f":
            np.testing.assert_allclose(got, want, rtol=rtol, atol=atol)
        else:
            np.testing.assert_array_equal(got, want)
