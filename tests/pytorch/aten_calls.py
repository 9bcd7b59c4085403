"""Calls of ATen overloads with PyTorch's results, and the same calls as `.xir` graphs."""

import dataclasses
import json

import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

DTYPES = {
    torch.bool: "bool",
    torch.uint8: "u8",
    **{getattr(torch, f"int{bits}"): f"i{bits}" for bits in (8, 16, 32, 64)},
    **{getattr(torch, f"float{bits}"): f"f{bits}" for bits in (16, 32, 64)},
    torch.bfloat16: "bf16",
}
PLACEMENTS = (torch.layout, torch.device, torch.memory_format, torch.Generator)
NUMBER_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64}


def copied(tree):
    return tree_map_only(torch.Tensor, lambda x: x.detach().resolve_conj().clone(), tree)


def as_pairs(x):
    return torch.view_as_real(x) if x.is_complex() else x


@dataclasses.dataclass
class Call:
    op: torch._ops.OpOverload
    # By name, in the schema's order, and without those left at their defaults.
    arguments: dict
    # The OpInfo whose sample led to it.
    source: str

    @classmethod
    def of(cls, op, args, kwargs, source):
        names = [argument.name for argument in op._schema.arguments]
        given = dict(zip(names, args, strict=False)) | kwargs
        return cls(op, {name: given[name] for name in names if name in given}, source)

    @property
    def name(self):
        return str(self.op)

    @property
    def tensors(self):
        return [x for x in tree_leaves(self.arguments) if isinstance(x, torch.Tensor)]

    @property
    def dtype(self):
        return next((x.dtype for x in self.tensors), self.arguments.get("dtype"))

    def in_pytorch(self, *, wide=False):
        """The results as a list. With `wide`, every float is computed as f64."""

        def widened(x):
            if isinstance(x, torch.dtype):
                return torch.float64 if x.is_floating_point else x
            return x.double() if isinstance(x, torch.Tensor) and x.is_floating_point() else x

        arguments = copied(tree_map(widened, self.arguments) if wide else self.arguments)
        kinds = [(a.kwarg_only, a) for a in self.op._schema.arguments]
        ordered = [arguments.pop(a.name, a.default_value) for named, a in kinds if not named]
        results = self.op(*ordered, **arguments)
        results = tree_leaves(results)
        if self.name == "aten._native_batch_norm_legit.default":
            results += ordered[3:5]
        return [
            torch.tensor(y, dtype=NUMBER_DTYPES[type(y)]) if type(y) in NUMBER_DTYPES else y
            for y in results
        ]

    def __str__(self):
        def brief(x):
            return f"{x.dtype}{list(x.shape)}" if isinstance(x, torch.Tensor) else repr(x)

        pairs = (f"{name}={tree_map(brief, value)}" for name, value in self.arguments.items())
        return f"{self.name}({', '.join(pairs)})".replace("'", "").replace("torch.", "")


class Program:
    """One graph for many calls. If `symbolic`, its sizes are symbols and its SymInts are inputs."""

    def __init__(self, *, symbolic=False):
        self.inputs = []
        self._symbolic = symbolic
        self._declarations = []
        self._nodes = []
        self._results = []

    def add(self, call, count):
        operands, attrs = [], {}
        types = {a.name: str(a.real_type) for a in call.op._schema.arguments}
        for name, value in call.arguments.items():
            if value is None or isinstance(value, torch.Tensor):
                operands.append(self._operand(value))
            elif "List[Tensor]" in types[name] or "List[Optional[Tensor]]" in types[name]:
                operands += map(self._operand, value)
                attrs[name] = len(value)
            elif not isinstance(value, PLACEMENTS):
                by_input = self._symbolic and "SymInt" in types[name]
                attrs[name] = self._literal(value, operands if by_input else None)
        results = [f"%y{len(self._results) + i}" for i in range(count)]
        self._results += results
        pairs = ", ".join(f"{name} = {value}" for name, value in attrs.items())
        self._nodes.append(f"{', '.join(results)} = {call.name}({', '.join(operands)}) {{{pairs}}}")

    def text(self):
        lines = [*self._nodes, f"return {', '.join(self._results)}"]
        return f"xir 1\ngraph @main({', '.join(self._declarations)}) {{\n{chr(10).join(lines)}\n}}"

    def _operand(self, x):
        if x is None:
            return "_"
        pair = ["2"] * x.is_complex()
        sizes = [f"n{n}" if self._symbolic and n > 1 else str(n) for n in x.shape] + pair
        name = f"%x{len(self.inputs)}"
        self.inputs.append(as_pairs(x))
        self._declarations.append(f"{name}: {DTYPES[as_pairs(x).dtype]}[{', '.join(sizes)}]")
        return name

    def _literal(self, value, operands):
        if isinstance(value, list | tuple):
            return f"[{', '.join(self._literal(item, operands) for item in value)}]"
        if isinstance(value, torch.dtype):
            return DTYPES[value]
        if operands is not None and value > 1:
            operands.append(self._operand(torch.tensor(value)))
            return '"%"'
        return repr(value) if isinstance(value, float) else json.dumps(value)
