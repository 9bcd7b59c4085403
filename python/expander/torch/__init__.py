"""PyTorch in and out: the backend of `torch.compile`, and programs in a given set of ATen ops."""

from expander.torch._backend import backend
from expander.torch._decomposition import decompose

__all__ = ["backend", "decompose"]
