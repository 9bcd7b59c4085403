"""Runs clang-tidy on every source of a build, a folder's worth at a time.

Nearly all of clang-tidy's time goes into the library headers that each file includes again. A file
that includes a folder's sources pays for them once. Where two sources cannot be compiled together,
because both define a name, their batch is split.

usage: clang_tidy_in_batches.py BUILD_DIR [PATH...]
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LARGEST_BATCH = 24

Flags = tuple[str, ...]


def flags_of(command: str) -> Flags:
    """Those of parsing and warnings, without GCC's own or those of precompiled headers."""
    words = shlex.split(command.replace("-isystem ", "-isystem"))
    wanted = re.compile("-(I|D|isystem|std=|W(?!invalid-pch|no-restrict))")
    return tuple(filter(wanted.match, words))


def find_batches(build: Path, paths: list[Path]) -> list[tuple[Flags, list[Path]]]:
    groups: dict[tuple[Path, Flags], list[Path]] = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if not source.is_relative_to(build) and any(source.is_relative_to(p) for p in paths):
            groups[source.parent, flags_of(entry["command"])].append(source)
    return [
        (flags, sources[start : start + LARGEST_BATCH])
        for (_, flags), sources in groups.items()
        for start in range(0, len(sources), LARGEST_BATCH)
    ]


def findings(flags: Flags, sources: list[Path]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        batch = Path(folder, "batch.cc")
        batch.write_text("".join(f'#include "{source}"\n' for source in sources))
        parse = ["clang++-19", "-fsyntax-only", "-w", *flags, str(batch)]
        if len(sources) > 1 and subprocess.run(parse, capture_output=True).returncode != 0:
            half = len(sources) // 2
            return findings(flags, sources[:half]) + findings(flags, sources[half:])
        tidy = ["clang-tidy-19", "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
        done = subprocess.run([*tidy, str(batch), "--", *flags], capture_output=True, text=True)
        return "" if done.returncode == 0 else done.stdout + done.stderr


def main(arguments: list[str]) -> int:
    build, *paths = (Path(argument).resolve() for argument in arguments)
    batches = sorted(find_batches(build, paths or [ROOT]), key=lambda batch: -len(batch[1]))
    at_fault = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for report in filter(None, pool.map(lambda batch: findings(*batch), batches)):
            print(report, end="", flush=True)
            at_fault += 1
    print(f"clang-tidy: {sum(len(s) for _, s in batches)} files, {at_fault} batches at fault")
    return 1 if at_fault or not batches else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
