"""Holds the signatures of the ONNX ops against `onnx.defs`, so that what a release adds shows."""

import ast
import functools
import re
from collections import defaultdict

import harness
import pytest

from onnx import defs, helper

# Strings and images, which cannot be computed, and an op whose operands are names in the graph.
LEFT_OUT = {
    "ai.onnx.preview.training.Gradient",
    "onnx.ImageDecoder",
    "onnx.RegexFullMatch",
    "onnx.StringConcat",
    "onnx.StringNormalizer",
    "onnx.StringSplit",
}
# Earlier versions are read only where they agree with this one.
OLDEST_OPSET = 6


@functools.cache
def versions():
    by_op = defaultdict(list)
    for schema in sorted(defs.get_all_schemas_with_history(), key=lambda s: s.since_version):
        if schema.domain != "ai.onnx.ml":
            by_op[f"{schema.domain or 'onnx'}.{schema.name}"].append(schema)
    for schemas in by_op.values():
        while len(schemas) > 1 and schemas[1].since_version <= OLDEST_OPSET:
            del schemas[0]
    return by_op


@functools.cache
def signatures():
    """By op, its operands, and its attributes with the text after each name."""
    found = {}
    for line in harness.expander("ops").stdout.splitlines():
        op, operands, attrs = re.fullmatch(r"(\S+) +\S+ *([^;]*);?(.*)", line).groups()
        entries = re.findall(r"(\w+)(\?|=(?:\[.*?\]|[^,]*))?", attrs)
        found[op] = (re.findall(r"[\w?.]+", operands), dict(entries))
    return found


def default_of(attribute):
    if not attribute.default_value.name:
        return None
    value = helper.get_attribute_value(attribute.default_value)
    return value.decode() if isinstance(value, bytes) else value


def gaps_in(schema, operands, attrs):
    variadic = any(operand.endswith("...") for operand in operands)
    if not variadic and schema.max_input > len(operands):
        yield f"takes up to {schema.max_input} operands"
    if sum(operand[-1] not in "?." for operand in operands) > schema.min_input:
        yield f"needs only {schema.min_input} operands"
    for name, attribute in schema.attributes.items():
        ours, theirs = attrs.get(name), default_of(attribute)
        if ours is None:
            yield f"has the attribute {name}"
        elif not ours and not attribute.required:
            yield f"does not require {name}"
        elif ours.startswith("=") and theirs is not None:
            wanted = pytest.approx(theirs) if isinstance(theirs, float) else theirs
            if ast.literal_eval(ours[1:]) != wanted:
                yield f"has the default {name}={theirs}"


def test_every_op_has_an_expander():
    assert set(versions()) - set(signatures()) == LEFT_OUT


def test_every_operand_attribute_and_default_is_known():
    gaps = [
        f"{op} of opset {schema.since_version} {gap}"
        for op, schemas in versions().items()
        if op in signatures()
        for schema in schemas
        for gap in gaps_in(schema, *signatures()[op])
    ]
    # Opset 20 renamed that mode to "linear", and the op takes either name.
    assert gaps == ["onnx.GridSample of opset 16 has the default mode=bilinear"]
