"""Random ops in whole graphs: their distributions, and that no two draws are made one."""

import harness
import numpy as np
import pytest
from onnx_files import assert_same, export, ops_in, parse, run_in_ort, write_target

COUNT = 20_000
ZEROS = np.zeros(COUNT, np.float32)
DRAWS = """
g (float[n] x, float[1, 3] logits)
  => (float[n] u, float[n] v, float[n] z, float[n] d, int32[1, ?] c)
<float ratio = {0.25}, bool yes = {1}> {
  u = RandomUniformLike <low = -1.0, high = 3.0> (x)
  v = RandomUniformLike <low = -1.0, high = 3.0> (x)
  z = RandomNormalLike <mean = 5.0, scale = 2.0> (x)
  d = Dropout (z, ratio, yes)
  c = Multinomial <sample_size = 20000> (logits)
}"""
INPUTS = [ZEROS, np.log(np.array([[0.2, 0.5, 0.3]], np.float32))]
NOISE = "g (float[4] x) => (float[4] y) { a = RandomNormalLike %s (x) y = Add (a, x) }"


def test_draws_have_their_distributions_and_are_unrelated(tmp_path, backend):
    u, v, z, d, c = harness.run_model(tmp_path, parse(DRAWS), INPUTS, backend)
    error = 4 / np.sqrt(COUNT)  # Four standard errors, or more, of each figure below.
    assert u.min() >= -1
    assert u.max() < 3
    np.testing.assert_allclose(np.histogram(u, 8, (-1, 3))[0] / COUNT, 1 / 8, atol=error / 2)
    below = [(z < 5 + 2 * sigmas).mean() for sigmas in (-2, -1, 0, 1)]
    np.testing.assert_allclose(below, [0.02275, 0.15866, 0.5, 0.84134], atol=error / 2)
    np.testing.assert_allclose((d == 0).mean(), 0.25, atol=error / 2)
    np.testing.assert_allclose(d[d != 0], z[d != 0] / 0.75, rtol=1e-6)
    np.testing.assert_allclose(np.bincount(c[0]) / COUNT, [0.2, 0.5, 0.3], atol=error / 2)
    streams = [u, v, z, d == 0, c[0], np.roll(u, 1)]
    np.testing.assert_allclose(np.corrcoef(streams), np.eye(6), atol=error)


def test_the_seed_decides_the_draws_of_nodes_that_name_none(tmp_path):
    def draw(attrs, seed):
        model = parse(NOISE % attrs)
        return harness.run_model(tmp_path, model, [ZEROS[:4]], "interp", "--seed", seed)[0].tolist()

    assert draw("", 1) == draw("", 1) != draw("", 2)
    assert draw("<seed = 3.0>", 1) == draw("<seed = 3.0>", 2) != draw("<seed = 4.0>", 1)


REPEATS = {
    "loop": """g (float[3, 4] x) => (float[?, 4] y) <int64 n = {3}, bool yes = {1}> {
      y = Loop (n, yes) <body = b (int64 i, bool c) => (bool d, float[4] r) {
        d = Identity (c)
        r = RandomUniform <shape = [4]> () }> }""",
    "scan": """g (float[3, 4] x) => (float[3, 4] y) {
      y = Scan <num_scan_inputs = 1, body = b (float[4] row) => (float[4] r) {
        r = RandomUniformLike (row) }> (x) }""",
    "function": """g (float[3, 4] x) => (float[6, 4] y) {
      a = local.Noise (x)
      b = local.Noise (x)
      y = Concat <axis = 0> (a, b) }
      <domain: "local", opset_import: ["" : 18]> Noise (x) => (y) { y = RandomUniformLike (x) }""",
}


@harness.needs_shared
@pytest.mark.parametrize("kind", REPEATS)
def test_each_trip_and_call_draws_anew_also_when_lowered(tmp_path, kind):
    model, x = parse(REPEATS[kind], domains=["local"]), np.zeros((3, 4), np.float32)
    (y,) = harness.run_model(tmp_path, model, [x], "interp", "--seed", 5)
    assert np.unique(y).size == y.size
    lowered = export(tmp_path, model, "--target", harness.SHARED / "npu.target", "--seed", 5)
    assert_same(run_in_ort(lowered, x), [y], rtol=0, atol=0)


def test_kept_random_ops_are_typed_but_neither_folded_nor_merged(tmp_path):
    model = parse("""g () => (float[2] y) {
      a = RandomUniform <shape = [2]> ()
      b = RandomUniform <shape = [2]> ()
      c = Sub (a, b)
      y = Softsign (c) }""")
    target = write_target(tmp_path, ["RandomUniform", "Sub", "Abs", "Add", "Div", "Max", "Min"])
    lowered = export(tmp_path, model, "--target", target)
    assert ops_in(lowered).count("RandomUniform") == 2
    assert "Softsign" not in ops_in(lowered)
