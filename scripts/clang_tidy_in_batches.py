"""Runs clang-tidy on every source of a build, a folder's worth at a time.

Nearly all of clang-tidy's time goes into the library headers that each file includes again. A file
that includes a folder's sources pays for them once.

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

Flags = tuple[str, ...]


def flags_of(command: str) -> Flags:
    """Those of parsing and warnings, without GCC's own or those of precompiled headers."""
    words = shlex.split(command.replace("-isystem ", "-isystem"))
    wanted = re.compile("-(I|D|isystem|std=|W(?!invalid-pch|no-restrict|no-subobject))")
    return tuple(filter(wanted.match, words))


def sources_in(unit: Path) -> list[Path]:
    if unit.parent.name != "Unity":
        return [unit]
    return [Path(name) for name in re.findall('#include "(.*)"', unit.read_text())]


def find_batches(build: Path, paths: list[Path]) -> list[tuple[Flags, list[Path]]]:
    groups: dict[tuple[Path, str, Flags], list[Path]] = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        target = re.findall(r"CMakeFiles/(\w+)\.dir", entry["command"])[-1]
        for source in (each.resolve() for each in sources_in(Path(entry["file"]))):
            wanted = not source.is_relative_to(build) and any(map(source.is_relative_to, paths))
            if wanted and source.suffix == ".cc":
                groups[source.parent, target, flags_of(entry["command"])].append(source)
    return [(flags, sources) for (_, _, flags), sources in groups.items()]


def findings(flags: Flags, sources: list[Path]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        batch = Path(folder, "batch.cc")
        batch.write_text("".join(f'#include "{source}"\n' for source in sources))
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
