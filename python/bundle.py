"""Puts the extension and the program into a package, with every library that they need.

Only the C and C++ runtimes are left to the system. Linking statically is no option, since Debian's
archive of protobuf is not position-independent. Other projects' libraries get names of their own,
so that a process never mistakes them for those that another package loads.

usage: bundle.py EXTENSION PROGRAM PACKAGE_DIR
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

RUNTIME = re.compile(r"(lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s)|ld-linux.*)\.so")
OURS = "libexpander"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def libraries_of(binary: Path) -> dict[str, Path]:
    """By their sonames, those that it needs directly or not."""
    found = re.findall(r"^\s*([^\s/]+) => (.+?)(?: \(0x\w+\))?$", output_of("ldd", binary), re.M)
    return {name: Path(path) for name, path in found if not RUNTIME.match(name)}


def private_name(soname: str) -> str:
    """Our own stay, since plug-ins are linked against them."""
    return soname if soname.startswith(OURS) else f"{OURS}-{soname.removeprefix('lib')}"


def place(source: Path, copy: Path, way_to_libraries: str) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, copy)
    # One change at a time: patchelf can garble a file that gets several at once.
    for needed in output_of("patchelf", "--print-needed", copy).split():
        if not RUNTIME.match(needed) and private_name(needed) != needed:
            output_of("patchelf", "--replace-needed", needed, private_name(needed), copy)
    output_of("patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN{way_to_libraries}", copy)


def main(extension: Path, program: Path, package: Path) -> None:
    place(extension, package / extension.name, "/lib")
    place(program, package / "bin" / program.name, "/../lib")
    for soname, path in (libraries_of(extension) | libraries_of(program)).items():
        place(path, copy := package / "lib" / private_name(soname), "")
        output_of("patchelf", "--set-soname", copy.name, copy)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
