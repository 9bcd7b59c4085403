"""The commands, their options and their exit statuses."""

import json
import re
import subprocess
import xml.etree.ElementTree as ET

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from harness import BUILD, EXPANDER, ROOT, check_folders, expander, run_model, write_model

import onnx

SOFTMAX = ROOT / "examples/softmax.xir"
TRANSFORMER = ROOT / "examples/transformer.xir"
SMALL_TARGET = ROOT / "examples/small.target"
SNAKE = BUILD / "lib/libsnake_plugin.so"
FAULTY = BUILD / "lib/libfaulty_plugin.so"
COMMANDS = ["expand", "run", "test", "bench", "emit", "audit", "ops"]
SUBTRACT = "graph @main(%a: f32[n], %b: f32[n]) { %y = Sub(%a, %b) return %y }"
NEGATE = "graph @main(%x: f32[2]) { %y = Neg(%x) return %y }"
SUM_OVER_INPUT_AXES = """graph @main(%x: f32[2, 3], %axes: i64[1]) {
  %y = onnx.ReduceSum(%x, %axes) {keepdims = 0}
  return %y
}"""


def f32(*values):
    return np.array(values, np.float32)


def saved(path, array):
    np.save(path, array)
    return path


def ops_in(xir):
    return re.findall(r"= ([\w.]+)\(", xir)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_with_an_example(command):
    assert re.search(rf"^  {command} +\w", expander("--help").stdout, re.MULTILINE)
    assert f"  expander {command} " in expander(command, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "subcommand"),
        (["expnad"], "did you mean expand?"),
        (["expand"], "IN is required"),
        (["expand", SOFTMAX, "--no-such-flag"], "--no-such-flag"),
        (["expand", SOFTMAX, "-o", "out.txt"], ".xir, .onnx or .dot"),
        (["expand", SOFTMAX, "--dim", "batch"], "NAME=N"),
        (["expand", SOFTMAX, "--dim", "batch=-1"], "NAME=N"),
        (["expand", SOFTMAX, "--dim", "batch=1", "--dim", "batch=2"], "two sizes"),
        (["expand", SOFTMAX, "--passes", "inline"], "inline"),
        (["expand", SOFTMAX, "--const", "x.npy"], "NAME=FILE"),
        (["run", SOFTMAX], "--output-dir"),
        (["bench", SOFTMAX, "--backend", "cuda"], "cuda"),
        (["bench", SOFTMAX, "--threads", "-1"], "--threads"),
        (["bench", SOFTMAX, "--threads", "many"], "many"),
    ],
)
def test_bad_usage_is_status_2(arguments, message):
    done = expander(*arguments, status=2)
    assert message in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["expand", "missing.onnx"], "missing.onnx"),
        (["expand", SOFTMAX, "--target", "missing.target"], "missing.target"),
        (["expand", SOFTMAX, "--plugin", "missing.so"], "missing.so"),
        (["expand", SOFTMAX, "--dim", "bacth=1"], "bacth"),
        (["expand", SOFTMAX, "-o", "missing/out.xir"], "missing/out.xir"),
        (["ops", "Sofmax"], "did you mean Softmax?"),
        (["test", "missing"], "missing"),
        (["test", "."], "model.onnx"),
    ],
)
def test_bad_input_is_status_1(tmp_path, arguments, message):
    done = expander(*arguments, status=1, cwd=tmp_path)
    assert message in done.stderr
    assert done.stdout == ""


def test_reports_leave_standard_output_a_graph_that_parses(tmp_path):
    flags = ["--stats", "--explain", "--print-after-all", "--provenance"]
    done = expander("expand", SOFTMAX, *flags)
    assert re.findall(r"# after (\w+)", done.stderr) == ["raise", "expand", "simplify"]
    assert re.search(r"^Softmax +1 +0$", done.stderr, re.MULTILINE)
    assert re.search(r"Exp\(.*# .*Softmax", done.stdout)
    again = expander("expand", write_model(tmp_path, done.stdout)).stdout
    assert ops_in(again) == ops_in(done.stdout)


