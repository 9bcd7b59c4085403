"""The way back: programs in a given set of ATen ops, run by PyTorch itself."""

import io

import expander
import pytest
import torch
from expander.torch import decompose
from models import MODELS
from torch import nn
from torch.export import Dim, export
from torch.nn import functional

aten = torch.ops.aten


def named(text):
    return {f"aten.{name}" if "." in name else f"aten.{name}.default" for name in text.split()}


SMALL_SET = named(
    "add.Tensor sub.Tensor mul.Tensor div.Tensor exp rsqrt sin cos eq.Tensor gt.Tensor where.self "
    "_to_copy bmm sum.dim_IntList amax view permute expand slice.Tensor cat clone index.Tensor "
    "arange.start_step"
)
WIDER_SET = SMALL_SET | named("erf tanh log floor convolution constant_pad_nd")
CORE = {
    str(op)
    for name in torch._C._dispatch_get_all_op_names()
    if name.startswith("aten::")
    for packet, _, overload in [name.removeprefix("aten::").partition(".")]
    if torch.Tag.core in (op := getattr(getattr(aten, packet), overload or "default")).tags
}


def ops_in(program):
    """But for those on sizes."""
    return {
        str(node.target)
        for module in program.graph_module.modules()
        for node in module.graph.nodes
        if isinstance(node.target, torch._ops.OpOverload)
    } - {"aten.sym_size.int", "aten._assert_scalar.default"}


def assert_agrees(program, model, *inputs):
    expected = model(*inputs).detach()
    found = program.module()(*inputs)
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-4 * float(expected.abs().max()))


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def test_llama_comes_back_in_a_small_set_and_survives_saving():
    example = MODELS["llama"]()
    source = example.export()
    before = str(source)
    program = decompose(source, SMALL_SET)
    assert len(SMALL_SET) <= 30
    assert ops_in(program) <= SMALL_SET
    assert program.state_dict.keys() == source.state_dict.keys()
    assert str(source) == before
    torch.export.save(program, saved := io.BytesIO())
    for each, batch in [(program, 2), (program, 5), (torch.export.load(saved), 3)]:
        assert_agrees(each, example.module, *example.inputs(batch))


@pytest.mark.parametrize("ops", [WIDER_SET, CORE], ids=["small", "core"])
@pytest.mark.parametrize("name", MODELS)
def test_models_come_back(name, ops):
    example = MODELS[name]()
    program = decompose(example.export(), ops)
    assert ops_in(program) <= ops
    assert_agrees(program, example.module, *example.inputs(3))


@pytest.mark.parametrize(
    ("function", "ops"),
    [
        (lambda x: x.softmax(0), "_softmax"),
        (lambda x: functional.gelu(x), "gelu"),
        (lambda x: functional.silu(x), "sigmoid mul.Tensor"),
        (lambda x: x.relu(), "clamp"),
        (lambda x: aten.where.ScalarOther(x > 0, x, -2.5), "where.self gt.Scalar"),
        (lambda x: aten.where.ScalarSelf(x > 0, 0.5, x.long()), "where.self gt.Scalar _to_copy"),
        (lambda x: aten.where.Scalar(x > 0, 1, 2.5), "where.self gt.Scalar"),
        (lambda x: x.flip(0)[1:], "index_select slice.Tensor"),
        (
            lambda x: x[(x[:, 0] * 2).long() % 3 - 3],
            "embedding view select.int mul.Tensor _to_copy remainder.Scalar "
            "add.Tensor sub.Tensor lt.Scalar where.self",
        ),
        (lambda x: x.view(3, 2, 2).permute(2, 0, 1).flatten(), "transpose.int reshape"),
        (lambda x: x.t().flatten(), "permute view cat"),
        (lambda x: x @ x.t(), "matmul permute"),
        (lambda x: functional.linear(x[None], x), "mm permute view"),
        (lambda x: x.amax((0, 1)), "max.dim"),
        (lambda x: x.prod(), "prod.dim_int"),
        (
            lambda x: x.cumsum(1).sort(0, descending=True)[1].float(),
            "cumsum sort.stable _to_copy view index.Tensor add.Tensor mul.Tensor",
        ),
        (
            lambda x: x.index_add(0, torch.tensor([0, 0]), x[1:]),
            "index_put slice.Tensor view clone",
        ),
        (lambda x: functional.pad(x, (1, -1, 0, 2), value=3.0), "cat slice.Tensor expand"),
        (
            lambda x: functional.conv1d(x, x[:, None, :2], padding=1, groups=3),
            "convolution view slice.Tensor clone",
        ),
    ],
)
def test_each_way_of_writing_an_op(function, ops):
    model, x = Function(function), torch.randn(3, 4, generator=torch.Generator().manual_seed(0))
    program = decompose(export(model, (x,)), named(ops))
    assert ops_in(program) <= named(ops)
    assert_agrees(program, model, x)


