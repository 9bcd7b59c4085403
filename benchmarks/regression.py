"""Times this build against another checkout's, on the rows of the CPU or the GPU benchmark.

The two take turns, and a side's time is the least of its rounds' medians. A row that is too slow
gets further rounds, since noise only ever adds. Ends with status 1 if any stays too slow.
"""

import argparse
import copy
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cpu
import gpu
import models
from cases import Case
from program import EXPANDER, ROOT, Job
from racing import THREADS

MOST_SLOWDOWN = 1.05
LEAST_ROUNDS, MOST_ROUNDS = 2, 12
SECONDS_PER_TURN = 0.1

Timer = Callable[[], float]
Row = tuple[str, Timer, Timer]


def case_job(case: Case, shape: tuple[int, int], dtype: str, folder: Path, backend: str) -> Job:
    (folder / "case.xir").write_text(case.xir(*shape, dtype))
    return Job(folder, folder / "case.xir", case.arrays(*shape, dtype), ["--backend", backend])


def with_program(job: Job, program: Path) -> Job:
    other = copy.copy(job)
    other.program = program
    return other


def bench_row(label: str, job: Job, other: Path, *options: object) -> Row:
    once = job.bench("--runs", 2, *options)["median_us"]
    runs = min(max(int(1e6 * SECONDS_PER_TURN / once), 3), 1000)

    def microseconds(side: Job) -> float:
        return float(side.bench("--runs", runs, *options)["median_us"])

    return label, partial(microseconds, job), partial(microseconds, with_program(job, other))


def first_result(job: Job) -> float:
    with tempfile.TemporaryDirectory() as empty:
        command = job.command("run", "--output-dir", Path(empty, "outputs"))
        return 1e6 * float(cpu.whole_process(command, Path(empty, "cache"))["seconds"])


def cpu_rows(folder: Path, other: Path, only: str) -> Iterator[Row]:
    jobs: dict[str, Callable[[], Job]] = {
        f"{case.name} {shape[0]}x{shape[1]}": partial(case_job, case, shape, "f32", folder, "cpu")
        for case, shape in cpu.suite()
    }
    jobs["ResNet-18"] = lambda: Job(folder, models.resnet18(folder), models.resnet18_inputs())
    jobs["MiniLM 8x128"] = lambda: Job(folder, models.minilm(), models.minilm_inputs(8, 128))
    jobs["MiniLM 1x128"] = lambda: Job(folder, models.minilm(), models.minilm_inputs(1, 128))
    for label in filter(partial(re.search, only), jobs):
        job = jobs[label]()
        for threads in THREADS:
            yield bench_row(f"{label}, {threads} threads", job, other, "--threads", threads)
    if re.search(only, label := "first result"):
        job = jobs["MiniLM 1x128"]()
        yield label, partial(first_result, job), partial(first_result, with_program(job, other))


def gpu_rows(folder: Path, other: Path, only: str) -> Iterator[Row]:
    for case, shape, dtype in gpu.suite():
        if re.search(only, label := f"{case.name} {shape[0]}x{shape[1]} {dtype}"):
            yield bench_row(label, case_job(case, shape, dtype, folder, "vulkan"), other)


def driver_rows(folder: Path, other: Path, only: str) -> Iterator[Row]:
    programs: list[Path] = []
    for build in (EXPANDER.parents[1], other.parents[1]):
        programs.append(program := folder / f"driver{len(programs)}")
        flags = [f"-I{build.parent}/include", f"-L{build}/lib", f"-Wl,-rpath,{build}/lib"]
        flags += ["-lexpander_core", "-labsl_status", "-labsl_statusor"]
        source = ROOT / "benchmarks" / "driver.cc"
        subprocess.run(["c++", "-O2", "-std=c++20", source, "-o", program, *flags], check=True)

    def times(program: Path) -> dict[str, float]:
        lines = subprocess.check_output(program, text=True).splitlines()
        return {op: float(time) for op, time in map(str.split, lines)}

    def time_of(program: Path, op: str) -> float:
        return times(program)[op]

    for op in filter(partial(re.search, only), times(programs[0])):
        yield op, partial(time_of, programs[0], op), partial(time_of, programs[1], op)


def race(ours: Timer, theirs: Timer) -> tuple[float, float]:
    mine, other = [], []
    for rounds in range(1, MOST_ROUNDS + 1):
        mine.append(ours())
        other.append(theirs())
        if rounds >= LEAST_ROUNDS and min(mine) <= MOST_SLOWDOWN * min(other):
            break
    return min(mine), min(other)


def main() -> int:
    suites = {"cpu": cpu_rows, "gpu": gpu_rows, "driver": driver_rows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("checkout", type=Path, help="the other one, in which scripts/build has run")
    parser.add_argument("--only", default="", help="a pattern of the rows to run")
    args = parser.parse_args()
    other = args.checkout.resolve() / "build" / "bin" / "expander"
    slower = 0
    with tempfile.TemporaryDirectory() as folder:
        for label, ours, theirs in suites[args.suite](Path(folder), other, args.only):
            mine, peer = race(ours, theirs)
            slower += mine > MOST_SLOWDOWN * peer
            print(f"{label}: {mine:.1f} us against {peer:.1f}, {mine / peer:.3f}", flush=True)
    print(f"{slower} rows take more than {MOST_SLOWDOWN} times as long")
    return 1 if slower else 0


if __name__ == "__main__":
    raise SystemExit(main())
