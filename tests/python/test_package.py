"""The Python package: graphs, targets, reports, and running on arrays."""

import ast
import os
import subprocess
import sys
import threading

import expander
import ml_dtypes
import numpy as np
import onnx.parser
import onnxruntime
import pytest
from harness import ROOT, SITE

import onnx

SOFTMAX = ROOT / "examples/softmax.xir"
SMALL = ROOT / "examples/small.target"


def graph(text):
    return expander.parse(f"xir 1 graph @main{text}")


def softmax(x):
    e = np.exp(x.astype(np.float64))
    return e / e.sum(-1, keepdims=True)


def rows(count):
    return np.random.default_rng(count).standard_normal((count, 768), np.float32)


def onnx_softmax(opset=13):
    return onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": {opset}]>'
        "g (float[batch, 768] x) => (float[batch, 768] y) { y = Softmax <axis = -1> (x) }"
    )


def python(code, *arguments):
    environment = {**os.environ, "PYTHONPATH": str(SITE)}
    command = [sys.executable, *code, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_one_executable_serves_every_batch(backend):
    run = expander.compile(SOFTMAX, backend)
    for batch in (1, 5):
        [y] = run(rows(batch))
        np.testing.assert_allclose(y, softmax(rows(batch)), rtol=1e-5)
    assert run.kernels == (0 if backend == "interp" else 1)


@pytest.mark.parametrize("opset", [9, 13])
def test_a_model_proto_goes_to_a_target_and_back(opset):
    lowered = expander.expand(onnx_softmax(opset), SMALL)
    model = lowered.to_onnx()
    onnx.checker.check_model(model)
    listed = {line.split()[0] for line in SMALL.read_text().splitlines()}
    assert {f"onnx.{node.op_type}" for node in model.graph.node} <= listed
    [y] = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": rows(3)})
    np.testing.assert_allclose(y, softmax(rows(3)), rtol=1e-5)

    report = lowered.report
    assert report.before == {"onnx.Softmax": 1}
    assert report.after == lowered.ops
    assert report.rewritten["onnx.Softmax"]["onnx.Exp"] == 1
    assert report.illegal == []


def test_options_reach_the_library():
    assert expander.expand(SOFTMAX, keep=["Softmax"]).ops == {"Softmax": 1}
    assert expander.expand(SOFTMAX, dims={"batch": 4}).outputs[0].shape == (4, 768)
    assert str(expander.load(SOFTMAX).inputs[0].shape) == "(batch, 768)"
    assert expander.expand(SOFTMAX, "onnx", opset=11).to_onnx().opset_import[0].version == 11
    softplus = graph("(%x: f32[4]) { %y = Softplus(%x) return %y }")
    counts = [expander.expand(softplus, formulas=f).ops.total() for f in ("plain", "guarded")]
    assert counts[0] < counts[1]
    total = graph("(%x: f32[2, 3], %axis: i64[1]) { %y = onnx.ReduceSum(%x, %axis) return %y }")
    assert expander.expand(total, constants={"axis": np.array([1])}).outputs[0].shape == (2, 1)


def test_what_is_stuck_is_told_as_obstacles():
    target = expander.Target.parse("Add\nMul", "tiny")
    model = graph('(%x: f32[n]) { %y = ReduceMax(%x) named "peak" return %y }')
    with pytest.raises(expander.Error, match="tiny") as raised:
        expander.expand(model, target)
    [obstacle] = raised.value.obstacles
    assert obstacle.nodes == ["peak"]
    assert obstacle.line.startswith("ReduceMax")
    assert expander.expand(model, target, partial=True).report.illegal[0].nodes == ["peak"]


def test_graphs_are_saved_and_loaded(tmp_path):
    for name in ("a.xir", "a.onnx"):
        expander.expand(SOFTMAX).save(tmp_path / name)
        [y] = expander.compile(tmp_path / name, "interp")(rows(1))
        np.testing.assert_allclose(y, softmax(rows(1)), rtol=1e-5)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.onnx", "a.xir"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: expander.load("missing.onnx"), "missing.onnx"),
        (lambda: expander.load("missing.xir"), "missing.xir"),
        (lambda: expander.load(onnx.ModelProto(ir_version=8)), "^expected an ONNX model"),
        (lambda: expander.parse("xir 1 graph"), "1:12"),
        (lambda: expander.expand(SOFTMAX, "opencb"), "opencb"),
        (lambda: expander.expand(SOFTMAX, formulas="fast"), "fast"),
        (lambda: expander.expand(SOFTMAX, dims={"bach": 1}), "bach"),
        (lambda: expander.load(SOFTMAX).save("a.txt"), "must end in"),
        (lambda: expander.compile(SOFTMAX, "cuda"), "cuda"),
        (lambda: expander.compile(SOFTMAX, "interp")(), r"inputs \['x'\]"),
        (lambda: expander.compile(SOFTMAX, "interp")(y=rows(1)), r"inputs \['x'\]"),
        (lambda: expander.compile(SOFTMAX, "interp")(np.ones((1, 768))), "found f64"),
        (lambda: expander.compile(SOFTMAX, "interp")(np.ones(2, "c8")), "complex64"),
        (lambda: expander.compile(SOFTMAX, "interp")(None), "object"),
        (lambda: expander.load_plugin("missing.so"), "missing.so"),
    ],
)
def test_bad_input_raises_an_error_that_names_it(call, message):
    with pytest.raises(expander.Error, match=message):
        call()


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("bool", bool),
        ("u8", np.uint8),
        ("i64", np.int64),
        ("f16", np.float16),
        ("bf16", ml_dtypes.bfloat16),
        ("f8e4m3fn", ml_dtypes.float8_e4m3fn),
        ("i4", ml_dtypes.int4),
    ],
)
def test_dtypes_go_in_and_out(name, dtype):
    casts = f"%y = Cast(%x) {{dst_type = f32}} %z = Cast(%y) {{dst_type = {name}}}"
    x = np.array([0, 1, -3]).astype(dtype)
    y, z = expander.compile(graph(f"(%x: {name}[3]) {{ {casts} return %y, %z }}"), "interp")(x)
    assert z.dtype == dtype
    assert y.tolist() == z.astype(np.float32).tolist() == x.astype(np.float32).tolist()


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def test_arrays_of_any_layout_and_kind_are_taken():
    run = expander.compile(graph("(%x: f32[m, n], %k: f32[]) { %y = Mul(%x, %k) return %y }"))
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    frozen = x.copy()
    frozen.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(3, 4)
    for given in (x.T, x[::-1, ::2], x[:0], frozen, unaligned, x.astype(">f4"), x.tolist()):
        np.testing.assert_array_equal(run(given, k=2)[0], 2 * np.asarray(given))
    for given in (x, x.T):
        np.testing.assert_array_equal(run(OnlyDLPack(given), np.float32(2))[0], 2 * given)


