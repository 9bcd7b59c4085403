"""`expander audit`, as a check in a user's script would run it."""

import re

import numpy as np
import pytest
from harness import expander, write_model

TEXTBOOK_SOFTPLUS = """graph @main(%x: f32[n]) {
  %power = Exp(%x)
  %total = Add(%power, f32[](1))
  %y = Log(%total)
  return %y
}"""

TEXTBOOK_SINH = """graph @main(%x: f32[8]) {
  %minus = Neg(%x)
  %up = Exp(%x)
  %down = Exp(%minus)
  %difference = Sub(%up, %down)
  %y = Mul(%difference, f32[](0.5))
  return %y
}"""


def one_op(op):
    return f"graph @main(%x: f32[n]) {{ %y = {op}(%x) return %y }}"


@pytest.mark.parametrize(
    ("model", "blamed"),
    [
        (TEXTBOOK_SOFTPLUS, r'first lost in node "total" \(Add\)'),
        (TEXTBOOK_SINH, r'first lost in node "(up|down)" \(Exp\)\n  shows in node "difference"'),
    ],
    ids=["softplus", "sinh"],
)
def test_a_textbook_formula_fails_and_its_node_is_named(model, blamed, backend, tmp_path):
    path = write_model(tmp_path, model)
    done = expander("audit", path, "--backend", backend, "--max-ulp", 4, status=1)
    assert re.search(blamed, done.stdout)
    assert "y: inf ULP at x = " in done.stdout
    assert "over --max-ulp 4" in done.stderr


@pytest.mark.parametrize("op", ["Softplus", "Sinh"])
def test_the_built_in_op_passes(op, backend, tmp_path):
    path = write_model(tmp_path, one_op(op))
    done = expander("audit", path, "--backend", backend, "--max-ulp", 4, "--plain")
    assert 0 < float(re.match(r"y: (\S+) ULP", done.stdout)[1]) <= 4


def test_the_saved_input_reproduces_the_error(tmp_path):
    path = write_model(tmp_path, TEXTBOOK_SOFTPLUS)
    expander("audit", path, "--backend", "interp", "-o", tmp_path / "worst")
    saved = tmp_path / "worst" / "input_0.npy"
    assert (np.load(saved) > 88).any()
    again = expander("audit", path, "--backend", "interp", "--input", saved, "--samples", 0)
    assert "y: inf ULP" in again.stdout


def test_no_samples_audits_only_the_given_input(tmp_path):
    np.save(tmp_path / "x.npy", np.array([1, 2], np.float32))
    options = ("--backend", "interp", "--input", tmp_path / "x.npy", "--samples", 0, "--max-ulp", 2)
    done = expander("audit", write_model(tmp_path, TEXTBOOK_SOFTPLUS), *options)
    assert re.search(r"at x = [12]\n", done.stdout)


def test_a_nan_in_another_row_does_not_hide_the_range_of_an_input(tmp_path):
    np.save(tmp_path / "x.npy", np.array([[1, np.nan, 1], [3e38, 3e38, -3e38]], np.float32))
    model = """graph @main(%x: f32[2, 3]) {
      %squares = Mul(%x, %x) %sum = ReduceMax(%squares) {axis = [1]} %y = Log(%sum) return %y }"""
    options = ("--backend", "interp", "--input", tmp_path / "x.npy", "--samples", 0)
    done = expander("audit", write_model(tmp_path, model), *options)
    assert re.search(r"inf ULP at x in \[-3\S+, 3\S+\] or NaN", done.stdout)


@pytest.mark.parametrize("limit", ["many", "-1", "nan"])
def test_a_bad_limit_is_bad_usage(limit, tmp_path):
    done = expander("audit", write_model(tmp_path, one_op("Exp")), f"--max-ulp={limit}", status=2)
    assert "--max-ulp takes a number" in done.stderr
