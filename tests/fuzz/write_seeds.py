"""Writes the files that the fuzzers start from, one folder for each reader.

usage: write_seeds.py FOLDER [--every-op]
"""

import io
import sys
import zipfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
ONNX_CASES = Path("/usr/share/libonnx-testdata/data/node")
LARGEST_SEED = 4096


def npy_files():
    for dtype in ["<f4", ">i8", "|b1", "<f2", "|V2"]:
        for order, version in [("C", (1, 0)), ("F", (2, 0))]:
            file = io.BytesIO()
            np.lib.format.write_array(file, np.zeros((2, 3), dtype, order), version)
            yield file.getvalue()


def files(folder, *patterns):
    return [path.read_bytes() for pattern in patterns for path in sorted(folder.glob(pattern))]


def programs_in(archives):
    for archive in map(zipfile.ZipFile, map(io.BytesIO, archives)):
        yield from (archive.read(n) for n in archive.namelist() if n.endswith("models/model.json"))


def plans():
    """Each stored plan's index, and a file that ends with it."""
    for plan in files(ROOT, "tests/plan/stored/*.xplan"):
        end = 40 + int.from_bytes(plan[16:24], "little")
        yield plan[40:end].rstrip()
        yield plan[:24] + bytes(8) + plan[32:end]


def op_graphs():
    """A valid call of every op, from which mutations reach its body."""
    sys.path.append(str(ROOT / "tests/python"))
    from op_harness import FAMILIES, Sizes, value_cases

    for family in FAMILIES:
        for i, case in enumerate(value_cases(family)):
            yield f"xir 1\n{case.text(Sizes.UNRELATED if i % 2 else Sizes.STATIC)}".encode()


def write_seeds(folder, more_graphs):
    archives = files(ROOT, "tests/torch/stored/*.pt2")
    seeds = {
        "xir": files(ROOT, "examples/*.xir", "tests/**/*.xir") + more_graphs,
        "target": files(ROOT, "examples/*.target", "tests/**/*.target"),
        "xplan": list(plans()),
        "npy": list(npy_files()),
        "pb": files(ONNX_CASES, "test_c*/test_data_set_0/*.pb"),
        "onnx": files(ONNX_CASES, "*/model.onnx"),
        "pt2": archives,
        "pt2-json": list(programs_in(archives)),
    }
    for reader, contents in seeds.items():
        (folder / reader).mkdir(parents=True, exist_ok=True)
        always_large = reader in ("pt2", "pt2-json", "xplan")
        small = [seed for seed in contents if len(seed) <= LARGEST_SEED or always_large]
        for i, seed in enumerate(small + files(ROOT, f"tests/fuzz/finds/{reader}/*")):
            (folder / reader / f"seed_{i}").write_bytes(seed)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]), list(op_graphs()) if "--every-op" in sys.argv else [])
