"""ONNX's If, Loop and Scan, and the sequences and optionals that live inside a graph."""

import numpy as np
from op_harness import Misuse, Program, f32, fixed, floats, i64, ints


def branches():
    x = floats(2, 3)
    doubled_or_not = """
      %y = onnx.If(%x0)
        ^then_branch() { %twice = onnx.Concat(%x1, %x1) {axis = 0} return %twice }
        ^else_branch() { return %x1 }
      return %y"""
    yield Program(doubled_or_not, [np.array([True]), x], np.vstack([x, x]))
    yield Program(doubled_or_not, [False, x], x)


def loops():
    below_twenty = """
      %y, %seen = onnx.Loop({operands}, %x1) ^body(%i: i64[], %go: bool[], %v: f32[]) {{
        %twice = onnx.Add(%v, %v)
        %more = onnx.Less(%twice, f32[](20))
        return %more, %twice, %v
      }}
      return %y, %seen"""
    for operands, trips in [("_, bool[](true)", 3), ("%x0, _", 5), ("%x0, bool[](false)", 0)]:
        values = 3 * np.exp2(np.arange(trips + 1, dtype=f32))
        body = below_twenty.format(operands=operands)
        yield Program(body, [i64.type(5), f32.type(3)], (values[-1], values[:-1]))

    never_runs = """
      %y, %seen = onnx.Loop(i64[](3), bool[](false), %x0)
        ^body(%i: i64[], %go: bool[], %v: unknown) {
        %higher = onnx.Unsqueeze(%v, i64[1](0))
        return %go, %higher, %x0
      }
      return %y, %seen"""
    x = floats(2)
    yield Program(never_runs, [x], (x, np.zeros((0, 2), f32)))


def scans():
    running_sum = """
      %sum, %sums = onnx.Scan({operands}) {{num_scan_inputs = 1, {attrs}}}
        ^body(%before: f32[?], %row: f32[?]) {{
          %after = onnx.Add(%before, %row)
          return %after, %after
        }}
      return %sum, %sums"""
    x = floats(3, 5)
    backward = "scan_input_directions = [1], scan_output_directions = [1]"
    attrs = f"{backward}, scan_input_axes = [-1], scan_output_axes = [1]"
    sums = np.cumsum(x[:, ::-1], axis=1)[:, ::-1]
    body = running_sum.format(operands="%x0, %x1", attrs=attrs)
    yield Program(body, [np.zeros(3, f32), x], (sums[:, 0], sums))

    batches, lengths = floats(2, 4, 3), np.array([4, 2])
    sums = np.cumsum(batches, axis=1)
    sums[1, 2:] = 0
    body = running_sum.format(operands="%x0, %x1, %x2", attrs="opset = 8")
    yield Program(
        body, [lengths, np.zeros((2, 3), f32), batches], (sums[[0, 1], lengths - 1], sums)
    )


def sequences():
    x, a, b = floats(4, 7), floats(2, 3), floats(5, 3)
    unbound = """
      %columns = onnx.SplitToSequence(%x0) {axis = 1, keepdims = 0}
      %y = onnx.SequenceAt(%columns, %x1)
      %count = onnx.SequenceLength(%columns)
      %transposed = onnx.ConcatFromSequence(%columns) {axis = 0, new_axis = 1}
      return %y, %count, %transposed"""
    yield Program(unbound, [x, i64.type(-2)], (x[:, -2], i64.type(7), x.T))
    last_chunk = """
      %chunks = onnx.SplitToSequence(%x0, %x1) {axis = -1}
      %y = onnx.SequenceAt(%chunks, i64[](-1))
      return %y"""
    yield Program(last_chunk, [x, 3], x[:, 6:])
    yield Program(last_chunk, [x, fixed([2, 5])], x[:, 2:])
    edited = """
      %aba = onnx.SequenceConstruct(%x0, %x1, %x0)
      %ab = onnx.SequenceErase(%aba)
      %bab = onnx.SequenceInsert(%ab, %x1, i64[](-2))
      %sums = onnx.SequenceMap(%bab, %x2) ^body(%part: f32[?, ?], %offset: f32[]) {
        %sum = onnx.Add(%part, %offset)
        return %sum
      }
      %y = onnx.ConcatFromSequence(%sums) {axis = 0}
      return %y"""
    yield Program(edited, [a, b, 1.0], np.vstack([b, a, b]) + 1)
    yield Misuse("onnx.SequenceAt", [x, 0], "expected a sequence")
    yield Misuse("onnx.SequenceConstruct", [x, ints(2)], "one dtype")
    yield Misuse("onnx.SplitToSequence", [x, 0], "must be positive")


def collecting_loops():
    collect = """
      %empty = onnx.SequenceEmpty()
      %first = onnx.SequenceInsert(%empty, %x1)
      %all, %last = onnx.Loop(%x0, bool[](true), %first, %x1)
        ^body(%i: i64[], %go: bool[], %earlier: opaque("sequence(f32[?])"), %v: f32[?]) {{
          {step}
          %longer = onnx.SequenceInsert(%earlier, %next)
          return %go, %longer, %next
        }}
      %y = onnx.ConcatFromSequence(%all) {{axis = 0}}
      return %y, %last"""
    x = floats(4)
    doubled = (np.concatenate([x, 2 * x, 4 * x, 8 * x]), 8 * x)
    appends = "%next = onnx.Add(%v, %v)"
    reads = "%end = onnx.SequenceAt(%earlier, i64[](-1)) %next = onnx.Add(%end, %v)"
    for step, trips in [(appends, i64.type(3)), (appends, 3), (reads, i64.type(3))]:
        yield Program(collect.format(step=step), [trips, x], doubled)
    shrinks = "%next = onnx.Slice(%v, i64[1](1), i64[1](99))"
    tails = (np.concatenate([x, x[1:], x[2:]]), x[2:])
    yield Program(collect.format(step=shrinks), [i64.type(2), x], tails)
    stops_early = collect.replace("return %go", "return %more").format(
        step=f"{appends} %more = onnx.Less(%i, %x2)"
    )
    yield Program(stops_early, [50, x, i64.type(2)], doubled)


def optionals():
    x = floats(3)
    held = """
      %full = onnx.Optional(%x0)
      %empty = onnx.Optional()
      %yes = onnx.OptionalHasElement(%full)
      %no = onnx.OptionalHasElement(%empty)
      %y = onnx.OptionalGetElement(%full)
      return %yes, %no, %y"""
    yield Program(held, [x], (np.True_, np.False_, x))
    yield Misuse("onnx.OptionalGetElement", [None], "the optional is empty")


def cases():
    for group in (branches, loops, scans, sequences, collecting_loops, optionals):
        yield from group()
