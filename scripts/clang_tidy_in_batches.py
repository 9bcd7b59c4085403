"""Runs clang-tidy on every source of a build, several folders at a time.

Nearly all of clang-tidy's time goes into the library headers that each file includes again. A file
that includes many sources pays for them once. Where two folders cannot be compiled together,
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
LARGEST_BATCH = 36

Flags = tuple[str, ...]
# The sources of each of some folders.
Batch = list[list[Path]]


def flags_of(command: str) -> Flags:
    """Those of parsing and warnings, without GCC's own or those of precompiled headers."""
    words = shlex.split(command.replace("-isystem ", "-isystem"))
    wanted = re.compile("-(I|D|isystem|std=|W(?!invalid-pch|no-restrict|no-subobject))")
    return tuple(filter(wanted.match, words))


def sources_in(unit: Path) -> list[Path]:
    if unit.parent.name != "Unity":
        return [unit]
    return [Path(name) for name in re.findall('#include "(.*)"', unit.read_text())]


def find_batches(build: Path, paths: list[Path]) -> list[tuple[Flags, Batch]]:
    targets: dict[tuple[str, Flags], dict[Path, list[Path]]] = defaultdict(dict)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        target = re.findall(r"CMakeFiles/(\w+)\.dir", entry["command"])[-1]
        for source in (each.resolve() for each in sources_in(Path(entry["file"]))):
            wanted = not source.is_relative_to(build) and any(map(source.is_relative_to, paths))
            if wanted and source.suffix == ".cc":
                folders = targets[target, flags_of(entry["command"])]
                folders.setdefault(source.parent, []).append(source)
    batches: list[tuple[Flags, Batch]] = []
    for (_, flags), folders in targets.items():
        room = 0
        for _, sources in sorted(folders.items()):
            if len(sources) > room:
                batches.append((flags, []))
                room = LARGEST_BATCH
            batches[-1][1].append(sources)
            room -= len(sources)
    return batches


def size_of(batch: Batch) -> int:
    return sum(map(len, batch))


def findings(flags: Flags, batch: Batch) -> str:
    with tempfile.TemporaryDirectory() as folder:
        unit = Path(folder, "batch.cc")
        unit.write_text("".join(f'#include "{path}"\n' for sources in batch for path in sources))
        parse = ["clang++-19", "-fsyntax-only", "-w", "-ferror-limit=1", *flags, str(unit)]
        if len(batch) > 1 and subprocess.run(parse, capture_output=True).returncode != 0:
            half = len(batch) // 2
            return findings(flags, batch[:half]) + findings(flags, batch[half:])
        tidy = ["clang-tidy-19", "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
        done = subprocess.run([*tidy, str(unit), "--", *flags], capture_output=True, text=True)
        return "" if done.returncode == 0 else done.stdout + done.stderr


def main(arguments: list[str]) -> int:
    build, *paths = (Path(argument).resolve() for argument in arguments)
    batches = sorted(find_batches(build, paths or [ROOT]), key=lambda batch: -size_of(batch[1]))
    at_fault = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for report in filter(None, pool.map(lambda batch: findings(*batch), batches)):
            print(report, end="", flush=True)
            at_fault += 1
    print(f"clang-tidy: {sum(size_of(b) for _, b in batches)} files, {at_fault} batches at fault")
    return 1 if at_fault or not batches else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
