"""Runs the `expander` program for the benchmarks."""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks" / "results"
EXPANDER = Path(os.environ.get("EXPANDER_BUILD_DIR", ROOT / "build")) / "bin" / "expander"


class Job:
    """A model with its inputs, which are saved in `folder`."""

    def __init__(
        self, folder: Path, model: Path, inputs: dict[str, np.ndarray], options: Sequence[str] = ()
    ) -> None:
        self.program = EXPANDER
        self.folder = folder
        self.arguments = [str(model), *options]
        for name, array in inputs.items():
            np.save(folder / f"{name}.npy", array)
            self.arguments += ["--input", f"{name}={folder / name}.npy"]

    def command(self, verb: str, *options: object) -> list[str]:
        return [str(self.program), verb, *self.arguments, *map(str, options)]

    def outputs(self) -> list[np.ndarray]:
        out = self.folder / "outputs"
        subprocess.run(self.command("run", "--output-dir", out), check=True, capture_output=True)
        paths = sorted(out.glob("*.npy"))
        arrays = [np.load(path) for path in paths]
        for path in paths:
            path.unlink()
        return arrays

    def bench(self, *options: object) -> dict[str, Any]:
        done = subprocess.run(
            self.command("bench", "--json", *options), check=True, stdout=subprocess.PIPE
        )
        return dict(json.loads(done.stdout))


def require_agreement(
    name: str, ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray], tolerance: float
) -> float:
    """Returns the largest difference, in units of the larger of 1 and the peer's largest value."""
    worst = 0.0
    for mine, peer in zip(ours, theirs, strict=True):
        difference = np.abs(mine.astype(np.float32) - peer.astype(np.float32)).max()
        worst = max(
            worst, float(difference) / max(1.0, float(np.abs(peer.astype(np.float32)).max()))
        )
    if not worst <= tolerance:
        raise SystemExit(f"{name}: the results differ by {worst:.2g}")
    return worst
