"""Writes the tables and the chart of docs/performance.md from benchmarks/results/*.json."""

import json
import re
from statistics import geometric_mean

import matplotlib.pyplot as plt
from cases import COMPOSITES
from program import RESULTS, ROOT
from tables import Row, milliseconds, ratio, ratios, shape_text, speedup, table

PAGE = ROOT / "docs" / "performance.md"
CHART = ROOT / "docs" / "performance.png"
SEVEN = [case.name for case in COMPOSITES]


def shape_of(row: Row) -> str:
    return shape_text(row["shape"])


def setting(results: Row) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    return f"{results['machine']}; {versions}."


def by_threads(rows: list[Row]) -> list[tuple[Row, Row]]:
    return list(zip(*([row for row in rows if row["threads"] == n] for n in (1, 2)), strict=True))


def cpu_composites(results: Row) -> str:
    rows = results["rows"]
    lines = [
        [
            pair[0]["case"],
            shape_of(pair[0]),
            " / ".join(f"{row['expander']:.0f}" for row in pair),
            *(ratios(pair, peer) for peer in ("onnxruntime", "pytorch")),
            " / ".join(f"{speedup(row, 'copy'):.0%}" for row in pair),
        ]
        for pair in by_threads(rows)
    ]
    means = []
    for shape in dict.fromkeys(shape_of(row) for row in rows):
        seven = by_threads([row for row in rows if row["case"] in SEVEN and shape_of(row) == shape])
        sides = [[speedup(pair[i], "onnxruntime") for pair in seven] for i in (0, 1)]
        means.append(
            [
                shape,
                *(
                    " / ".join(f"{summary(side):.2f}" for side in sides)
                    for summary in (geometric_mean, min)
                ),
            ]
        )
    return "\n\n".join(
        [
            setting(results),
            table(["The first seven", "Geometric mean against ONNX Runtime", "Least"], means),
            table(["Case", "Shape", "µs", "ONNX Runtime", "PyTorch", "Of a copy"], lines),
        ]
    )


def cpu_models(results: Row) -> str:
    lines = [
        [
            f"`{pair[0]['case']}`",
            shape_of(pair[0]),
            milliseconds(pair),
            *(ratios(pair, peer) for peer in ("onnxruntime", "openvino")),
            f"{pair[0]['difference']:.0e}",
        ]
        for pair in by_threads(results["rows"])
    ]
    floats = by_threads([row for row in results["rows"] if "_int" not in row["case"]])
    means = (geometric_mean(speedup(pair[i], "onnxruntime") for pair in floats) for i in (0, 1))
    mean = " / ".join(f"{mean:.2f}" for mean in means)
    return "\n\n".join(
        [
            setting(results),
            table(["Model", "First input", "ms", "ONNX Runtime", "OpenVINO", "Difference"], lines),
            f"The geometric mean of the float models against ONNX Runtime is {mean}.",
        ]
    )


def first_result(results: Row) -> str:
    labels = {
        "cold": "`expander run`, empty kernel cache",
        "warm": "`expander run`, warm cache",
        "onnxruntime": "ONNX Runtime, from Python",
        "python": "of which Python and its imports",
    }
    runs = results["first_result"]
    lines = [
        [label, f"{runs[x]['seconds']:.2f}", f"{runs[x]['peak_bytes'] / 1e6:.0f}"]
        for x, label in labels.items()
    ]
    return table(["Process", "Seconds", "Peak MB"], lines)


def gpu_composites(results: Row) -> str:
    lines = [
        [
            row["case"],
            shape_of(row),
            row["dtype"],
            f"{row['expander']:.0f}",
            ratio(row, "eager"),
            ratio(row, "compiled"),
            f"{speedup(row, 'copy'):.0%}" if row["case"] != "MatMul" else "n/a",
        ]
        for row in results["rows"]
    ]
    header = ["Case", "Shape", "dtype", "µs", "PyTorch eager", "`torch.compile`", "Of a copy"]
    return f"{setting(results)}\n\n{table(header, lines)}"


def draw(panels: dict[str, tuple[str, dict[str, list[Row]]]]) -> None:
    """`panels` maps a title to a peer and to each series' rows."""
    figure, axes = plt.subplots(
        1, len(panels), figsize=(5.5 * len(panels), 3.8), sharey=True, squeeze=False
    )
    for plot, (title, (peer, series)) in zip(axes[0], panels.items(), strict=True):
        for i, (label, rows) in enumerate(series.items()):
            values = {row["case"]: speedup(row, peer) for row in rows if row["case"] in SEVEN}
            places = [SEVEN.index(name) + 0.4 * i - 0.2 for name in values]
            plot.bar_label(
                plot.barh(places, list(values.values()), 0.38, label=label),
                fmt="%.2f",
                padding=2,
                fontsize=8,
            )
        plot.axvline(1, color="black", linewidth=0.8)
        plot.margins(x=0.12)
        plot.set(title=title, xlabel="times as fast", yticks=range(len(SEVEN)), yticklabels=SEVEN)
        plot.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2, frameon=False)
    axes[0][0].invert_yaxis()
    figure.savefig(CHART, dpi=90, bbox_inches="tight")


def main() -> None:
    names = ("models", "cpu", "gpu")
    models, cpu, gpu = (json.loads((RESULTS / f"{name}.json").read_text()) for name in names)
    sections = {
        "cpu-composites": cpu_composites(cpu),
        "cpu-models": cpu_models(models),
        "first-result": first_result(cpu),
        "gpu": gpu_composites(gpu),
        **{path.stem.replace("_", "-"): path.read_text().strip() for path in RESULTS.glob("*.md")},
    }
    page = PAGE.read_text()
    for name, text in sections.items():
        before, _, after = re.split(
            f"(?s)(?<=<!-- {name} -->\n)(.*?)(?=<!-- end -->)", page, maxsplit=1
        )
        page = f"{before}{text}\n{after}"
    PAGE.write_text(page)

    def rows_of(results: Row, **wanted: object) -> list[Row]:
        return [row for row in results["rows"] if wanted.items() <= row.items()]

    shapes = ([512, 768], [4096, 4096])
    draw(
        {
            "CPU, one thread, against ONNX Runtime": (
                "onnxruntime",
                {shape_text(x): rows_of(cpu, shape=x, threads=1) for x in shapes},
            ),
            "GPU, against torch.compile": (
                "compiled",
                {x: rows_of(gpu, shape=[16384, 4096], dtype=x) for x in ("f32", "f16")},
            ),
        }
    )


if __name__ == "__main__":
    main()
