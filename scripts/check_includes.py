"""Checks every #include against the "May use" column of docs/architecture.md.

A folder may include its own files, the public headers, and the files of the folders that its row
names, with all that those may use. A row can name only rows above it, which rules out cycles.

usage: check_includes.py [PROJECT_DIR]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

TABLE = "docs/architecture.md"
PUBLIC = "include/expander"
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def read_layers(text: str) -> dict[str, set[str]]:
    """For each folder, such as "src/ir", all the folders that it may use."""
    layers: dict[str, set[str]] = {}
    column = None
    for line in text.splitlines():
        cells = [cell.strip() for cell in line.split("|")]
        if not line.startswith("|"):
            column = None
        elif "May use" in cells:
            column = cells.index("May use")
        elif column is not None:
            allowed = {PUBLIC}
            for name in re.findall(r"`(\w+)`", cells[column]):
                if f"src/{name}" not in layers:
                    sys.exit(f"{TABLE}: {cells[1]} may use `{name}`, which has no row above it")
                allowed |= layers[f"src/{name}"]
            for folder in re.findall(r"`(\S+)/`", cells[1]):
                layers[folder] = allowed | {folder}
    return layers


def folder_of(path: Path, root: Path) -> str:
    return "/".join(path.resolve().relative_to(root).parts[:2])


def violations(root: Path) -> Iterator[str]:
    layers = read_layers((root / TABLE).read_text(encoding="utf-8-sig"))
    trees = [root / "include", root / "src"]
    sources = sorted(p for tree in trees for p in tree.rglob("*") if p.suffix in (".h", ".cc"))
    folders = {source: folder_of(source, root) for source in sources}
    for folder in sorted(set(folders.values()) - set(layers)):
        yield f"{TABLE}: {folder} has no row in the table of folders"
    for folder in sorted(layers):
        if not (root / folder).is_dir():
            yield f"{TABLE}: there is no folder {folder}"
    for source, user in folders.items():
        for number, line in enumerate(source.read_text(encoding="utf-8-sig").splitlines(), 1):
            if user not in layers or not (match := INCLUDE.match(line)):
                continue
            candidates = (base / match[1] for base in [source.parent, *trees])
            header = next((path for path in candidates if path.is_file()), None)
            if header and (used := folder_of(header, root)) not in layers[user]:
                place = f"{source.relative_to(root)}:{number}"
                yield f"{place}: {user} may not use {used} ({match[1]}); see {TABLE}"


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1]
    found = list(violations(root.resolve()))
    for message in found:
        print(message, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
