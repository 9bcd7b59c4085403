"""Runs the snippets of the README and of docs/, and checks what the pages state of the code."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT, SANITIZED, SITE, expander, write_model

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def on_pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


def as_pattern(expected):
    """`...` stands for any text, and as a whole line for any number of lines."""
    return re.escape(expected).replace(re.escape("...\n"), ".*").replace(re.escape("..."), ".*")


@on_pages_with("console")
def test_commands_print_what_the_page_shows(tmp_path, page):
    links = {name: ROOT / name for name in ("examples", "include", "tests")} | {"build": BUILD}
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    path = os.pathsep.join(
        [str(BUILD / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
    )
    assignments = ""
    for step in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, expected = re.split(r"(?<!\\)\n", step, maxsplit=1)
        if re.fullmatch(r"\w+=\S+", command):
            assignments += command + "\n"
        done = subprocess.run(
            ["bash", "-c", assignments + command],
            cwd=tmp_path,
            env={**os.environ, "PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == 0, f"$ {command}\n{done.stdout}"
        assert re.fullmatch(as_pattern(expected), done.stdout, re.DOTALL), (
            f"$ {command}\n{done.stdout}"
        )


@on_pages_with("xir")
def test_graphs_expand(tmp_path, page):
    for text in blocks(page, "xir"):
        assert "return" in expander("expand", write_model(tmp_path, text)).stdout


@on_pages_with("cpp")
def test_cpp_compiles(page):
    source = "\n".join(["#include <expander/ir_builder.h>", *blocks(page, "cpp")])
    flags = ["-std=c++20", "-fsyntax-only", "-Wall", "-Werror", f"-I{ROOT / 'include'}"]
    subprocess.run(["c++", *flags, "-x", "c++", "-"], input=source, text=True, check=True)


@pytest.mark.skipif(SANITIZED, reason="Python cannot load an instrumented library")
def test_the_python_page_runs(tmp_path):
    page = ROOT / "docs/python.md"
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    command = [sys.executable, "-c", "\n".join(blocks(page, "python"))]
    subprocess.run(command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(SITE)}, check=True)


@on_pages_with("cmake")
def test_cmake_commands_are_those_that_the_package_checks_use(page):
    used = "".join(
        (ROOT / f"{f}/CMakeLists.txt").read_text() for f in ["examples", "tests/packaging"]
    )
    for line in "".join(blocks(page, "cmake")).splitlines():
        assert line.replace("my_compiler", "embed_pass") in used


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_named_files_exist(page):
    text = page.read_text()
    links = [page.parent / link for link in re.findall(r"\]\(([\w/.-]+\.[a-z]+)[#)]", text)]
    named = re.findall(
        r"(?<![\w/])(?:scripts|examples|src|tests|benchmarks)/[\w/.-]*\w(?![\w*])", text
    )
    assert [path for path in [*links, *(ROOT / n for n in named)] if not path.exists()] == []


def test_the_ir_page_describes_every_meta_op():
    meta_ops = re.findall(r"^(\w+) +meta-op", expander("ops").stdout, re.MULTILINE)
    tables = (ROOT / "docs/ir.md").read_text().partition("## Meta-ops")[2]
    assert meta_ops
    assert [op for op in meta_ops if not re.search(rf"`{op}\b", tables)] == []


@pytest.mark.parametrize(
    "command",
    ["expand", "partition", "targets", "compile", "run", "test", "bench", "emit", "ops", "devices"],
)
def test_the_cli_page_describes_every_option(command):
    options = set(re.findall(r"--[a-z-]+", expander(command, "--help").stdout)) - {"--output"}
    assert options <= set(re.findall(r"--[a-z-]+", (ROOT / "docs/cli.md").read_text()))
