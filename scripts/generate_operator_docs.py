#!/usr/bin/env python3
"""Rewrites the tables of docs/operators.md from `expander ops`. The text above them is kept."""

import argparse
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "operators.md"
MARKER = "<!-- scripts/generate_operator_docs.py writes everything below this line. -->\n"

# By the part of an op's name before the last dot.
SECTIONS = {
    "meta-op": "Meta-ops",
    "": "Composites",
    "onnx": "ONNX",
    "com.microsoft": "ONNX Runtime",
    "aten": "PyTorch",
    "et_vk": "ExecuTorch",
    "sym": "Symbolic integers",
    "mnn": "MNN",
    "ms": "MindSpore",
}


def cell(text: str) -> str:
    return f"`{text.strip()}`" if text.strip() else ""


def tables(listing: str) -> str:
    rows: dict[str, list[str]] = {title: [] for title in SECTIONS.values()}
    overloads: list[str] = []
    for line in listing.splitlines():
        name, kind, *signature = line.split(maxsplit=2)
        if "".join(signature).startswith("("):
            overloads.append(f"| {cell(name)} | {cell(signature[0])} |\n")
            continue
        operands, _, attributes = "".join(signature).partition(";")
        op_set = kind if kind == "meta-op" else name.rpartition(".")[0]
        row = f"| {cell(name)} | {cell(operands)} | {cell(attributes)} |\n"
        rows.setdefault(SECTIONS.get(op_set, op_set), []).append(row)
    head = "| Op | Operands | Attributes |\n|---|---|---|\n"
    sections = [(title, head, lines) for title, lines in rows.items()]
    sections.append(("ATen overloads", "| Op | Schema |\n|---|---|\n", overloads))
    return "".join(
        f"\n## {title}\n\n{len(lines)} ops.\n\n{columns}{''.join(lines)}"
        for title, columns, lines in sections
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--expander", type=Path, default=ROOT / "build" / "bin" / "expander")
    parser.add_argument("--check", action="store_true", help="only fail if the page is out of date")
    options = parser.parse_args()

    old = PAGE.read_text(encoding="utf-8")
    if MARKER not in old:
        sys.exit(f"{PAGE} has lost the line {MARKER}")
    listing = subprocess.check_output([options.expander, "ops"], text=True)
    new = old.partition(MARKER)[0] + MARKER + tables(listing)
    if not options.check:
        PAGE.write_text(new, encoding="utf-8")
    elif new != old:
        sys.exit(f"{PAGE} is out of date: run scripts/{Path(__file__).name}")


if __name__ == "__main__":
    main()
