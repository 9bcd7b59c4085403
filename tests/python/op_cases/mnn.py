"""MNN's binary ops, against their formulas."""

import numpy as np
from op_harness import Case, Misuse, f16, f32, floats, i32


def as_flag(comparison):
    return lambda a, b: comparison(a, b).astype(i32)


def cases():
    a, b = floats(2, 3, low=-9, high=9), floats(2, 3)
    formulas = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "atan2": np.arctan2}
    formulas |= {"floor_div": np.floor_divide, "floor_mod": np.mod, "mod": np.fmod}
    for name, formula in formulas.items():
        yield Case(f"mnn.{name}", [a, b], formula)
    for op in ("mnn.squared_difference", "SquaredDifference"):
        yield Case(op, [a, b], lambda a, b: (a - b) ** 2)
    yield Case("mnn.pow", [abs(a), b], np.power)
    yield Case("mnn.add", [a, floats(1, dtype=f16)], np.add)

    x = np.array([[np.nan, 1, 2], [np.inf, 0, -3]], f32)
    y = np.array([[1, np.nan, 2], [-0.0, 0, 4]], f32)
    for name in ("div", "real_div"):
        yield Case(f"mnn.{name}", [x, y], lambda x, y: np.where(y == 0, 0, x / y))
    yield Case("mnn.minimum", [x, y], np.fmin)
    yield Case("mnn.maximum", [x, y], np.fmax)
    for name in ("equal", "not_equal", "greater", "greater_equal", "less", "less_equal"):
        yield Case(f"mnn.{name}", [x, y], as_flag(getattr(np, name)))
    yield Case("mnn.logical_or", [x, y], np.logical_or(x, y).astype(f32))
    yield Case("mnn.sub", [x, y], lambda x, y: np.maximum(x - y, 0), activation=1)

    m, n = np.array([-7, 7, 2**31 - 1, -(2**24) - 1], i32), np.array([3, -2, 3, 1], i32)
    formulas = {"floor_div": np.floor_divide, "floor_mod": np.mod, "mod": np.mod}
    formulas |= {name: getattr(np, name) for name in ("bitwise_and", "bitwise_or", "bitwise_xor")}
    for name, formula in formulas.items():
        yield Case(f"mnn.{name}", [m, n], formula)
    yield Case("mnn.div", [m, n - 1], np.array([-3, -2, 2**30 - 1, 0], i32))
    yield Case("mnn.mul", [n, i32.type(-2)], np.array([0, 4, 0, 0], i32), activation="relu")

    yield Misuse("mnn.add", [a, n[:3]], "both float or both integer")
    yield Misuse("mnn.bitwise_or", [a, b], "expected an integer")
    yield Misuse("mnn.add", [a, b], "activation must be", activation=2)
