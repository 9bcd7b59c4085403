"""Judges a written ONNX file against a target file, with none of the library's code.

assert_fits("lowered.onnx", "edge.target")     # or a built-in name, or the target's text
python tests/python/target_check.py lowered.onnx edge.target
"""

import json
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

import ml_dtypes
import numpy as np

import onnx
from onnx import defs, helper, numpy_helper

BUILT_IN = Path(__file__).resolve().parents[2] / "src/emitter/targets/files"
WORD = r'(?:"[^"]*"|\[[^\]]*\]|[^\s,])+'
# Besides those that ONNX allows in one dtype only, these are parameters too: axes and bounds.
PARAMETERS = {"axes", "axis", "starts", "ends", "steps", "roi", "depth", "shape", "dft_length"}


@dataclass
class Target:
    lines: dict = field(default_factory=dict)  # By op, the words of each of its lines.
    tensors: list = field(default_factory=list)
    static: bool = False
    opset: int | None = None

    def read(self, source, folder=Path()):
        """`source` is a path, a built-in name, or text of several lines."""
        if "\n" not in str(source):
            built_in = BUILT_IN / f"{source}.target"
            path = (
                built_in if built_in.parent == BUILT_IN and built_in.exists() else folder / source
            )
            source, folder = path.read_text(encoding="utf-8-sig"), path.parent
        for line in source.splitlines():
            match re.findall(WORD, re.sub(r"\s*([<>]?=|\|)\s*", r"\1", line.split("#")[0])):
                case ["@include", name]:
                    self.read(name, folder)
                case ["@without", *ops]:
                    self.lines = {op: lines for op, lines in self.lines.items() if op not in ops}
                case ["@tensors", *words]:
                    self.tensors = words
                case ["@static"]:
                    self.static = True
                case ["@opset", number]:
                    self.opset = int(number)
                case [op, *words] if not op.startswith("@"):
                    self.lines.setdefault(op, []).append(words)
        return self


@dataclass
class Value:
    dtype: str | None
    shape: list | None  # A size that is not a number is None.
    constant: onnx.TensorProto | None = None


def dtype_name(code):
    dtype = np.dtype(helper.tensor_dtype_to_np_dtype(code))
    if dtype == ml_dtypes.bfloat16:
        return "bf16"
    return re.sub(r"^(f)loat|^(i)nt|^(u)int", lambda match: match[match.lastindex], dtype.name)


def values_of(graph):
    values = {}
    for info in [*graph.value_info, *graph.input, *graph.output]:
        tensor = info.type.tensor_type
        sizes = [dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim]
        dtype = dtype_name(tensor.elem_type) if tensor.elem_type else None
        values[info.name] = Value(dtype, sizes if tensor.HasField("shape") else None)
    for tensor in graph.initializer:
        values[tensor.name] = Value(dtype_name(tensor.data_type), list(tensor.dims), tensor)
    return values


def as_list(value):
    return np.ravel(value.decode() if isinstance(value, bytes) else value).tolist()


