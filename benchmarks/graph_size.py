#!/usr/bin/env python3
"""Counts the nodes that `expand --target onnx`, onnxslim and onnxsim leave of each model."""

import argparse
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import onnxslim
from program import EXPANDER, RESULTS, ROOT

import onnx

MOST_SECONDS = 120
UNFINISHED: list[str] = []


def nodes_in(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Those of sub-graphs too. A constant is a weight, however it is written."""
    nested = [a.g for node in graph.node for a in node.attribute if a.HasField("g")]
    own = [node for node in graph.node if node.op_type != "Constant"]
    return own + [node for inner in nested for node in nodes_in(inner)]


def expanded(path: Path, formulas: str) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "out.onnx"
        options = ["--target", "onnx", "--formulas", formulas, "-o", str(out)]
        subprocess.run([EXPANDER, "expand", path, *options], check=True, capture_output=True)
        return onnx.load(out)


def by_onnxsim(path: Path) -> onnx.ModelProto:
    """The source itself if onnxsim fails on it, or does not finish."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "out.onnx"
        code = "import onnx, onnxsim, sys; onnx.save(onnxsim.simplify(sys.argv[1])[0], sys.argv[2])"
        try:
            command = [sys.executable, "-c", code, str(path), str(out)]
            subprocess.run(command, check=True, capture_output=True, timeout=MOST_SECONDS)
        except subprocess.SubprocessError:
            UNFINISHED.append(path.parent.name)
            return onnx.load(path)
        return onnx.load(out)


def counts(path: Path) -> list[int]:
    models = [
        onnx.load(path),
        expanded(path, "plain"),
        expanded(path, "guarded"),
        onnxslim.slim(onnx.load(path)),
        by_onnxsim(path),
    ]
    return [len(nodes_in(model.graph)) for model in models]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="?", type=Path, default=ROOT.parent / "shared/models")
    rows = {
        path.parent.name: counts(path)
        for path in sorted(parser.parse_args().models.glob("*/model.onnx"))
        if not any(node.domain for node in nodes_in(onnx.load(path).graph))
    }
    if not rows:
        parser.exit(message="note: there are no models, so the node counts stay as they are\n")
    rows["**total**"] = [sum(column) for column in zip(*rows.values(), strict=True)]
    peers = " | ".join(f"{name} {version(name)}" for name in ("onnxslim", "onnxsim"))
    lines = [
        "Nodes other than constants, those of sub-graphs included. Sizes stay symbolic.\n",
        f"| Model | source | `--target onnx` | with `--formulas guarded` | {peers} |",
        "|---|--:|--:|--:|--:|--:|",
        *(f"| {name} | {' | '.join(f'{n:,}' for n in row)} |" for name, row in rows.items()),
    ]
    if UNFINISHED:
        names = ", ".join(UNFINISHED)
        lines.append(f"\nonnxsim failed or did not finish on {names}; the source's count stands.")
    (RESULTS / "graph_size.md").write_text("\n".join(lines) + "\n")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
