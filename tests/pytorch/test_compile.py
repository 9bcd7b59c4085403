"""torch.compile(backend="expander") against eager PyTorch."""

import copy
import warnings

import pytest
import torch
from models import MODELS
from torch import nn
from torch.nn import functional

pytestmark = pytest.mark.filterwarnings("error:expander leaves")


@pytest.fixture(autouse=True)
def _fresh():
    torch.compiler.reset()
    torch.manual_seed(0)


def compiled(model, **options):
    return torch.compile(model, backend="expander", **{"fullgraph": True, **options})


def outputs_and_gradients(model, inputs, weights):
    y = model(*inputs)
    upstream = torch.randn(y.shape, generator=torch.Generator().manual_seed(1), dtype=y.dtype)
    return y, torch.autograd.grad(y, weights, upstream, materialize_grads=True)


def assert_close(found, expected, scale=None):
    """Within 1e-4 of the largest value."""
    scale = float(expected.detach().abs().max()) if scale is None else scale
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-4 * scale)


def check(function, fast, *inputs):
    weights = [x for x in inputs if isinstance(x, torch.Tensor) and x.requires_grad]
    weights += function.parameters() if isinstance(function, nn.Module) else []
    (y, gradients), (expected, wanted) = (
        outputs_and_gradients(f, inputs, weights) for f in (fast, function)
    )
    assert_close(y, expected)
    # Some gradients are zero but for rounding, such as that of the bias of attention's keys.
    largest = max(float(each.abs().max()) for each in wanted)
    for found, each in zip(gradients, wanted, strict=True):
        assert_close(found, each, max(float(each.abs().max()), 1e-2 * largest))


def leaf(*shape):
    return torch.randn(shape, requires_grad=True)


@pytest.mark.parametrize("name", MODELS)
def test_models_match_eager_outputs_and_gradients(name):
    example = MODELS[name]()
    with torch._dynamo.config.patch(allow_rnn=True):
        check(example.module, compiled(example.module), *example.inputs())


@pytest.mark.parametrize("name", ["llama", "unet"])
def test_one_compilation_serves_other_sizes(name):
    example = MODELS[name]()
    fast = compiled(example.module, dynamic=True)
    check(example.module, fast, *example.inputs(5))
    with torch.compiler.set_stance("fail_on_recompile"):
        check(example.module, fast, *example.inputs(6))


@pytest.mark.parametrize("norm_first", [False, True])
@pytest.mark.parametrize("masks", ["", "padding", "padding causal"])
def test_the_fused_layers_that_inference_calls(norm_first, masks):
    activation = "relu" if norm_first else "gelu"
    layer = nn.TransformerEncoderLayer(
        16, 4, 32, activation=activation, batch_first=True, norm_first=norm_first
    ).eval()
    x = torch.randn(2, 5, 16)
    padding = torch.arange(5) >= torch.tensor([[5], [3]]) if "padding" in masks else None
    causal = torch.ones(5, 5, dtype=torch.bool).triu(1) if "causal" in masks else None

    def both(x):
        attend = layer.self_attn
        return [
            layer(x, causal, padding),
            *attend(x, x, x, padding, attn_mask=causal, average_attn_weights=norm_first),
            attend(x, x, x, need_weights=False)[0],
        ]

    with torch.no_grad():
        for found, expected in zip(compiled(both)(x), both(x), strict=True):
            assert_close(found, expected)


def test_no_arithmetic_runs_in_pytorch():
    fast = compiled(nn.Sequential(nn.Linear(4, 8), nn.GELU(), nn.LayerNorm(8)))
    x, upstream = leaf(3, 4), torch.ones(3, 8)
    torch.autograd.grad(fast(x), x, upstream)
    with torch.profiler.profile() as profile:
        torch.autograd.grad(fast(x), x, upstream)
    names = {event.name for event in profile.events() if event.name.startswith("aten::")}
    views = {"detach", "t", "transpose", "permute", "as_strided", "view", "reshape", "lift_fresh"}
    assert {name.removeprefix("aten::") for name in names} <= views


def test_numbers_that_change_compile_nothing():
    def scaled(x, shift):
        return (x.flatten()[1:] + shift) * x.shape[1] ** -0.5

    fast = compiled(scaled, dynamic=True)
    check(scaled, fast, leaf(3, 4), 7)
    with torch.compiler.set_stance("fail_on_recompile"):
        check(scaled, fast, leaf(5, 6), -9)