class NodeView:
    """A node with its types, and with the defaults that the specification gives."""

    def __init__(self, node, values, opset):
        self.node, self.opset = node, opset
        self.op = f"{node.domain or 'onnx'}.{node.op_type}"
        self.operands = [values.get(n, Value(None, None)) if n else None for n in node.input]
        self.results = [values.get(n, Value(None, None)) for n in node.output if n]
        standard = not node.domain and defs.has(node.op_type)
        self.schema = defs.get_schema(node.op_type, opset) if standard else None

    def is_parameter(self, position):
        if not self.schema or position >= len(self.schema.inputs):
            return False
        formal = self.schema.inputs[position]
        one_dtype = len(formal.types) == 1 and not formal.type_str.startswith("T")
        return one_dtype or formal.name in PARAMETERS | {"sequence_lens", "M", "cond"}

    def attribute(self, name):
        """Its entries; [] if the node has none, and None if they are not known."""
        for attribute in self.node.attribute:
            if attribute.name == name:
                return as_list(helper.get_attribute_value(attribute))
        formals = self.schema.inputs if self.schema else []
        for formal, operand in zip(formals, self.operands, strict=False):
            if formal.name.lower() == name and operand:
                return operand.constant and as_list(numpy_helper.to_array(operand.constant))
        # An attribute that came in a later opset has a default that means what went before.
        newest = defs.get_schema(self.node.op_type).attributes if self.schema else {}
        declared = (newest | self.schema.attributes).get(name) if self.schema else None
        if declared and declared.default_value.type:
            return as_list(helper.get_attribute_value(declared.default_value))
        rank = len(self.operands[0].shape)
        if name == "kernel_shape":
            return self.operands[1].shape[2:]
        return {
            "strides": [1] * (rank - 2),
            "dilations": [1] * (rank - 2),
            "output_padding": [0] * (rank - 2),
            "pads": [0] * (2 * rank - 4),
            "steps": [1],
            "axes": list(range(rank)),
            "perm": list(range(rank))[::-1],
        }.get(name, [])

    def holds(self, words):
        dtypes = [word for word in words if "=" not in word]
        typed = self.operands[1 if self.op == "onnx.Where" else 0] if self.operands else None
        if dtypes and typed and typed.dtype not in dtypes:
            return False
        return all(self.meets(*re.split("([<>]?=)", w, maxsplit=1)) for w in words if "=" in w)

    def meets(self, name, relation, text):
        choices = text.split("|")
        if name == "cost":
            return True
        if name == "result":
            return self.results[0].dtype in choices
        if re.fullmatch(r"operand\d+", name):
            operand = dict(enumerate(self.operands)).get(int(name[7:]))
            constant = operand and operand.constant is not None and "constant" in choices
            return not operand or constant or operand.dtype in choices
        if name == "rank":
            tensors = [*self.operands, *self.results] if relation == "<=" else self.operands[:1]
            entries = [np.inf if v.shape is None else len(v.shape) for v in tensors if v]
        else:
            entries = self.attribute(name)
        if entries is None:
            return False
        wanted = [as_list(json.loads(c) if c[0] in '-0123456789["' else c) for c in choices]
        entries, *wanted = (self.canonical(name, each) for each in (entries, *wanted))
        if relation != "=":
            bound = wanted[0][0]
            return all(x <= bound if relation == "<=" else x >= bound for x in entries)
        return entries in wanted or (len(wanted) > 1 and all([x] in wanted for x in entries))

    def canonical(self, name, entries):
        if name in ("axis", "axes"):
            added = len(entries) if self.op == "onnx.Unsqueeze" else 0
            return sorted(x if x >= 0 else x + len(self.operands[0].shape) + added for x in entries)
        return [x if isinstance(x, str) else np.float32(x) for x in entries]


def views_in(graph, outer, opset):
    values = outer | values_of(graph)
    for node in graph.node:
        yield NodeView(node, values, opset)
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from views_in(attribute.g, values, opset)


def tensor_faults(value, target):
    dtypes = [word for word in target.tensors if "=" not in word]
    ranks = [int(word.removeprefix("rank<=")) for word in target.tensors if "=" in word]
    if dtypes and value.dtype not in dtypes:
        yield "dtype"
    if ranks and (value.shape is None or len(value.shape) > ranks[-1]):
        yield "rank"
    if target.static and (value.shape is None or None in value.shape):
        yield "size"


def faults(model, target):
    """What keeps `model`, a path or a ModelProto, from fitting `target`, a line for each."""
    target = target if isinstance(target, Target) else Target().read(target)
    model = model if isinstance(model, onnx.ModelProto) else onnx.load(model)
    onnx.checker.check_model(model)
    model = onnx.shape_inference.infer_shapes(model, True, strict_mode=True, data_prop=True)
    opset = next(entry.version for entry in model.opset_import if entry.domain == "")
    found = []
    if target.opset:
        day = [helper.make_opsetid("", target.opset)]
        newest = max(4, helper.find_min_ir_version_for(day))
        found += [f"opset {opset} is past {target.opset}"] * (opset > target.opset)
        found += [f"IR version {model.ir_version} is past {newest}"] * (model.ir_version > newest)
    signature = {info.name for info in [*model.graph.input, *model.graph.output]}
    for view in views_in(model.graph, {}, opset):
        node = view.node
        if not any(view.holds(words) for words in target.lines.get(view.op, [])):
            found.append(f"{view.op} {node.name!r}: no line of the target takes it")
        uses = [
            (name, value, value.constant is not None and view.is_parameter(i))
            for i, (name, value) in enumerate(zip(node.input, view.operands, strict=True))
            if name
        ]
        uses += [
            (n, v, False) for n, v in zip(filter(None, node.output), view.results, strict=True)
        ]
        for name, value, is_parameter in uses:
            exempt = is_parameter or (name in signature and view.op == "onnx.Cast")
            found += [
                f"{view.op} {node.name!r}: the {fault} of {name!r}, {value.dtype}{value.shape}"
                for fault in tensor_faults(value, target)
                if fault != "dtype" or not exempt
            ]
    return found


def assert_fits(model, target):
    found = faults(model, target)
    assert not found, "\n".join([f"{len(found)} faults", *found[:20]])


if __name__ == "__main__":
    sys.exit("\n".join(faults(*sys.argv[1:])) or None)