def test_keep_passes_and_dim():
    kept = ops_in(expander("expand", TRANSFORMER, "--keep", "Gelu,RMSNorm").stdout)
    assert {"Gelu", "RMSNorm"} <= set(kept)
    assert "LayerNorm" not in kept
    assert "Fused" in expander("expand", SOFTMAX, "--passes", "expand,fuse").stdout
    pinned = expander("expand", "--dim", "batch=5", SOFTMAX).stdout
    assert "f32[5, 768]" in pinned
    assert "batch" not in pinned


def test_partial_leaves_an_unknown_op_in_place(tmp_path):
    model = write_model(tmp_path, NEGATE.replace("Neg", "vendor.Magic"))
    assert "vendor.Magic" in expander("expand", model, status=1).stderr
    assert ops_in(expander("expand", model, "--partial").stdout) == ["vendor.Magic"]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--keep", "Softmx"], 0, 'the op "Softmx"; did you mean Softmax?'),
        (["--plugins", "a.so"], 2, 'no option "--plugins"; did you mean --plugin?'),
        (["second.xir"], 2, 'did not expect "second.xir"'),
        (["--dim", "rows=3"], 1, "the symbolic sizes are [batch]"),
    ],
)
def test_a_slip_in_the_options_is_pointed_out(flags, status, message):
    assert message in expander("expand", SOFTMAX, *flags, status=status).stderr


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("Snake(%x)", "pass --plugin"),
        ("ReduceMean(%x) {keepdims = True}", "true or false, but found True"),
    ],
)
def test_a_slip_in_a_model_is_pointed_out(tmp_path, call, message):
    model = write_model(tmp_path, f"xir 1 graph @main(%x: f32[n]) {{ %y = {call} return %y }}")
    assert message in expander("bench", model, status=1).stderr


def test_const_supplies_a_value_that_expansion_needs(tmp_path):
    model = write_model(tmp_path, SUM_OVER_INPUT_AXES)
    (target := tmp_path / "sums.target").write_text("ReduceSum\n")
    assert "--const axes=" in expander("expand", model, "--target", target, status=1).stderr
    axes = f"axes={saved(tmp_path / 'axes.npy', np.array([1]))}"
    assert "axis = [1]" in expander("expand", model, "-t", target, "--const", axes).stdout
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert run_model(tmp_path, model, [x], "interp", "--const", axes)[0].tolist() == [3, 12]


def test_onnx_output_holds_the_targets_ops_in_the_opset_asked_for(tmp_path):
    out = tmp_path / "out.onnx"
    expander("expand", SOFTMAX, "--target", SMALL_TARGET, "--opset", 18, "--check", "-o", out)
    model = onnx.load(out)
    assert model.opset_import[0].version == 18
    assert all(f"onnx.{node.op_type}" in SMALL_TARGET.read_text() for node in model.graph.node)
    (y,) = onnxruntime.InferenceSession(out).run(None, {"x": np.ones((2, 768), np.float32)})
    np.testing.assert_allclose(y, 1 / 768, rtol=1e-6)


def test_check_names_the_first_node_that_differs(tmp_path):
    model = write_model(
        tmp_path,
        """graph @main(%x: f32[n, 4]) {
          %before = Sigmoid(%x)
          %culprit = Softsign(%before)
          %after = Softsign(%culprit)
          return %after
        }""",
    )
    out = tmp_path / "out.xir"
    arguments = ["expand", model, "--check", "--target", "aicore", "-o", out]
    message = expander(*arguments, "--plugin", FAULTY, status=1).stderr
    assert 'first to differ is node "culprit" (Softsign)' in message
    assert not out.exists()
    assert "agree" in expander(*arguments).stderr


def test_check_and_bench_guess_sizes_that_suit_the_model(tmp_path):
    model = write_model(
        tmp_path,
        """graph @main(%old: f32[past], %new: f32[seq], %mask: f32[total]) {
          %all = Concat(%old, %new) {axis = 0}
          %y = MatrixProduct(%all, %mask)
          return %y
        }""",
    )
    assert "agree" in expander("expand", model, "--check").stderr
    bench = ["bench", model, "--backend", "interp", "--runs", 1]
    assert '"total" is taken as 2' in expander(*bench).stderr
    assert "--input or --dim" in expander(*bench, "--dim", "past=100", status=1).stderr