def test_a_training_step_draws_as_eager_does_and_updates_buffers():
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout(0.3), nn.ReLU())
    twin, x = copy.deepcopy(model), torch.randn(2, 3, 6, 6)
    fast = compiled(twin)
    fast(x), model(x)
    for each in (fast, model):
        torch.manual_seed(3)
        each(x).square().sum().backward()
    torch.testing.assert_close(twin.state_dict(), model.state_dict())
    assert_close(twin[0].weight.grad, model[0].weight.grad)


def test_layouts_aliases_and_mutation_are_those_of_eager():
    def function(x, total):
        y = x.relu() + 1
        total += y.sum()
        return y, y.permute(0, 2, 3, 1).view(2, -1), x[1], torch.zeros(2), x.clone(), x.clone()

    x = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    fast, totals = compiled(function), torch.zeros(2)
    for _ in range(2):
        found, expected = fast(x, totals[0]), function(x, totals[1])
        torch.testing.assert_close(found, expected, check_stride=True)
        assert found[1].data_ptr() == found[0].data_ptr()
        assert len({each.data_ptr() for each in (x, *found[3:])}) == 4
        found[3].add_(1)
    assert_close(totals[0], totals[1])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64, torch.int32])
def test_other_dtypes(dtype):
    x = torch.arange(12).to(dtype).view(3, 4)
    y, mask = compiled(lambda x: (x.t() * 2 + 1, x > 3))(x)
    torch.testing.assert_close((y, mask), (x.t() * 2 + 1, x > 3), rtol=0, atol=0)


def test_sizes_that_depend_on_data():
    def positives(x):
        chosen = x[x > 0].exp()
        return torch.cat([chosen, torch.ones(int(x.argmax().item()) + 1)])

    fast = compiled(positives)
    for _ in range(2):
        x = torch.randn(9)
        assert_close(fast(x), positives(x))


def test_the_branches_of_cond_are_compiled():
    def choose(x):
        return torch.cond(x.sum() > 0, lambda x: x.sin() * 2, lambda x: x.cos() - 1, [x])

    fast = compiled(choose)
    for sign in (1, -1):
        x = (sign * torch.rand(4)).requires_grad_()
        check(lambda x, sign=sign: x.sin() * 2 if sign > 0 else x.cos() - 1, fast, x)
    with torch.profiler.profile() as profile:
        fast(x)
    assert "aten::cos" not in {event.name for event in profile.events()}


@torch.library.custom_op("test::halve", mutates_args=())
def halve(x: torch.Tensor) -> torch.Tensor:
    return x / 2


halve.register_fake(torch.empty_like)
halve.register_autograd(lambda _, upstream: halve(upstream))


def warnings_of(function, *inputs):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        check(function, compiled(function), *inputs)
    return [str(each.message) for each in caught if "expander" in str(each.message)]


def test_an_op_that_we_lack_runs_in_pytorch_with_one_warning():
    [warning] = warnings_of(
        lambda x: halve(functional.gelu(halve(x.t())) + x.t()).exp(), leaf(3, 4)
    )
    assert "test.halve.default" in warning


def test_complex_numbers_are_left_to_pytorch():
    found = warnings_of(lambda x: torch.fft.rfft(x.tanh()).abs().exp(), leaf(8))
    assert sum("aten._fft_r2c.default" in each for each in found) == 1
    assert not any("tanh" in each for each in found)


def test_a_python_expander_serves_a_custom_op_where_it_does_not_decline():
    import expander

    @torch.library.custom_op("test::negate", mutates_args=())
    def negate(x: torch.Tensor) -> torch.Tensor:
        return -x

    negate.register_fake(torch.empty_like)
    negate.register_autograd(lambda _, upstream: -upstream)
    expander.register("test.negate.default")(
        lambda ib, x: -x if x.rank == 1 else ib.Decline("only vectors")
    )
    assert warnings_of(lambda x: negate(x.exp()), leaf(3)) == []
    [warning] = warnings_of(lambda x: negate(negate(x.exp())[0]), leaf(2, 3))
    assert "test.negate.default" in warning
    assert "only vectors" in warning
