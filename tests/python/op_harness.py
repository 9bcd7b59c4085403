"""States what one op computes, in a line or two. `test_ops.py` runs the cases.

Each file in `op_cases/` has a generator `cases()` of `Case`, `Program` and `Misuse` objects.

An operand is an array (a graph input), `fixed(array)` (an input whose sizes are never symbolic),
`const(array)`, a Python number or list (a constant of f32, i64 or bool), or None (absent).

An expected value is an array or a tuple of them, with exact dtypes and shapes. It can also be a
function: that gets the operands with floats widened to f64, and its f64 results are rounded to the
dtype of the first float operand.
"""

import dataclasses
import enum
import functools
import importlib
import json
import re
from pathlib import Path

import ml_dtypes
import numpy as np

FAMILIES = sorted(path.stem for path in (Path(__file__).parent / "op_cases").glob("*.py"))

f16, bf16, f32, f64 = map(np.dtype, (np.float16, ml_dtypes.bfloat16, np.float32, np.float64))
i8, i16, i32, i64 = map(np.dtype, (np.int8, np.int16, np.int32, np.int64))
u8, u16, u32, u64 = map(np.dtype, (np.uint8, np.uint16, np.uint32, np.uint64))

# (rtol, atol) by the narrowest float result. Integers and bools compare exactly.
_TOLERANCES = {bf16: (8e-3, 1e-4), f16: (1e-3, 1e-5), f32: (1e-5, 1e-6), f64: (1e-12, 1e-14)}

_random = np.random.RandomState(0)


def floats(*shape, low=-3.0, high=3.0, dtype=f32):
    return _random.uniform(low, high, shape).astype(dtype)


def ints(*shape, low=-9, high=10, dtype=i32):
    return _random.randint(low, high, shape, dtype=np.int64).astype(dtype)


def bools(*shape):
    return np.asarray(ints(*shape, low=0, high=2) == 1)


class Sizes(enum.Enum):
    """How a graph declares the sizes of its inputs."""

    STATIC = "static"
    SYMBOLIC = "symbolic"  # Equal sizes share a symbol, and 1 stays 1.
    UNRELATED = "unrelated"  # Each size is a symbol of its own.


@dataclasses.dataclass
class Operand:
    array: np.ndarray
    is_constant: bool = False
    is_fixed: bool = False

    def declared_type(self, sizes):
        dims = self.array.shape
        if sizes is not Sizes.STATIC and not self.is_fixed:
            dims = ["?" if sizes is Sizes.UNRELATED else 1 if n == 1 else f"n{n}" for n in dims]
        return f"{_dtype_text(self.array.dtype)}[{', '.join(map(str, dims))}]"


def _array(value):
    array = np.asarray(value)
    if isinstance(value, np.ndarray | np.generic) or array.dtype != f64:
        return array
    return array.astype(f32 if array.size else i64)


def const(value):
    return Operand(_array(value), is_constant=True, is_fixed=True)


def fixed(value):
    return Operand(_array(value), is_fixed=True)


def _operand(value):
    if value is None or isinstance(value, Operand):
        return value
    return Operand(_array(value)) if isinstance(value, np.ndarray | np.generic) else const(value)


def arrays_of(operands):
    return [None if value is None else _operand(value).array for value in operands]


def _is_float(dtype):
    return "float" in dtype.name


def _dtype_text(dtype):
    name = np.dtype(dtype).name.replace("float", "f").replace("uint", "u").replace("int", "i")
    return re.sub(r"(?<=e2m1|e2m3|e3m2|e8m0)fnu?", "", name.replace("_", ""))


def _literal(value):
    """The value as `.xir` spells it."""
    if isinstance(value, np.dtype | type):
        return _dtype_text(value)
    if isinstance(value, np.ndarray):
        elements = (value.astype(f64) if _is_float(value.dtype) else value).ravel().tolist()
        return f"{const(value).declared_type(Sizes.STATIC)}({', '.join(map(_literal, elements))})"
    if isinstance(value, np.generic):
        return _literal(value.item())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    if value is None:
        return "none"
    return repr(float(value)) if isinstance(value, float) else json.dumps(value)


