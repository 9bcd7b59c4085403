"""ExecuTorch's symbolic integers, and its quantised add on packed int8."""

import numpy as np
from op_harness import Case, Misuse, Program, f32, floats, i8, i32, ints

LAYOUTS = ("4W4C", "4H4W", "4W", "4C", "4C1W")


def pack(x, layout, padding=0):
    """Places each element by its byte offset."""
    sizes = (1,) * (4 - x.ndim) + x.shape
    (batch, channels, height, width), (n, c, h, w) = sizes, np.indices(sizes)
    c4, h4, w4 = ((size + 3) // 4 for size in sizes[1:])
    shape, position = {
        "4W4C": ((batch, height, w4, c4, 4), (n, h, w // 4, c // 4, w % 4, c % 4)),
        "4H4W": ((batch, channels, h4, w4, 4), (n, c, h // 4, w // 4, h % 4, w % 4)),
        "4W": ((batch, channels, height, w4), (n, c, h, w // 4, w % 4)),
        "4C": ((batch, height, width, c4), (n, h, w, c // 4, c % 4)),
        "4C1W": ((batch, height, c4, width), (n, h, c // 4, w, c % 4)),
    }[layout]
    data = np.full((*shape, 4), padding, i8)
    data[position] = x.reshape(sizes)
    return data.view("<i4").reshape(shape)


def packing():
    x = ints(2, 5, 3, 6, low=-128, high=128, dtype=i8)
    for layout in LAYOUTS:
        yield Case("PackInt8", [x], pack(x, layout), layout=layout)
        yield Case("UnpackInt8", [pack(x, layout, padding=-1)], x, layout=layout, shape=x.shape)
    yield Case("UnpackInt8", [pack(x[0, 0], "4H4W"), np.array(3), 6], x[0, 0], layout="4H4W")
    yield Case("RepackInt8", [pack(x, "4C")], pack(x, "4W4C"), **{"from": "4C", "to": "4W4C"})
    yield Case("PackedInt8Shape", [pack(x, "4W4C")], np.array([2, 8, 3, 8]), layout="4W4C")
    yield Misuse("PackInt8", [x], "a layout is", layout="4N")
    yield Misuse("UnpackInt8", [pack(x, "4C")], "does not hold", layout="4C", shape=[2, 9, 3, 6])


def quantized_add():
    a, b = (ints(2, 5, 3, 6, low=-128, high=128, dtype=i8) for _ in range(2))
    names = ("a_scale", "a_zero_point", "b_scale", "b_zero_point", "scale", "zero_point", "alpha")
    numbers = [0.25, 3, 0.125, -7, 0.5, 10, -3.0]
    # Every step is exact in binary, and many sums are ties or out of range.
    total = (a.astype(f32) - 3) * 0.25 - 3 * (b.astype(f32) + 7) * 0.125
    y = np.clip(np.rint(total / 0.5) + 10, -128, 127).astype(i8)
    yield Case("QuantizedAdd", [a, b], y, **dict(zip(names, numbers, strict=True)))
    yield Case("et_vk.q8ta_add", [a, b, *numbers], y)
    yield Case("et_vk.q8ta_add", [a, a, 0.5, 0, 0.5, 0, 1.0, 0], a)

    def through(a_layout, b_layout, out_layout, shape=""):
        body = f"""
          %sum = et_vk.q8ta_add(%x0, %x1, %x2, %x3, %x4, %x5, %x6, %x7, %x8)
              {{a_layout = "{a_layout}", b_layout = "{b_layout}", layout = "{out_layout}"{shape}}}
          %y = UnpackInt8(%sum) {{layout = "{out_layout}", shape = {list(y.shape)}}}
          return %y"""
        return Program(body, [pack(a, a_layout, 9), pack(b, b_layout, -9), *numbers], y)

    for layout in LAYOUTS:
        yield through(layout, layout, layout)
    yield through("4W4C", "4C", "4C1W")
    yield through("4C1W", "4C", "4W4C")
    yield through("4H4W", "4W", "4H4W")
    yield through("4H4W", "4H4W", "4W", shape=f", shape = {list(y.shape)}")

    op, blocked = "et_vk.q8ta_add", [pack(a, "4W4C"), pack(b, "4W4C"), *numbers]
    yield Misuse(op, blocked, "do not mix", layout="4W4C", out_layout="4W")
    yield Misuse(op, blocked, "needs the attribute shape", layout="4W4C", out_layout="4C")
    yield Misuse(op, blocked, "need the attribute layout")
    yield Misuse(op, [a, b[:1], *numbers], "expected b of shape")
    yield Misuse(op, [a, b, 1.0, 0, 1.0, 0, 0.0, 0], "cannot quantise with the scale")


def symints():
    x, counts = floats(2, 3, 4), np.array([[5, 9, 2], [3, 8, 7]], i32)
    a, b = np.array(-7), np.array(2, i32)
    yield Case("sym.size", [x, -1], np.array(4))
    for name, value in {"add": -5, "sub": -9, "mul": -14, "floordiv": -4}.items():
        yield Case(f"sym.{name}", [a, b], np.array(value))
    yield Case("et_vk.select_as_symint", [counts, 1, -1], np.array(2))
    sizing = """
      %count = et_vk.select_as_symint(%x1, i64[](0), i64[](1))
      %batch = sym.size(%x0, i64[](0))
      %rows = sym.mul(%batch, %count)
      %front = aten.slice(%x0, _, %count) {dim = 2}
      %y = aten.view(%front, %rows, i64[](-1))
      %range = aten.arange(_, %rows)
      return %y, %range"""
    yield Program(sizing, [x, counts], (x[..., :3].reshape(6, -1), np.arange(6)))
    yield Misuse("sym.add", [a, 1.5], "expected an integer")
    yield Misuse("sym.add", [a, counts], "must be a scalar")
    yield Misuse("et_vk.select_as_symint", [x, 0, 0], "expected an i32 or i64")
    yield Misuse("et_vk.select_as_symint", [counts, 0, 2], "out of range")


def cases():
    for group in (packing, quantized_add, symints):
        yield from group()
