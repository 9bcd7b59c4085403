"""Measures saved plans: the C library's size, the time to a first result, and decoding with state.

usage: plans.py MODELS

MODELS holds minilm/model.onnx and smollm_int4/model.onnx. Needs the package `expander`, and the
target run_plan in the build folder.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import expander
import numpy as np
from numpy.typing import NDArray

BUILD = Path(os.environ.get("EXPANDER_BUILD_DIR", Path(__file__).parents[1] / "build"))
PROMPT = [504, 3575, 282, 4649, 314]
TOKENS = 64

Ids = NDArray[np.int64]


def library_size(folder: Path) -> None:
    library, stripped = BUILD / "lib/libexpander_c.so", folder / "stripped.so"
    subprocess.run(["strip", library, "-o", stripped], check=True)
    linked = subprocess.check_output(["ldd", library], text=True)
    needed = [Path(each) for each in re.findall(r"=> (\S*lib(?:absl|fmt)\S+)", linked)]
    for name, files in [("C library, stripped", [stripped]), ("Abseil and fmt", needed)]:
        print(f"{name}: {sum(each.stat().st_size for each in files) / 1e6:.2f} MB")


def first_result(model: Path, folder: Path) -> None:
    """From the start of a process to its end, with the file in the page cache."""
    expander.save_plan(model, plan := folder / "minilm.xplan")
    for length in (12, 128):
        times = []
        for _ in range(11):
            start = time.perf_counter()
            command = [str(BUILD / "bin/run_plan"), str(plan), f"sequence_length={length}"]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            times.append(time.perf_counter() - start)
        print(f"minilm, {length} tokens: first result in {statistics.median(times) * 1e3:.1f} ms")


def generate(name: str, step: Callable[[Ids, Ids], NDArray[np.float32]]) -> list[int]:
    tokens, fresh, times = list(PROMPT), PROMPT, []
    for _ in range(TOKENS):
        start = time.perf_counter()
        logits = step(np.array([fresh]), np.ones((1, len(tokens)), np.int64))
        times.append(time.perf_counter() - start)
        tokens += (fresh := [int(logits[0, -1].argmax())])
    print(f"smollm_int4 {name}: {statistics.median(times) * 1e3:.1f} ms a token")
    return tokens


def decoding(model: Path) -> None:
    plan = expander.compile_plan(model, state="auto")
    decoder, stateless = plan.instance(), expander.compile(model)
    cache = [decoder.get_state(each.name) for each in plan.states]

    def pass_cache(ids: Ids, mask: Ids) -> NDArray[np.float32]:
        logits, *cache[:] = stateless(ids, mask, *cache)
        return logits

    with_state = generate("with state", lambda ids, mask: decoder(ids, mask)[0])
    if with_state != generate("without", pass_cache):
        sys.exit("the tokens differ")
    print(f"the {TOKENS} tokens are the same")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    models = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        library_size(Path(folder))
        first_result(models / "minilm/model.onnx", Path(folder))
    decoding(models / "smollm_int4/model.onnx")


if __name__ == "__main__":
    main()
