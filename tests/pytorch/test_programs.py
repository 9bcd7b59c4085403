"""The Python package on exported programs and PyTorch's tensors."""

import expander
import numpy as np
import torch
from torch import nn


class Summing(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 2)
        self.register_buffer("total", torch.ones(2))

    def forward(self, x):
        self.total.add_(self.linear(x).sum(0))
        return self.total.softmax(0)


def test_a_program_runs_and_hands_its_buffers_on():
    model, x = Summing(), torch.randn(4, 3, requires_grad=True).t()
    program = torch.export.export(model, (x,))
    run = expander.compile(program, "interp")
    model.total.fill_(1)
    y, total = run(x)
    np.testing.assert_allclose(y, model(x.detach()).detach(), rtol=1e-5)
    np.testing.assert_allclose(run(x, total)[0], model(x.detach()).detach(), rtol=1e-5)
    assert all(op.startswith("onnx.") for op in expander.expand(program, "onnx").ops)
