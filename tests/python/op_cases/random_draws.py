"""Random ops: the generator against Python's integers, and what holds for every draw of the others.

`test_random.py` has the distributions.
"""

import numpy as np
from op_harness import Case, Misuse, Program, f16, f32, floats, i32, u64

WORD = 2**64


def hashed(counter):
    """Squares, as its paper gives it, with a fifth round added to the fourth."""
    y = counter * 0x548C9DECBCE65297 % WORD
    z = (y + 0x548C9DECBCE65297) % WORD
    x = y
    for addend in (y, z, y, z):
        last = (x * x + addend) % WORD
        x = last >> 32 | last << 32 & WORD - 1
    return (last + ((x * x + y) % WORD >> 32)) % WORD


def key_of(*parts):
    key = 0
    for part in parts:
        key = hashed((key + part) % WORD)
    return key


def uniform(key, *shape, bits=24):
    steps = [hashed((key + i) % WORD) >> 64 - bits for i in range(np.prod(shape))]
    return np.reshape(steps, shape) / 2**bits


def generator():
    key = key_of(7, 2**40)
    given = u64.type(key)
    yield Case("RandomKey", [i32.type(7), 2**40], given)
    yield Case("RandomUniform", [given], uniform(key, 9, 11).astype(f32), shape=[9, 11]).exactly()
    halves = uniform(key, 70, bits=11).astype(f16)
    yield Case("RandomUniform", [given], halves, shape=[70], dtype=f16).exactly()
    first, second = (uniform(key_of(key, stream), 70) for stream in (0, 1))
    normal = np.sqrt(-2 * np.log(1 - first)) * np.cos(2 * np.pi * second)
    yield Case("RandomNormal", [given], normal.astype(f32), shape=[70]).within(atol=1e-5)
    p = floats(5, 6, low=0, high=1)
    yield Case("RandomBernoulli", [given, p], uniform(key, 5, 6) < p)
    totals = np.cumsum(p, 1) / p.sum(1, keepdims=True)
    classes = np.stack(list(map(np.searchsorted, totals, uniform(key, 5, 4))))
    yield Case("RandomCategorical", [given, np.log(p)], classes, count=4)
    yield Misuse("RandomUniform", [given], "cannot draw", shape=[2], dtype=i32)


def onnx_ops():
    x = floats(2, 3)
    twos = np.full((2, 3), 2, f32)
    yield Case("onnx.RandomNormal", [], twos, shape=[2, 3], mean=2.0, scale=0.0)
    yield Case("onnx.RandomNormalLike", [x], twos.astype(f16), dtype=10, mean=2.0, scale=0.0)
    yield Case("onnx.RandomUniform", [], twos, shape=[2, 3], low=2.0, high=2.0)
    yield Case("onnx.RandomUniformLike", [x], twos, low=2.0, high=2.0, seed=1.0)
    yield Case("onnx.Bernoulli", [(x > 0).astype(f32)], x > 0, dtype=9)
    logits = np.array([[-np.inf, 300, -np.inf], [-np.inf, -np.inf, -300]], f32)
    yield Case("onnx.Multinomial", [logits], np.array([[1, 1], [2, 2]], i32), sample_size=2)
    restored = """
      %y, %kept = onnx.Dropout(%x0, %x1, %x2)
      %z = Select(%kept, %y, %x3)
      return %z"""
    yield Program(restored, [x, f32.type(0.75), np.True_, 4 * x], 4 * x)


def cases():
    yield from generator()
    yield from onnx_ops()
