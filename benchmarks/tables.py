"""The Markdown tables in which the benchmarks give their figures."""

from collections.abc import Iterable, Sequence
from typing import Any

from program import RESULTS

Row = dict[str, Any]


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def speedup(row: Row, peer: str) -> float:
    return float(row[peer] / row["expander"])


def ratio(row: Row, peer: str) -> str:
    """Losses are in bold."""
    if peer not in row:
        return "n/a"
    text = f"{speedup(row, peer):.2f}"
    return f"**{text}**" if float(text) < 1 else text


def ratios(rows: Iterable[Row], peer: str) -> str:
    return " / ".join(ratio(row, peer) for row in rows)


def milliseconds(rows: Iterable[Row]) -> str:
    return " / ".join(f"{row['expander'] / 1000:.3g}" for row in rows)


def shape_text(shape: Iterable[int]) -> str:
    return "\N{MULTIPLICATION SIGN}".join(map(str, shape))


def save(name: str, *paragraphs: str) -> None:
    """report.py copies the text to the part of the manual that has this name."""
    (RESULTS / f"{name}.md").write_text("\n\n".join(paragraphs) + "\n")
