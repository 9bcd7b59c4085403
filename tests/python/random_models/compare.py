"""Runs and lowers seeded graphs, and reports each difference from ONNX Runtime.

PYTHONPATH=tests/python python -m random_models.compare --count 5000 [--backend cpu] [--keep DIR]
"""

import argparse
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import harness
import numpy as np
from onnx_files import assert_same, nodes_in, runner_for

import onnx
from onnx import helper

from .builder import DATA_SETS, Builder
from .control_flow import PROPOSALS

OPSETS = (9, 11, 12, 13, 13, 15, 17, 18, 18, 21, 23)
TOLERANCE = {"rtol": 1e-3, "atol": 2e-4}
NPU = harness.SHARED / "npu.target"
LOWERINGS = [("--target", "primitives"), ("--target", "onnx", "--opset", 23)]
LOWERINGS += 2 * [("--target", NPU)] if NPU.exists() else []
BATCH = 100


@dataclass
class Sample:
    model: onnx.ModelProto
    data_sets: list  # Of (inputs, outputs).


def generate(seed):
    random = np.random.default_rng(seed)
    b = Builder(random, OPSETS[seed % len(OPSETS)])
    symbols = {
        name: random.choice([0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7], DATA_SETS)
        for name in ("n", "m", "k")
    }
    inputs = {}
    for _ in range(b.integer(1, 3)):
        shape = [b.choice("n", "m", "k", 1, 2, 3) for _ in range(b.integer(1, 4))]
        shapes = [[symbols[d][i] if d in symbols else d for d in shape] for i in range(DATA_SETS)]
        value = b.value([b.quarters(*each) for each in shapes])
        inputs[value] = [None if d in symbols and b.chance(0.1) else d for d in shape]
    b.pool += inputs
    b.grow(PROPOSALS, b.integer(4, 12))

    # Whatever no node uses is an output.
    used = {name for node in nodes_in(onnx.GraphProto(node=b.nodes)) for name in node.input}
    ends = dict.fromkeys(x for x in b.pool if x.name not in used or x is b.pool[-1])
    outputs = [b.op("Identity", x) if x in inputs else x for x in ends]
    graph = helper.make_graph(
        b.nodes,
        f"seed_{seed}",
        [x.info(shape) for x, shape in inputs.items()],
        [x.info([None] * x.rank) for x in outputs],
        [tensor for tensor in b.initializers if tensor.name in used],
    )
    data = [tuple([x.data[i] for x in xs] for xs in (inputs, outputs)) for i in range(DATA_SETS)]
    return Sample(b.model_of(graph), data)


def difference_in_runtime(model, sample):
    try:
        run = runner_for(model)
        for inputs, outputs in sample.data_sets:
            assert_same(run(inputs), outputs, **TOLERANCE)
    except Exception as error:
        return " ".join(str(error).split())
    return None


def lowering_verdict(folder, sample, options):
    path = folder / "lowered.onnx"
    done = harness.expander("expand", folder / "model.onnx", *options, "-o", path, status=None)
    if done.returncode != 0:
        message = " ".join(done.stderr.replace(str(folder), "").split())
        has_remedy = done.returncode == 1 and ("--dim " in message or 'add "' in message)
        return ("refused with a remedy" if has_remedy else "FAILED"), message
    difference = difference_in_runtime(onnx.load(path), sample)
    return ("FAILED" if difference else "agreed"), difference


def compare(seeds, backend, folder):
    """Yields (seed, what was tried, outcome, message)."""
    cases, samples = harness.Cases(folder), {}
    for seed in seeds:
        sample = generate(seed)
        # Its shape inference refuses some graphs whose every node it runs.
        if message := difference_in_runtime(sample.model, sample):
            yield seed, "source", "refused by ONNX Runtime", message
            continue
        first, *more = sample.data_sets
        name = cases.add(f"seed_{seed}", sample.model, *first, more_data=more, **TOLERANCE)
        samples[name] = seed, sample
    for name, verdict in cases.verdicts(backend).items():
        seed, sample = samples[name]
        yield seed, "run", "agreed" if verdict.status == "PASS" else "FAILED", verdict.reason
        options = LOWERINGS[seed % len(LOWERINGS)]
        tried = f"lowered to {Path(options[1]).name}"
        yield seed, tried, *lowering_verdict(folder / name, sample, options)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", help="these instead of --count from --first")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--backend", default="interp")
    parser.add_argument("--keep", type=Path, help="a folder in which the cases stay")
    args = parser.parse_args()
    seeds, totals = args.seeds or range(args.first, args.first + args.count), Counter()
    for start in range(0, len(seeds), BATCH):
        with tempfile.TemporaryDirectory() as scratch:
            folder = (args.keep or Path(scratch)) / str(seeds[start])
            for seed, tried, outcome, message in compare(
                seeds[start:][:BATCH], args.backend, folder
            ):
                totals[tried, outcome] += 1
                if outcome != "agreed":
                    print(f"seed {seed}, {tried}: {outcome}: {message[:600]}", flush=True)
    for (tried, outcome), count in sorted(totals.items()):
        print(f"{count:6} {tried}: {outcome}")
    return int(any(outcome == "FAILED" for _, outcome in totals))


if __name__ == "__main__":
    sys.exit(main())
