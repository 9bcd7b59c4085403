"""Short programs that each show one trait of `torch.export`, such as aliasing or control flow."""

import importlib
from dataclasses import dataclass

import torch
from torch import nn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan, while_loop
from torch._higher_order_ops.associative_scan import associative_scan
from torch.export import Dim
from torch.nn import functional as F


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@dataclass
class Program:
    """It takes one matrix of 6 columns, and is traced at the first of `rows`."""

    module: nn.Module
    rows: tuple = (4, 7)
    size: object = None
    decomposed: bool = False

    def input_sets(self):
        generator = torch.Generator().manual_seed(0)
        matrices = [torch.randn(n, 6, generator=generator) for n in self.rows]
        return [(x,) for x in matrices] + [(-matrices[0],)]

    def export(self):
        shapes = ({0: self.size or Dim.AUTO},) if len(self.rows) > 1 else None
        exported = torch.export.export(self.module, self.input_sets()[0], dynamic_shapes=shapes)
        return exported.run_decompositions() if self.decomposed else exported


PROGRAMS = {}


def program(**options):
    """Registers a function of one matrix, or a class of modules."""

    def register(source):
        def make():
            torch.manual_seed(0)
            return Program(source() if isinstance(source, type) else Function(source), **options)

        PROGRAMS[source.__name__.lower()] = make
        return source

    return register


# ---- Writes through views ----


@program()
def write_reaches_the_base_and_its_other_views(x):
    base = x * 2
    column, block, flat = base[:, 1], base[1:3, ::2], base.view(-1)
    before = flat + 0
    column.add_(10)
    block.t().mul_(x[0, :2])
    base.unsqueeze(0).permute(2, 0, 1)[4, 0, 1:] = 7
    return base, column, block, flat, before


@program()
def write_to_pieces(x):
    base = x.clone()
    left, right = base.chunk(2, 1)
    right.sub_(left)
    base.split([1, 5], -1)[0].zero_()
    base.unbind(1)[2].fill_(3)
    base.narrow(1, -2, 1).neg_()
    base.diagonal().exp_()
    base.unflatten(1, (2, 3)).movedim(0, 2)[1].clamp_(min=0)
    return base, right


@program()
def a_copy_is_no_view(x):
    base = x + 1
    results = [base.t().reshape(-1), base.t().contiguous(), base.double(), base[:, :2].flatten()]
    results += [
        base.reshape(-1),
        base.contiguous(),
        base.float(),
        base[:, ::2].unsqueeze(0).flatten(),
    ]
    results += [F.dropout(base, training=False), base.detach(), base.to(torch.float32, copy=True)]
    for i, y in enumerate(results):
        y.add_(2**i)
    return base, *results


@program()
def write_keeps_the_dtype(x):
    narrow, mask, counts = x.half(), x > 0, (x * 5).int()
    narrow += x
    mask &= x < 1
    counts //= 2
    squares = x.clone().pow_(2)
    squares[mask] = 0
    squares[torch.tensor([0, 2]), 1] += 1
    torch.add(x, 1, out=(total := torch.empty_like(x)))
    return narrow.float(), mask, counts, squares, total, x.clone().t_().unsqueeze_(0)


@program(rows=(4,))
def strides_count_in_memory(x):
    base = x.t().contiguous().t() * 1
    windows = base[1:].as_strided((2, 3), (1, 4))
    seen = windows + 0
    windows.mul_(2)
    return seen, base, x[1].as_strided((2, 2), (6, 1), 3)


@program()
def write_to_the_input(x):
    y = x * 2
    x[:, 0] += 1
    return y + x


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("steps", torch.tensor(3))
        self.register_buffer("cache", torch.ones(3, 6), persistent=False)
        self.register_buffer("idle", torch.ones(6))
        self.norm = nn.BatchNorm1d(6)

    def forward(self, x):
        self.steps += 1
        self.cache[1] = x.sum(0)
        return self.norm(x) * self.steps + self.cache.sum(0) + self.idle


@program()
class Buffers(Counter):
    pass


@program(decomposed=True)
class DecomposedBuffers(Counter):
    pass


# ---- Stored tensors ----


