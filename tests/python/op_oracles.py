"""Cases whose expected values come from PyTorch or from ONNX's own implementations."""

import functools
import warnings

import numpy as np
import onnx.reference
from op_harness import Case, arrays_of, f32, f64

import onnx


@functools.cache
def load_torch():
    # Debian's PyTorch predates NumPy 2 and warns of it, so arrays cross over as lists.
    with warnings.catch_warnings(action="ignore"):
        import torch

        torch.set_num_threads(1)
        torch.zeros(1)
    return torch


def _to_torch(array):
    if array is None:
        return None
    torch = load_torch()
    return torch.tensor(array.tolist(), dtype=getattr(torch, array.dtype.name)).reshape(array.shape)


def _from_torch(tensor):
    dtype = str(tensor.dtype).removeprefix("torch.")
    return np.array(tensor.tolist(), dtype=dtype).reshape(tuple(tensor.shape))


def in_torch(function):
    """Makes a function of PyTorch tensors one of arrays. It returns a tuple."""

    def on_arrays(*arrays):
        results = function(*map(_to_torch, arrays))
        return tuple(map(_from_torch, results if isinstance(results, tuple | list) else [results]))

    return on_arrays


def torch_case(op, operands, function, /, **attrs):
    """`function` gets the operands as they are, so PyTorch also decides the results' dtypes."""
    return Case(op, operands, in_torch(function)(*arrays_of(operands)), **attrs)


def aten_case(name, operands, /, **attrs):
    """For an op whose operands and attributes are those of the PyTorch function of its name."""
    torch = load_torch()
    function = getattr(torch, name, None) or getattr(torch.nn.functional, name)
    return torch_case(f"aten.{name}", operands, functools.partial(function, **attrs), **attrs)


def gradients(function, dy, *arrays):
    """The gradient of `function` for each of `arrays`, by PyTorch's autograd in f64."""

    def backward(dy, *tensors):
        leaves = [tensor.requires_grad_() for tensor in tensors]
        return load_torch().autograd.grad(function(*leaves), leaves, dy)

    return in_torch(backward)(*(array.astype(f64) for array in (dy, *arrays)))


def _onnx_attribute(value):
    if isinstance(value, np.dtype | type):
        return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(value))
    if isinstance(value, list | tuple):
        return [_onnx_attribute(item) for item in value]
    return float(f32.type(value)) if isinstance(value, float) else value


def _onnx_model(op, feeds, names, results, opset, attrs):
    helper = onnx.helper
    domain, _, op_type = op.removeprefix("onnx").rpartition(".")
    outputs = [f"y{i}" for i in range(results)]
    attrs = {
        name: onnx.numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        for name, value in attrs.items()
    }
    graph = helper.make_graph(
        [helper.make_node(op_type, names, outputs, domain=domain, **attrs)],
        op_type,
        [
            helper.make_tensor_value_info(name, _onnx_attribute(array.dtype), array.shape)
            for name, array in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
    )
    opsets = [helper.make_opsetid("", opset)] + ([helper.make_opsetid(domain, 1)] if domain else [])
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def onnx_case(op, operands, /, *, opset=23, results=1, runtime=False, **attrs):
    """Runs the node in `onnx.reference`, or with `runtime` in ONNX Runtime."""
    arrays = arrays_of(operands)
    names = ["" if array is None else f"x{i}" for i, array in enumerate(arrays)]
    feeds = {name: array for name, array in zip(names, arrays, strict=True) if name}
    attrs = {name: _onnx_attribute(value) for name, value in attrs.items()}
    model = _onnx_model(op, feeds, names, results, opset, attrs)
    if runtime:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    else:
        session = onnx.reference.ReferenceEvaluator(model)
    if op.startswith("onnx."):
        attrs["opset"] = opset
    return Case(op, operands, tuple(session.run(None, feeds)), **attrs)
