#!/usr/bin/env python3
"""Writes src/onnx/schemas.inc from the schemas in the onnx package. See src/onnx/schemas.cc."""

import argparse
import itertools
import re
import sys
from pathlib import Path

from onnx import AttributeProto, TensorProto, defs, helper

TABLE = Path(__file__).resolve().parents[1] / "src" / "onnx" / "schemas.inc"
Option = defs.OpSchema.FormalParameterOption
SUFFIXES = {Option.Single: "", Option.Optional: "?", Option.Variadic: "*"}


def dtype_bits(types: set[str]) -> int:
    """Bit n stands for the `TensorProto.DataType` n, and bit 0 for all that is not a tensor."""
    tensors = (re.fullmatch(r"tensor\((\w+)\)", each) for each in types)
    return sum({1 << (TensorProto.DataType.Value(t[1].upper()) if t else 0) for t in tensors})


def attribute_text(name: str, default: AttributeProto) -> str:
    value = helper.get_attribute_value(default) if default.type else None
    if isinstance(value, bytes):
        return f"{name}={value.decode()}"
    return f"{name}={value:.9g}" if isinstance(value, int | float) else name


def row_of(schema: defs.OpSchema) -> tuple[str, str, str]:
    variables: dict[str, str] = {}

    def formal_text(formal: defs.OpSchema.FormalParameter) -> str:
        shared = formal.is_homogeneous and "(" not in formal.type_str
        if shared and formal.type_str in variables:
            return variables[formal.type_str] + SUFFIXES[formal.option]
        letter = variables.setdefault(formal.type_str, chr(65 + len(variables))) if shared else "_"
        return f"{letter}{dtype_bits(formal.types):x}{SUFFIXES[formal.option]}"

    return (
        " ".join(map(formal_text, schema.inputs)),
        " ".join(map(formal_text, schema.outputs)),
        " ".join(attribute_text(n, a.default_value) for n, a in sorted(schema.attributes.items())),
    )


def table() -> str:
    schemas = [each for each in defs.get_all_schemas_with_history() if not each.domain]
    schemas.sort(key=lambda schema: (schema.name, schema.since_version))
    lines = [f"// Written by scripts/{Path(__file__).name}."]
    for (op, row), versions in itertools.groupby(schemas, lambda s: (s.name, row_of(s))):
        fields = ", ".join(f'"{field}"' for field in row)
        lines.append(f'{{"{op}", {next(versions).since_version}, {fields}}},')
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only tell whether it is up to date")
    if not parser.parse_args().check:
        TABLE.write_text(table())
    elif TABLE.read_text() != table():
        sys.exit(f"{TABLE} is out of date")


if __name__ == "__main__":
    main()
