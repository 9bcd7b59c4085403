#!/usr/bin/env python3
"""Runs the accuracy sweeps on every path, and rewrites the tables in docs/accuracy.md."""

import json
import math
import os
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TESTS = Path(os.environ.get("EXPANDER_BUILD_DIR", ROOT / "build")) / "bin" / "expander_tests"
PAGE = ROOT / "docs" / "accuracy.md"
MARK = "<!-- scripts/document_accuracy.py writes the rest of this page. -->"
SAMPLES = int(os.environ.get("EXPANDER_SWEEP_SAMPLES", 30_000))

# The worst error by op, then by path.
Table = dict[str, dict[str, float]]


def measure() -> dict[str, Table]:
    """A table for each dtype. Fails if a bound does not hold."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        subprocess.run(
            [
                TESTS,
                "--gtest_filter=Accuracy.*",
                "--gtest_brief=1",
                f"--gtest_output=json:{report}",
            ],
            env=os.environ | {"EXPANDER_SWEEP_SAMPLES": str(SAMPLES)},
            check=True,
        )
        tests = json.loads(report.read_text())["testsuites"][0]["testsuite"]
    tables: dict[str, Table] = defaultdict(lambda: defaultdict(dict))
    for test in tests:
        path = test["name"].rpartition("/")[2]
        for key, value in test.items():
            op, is_error, dtype = key.partition("/")
            if is_error:
                tables[dtype][op][path] = float(value)
    return tables


def markdown(table: Table) -> str:
    paths = list(next(iter(table.values())))
    rows = [["Op", *(f"`{path}`" for path in paths)], ["---", *["--:"] * len(paths)]]
    for op, errors in table.items():
        rows.append([op, *(f"{math.ceil(errors[path] * 100) / 100:.2f}" for path in paths)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    tables = measure()
    intro = (
        "Worst errors in ULP, rounded up. An op of one operand saw every f16 and bf16 value, and\n"
        f"{SAMPLES:,} values of f32 and of f64. An op of two saw about {SAMPLES * 3 // 2:,} pairs."
    )
    sections = [f"### {dtype}\n\n{markdown(table)}" for dtype, table in tables.items()]
    head = PAGE.read_text().partition(MARK)[0]
    PAGE.write_text("\n\n".join([head + MARK, intro, *sections]) + "\n")


if __name__ == "__main__":
    main()
