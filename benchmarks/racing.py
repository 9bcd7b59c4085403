"""How the benchmarks of the cpu backend time it against its peers.

The sides take turns for several rounds. A side's time is the least of its rounds' medians, since
noise only ever adds. Inputs and outputs are allocated beforehand wherever the side allows it.
"""

import math
import os
import re
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime as ort
from program import Job
from tables import Row

THREADS = (1, 2)
SECONDS_PER_TURN = 0.15
# A side's idle threads go on for a while after its turn.
SECONDS_OF_SPINNING = 0.15

Work = Callable[[], object]


def times_of(work: Work) -> list[float]:
    work()
    times: list[float] = []
    while len(times) < 5 or sum(times) < SECONDS_PER_TURN * 1e6:
        start = time.perf_counter()
        work()
        times.append((time.perf_counter() - start) * 1e6)
    return times


def fastest(forms: Iterable[Work]) -> Work:
    first, *others = forms
    return min(first, *others, key=lambda work: min(times_of(work))) if others else first


def median_time(work: Work) -> float:
    return statistics.median(times_of(work))


def least_of_rounds(timers: Mapping[str, Callable[[], float]], rounds: int, pause: float) -> Row:
    best = dict.fromkeys(timers, math.inf)
    for _ in range(rounds):
        for name, timer in timers.items():
            time.sleep(pause)
            best[name] = min(best[name], timer())
    return best


def take_turns(sides: Mapping[str, Work], rounds: int) -> Row:
    """Microseconds for each side."""
    timers = {name: partial(median_time, work) for name, work in sides.items()}
    return least_of_rounds(timers, rounds, SECONDS_OF_SPINNING)


def race(job: Job, threads: int, peers: dict[str, Work], rounds: int) -> Row:
    """Microseconds for each side, of which ours is a process of its own."""
    report = job.bench("--threads", threads, "--runs", 2)
    runs = max(5, int(SECONDS_PER_TURN * 1e6 / report["median_us"]))
    timers = {name: partial(median_time, work) for name, work in peers.items()}
    ours = {"expander": lambda: job.bench("--threads", threads, "--runs", runs)["median_us"]}
    best = least_of_rounds({**timers, **ours}, rounds, SECONDS_OF_SPINNING * (threads > 1))
    return {"threads": threads, "kernels": report["kernels"], **best}


def bound_session(
    model: bytes | Path, inputs: dict[str, np.ndarray], threads: int, off: Sequence[str] = ()
) -> tuple[Work, list[np.ndarray]]:
    """A call that runs ONNX Runtime with every optimisation but those in `off`, and its outputs."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = ort.InferenceSession(
        model, options, ["CPUExecutionProvider"], disabled_optimizers=off
    )
    outputs = session.run(None, inputs)
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for info, array in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_ortvalue_output(info.name, ort.OrtValue.ortvalue_from_numpy(array))
    return partial(session.run_with_iobinding, binding), outputs


def print_row(row: Row) -> Row:
    print(*(f"{k}={v:.4g}" if isinstance(v, float) else v for k, v in row.items()), flush=True)
    return row


def machine() -> str:
    info = Path("/proc/cpuinfo").read_text()
    processor = "".join(re.findall(r"model name\s*: (.*)", info)[:1])
    features = [name for name in ("avx2", "avx512f", "avx512_vnni") if name in info.split()]
    return f"{processor} ({', '.join(features)}), {os.cpu_count()} cores"