def test_dot_draws_fused_groups_as_clusters_and_names_as_text(tmp_path):
    name = r"a\"]; x -> y \\N &lt; <b>größe"
    model = write_model(tmp_path, SOFTMAX.read_text().replace("%x", f'%"{name}"'))
    expander("expand", model, "-o", tmp_path / "graph.dot")
    svg = ET.fromstring(subprocess.check_output(["dot", "-Tsvg", tmp_path / "graph.dot"]))
    assert len(svg.findall(".//*[@class='cluster']")) == 1
    assert {'a"]; x -> y \\N &lt; <b>größe', "Exp"} <= set(svg.itertext())


def test_run_takes_inputs_in_order_or_by_name(tmp_path, backend):
    model = write_model(tmp_path, SUBTRACT)
    a = saved(tmp_path / "a=5.npy", f32(5, 7))
    b = saved(tmp_path / "b.npy", f32(1, 2))
    for i, inputs in enumerate([[a, b], [f"b={b}", f"a={a}"], [b, "--input", f"a={a}"]]):
        out = tmp_path / f"new/{i}"
        expander("run", model, "--input", *inputs, "--output-dir", out, "--backend", backend)
        assert np.load(out / "output_0.npy").tolist() == [4, 5]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (["two.npy"], 'no file is given for input "b"'),
        (["two.npy", "two.npy", "three.npy"], "no input is left for three.npy"),
        (["c=two.npy"], 'there is no input "c"; the model takes (a: f32[n], b: f32[n])'),
        (["a=two.npy", "a=two.npy"], "given twice"),
        (["two.npy", "three.npy"], 'input "b": expected f32[n] where n is 2, but found f32[3]'),
        (["two.npy", "double.npy"], 'input "b": expected f32[n], but found f64[2]'),
        (["two.npy", "missing.npy"], "missing.npy"),
    ],
)
def test_run_names_a_wrong_input_and_writes_nothing(tmp_path, inputs, message):
    for name, array in {"two": f32(1, 2), "three": f32(1, 2, 3), "double": np.ones(2)}.items():
        np.save(tmp_path / name, array)
    arguments = ["--input", *inputs, "-o", "out", "--backend", "interp"]
    done = expander("run", write_model(tmp_path, SUBTRACT), *arguments, status=1, cwd=tmp_path)
    assert message in done.stderr
    assert not (tmp_path / "out").exists()


def test_test_tells_passes_failures_and_refusals_apart(cases):
    x = f32(1, 2)
    expected = {
        cases.add("right", NEGATE, [x], [-x]): "PASS",
        cases.add("within_atol", NEGATE, [x], [0.01 - x], atol=0.02): "PASS",
        cases.add("same_specials", NEGATE, [f32(np.nan, np.inf)], [f32(np.nan, -np.inf)]): "PASS",
        cases.add("past_atol", NEGATE, [x], [0.01 - x]): "FAIL",
        cases.add("nan_for_number", NEGATE, [f32(np.nan, 2)], [-x]): "FAIL",
        cases.add("number_for_infinity", NEGATE, [x], [f32(-np.inf, -2)]): "FAIL",
        cases.add("dtype", NEGATE, [x], [-x.astype(np.float64)]): "FAIL",
        cases.add("shape", NEGATE, [x], [-x[None]]): "FAIL",
        cases.add("no_expected_output", NEGATE, [x], []): "FAIL",
        cases.add("second_data_set", NEGATE, [x], [-x], more_data=[([x], [x])]): "FAIL",
        cases.add("syntax", "graph @main(", [x], [x]): "FAIL",
        cases.add("integer", NEGATE.replace("f32", "i64"), [[2**60, 0]], [[1 - 2**60, 0]]): "FAIL",
        cases.add("unknown_op", NEGATE.replace("Neg", "vendor.Magic"), [x], [x]): "SKIP",
    }
    verdicts = cases.verdicts("interp")
    assert {name: verdict.status for name, verdict in verdicts.items()} == expected
    assert "at [0] expected -0.99, but found -1" in verdicts["0003_past_atol"].reason
    assert "vendor.Magic" in verdicts["0012_unknown_op"].reason
    done = expander("test", cases.folder, "--backend", "interp", status=1)
    assert done.stdout.endswith("\n3 passed, 9 failed, 1 skipped\n")


