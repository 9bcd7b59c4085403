"""Times the vulkan backend against PyTorch on one CUDA card, and saves the figures as JSON.

All times are the device's own. Ours is the median of single runs between two timestamps. A peer's
is the median over bursts of calls, which hides the cost of launching them.
"""

import argparse
import json
import re
import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from cases import COMPOSITES, OTHERS, Case, Node
from program import RESULTS, Job, require_agreement
from tables import Row

MAIN_SHAPE = (16384, 4096)
ODD_SHAPES = [(32768, 1001), (1048576, 24)]
TOLERANCES = {"f32": 1e-4, "f16": 2e-3, "i8": 0.0}
BURSTS = 9
CALLS_IN_BURST = 20

MATMUL = Case("MatMul", {"a": "rc", "b": "cr"}, [Node("onnx.MatMul", "a b")], torch.matmul, 3)


def microseconds(work: Callable[[], object]) -> float:
    work()
    times = []
    for _ in range(BURSTS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        work()
        start.record()
        for _ in range(CALLS_IN_BURST):
            work()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1e3 / CALLS_IN_BURST)
    return float(statistics.median(times))


def setting() -> str:
    return f"{torch.cuda.get_device_name()}; pytorch {torch.__version__}."


def race(case: Case, shape: tuple[int, int], dtype: str, folder: Path) -> Row:
    inputs = case.arrays(*shape, dtype)
    (folder / "case.xir").write_text(case.xir(*shape, dtype))
    job = Job(folder, folder / "case.xir", inputs, ["--backend", "vulkan"])
    tensors = [torch.from_numpy(array).cuda() for array in inputs.values()]
    expected = case.reference(*tensors)
    expected = expected if isinstance(expected, tuple) else (expected,)
    theirs = [tensor.cpu().numpy() for tensor in expected]
    require_agreement(case.name, job.outputs(), theirs, TOLERANCES[dtype])

    report = job.bench("--runs", BURSTS * CALLS_IN_BURST)
    if report["device"] != torch.cuda.get_device_name():
        raise SystemExit(f"Vulkan runs on {report['device']}, which is not PyTorch's card")
    torch.compiler.reset()
    compiled = torch.compile(case.reference, dynamic=False)
    copy = torch.empty_like(tensors[0])
    return {
        "case": case.name,
        "shape": list(shape),
        "dtype": dtype,
        "kernels": report["kernels"],
        "expander": report["median_us"],
        "eager": microseconds(lambda: case.reference(*tensors)),
        "compiled": microseconds(lambda: compiled(*tensors)),
        # What a copy would take for the bytes that the case must move.
        "copy": microseconds(lambda: copy.copy_(tensors[0])) * case.moved / 2,
    }


def suite() -> Iterator[tuple[Case, tuple[int, int], str]]:
    for dtype in ("f32", "f16"):
        yield from ((case, MAIN_SHAPE, dtype) for case in COMPOSITES)
        yield MATMUL, (4096, 4096), dtype
    yield from ((case, shape, "f32") for shape in ODD_SHAPES for case in COMPOSITES)
    yield from ((case, MAIN_SHAPE, case.dtype or "f32") for case in OTHERS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", default="", help="a pattern of the cases to run; nothing is saved"
    )
    only = parser.parse_args().only
    if not torch.cuda.is_available():
        raise SystemExit("the peers need a CUDA card, and a PyTorch that is built for it")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for case, shape, dtype in suite():
            if re.search(only, label := f"{case.name} {shape[0]}x{shape[1]} {dtype}"):
                rows.append(row := race(case, shape, dtype, Path(folder)))
                sides = ("expander", "eager", "compiled", "copy")
                print(label, *(f"{side}={row[side]:.1f}" for side in sides), flush=True)
    if only:
        return
    results = {
        "machine": torch.cuda.get_device_name(),
        "versions": {"pytorch": torch.__version__},
        "rows": rows,
    }
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / "gpu.json").write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
