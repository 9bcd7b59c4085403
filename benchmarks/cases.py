"""The composite suite: each case as a graph, and as the PyTorch function that it must match."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

EPSILON = 1e-5
NUMPY_DTYPES: dict[str, Any] = {"f32": np.float32, "f16": np.float16, "i8": np.int8}


@dataclass(frozen=True)
class Node:
    op: str
    operands: str  # Names, separated by blanks. Anything with a bracket is an .xir literal.
    results: str = "y"
    attrs: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Case:
    name: str
    inputs: dict[str, str]  # The axes of each: "r" for rows, "c" for columns, "1" for a size of 1.
    nodes: list[Node]
    reference: Callable[..., Any]
    moved: int  # Tensors of rows x columns that any implementation must read or write.
    positive: tuple[str, ...] = ()
    dtype: str | None = None  # If the case has only one.
    other_spellings: tuple[list[Node], ...] = ()  # ONNX Runtime is timed on its fastest.

    def shape(self, name: str, rows: int, columns: int) -> list[int]:
        return [{"r": rows, "c": columns, "1": 1}[axis] for axis in self.inputs[name]]

    def xir(self, rows: int, columns: int, dtype: str = "f32") -> str:
        def refs(names: str) -> str:
            return ", ".join(name if "[" in name else f"%{name}" for name in names.split())

        inputs = (f"%{x}: {self.dtype or dtype}{self.shape(x, rows, columns)}" for x in self.inputs)
        lines = ["xir 1", f"graph @main({', '.join(inputs)}) {{"]
        for node in self.nodes:
            attrs = ", ".join(f"{key} = {value}" for key, value in node.attrs.items())
            lines.append(f"  {refs(node.results)} = {node.op}({refs(node.operands)}) {{{attrs}}}")
        return "\n".join([*lines, f"  return {refs(self.nodes[-1].results)}", "}", ""])

    def arrays(self, rows: int, columns: int, dtype: str = "f32") -> dict[str, np.ndarray]:
        generator = np.random.default_rng(0)
        arrays = {}
        for name in self.inputs:
            values = generator.standard_normal(self.shape(name, rows, columns), dtype=np.float32)
            if name in self.positive:
                values[...] = np.abs(values) + 0.5
            values *= 20 if self.dtype == "i8" else 1
            arrays[name] = values.astype(NUMPY_DTYPES[self.dtype or dtype])
        return arrays


def layer_norm(x: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return F.layer_norm(x, scale.shape, scale, bias, EPSILON)


def adam(*tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
    w, m, v, g = tensors
    m, v = m.lerp(g, 0.125), v.lerp(g * g, 0.0625)
    return w - 0.01 * (1 - 0.75) ** 0.5 / (1 - 0.5) * m / (v.sqrt() + 1e-8), m, v


def layer_norm_gradient(*tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
    dy, x, scale, mean, rstd = tensors
    backward = torch.ops.aten.native_layer_norm_backward
    return tuple(backward(dy, x, scale.shape, mean, rstd, scale, scale, [True] * 3))


def quantized_add(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    total = (a.float() - 1) * 0.5 + (b.float() - 3) * 0.25
    return (total.round() - 8).clamp(-128, 127).to(torch.int8)


NORM = {"x": "rc", "scale": "c", "bias": "c"}
WITH_EPSILON = {"epsilon": EPSILON}

# The seven that the targets are stated for.
COMPOSITES = [
    Case("softmax", {"x": "rc"}, [Node("onnx.Softmax", "x")], lambda x: x.softmax(-1), 2),
    Case(
        "log-softmax", {"x": "rc"}, [Node("onnx.LogSoftmax", "x")], lambda x: x.log_softmax(-1), 2
    ),
    Case("LayerNorm", NORM, [Node("onnx.LayerNormalization", "x scale bias")], layer_norm, 2),
    Case(
        "RMSNorm",
        {"x": "rc", "scale": "c"},
        [Node("onnx.RMSNormalization", "x scale")],
        lambda x, scale: F.rms_norm(x, scale.shape, scale, EPSILON),
        2,
    ),
    Case("GELU", {"x": "rc"}, [Node("onnx.Gelu", "x")], F.gelu, 2),
    Case(
        "residual + LayerNorm",
        {"skip": "rc", **NORM},
        [Node("com.microsoft.SkipLayerNormalization", "x skip scale bias", attrs=WITH_EPSILON)],
        lambda skip, x, scale, bias: layer_norm(x + skip, scale, bias),
        3,
        other_spellings=(
            [Node("onnx.Add", "x skip", "sum"), Node("onnx.LayerNormalization", "sum scale bias")],
        ),
    ),
    Case(
        "SwiGLU",
        {"gate": "rc", "up": "rc"},
        [
            Node("onnx.Sigmoid", "gate", "sigmoid"),
            Node("onnx.Mul", "gate sigmoid", "silu"),
            Node("onnx.Mul", "silu up"),
        ],
        lambda gate, up: F.silu(gate) * up,
        3,
        other_spellings=(
            [
                Node("com.microsoft.QuickGelu", "gate", "silu", {"alpha": 1.0}),
                Node("onnx.Mul", "silu up"),
            ],
        ),
    ),
]

ADAM_SCALARS = " ".join(f"f32[]({x})" for x in (0.01, 0.875, 0.9375, 1e-8, 0.5, 0.75))
QUANTIZATION = "f32[](0.5) i32[](1) f32[](0.25) i32[](3) f32[](1.0) i32[](-8)"

OTHERS = [
    Case(
        "softmax, leading axis",
        {"x": "rc"},
        [Node("onnx.Softmax", "x", attrs={"axis": 0})],
        lambda x: x.softmax(0),
        2,
    ),
    Case("transpose", {"x": "rc"}, [Node("onnx.Transpose", "x")], lambda x: x.T.contiguous(), 2),
    Case(
        "Adam step",
        dict.fromkeys("wmvg", "rc"),
        [Node("AdamStep", f"w m v g {ADAM_SCALARS}", "w2 m2 v2")],
        adam,
        7,
        positive=("v",),
        dtype="f32",
    ),
    Case(
        "LayerNorm gradient",
        {"dy": "rc", "x": "rc", "scale": "c", "mean": "r1", "rstd": "r1"},
        [Node("LayerNormGrad", "dy x scale mean rstd", "dx dscale dbias")],
        layer_norm_gradient,
        3,
        dtype="f32",
    ),
    Case(
        "q8ta_add",
        {"a": "rc", "b": "rc"},
        [Node("et_vk.q8ta_add", f"a b {QUANTIZATION}")],
        quantized_add,
        3,
        dtype="i8",
    ),
]
