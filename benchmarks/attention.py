"""Times attention, spelled out in three ways, against PyTorch's fused kernels.

With --backend vulkan it needs a CUDA card.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from cases import NUMPY_DTYPES
from expansion import LAUNCHER
from gpu import microseconds, setting
from program import Job, require_agreement
from racing import THREADS, machine, print_row, race
from tables import Row, milliseconds, ratios, save, shape_text, table

TOLERANCES = {"f32": 1e-4, "f16": 2e-3}


def capped_in_window(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    age = torch.arange(q.shape[2], device=q.device)[:, None] - torch.arange(k.shape[2]).to(q.device)
    logits = (q @ k.mT / 64).tanh_().mul_(8).masked_fill_((age < 0) | (age >= 1024), -torch.inf)
    return logits.softmax(-1) @ v


# What turns the scores %s into the logits %t, and the same in PyTorch.
MIDDLES: dict[str, tuple[str, Callable[..., torch.Tensor]]] = {
    "plain": ("%t = Mul(%s, {dtype}[]({scale}))", F.scaled_dot_product_attention),
    "causal": (
        """%z = Mul(%s, {dtype}[]({scale}))
           %t = Select(%seen, %z, {dtype}[](-inf))""",
        partial(F.scaled_dot_product_attention, is_causal=True),
    ),
    "capped window": (
        """%x = Div(%s, {dtype}[](64.0)) %h = Tanh(%x) %z = Mul(%h, {dtype}[](8.0))
           %near = Less(%age, i64[](1024)) %open = LogicalAnd(%seen, %near)
           %t = Select(%open, %z, {dtype}[](-inf))""",
        capped_in_window,
    ),
}


@dataclass(frozen=True)
class Attention:
    middle: str
    dtype: str
    batch: int
    heads: int
    queries: int
    keys: int
    size: int = 64

    def labels(self) -> list[str]:
        shape = (self.batch, self.heads, self.queries, self.keys, self.size)
        return [self.middle, shape_text(shape), self.dtype]

    def __str__(self) -> str:
        return " ".join(self.labels())

    def shapes(self) -> dict[str, list[int]]:
        lengths = {"q": self.queries, "k": self.keys, "v": self.keys}
        return {name: [self.batch, self.heads, n, self.size] for name, n in lengths.items()}

    def xir(self) -> str:
        inputs = ", ".join(f"%{name}: {self.dtype}{shape}" for name, shape in self.shapes().items())
        return f"""xir 1
            graph @main({inputs}) {{
              %i = Iota() {{size = {self.queries}}} %j = Iota() {{size = {self.keys}}}
              %column = Reshape(%i) {{shape = [{self.queries}, 1]}} %age = Sub(%column, %j)
              %seen = GreaterEqual(%age, i64[](0))
              %s = MatMul(%q, %k) {{transpose_b = true}}
              {MIDDLES[self.middle][0].format(dtype=self.dtype, scale=self.size**-0.5)}
              %p = Softmax(%t)
              %y = MatMul(%p, %v)
              return %y
            }}"""


SUITES = {
    "cpu": [
        *(Attention(middle, "f32", 1, 4, 8192, 8192) for middle in MIDDLES),
        Attention("plain", "f32", 8, 12, 197, 197),
        Attention("plain", "f32", 1, 32, 1, 4096, 128),
    ],
    "vulkan": [
        *(Attention(middle, "f16", 2, 16, 4096, 4096) for middle in MIDDLES),
        Attention("plain", "f32", 2, 16, 2048, 2048),
        Attention("plain", "f16", 16, 12, 197, 197),
        Attention("plain", "f16", 1, 32, 1, 4096, 128),
    ],
}


def rows_of(case: Attention, backend: str, folder: Path) -> Iterator[Row]:
    torch.manual_seed(0)
    dtype = NUMPY_DTYPES[case.dtype]
    inputs = {x: torch.randn(shape).numpy().astype(dtype) for x, shape in case.shapes().items()}
    (folder / "case.xir").write_text(case.xir())
    job = Job(folder, folder / "case.xir", inputs, ["--backend", backend])
    device = "cpu" if backend == "cpu" else "cuda"
    peer = partial(MIDDLES[case.middle][1], *(torch.tensor(x).to(device) for x in inputs.values()))
    require_agreement(str(case), job.outputs(), [peer().cpu().numpy()], TOLERANCES[case.dtype])
    if backend != "cpu":
        report = job.bench("--runs", 100)
        times = {"pytorch": microseconds(peer), "expander": report["median_us"]}
        yield {"case": str(case), "kernels": report["kernels"], **times}
        return
    run = job.command("run", "--output-dir", folder / "outputs")
    peak = int(subprocess.check_output([sys.executable, "-S", "-c", LAUNCHER, *run]).split()[-1])
    for threads in THREADS:
        torch.set_num_threads(threads)
        yield {"case": str(case), **race(job, threads, {"pytorch": peer}, 2), "peak_mb": peak / 1e6}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=SUITES, default="cpu")
    parser.add_argument("--only", default="", help="a pattern of the cases; nothing is saved")
    arguments = parser.parse_args()
    on_cpu = arguments.backend == "cpu"
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for case in SUITES[arguments.backend]:
            if re.search(arguments.only, str(case)):
                rows = list(map(print_row, rows_of(case, arguments.backend, Path(folder))))
                peak = [f"{rows[0]['peak_mb']:.0f}"] if on_cpu else []
                lines.append([*case.labels(), milliseconds(rows), ratios(rows, "pytorch"), *peak])
    if not arguments.only:
        header = ["Middle", "Shape", "dtype", "ms", "PyTorch", *(["Peak MB"] if on_cpu else [])]
        where = f"{machine()}; pytorch {torch.__version__}." if on_cpu else setting()
        save(f"attention_{arguments.backend}", where, table(header, lines))


if __name__ == "__main__":
    main()