def _as_list(results):
    return [np.asarray(y) for y in (results if isinstance(results, tuple | list) else [results])]


def _evaluate_in_f64(formula, arrays):
    narrow = next((a.dtype for a in arrays if a is not None and _is_float(a.dtype)), f32)
    wide = [a.astype(f64) if a is not None and _is_float(a.dtype) else a for a in arrays]
    with np.errstate(all="ignore"):
        return [y.astype(narrow) if y.dtype == f64 else y for y in _as_list(formula(*wide))]


class Program:
    """A graph body in `.xir`, in which the operands are %x0, %x1, and so on."""

    def __init__(self, body, operands, expected):
        self._body = body
        self._operands = [_operand(value) for value in operands]
        if callable(expected):
            expected = _evaluate_in_f64(expected, arrays_of(operands))
        self.expected = _as_list(expected)
        dtypes = [y.dtype for y in self.expected]
        self._rtol, self._atol = next((t for d, t in _TOLERANCES.items() if d in dtypes), (0, 0))

    def within(self, *, rtol=None, atol=None):
        self._rtol = self._rtol if rtol is None else rtol
        self._atol = self._atol if atol is None else atol
        return self

    def exactly(self):
        return self.within(rtol=0, atol=0)

    @property
    def ops(self):
        return re.findall(r"= ([\w.]+)\(", self._body)

    def may_need_f64(self):
        """It also serves for roots and powers of 32- and 64-bit integers."""
        return bool(re.search(r"f64|%x0: [iu](32|64)", self.text(Sizes.STATIC)))

    def text(self, sizes):
        arguments, constants = [], []
        for i, operand in enumerate(self._operands):
            if operand and operand.is_constant:
                constants.append(f"  %x{i} = Constant() {{value = {_literal(operand.array)}}}\n")
            elif operand:
                arguments.append(f"%x{i}: {operand.declared_type(sizes)}")
        head = f"graph @main({', '.join(arguments)}) {{\n"
        return f"{head}{''.join(constants)}  {self._body.strip()}\n}}\n"

    @property
    def inputs(self):
        return [o.array for o in self._operands if o and not o.is_constant]

    def add_to(self, batch, sizes):
        """Adds the case to a `harness.Cases`, and returns its name there."""
        model, tolerance = self.text(sizes), {"rtol": self._rtol, "atol": self._atol}
        return batch.add(self.ops[0], model, self.inputs, self.expected, **tolerance)


class Case(Program):
    """One node, with a result for each expected value."""

    def __init__(self, op, operands, expected, /, **attrs):
        super().__init__("", operands, expected)
        uses = ", ".join("_" if o is None else f"%x{i}" for i, o in enumerate(operands))
        pairs = ", ".join(f"{name} = {_literal(value)}" for name, value in attrs.items())
        self._call = f"{op}({uses}) {{{pairs}}}"
        self.with_results(len(self.expected) or 1)

    def with_results(self, count):
        """The expected values past `count` are the new values of the inputs that the op assigns."""
        results = ", ".join(f"%y{i}" for i in range(count))
        self._body = f"{results} = {self._call}\n  return {results}"
        return self


class Misuse(Case):
    """A node that must be refused, with a message that names the op and contains `rule`."""

    def __init__(self, op, operands, rule, /, **attrs):
        super().__init__(op, operands, (), **attrs)
        self.rule = rule


@functools.cache
def _load(family):
    _random.seed(0)
    with np.errstate(all="ignore"):
        return list(importlib.import_module(f"op_cases.{family}").cases())


def value_cases(family):
    return [case for case in _load(family) if not isinstance(case, Misuse)]


def misuse_cases(family):
    return [case for case in _load(family) if isinstance(case, Misuse)]
