"""The calls of ATen overloads that PyTorch makes while it runs its own OpInfo samples."""

import collections
import contextlib
import itertools
import warnings

import torch
from aten_calls import DTYPES, Call, copied
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten

# OpInfos that lead to an overload of another name.
DETOURS = """
    __getitem__ __rpow__ _batch_norm_with_update adaptive_avg_pool2d adaptive_avg_pool3d bool byte
    cdist char conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d dropout
    embedding_bag float grid_sample group_norm half int interpolate irfft irfft2 irfftn item
    layer_norm log_softmax long max_pool2d max_pool3d pad pdist rand_like rfft rfft2 rfftn selu
    celu softmax to unfold upsample_bilinear upsample_nearest
""".split()  # noqa: SIM905
# Those whose gradients have overloads of their own.
WITH_BACKWARD = """
    adaptive_avg_pool2d avg_pool2d conv1d conv2d conv3d conv_transpose1d conv_transpose2d
    conv_transpose3d embedding group_norm layer_norm max_pool2d native_layer_norm unfold
""".split()  # noqa: SIM905
MOST_ELEMENTS = 100_000


def base_name(name):
    return name.removeprefix("aten.").partition(".")[0]


def siblings(call):
    """Overloads that Python never reaches, called with the arguments of one that it does."""

    def other(op, *, without=(), **changes):
        arguments = {k: v for k, v in (call.arguments | changes).items() if k not in without}
        return Call.of(op, (), arguments, call.source)

    a, packet = call.arguments, call.op.overloadpacket
    scalar = call.op._overloadname.replace("Tensor", "Scalar")
    if "other" in a and scalar in packet.overloads() and scalar != call.op._overloadname:
        number = torch.as_tensor(a["other"]).flatten()[:1].tolist()
        yield from (other(getattr(packet, scalar), other=n) for n in number)
        yield from (other(call.op, other=n) for n in number)
    match call.name.removeprefix("aten."):
        case "pow.Tensor_Tensor":
            for n in a["exponent"].flatten()[:1].tolist():
                yield from (other(aten.pow.Tensor_Scalar, exponent=e) for e in (n, 2, 0.5, -0.5))
            for n in a["self"].flatten()[:1].tolist():
                yield other(aten.pow.Scalar, self=n)
        case "_embedding_bag_forward_only.default":
            yield other(aten._embedding_bag.default)
        case name if "upsample" in name and name.endswith(".vec"):
            names = [x.name for x in packet.default._schema.arguments if "scales" in x.name]
            factors = dict(zip(names, a["scale_factors"] or [], strict=False))
            sizes = call.in_pytorch()[0].shape[2:]
            yield other(packet.default, self=a["input"], output_size=list(sizes), **factors)
        case "clamp.Tensor":
            bounds = {
                k: v.flatten()[0].item() for k, v in a.items() if k != "self" and v is not None
            }
            yield other(aten.clamp.default, **bounds)
        case "atan2.default":
            yield other(aten.atan2.out, out=torch.atan2(a["self"], a["other"]).double())
        case "full_like.default":
            yield other(aten.fill.Scalar, value=a["fill_value"])
        case "where.self":
            yield other(aten.copy.default, self=torch.where(*a.values()), src=a["condition"])
            yield other(aten.copy.default, self=torch.where(*a.values()), src=a["other"])
        case "empty.memory_format":
            yield other(aten.rand.default)
            yield other(aten.randperm.default, n=sum(a["size"]), without=["dtype"])
        case "randn.default":
            yield other(aten.rand.default)
        case "_native_batch_norm_legit.default":
            yield other(aten._native_batch_norm_legit_no_training.default)
        case "dropout.default":
            yield other(aten.native_dropout.default)
        case "var.correction":
            yield other(aten.var.dim, dim=a.get("dim"), unbiased=bool(a.get("correction")))
        case "select.int":
            whole = {"self": a["self"].contiguous().clone()}
            for op in (aten.sym_size.int, aten.sym_stride.int, aten.sym_numel.default):
                yield other(op, **whole)
            for op in (aten.sym_storage_offset.default, aten.sym_is_contiguous.default):
                yield other(op, **whole)
            yield other(aten.alias.default)


