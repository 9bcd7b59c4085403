"""Times `torch.compile(backend="expander")` against eager PyTorch and Inductor.

The sides take turns for several rounds, as in racing.py. A training step is forward and backward.
"""

import argparse
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import torch
from program import EXPANDER, require_agreement
from racing import THREADS, machine, take_turns
from tables import milliseconds, ratios, save, shape_text, table
from torch import Tensor, nn
from torch.nn import functional

SIDES = ("eager", "inductor", "expander")


class Pointwise(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(768)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(x + functional.silu(x) * x.roll(1, 0))


def convolutions() -> nn.Module:
    def layer() -> list[nn.Module]:
        return [nn.Conv2d(64, 64, 3, padding=1, bias=False), nn.BatchNorm2d(64), nn.SiLU()]

    return nn.Sequential(*layer(), *layer())


CASES: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "SwiGLU + RMSNorm": (Pointwise, (512, 768)),
    "MLP": (
        lambda: nn.Sequential(nn.Linear(384, 1536), nn.GELU(), nn.Linear(1536, 384)),
        (512, 384),
    ),
    "Transformer layer": (
        lambda: nn.TransformerEncoderLayer(384, 12, 1536, 0.0, "gelu", batch_first=True),
        (4, 128, 384),
    ),
    "Two convolutions": (convolutions, (4, 64, 56, 56)),
}


def step(model: nn.Module, x: Tensor, upstream: Tensor) -> list[Tensor]:
    with torch.set_grad_enabled(model.training):
        y = model(x)
    if not model.training:
        return [y]
    return [y.detach(), *torch.autograd.grad(y, [x, *model.parameters()], upstream)]


def race(name: str, training: bool, rounds: int) -> dict[str, float]:
    """Microseconds of a step, for each side."""
    torch.compiler.reset()
    torch.manual_seed(0)
    make, shape = CASES[name]
    model = make().train(training)
    x, upstream = torch.randn(shape, requires_grad=training), torch.randn(shape)
    steps = {}
    for side in SIDES:
        compiled = model if side == "eager" else torch.compile(model, backend=side, fullgraph=True)
        steps[side] = partial(step, compiled, x, upstream)
    ours, theirs = ([y.numpy() for y in steps[side]()] for side in ("expander", "eager"))
    require_agreement(name, ours, theirs, 1e-4)
    return take_turns(steps, rounds)


def rows(only: str, rounds: int) -> Iterator[list[str]]:
    for name, (_, shape) in CASES.items():
        for training in (False, True):
            mode = "training" if training else "inference"
            if not re.search(only, f"{name} {mode}"):
                continue
            races = []
            for threads in THREADS:
                torch.set_num_threads(threads)
                races.append(race(name, training, rounds))
            peers = (ratios(races, peer) for peer in SIDES[:2])
            yield [name, shape_text(shape), mode, milliseconds(races), *peers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", default="", help="a pattern of the cases to run; nothing is saved"
    )
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    sys.path.insert(0, str(EXPANDER.parents[1] / "python" / "site"))
    warnings.filterwarnings("error", "expander leaves")
    header = ["Case", "Input", "Step", "ms", "Eager", "Inductor"]
    text = table(header, rows(arguments.only, arguments.rounds))
    print(text)
    if not arguments.only:
        save("torch_compile", f"{machine()}; pytorch {torch.__version__}.", text)


if __name__ == "__main__":
    main()