def test_test_takes_npy_files_and_defaults_to_onnxs_tolerance(tmp_path):
    for name, error in {"near": 0.9e-3, "far": 1.1e-3}.items():
        data = write_model(tmp_path / name, NEGATE).parent / "test_data_set_0"
        data.mkdir()
        np.save(data / "input_0.npy", f32(1, 2))
        np.save(data / "output_0.npy", f32(-1 - error, -2))
    (tmp_path / "circle").symlink_to(tmp_path)
    verdicts = check_folders([tmp_path], "interp")
    assert {name: v.status for name, v in verdicts.items()} == {"near": "PASS", "far": "FAIL"}


def test_bench_json_with_a_profile(tmp_path):
    name = r"so\"ft\\max\x0a"
    model = write_model(tmp_path, SOFTMAX.read_text().replace("%y", f'%"{name}"'))
    done = expander("bench", model, "--json", "--profile", "--runs", 3, "--threads", 1)
    assert '"batch" is taken as 1' in done.stderr
    report = json.loads(done.stdout)
    assert (report["kernels"], report["runs"]) == (1, 3)
    assert 0 < report["min_us"] <= report["median_us"] <= report["max_us"]
    assert {"compile_ms", "device"} <= report.keys()
    assert [kernel["source_nodes"] for kernel in report["profile"]] == [['so"ft\\max\n']]


def test_emit_writes_sources_in_which_no_name_appears(tmp_path):
    text = re.sub(r"%[xy]|batch|main", r"\g<0>_telltale", SOFTMAX.read_text())
    done = expander("emit", write_model(tmp_path, text), "-o", tmp_path / "out")
    sources = list((tmp_path / "out").glob("*.c"))
    assert sources
    assert not any("telltale" in source.name + source.read_text() for source in sources)
    assert json.loads((tmp_path / "out/manifest.json").read_text())
    assert len(done.stdout.splitlines()) == len(list((tmp_path / "out").iterdir()))


def test_ops_lists_names_first():
    names = [line.split()[0] for line in expander("ops").stdout.splitlines()]
    assert {"Add", "Softmax", "onnx.Softmax", "aten.softmax"} <= set(names)
    assert len(names) == len(set(names))


@pytest.mark.parametrize(
    ("op", "expected"),
    [("Softmax", "ReduceMax("), ("GroupNorm", "ReduceSum("), ("onnx.Gather", "= Gather(")],
)
def test_ops_shows_a_sample_expansion(op, expected):
    shown = expander("ops", op).stdout
    assert re.search(r"operands: +\w.*\nattributes: +\w", shown)
    assert expected in shown.partition("Expanded for")[2]


def test_a_plugins_op_is_listed_and_runs(tmp_path, backend):
    assert re.search(r"^Snake +plug-in", expander("ops", "--plugin", SNAKE).stdout, re.MULTILINE)
    x = f32(-1, 3)
    model = NEGATE.replace("Neg(%x)", "Snake(%x) {alpha = 2}")
    (y,) = run_model(tmp_path, model, [x], backend, "--plugin", SNAKE)
    np.testing.assert_allclose(y, x + np.sin(2 * x) ** 2 / 2, rtol=1e-6)


@pytest.mark.parametrize(("op", "message"), [("Throws", "no luck"), ("Endless", "Endless")])
def test_a_faulty_expander_is_an_error_not_a_crash(tmp_path, op, message):
    model = write_model(tmp_path, NEGATE.replace("Neg", op))
    assert message in expander("expand", model, "--plugin", FAULTY, status=1).stderr


def test_bf16_goes_through_npy_as_ml_dtypes_saves_it(tmp_path):
    x = saved(tmp_path / "x.npy", np.array([1.5, -3], ml_dtypes.bfloat16))
    model = write_model(tmp_path, NEGATE.replace("f32", "bf16"))
    done = expander("run", model, "--input", x, "-o", tmp_path, "--backend", "interp")
    assert "--format pb" in done.stderr
    assert np.load(tmp_path / "output_0.npy").view(ml_dtypes.bfloat16).tolist() == [-1.5, 3]


def test_a_full_standard_output_is_an_error():
    with open("/dev/full", "w") as full:
        done = subprocess.run([EXPANDER, "expand", SOFTMAX], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert b"No space left" in done.stderr
