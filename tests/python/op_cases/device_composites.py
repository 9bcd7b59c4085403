"""The composites that stand for what restricted devices have, against NumPy."""

import numpy as np
from op_harness import Case, Misuse, bools, f32, floats


def cases():
    x = floats(3, 4)
    yield Case("Clip", [x, -1.0, 2.0], np.clip(x, -1, 2))
    yield Case("Clip", [x, None, 0.5], np.minimum(x, f32.type(0.5)))
    yield Misuse("Clip", [x, floats(2)], "must be a scalar")
    slope = floats(4)
    yield Case("PRelu", [x, slope], np.where(x < 0, x * slope, x))
    edges = np.array([-np.inf, -1e-30, 0, 1e-30, 0.5, np.inf], f32)
    yield Case("Step", [edges], (edges > 0).astype(f32))
    mask, other = bools(3, 1), floats(4)
    yield Case("Blend", [mask.astype(f32), x, other], np.where(mask, x, other))
    tiles = x.reshape(3, 2, 2).max(-1)
    yield Case("MaxPoolValues", [x], tiles, window=[2], strides=2)