def on_its_storage(call):
    """`as_strided` reads a tensor's storage, which a reader has to hand over in its place."""
    x = call.arguments["self"]
    if call.arguments.get("storage_offset") is None:
        call.arguments["storage_offset"] = x.storage_offset()
    call.arguments["self"] = x.as_strided(
        [x.untyped_storage().nbytes() // x.element_size()], [1], 0
    )


def can_be_written(call):
    def fits(x):
        if isinstance(x, torch.Tensor):
            is_spectrum = x.is_complex() and call.op is aten._fft_c2r.default
            plain = x.layout is torch.strided and x.is_cpu and x.numel() <= MOST_ELEMENTS
            return plain and (x.dtype in DTYPES or is_spectrum)
        if isinstance(x, torch.layout):
            return x is torch.strided
        return x in DTYPES if isinstance(x, torch.dtype) else not isinstance(x, complex)

    return all(map(fits, tree_leaves(call.arguments)))


class Recorder(TorchDispatchMode):
    """Keeps each distinct call of the overloads in `names` that PyTorch accepts."""

    def __init__(self, names):
        super().__init__()
        self.names = names
        self.source = ""
        self.calls = collections.defaultdict(dict)

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        call = Call.of(op, args, kwargs or {}, self.source)
        if can_be_written(call):
            if op is aten.as_strided.default:
                on_its_storage(call)
            self._keep(call)
            # Not every sibling is defined for every sample.
            with contextlib.suppress(RuntimeError, IndexError):
                for sibling in siblings(call):
                    self._keep(sibling)
        with self:
            results = op.decompose(*args, **(kwargs or {}))
        return op(*args, **(kwargs or {})) if results is NotImplemented else results

    def _keep(self, call):
        if call.name not in self.names or (key := str(call)) in self.calls[call.name]:
            return
        with contextlib.suppress(RuntimeError, IndexError, ValueError):
            if call.in_pytorch():
                call.arguments = copied(call.arguments)
                self.calls[call.name][key] = call


def run_sample(info, sample, recorder):
    # Only in inference mode does a recorder see the ops that PyTorch defines by others.
    with torch.inference_mode(), recorder:
        info.op(*copied((sample.input, *sample.args)), **sample.kwargs)
    if info.name.rpartition(".")[2] not in WITH_BACKWARD:
        return
    args, kwargs = tree_map_only(
        torch.Tensor,
        lambda x: x.clone().requires_grad_(x.is_floating_point()),
        ((sample.input, *sample.args), sample.kwargs),
    )
    y = tree_leaves(info.op(*args, **kwargs))[0]
    dy = torch.randn_like(y)
    with recorder:
        y.backward(dy)


def spread(items, count):
    """Up to `count` of the items, from all along the list, or all for None."""
    if count is None or len(items) <= count:
        return items
    return [items[(2 * i + 1) * len(items) // (2 * count)] for i in range(count)]


def recorded_calls(names, dtypes, count):
    """By overload, the calls that `count` samples of each OpInfo lead to in each of `dtypes`."""
    recorder = Recorder(names)
    wanted = {*map(base_name, names), *DETOURS}
    for info, dtype in itertools.product(op_db, dtypes):
        known_as = {info.name.rpartition(".")[2], info.aten_name}
        if not known_as & wanted or dtype not in info.supported_dtypes("cpu"):
            continue
        recorder.source = info.full_name
        torch.default_generator.manual_seed(0)
        samples = info.sample_inputs("cpu", dtype, set_seed=False)
        for sample in spread(list(itertools.islice(samples, count and 4 * count)), count):
            # A sample that PyTorch itself refuses has nothing to agree with.
            with warnings.catch_warnings(action="ignore"), contextlib.suppress(RuntimeError):
                run_sample(info, sample, recorder)
    return {name: list(calls.values()) for name, calls in recorder.calls.items() if calls}
