#!/usr/bin/env python3
"""Audits each plain formula in f32 and f16, and rewrites the table in docs/plain-formulas.md."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
EXPANDER = Path(os.environ.get("EXPANDER_BUILD_DIR", ROOT / "build")) / "bin" / "expander"
PAGE = ROOT / "docs" / "plain-formulas.md"
MARK = "<!-- scripts/document_plain_formulas.py writes the rest of this page. -->"

DEVICE = (
    "Abs Add Div Exp Gather Less Log Max Min Mul Neg Pad Reciprocal ReduceMax ReduceSum Reshape "
    "Slice Sqrt Sub Tanh Where"
)
# What is applied to %x, where T stands for the dtype. An op is measured without its own ONNX op.
CALLS = [
    *(
        f"{op}(%x)"
        for op in [
            "Elu",
            "Selu",
            "Celu",
            "LeakyRelu",
            "Silu",
            "QuickGelu",
            "Softplus",
            "Softsign",
            "Mish",
        ]
    ),
    *(
        f"{op}(%x)"
        for op in [
            "HardSwish",
            "Gelu",
            "Erf",
            "Erfc",
            "NormCdf",
            "Tanh",
            "Sinh",
            "Cosh",
            "Asinh",
            "Acosh",
        ]
    ),
    *(
        f"{op}(%x)"
        for op in ["Atanh", "Exp2", "Log2", "Softmax", "LayerNorm", "RMSNorm", "LpNormalize"]
    ),
    'Gelu(%x) {approximate = "tanh"}',
    "Pow(%x, T[](1.5))",
    "Div(T[](1.5), %x)",
    "Average(%x, T[](1.5))",
    "GroupNorm(%x) {groups = 2}",
    "BatchNormTraining(%x)",
    "BatchNorm(%x, _, _, T[4](0, 1, 2, 3), T[4](1, 2, 3, 4))",
    "LocalResponseNorm(%x) {size = 3}",
    *(
        f"{op}(%x) {{axis = [-1]}}"
        for op in ["ReduceMean", "ReduceL2", "ReduceLogSumExp", "Moments", "MeanVarianceNorm"]
    ),
]


def output_of(*arguments: object) -> str:
    command = [str(part) for part in (EXPANDER, *arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def cells(call: str, dtype: str, folder: Path) -> list[str]:
    """The nodes, the error and the range, on a device that has this one float."""
    model, target = folder / "op.xir", folder / "device.target"
    body = call.replace("T[", f"{dtype}[")
    model.write_text(f"xir 1 graph @main(%x: {dtype}[1, 4, 256]) {{ %y = {body} return %y }}")
    ops = [op for op in DEVICE.split() if not call.startswith(f"{op}(")]
    target.write_text("@formulas plain\n" + "".join(f"onnx.{op} {dtype}\n" for op in ops))
    nodes = output_of("expand", model, "--target", target).count("= onnx.")
    report = output_of("audit", model, "--range", "--target", target)
    error = re.findall(r"error (\S+) at", report)[0]
    ends = re.search(r"from (\S+) to (\S+)", report)
    return [str(nodes), error, f"{ends[1]} to {ends[2]}" if ends else "none"]


def main() -> None:
    lines = ["| Op | f32 nodes | error | range | f16 nodes | error | range |", "|---|" + "--:|" * 6]
    with tempfile.TemporaryDirectory() as folder:
        for call in CALLS:
            name = call.partition("(")[0] + (", tanh" if '"tanh"' in call else "")
            row = [cell for dtype in ("f32", "f16") for cell in cells(call, dtype, Path(folder))]
            lines.append(f"| {name} | {' | '.join(row)} |")
    head = PAGE.read_text().partition(MARK)[0]
    PAGE.write_text(f"{head}{MARK}\n\n" + "\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
