"""What it means to agree with PyTorch on a call. docs/aten.md gives each exception's reason."""

import contextlib

import torch
from aten_calls import as_pairs

# Those of torch.testing.assert_close, as (rtol, atol).
TOLERANCES = {
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (1.6e-2, 1e-5),
    torch.float32: (1.3e-6, 1e-5),
    torch.float64: (1e-7, 1e-7),
}


def is_close(ours, theirs, slack=0.0):
    if not theirs.is_floating_point():
        return torch.equal(ours, theirs)
    rtol, atol = TOLERANCES[ours.dtype]
    return torch.allclose(ours.double(), theirs.double(), rtol, atol + slack, equal_nan=True)


def is_as_accurate(call, i, ours, theirs):
    """Where PyTorch itself strays from its f64 result, ours may stray up to four times as far."""
    with contextlib.suppress(RuntimeError):
        exact = as_pairs(call.in_pytorch(wide=True)[i])
        strayed = (theirs - exact).abs().nan_to_num(0, 0, 0).max().item()
        return is_close(ours, exact, 4 * strayed)
    return False


def only_types(call, ours, theirs):
    return ours


def kept_elements(call, ours, theirs):
    kept = min(call.arguments["self"].numel(), theirs[0].numel())
    return [torch.cat([theirs[0].flatten()[:kept], ours[0].flatten()[kept:]]).view_as(theirs[0])]


def any_order_of_ties(call, ours, theirs):
    """Our indices must be distinct, and pick PyTorch's values."""
    x, dim = call.arguments["self"], call.arguments.get("dim", -1)
    values = theirs[0]
    if not call.arguments.get("sorted", True):
        values = values.sort(dim, descending=call.arguments.get("largest", True))[0]
    distinct = x.dim() == 0 or bool(ours[1].sort(dim)[0].diff(dim=dim).all())
    picks = distinct and is_close(x.gather(dim, ours[1]), values)
    return [values, ours[1] if picks else theirs[1]]


def bytes_within_one(call, ours, theirs):
    gaps = (ours[0].int() - theirs[0].int()).abs()
    return ours if call.dtype is torch.uint8 and bool((gaps <= 1).all()) else theirs


def negative_epsilon(call, error):
    return call.arguments["eps"] < 0 and "epsilon must not be negative" in str(error)


def bags_alone(call, ours, theirs):
    return [theirs[0], *ours[1:3], theirs[3] if call.arguments.get("mode") == 2 else ours[3]]


def unless_training(call, ours, theirs):
    idle = call.arguments["p"] in (0, 1) or call.arguments["train"] is False
    return theirs if idle else ours


# Each gives the results to expect in place of PyTorch's. Dtypes and shapes are compared beforehand.
EXCEPTIONS = {
    "aten.empty.memory_format": only_types,
    "aten.empty_strided.default": only_types,
    "aten.resize_.default": kept_elements,
    "aten.rand.default": only_types,
    "aten.randn.default": only_types,
    "aten.randperm.default": only_types,
    "aten.native_dropout.default": unless_training,
    "aten.topk.default": any_order_of_ties,
    "aten.sort.default": any_order_of_ties,
    "aten._embedding_bag.default": bags_alone,
    **{
        f"aten.{name}.{overload}": bytes_within_one
        for kind in ("bilinear2d", "bicubic2d")
        for name in (f"upsample_{kind}", f"_upsample_{kind}_aa")
        for overload in ("default", "vec")
    },
}
# Each tells whether a call was meant to be refused with this error.
REFUSALS = {
    "aten.native_layer_norm.default": negative_epsilon,
    "aten.native_group_norm.default": negative_epsilon,
}


def disagreement(call, ours, theirs):
    """A description of the first difference, or None."""
    theirs = [x if y is None else as_pairs(y) for x, y in zip(ours, theirs, strict=True)]
    exception = EXCEPTIONS.get(call.name)
    if exception is bags_alone:
        theirs = exception(call, ours, theirs)
    for i, (x, y) in enumerate(zip(ours, theirs, strict=True)):
        if (x.dtype, x.shape) != (y.dtype, y.shape):
            return f"result {i} is {x.dtype}{list(x.shape)}, not {y.dtype}{list(y.shape)}"
    if exception:
        theirs = exception(call, ours, theirs)
    for i, (x, y) in enumerate(zip(ours, theirs, strict=True)):
        if not is_close(x, y) and not (y.is_floating_point() and is_as_accurate(call, i, x, y)):
            gaps = (x.double() - y.double()).abs().nan_to_num(torch.inf)
            at = gaps.masked_fill((x == y) | (x.isnan() & y.isnan()), 0).argmax()
            return f"result {i} has {x.flatten()[at].item()} for {y.flatten()[at].item()}"
    return None