def test_updates_of_buffers_keywords_and_gradients_stay():
    class Counting(nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = nn.Linear(4, 4)
            self.register_buffer("total", torch.zeros(4))

        def forward(self, x, *, scale):
            self.total.add_(x.mean(0))
            return {"y": self.linear(x * scale).sigmoid(), "x": x}

    model, x, scale = Counting(), torch.randn(3, 4), torch.tensor(2.0)
    ops = SMALL_SET | {aten.mm.default}
    module = decompose(export(model, (x,), {"scale": scale}), ops).module()
    y = module(x, scale=scale)["y"]
    torch.testing.assert_close(module.total, x.mean(0))
    gradients = [
        torch.autograd.grad(each.sum(), owner.linear.weight)
        for each, owner in [(y, module), (model(x, scale=scale)["y"], model)]
    ]
    torch.testing.assert_close(*gradients)


def test_a_convolution_puts_no_bound_on_the_batch():
    model, ops = nn.Conv2d(2, 3, 1), named("convolution")
    program = export(model, (torch.randn(2, 2, 4, 4),), dynamic_shapes=[{0: Dim.AUTO}])
    assert_agrees(decompose(program, ops), model, torch.randn(40, 2, 4, 4))


def test_inputs_may_have_the_names_of_built_ins():
    class Named(nn.Module):
        def forward(self, input, other, max):
            return (input - other).exp() * max

    model, inputs = Named(), tuple(torch.randn(3, 4).unbind())
    assert_agrees(decompose(export(model, inputs), SMALL_SET), model, *inputs)


def test_sub_graphs_and_sizes_from_data():
    def choose(x):
        y = torch.cond(x.sum() > 0, lambda x: x.relu(), lambda x: x.sigmoid(), [x])
        return y.flatten()[x.flatten().gt(0.5).nonzero()[:, 0]].sum() + y.mean(0)

    model, ops = Function(choose), SMALL_SET | {"aten.nonzero.default"}
    program = decompose(export(model, (torch.randn(3, 4),), dynamic_shapes=[({0: Dim.AUTO},)]), ops)
    assert ops_in(program) <= ops
    for x in (torch.rand(5, 4), -torch.rand(2, 4)):
        assert_agrees(program, model, x)


@pytest.mark.parametrize(
    ("function", "ops", "message"),
    [
        (torch.exp, ["aten.nothing.default"], "no op aten.nothing.default"),
        (torch.exp, [aten.exp], "expected overloads"),
        (lambda x: x @ x, named("view add.Tensor"), "aten.mm.default|aten.matmul.default"),
        (torch.rand_like, SMALL_SET, "aten.rand_like.default has to be in the list"),
        (torch.nonzero, SMALL_SET, "aten.nonzero.default has to be in the list"),
        (lambda x: x.t().flatten(), named("permute view"), "add aten.clone.default"),
    ],
)
def test_what_cannot_be_done_is_named(function, ops, message):
    with pytest.raises(expander.Error, match=message):
        decompose(export(Function(function), (torch.ones(3, 3),)), ops)
