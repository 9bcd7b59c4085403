"""Plans and state from Python."""

import expander
import numpy as np
import pytest
from harness import SHARED, needs_shared

HISTORY = expander.parse("""xir 1
graph @main(%x: f32[n], %seen: f32[past]) {
  %all = Concat(%seen, %x) {axis = 0}
  %sum = ReduceSum(%all)
  return %sum, %all
}""")


def test_instances_of_a_saved_plan_keep_their_own_state(tmp_path):
    expander.save_plan(HISTORY, tmp_path / "a.xplan", isa="portable", state={"seen": "all"})
    plan = expander.load_plan(tmp_path / "a.xplan")
    values = [*plan.inputs, *plan.states, *plan.outputs]
    assert [each.name for each in values] == ["x", "seen", "sum"]
    first, second = plan.instance(), plan.instance(threads=1, reserve=100)
    second.set_state("seen", np.array([100], np.float32))
    assert [first([1, 2]), second(x=[5]), first([4])] == [[3], [105], [7]]
    assert first.get_state("seen").tolist() == [1, 2, 4]
    first.reset_state()
    assert first([8]) == [8]
    with pytest.raises(expander.Error, match=r"expected f32\[past\], but found i64\[1\]"):
        first.set_state("seen", np.array([1]))
    with pytest.raises(expander.Error, match="cannot open"):
        expander.load_plan(tmp_path / "none.xplan")


@needs_shared
def test_64_tokens_with_state_are_those_without():
    model = SHARED / "models/llama_kv/model.onnx"
    stateless = expander.compile(model)
    decoder = expander.compile_plan(model, state="auto").instance()
    cache = [np.zeros((1, 2, 0, 8), np.float32)] * 4
    fresh, seen = [3, 1, 4], 0
    for _ in range(64):
        total = seen + len(fresh)
        step = [[fresh], np.ones((1, total), np.int64), np.arange(seen, total)[None]]
        expected, *cache = stateless(*step, *cache)
        (logits,) = decoder(*step)
        np.testing.assert_allclose(logits, expected, rtol=1e-5, atol=1e-5)
        assert logits[0, -1].argmax() == expected[0, -1].argmax()
        fresh, seen = [int(logits[0, -1].argmax())], total
