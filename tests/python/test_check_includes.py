"""scripts/check_includes.py, on small made-up projects."""

import subprocess
import sys

import pytest
from harness import ROOT

TABLE = """
| Folder | Job | May use |
|---|---|---|
| `include/expander/` | | |
| `src/ir/` | knows no `runtime` | |
| `src/plan/` | | `ir` |
| `src/passes/`, `src/onnx/` | | `ir` |
| `src/runtime/` | | `plan` |
"""
FOLDERS = ["include/expander", "src/ir", "src/plan", "src/passes", "src/onnx", "src/runtime"]


def check(root, path, text, table=TABLE):
    files = {"docs/architecture.md": table, **{f"{f}/a.h": "" for f in FOLDERS}, path: text}
    for name, contents in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(contents)
    command = [sys.executable, ROOT / "scripts/check_includes.py", root]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == bool(done.stderr)
    return done.stderr


def test_a_folder_may_use_what_its_folders_may_use(tmp_path):
    headers = ["runtime/a.h", "plan/a.h", "ir/a.h", "expander/a.h", "fmt/format.h"]
    text = "".join(f'#include "{header}"\n' for header in headers)
    assert check(tmp_path, "src/runtime/cpu/b.cc", text) == ""


@pytest.mark.parametrize(
    ("path", "header", "message"),
    [
        ("src/runtime/cpu/b.cc", '"passes/a.h"', "src/runtime may not use src/passes"),
        ("src/runtime/b.h", '"../passes/a.h"', "src/runtime may not use src/passes"),
        ("src/ir/b.cc", "<runtime/a.h>", "src/ir may not use src/runtime"),
        ("src/onnx/b.cc", '"passes/a.h"', "src/onnx may not use src/passes"),
        ("include/expander/b.h", '"ir/a.h"', "include/expander may not use src/ir"),
    ],
)
def test_a_violation_is_reported_with_its_line(tmp_path, path, header, message):
    assert f"{path}:2: {message}" in check(tmp_path, path, f"\n#include {header}\n")


def test_the_table_must_match_the_tree_and_have_no_cycle(tmp_path):
    assert "src/new has no row" in check(tmp_path / "a", "src/new/b.cc", "")
    stale = TABLE + "| `src/old/` | | |\n"
    assert "no folder src/old" in check(tmp_path / "b", "src/ir/b.cc", "", stale)
    cyclic = TABLE.replace("`src/plan/` | | `ir`", "`src/plan/` | | `runtime`")
    assert "no row above it" in check(tmp_path / "c", "src/ir/b.cc", "", cyclic)