@program()
class SharedStorage(nn.Module):
    def __init__(self):
        super().__init__()
        whole = torch.randn(8, 6)
        self.first, self.second = nn.Linear(6, 6), nn.Linear(6, 6)
        self.second.weight = self.first.weight
        self.register_buffer("whole", whole)
        self.register_buffer("turned", whole[2:].t())
        self.register_buffer("row", whole[3])
        self.register_buffer("repeated", torch.randn(6).expand(6, 6))
        self.plain = torch.randn(6).bfloat16()
        self.nothing = torch.zeros(0, 6)

    def forward(self, x):
        y = self.second(self.first(x)) @ self.turned @ self.repeated + self.row + self.plain
        return torch.cat([y, self.nothing, self.whole]) + torch.tensor([1.0, 2, 3, 4, 5, 6])


# ---- Sizes ----


@program()
def arithmetic_on_sizes(x):
    n = x.shape[0]
    table = torch.arange(64.0)[:n]
    wide = F.pad(x, (0, 0, 0, n % 3)).repeat(1, 2).view(-1, 3)
    return x * n**-0.5 + table[:, None] / (n // 2), wide, torch.ones(torch.sym_max(n, 5)), n * 2


@program(rows=(5, 9), size=2 * Dim("half", max=32) + 1)
def derived_size(x):
    return x[1:].reshape(-1, 12) + x.shape[0]


@program()
def sizes_from_data(x):
    count = (x[0] > 0).sum().item()
    torch._check(count >= 0)
    torch._check(count <= 6)
    peak = x.max().item()
    return x[x > 0] * 2, x[:, :count], torch.zeros(count + 1), x / peak, torch.nonzero(x > 1)


# ---- Higher-order ops ----


@program()
def branch_on_data(x):
    def outer(x, y):
        return torch.cond(x[0, 0] > 0, lambda z: z.sin(), lambda z: z + z.shape[0], (y,)), x * 2

    return torch.cond(x.sum() > 0, outer, lambda x, y: (x - y, y.cos()), (x, x * 3))


@program()
def branch_on_size(x):
    return torch.cond(x.shape[0] > 5, lambda x: x[:2].clone(), lambda x: x * 2, (x,))


@program()
def loop_until(x):
    def step(i, y):
        return i + 1, y * 1.5 + x

    return while_loop(lambda i, y: y.abs().max() < 20 + i, step, (torch.tensor(0), x.clone()))


@program()
def map_over_rows(x):
    return map_rows(lambda row, other: (row.cumsum(0) + other, row.max()), x, x[0] * 2)


@program()
def scan_over_rows(x):
    def step(state, row):
        state = torch.tanh(state + row)
        return state, state.sum()

    return scan(step, torch.zeros(6), x, reverse=True)


@program(rows=(4,))
def running_maximum(x):
    return associative_scan(torch.maximum, x, dim=1, combine_mode="pointwise")


@program()
def gradient_and_autocast_regions(x):
    y = x + 1
    with torch.no_grad():
        row = y[0]
        row *= 2
    with torch.autocast("cpu", dtype=torch.bfloat16):
        product = y.round() @ torch.ones(6, 3)
        with torch.autocast("cpu", enabled=False):
            exact = y @ y.t()
    return y, product.view(torch.int16), exact


# ---- Ops from outside ATen ----

importlib.import_module("torch.ao.quantization.fx._decomposed")


@program()
def quantized_by_pytorch(x):
    ops, scales, zeros = torch.ops.quantized_decomposed, torch.arange(1, 7) / 64, torch.arange(6)
    q = ops.quantize_per_tensor(x, 0.03125, 3, -20, 127, torch.int8)
    by_column = ops.quantize_per_channel(x, scales, zeros, 1, 0, 255, torch.uint8)
    return (
        q,
        ops.dequantize_per_tensor.tensor(q, scales[:1], zeros[3:4], -20, 127, torch.int8),
        ops.dequantize_per_channel(by_column, scales, zeros, 1, 0, 255, torch.uint8),
    )


# ---- Complex numbers ----


@program()
def rotation_by_complex_numbers(x):
    turns = torch.polar(torch.ones(3), torch.arange(3.0))
    z = torch.view_as_complex(x.reshape(-1, 3, 2)) * turns[None, :].conj()
    spectrum = torch.fft.rfft(x, norm="ortho") * x[:, :4]
    return (
        torch.view_as_real(z.transpose(-1, 0)).flatten(1),
        spectrum[..., 1:].abs(),
        torch.fft.irfft(spectrum + x[:, 2:]),
        torch.fft.fftn(x).real,
        torch.stft(x, 4, 2, window=torch.hann_window(4), return_complex=True).imag,
    )