def test_large_arrays_are_not_copied():
    code = """
import resource, expander, numpy as np
run = expander.compile(expander.parse("xir 1 graph @m(%x: f32[n]) { %y = Neg(%x) return %y }"))
run(np.ones(1, "f"))
x = np.ones(2**24, "f")
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
[y] = run(x)
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / x.nbytes, y[-1])
print(*{"torch", "onnx"} & __import__("sys").modules.keys())
"""
    done = python(["-c", code])
    assert done.stderr == ""
    arrays_made, last = map(float, done.stdout.split())
    assert last == -1
    assert arrays_made < 1.5


@pytest.mark.parametrize("backend", ["cpu", "interp"])
def test_each_output_is_the_callers_own(backend):
    body = "%y = Neg(%x) %z = Reshape(%y) {shape = [1, 2]} %c = Neg(f32[2](1, 2))"
    run = expander.compile(graph(f"(%x: f32[2]) {{ {body} return %x, %y, %y, %z, %c }}"), backend)
    x = np.array([3, 4], np.float32)
    for _ in range(2):
        for output, expected in zip(run(x), [[3, 4], *[[-3, -4]] * 3, [-1, -2]], strict=True):
            assert output.ravel().tolist() == expected
            output[...] = 0


def test_other_threads_go_on_during_a_run():
    product = graph("(%a: f32[n, n]) { %y = MatMul(%a, %a) return %y }")
    run = expander.compile(product, "interp")
    x = np.ones((32, 32), np.float32)
    events = []

    def work():
        for _ in range(100_000):  # Only a GIL that is never given up lets this run out.
            run(x)
            if events:
                break
        events.append("worker")

    worker = threading.Thread(target=work)
    interval = sys.getswitchinterval()
    # Now the worker gives the GIL up only where it means to.
    sys.setswitchinterval(1000)
    try:
        worker.start()
        events.append("main")
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert events == ["main", "worker"]


def test_the_program_runs_as_a_module():
    assert python(["-m", "expander"], "--version").stdout == f"expander {expander.__version__}\n"
    listed = python(["-m", "expander"], "targets").stdout
    assert [name for name in expander.targets() if name not in listed] == []
    assert python(["-m", "expander"], "nonsense").returncode == 2


def test_the_stub_declares_what_the_extension_defines():
    def public(names):
        return {name for name in names if not name.startswith("_")}

    def declared(body):
        targets = [getattr(node, "target", node) for node in body]
        return public(getattr(node, "name", getattr(node, "id", "_")) for node in targets)

    stub = ast.parse((ROOT / "python/expander/_core.pyi").read_text())
    assert declared(stub.body) == public(vars(expander._core))
    for node in stub.body:
        if isinstance(node, ast.ClassDef):
            assert declared(node.body) == public(vars(getattr(expander._core, node.name)))
