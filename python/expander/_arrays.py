"""NumPy's dtypes, and the arrays that the binding cannot borrow as they are."""

import sys
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from expander._core import Error

Array = NDArray[Any]

# NumPy, ml_dtypes and PyTorch agree on these names.
LONG_NAMES = {
    "bool": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (2, 4, 8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (2, 4, 8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "bf16": "bfloat16",
    **{f"f8{kind}": f"float8_{kind}" for kind in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")},
    "f8e8m0": "float8_e8m0fnu",
    "f6e2m3": "float6_e2m3fn",
    "f6e3m2": "float6_e3m2fn",
    "f4e2m1": "float4_e2m1fn",
}
SHORT_NAMES = {long: short for short, long in LONG_NAMES.items()}


def numpy_dtype(dtype: str) -> np.dtype[Any]:
    return np.dtype(getattr(ml_dtypes, LONG_NAMES[dtype], LONG_NAMES[dtype]))


def _short_name(dtype: object) -> str:
    name = getattr(dtype, "name", str(dtype).removeprefix("torch."))
    if name not in SHORT_NAMES:
        raise Error(f"expected a tensor of numbers, but its dtype is {name}")
    return SHORT_NAMES[name]


def to_carrier(value: Any) -> tuple[Array, str]:  # noqa: ANN401
    """The elements in row-major order, as unsigned integers of their size, and their dtype."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        if value.device.type != "cpu":
            raise Error(f"expected a tensor in host memory, but it is on {value.device}")
        dtype = _short_name(value.dtype)
        bits = getattr(torch, f"int{8 * value.element_size()}")
        array = value.detach().resolve_neg().view(bits).numpy()
    else:
        is_foreign = hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)
        array = np.from_dlpack(value) if is_foreign else np.asarray(value)
        dtype = _short_name(array.dtype)
    array = np.require(array, array.dtype.newbyteorder("="), ["C_CONTIGUOUS"])
    return array.view(f"u{array.itemsize}"), dtype


def from_carrier(array: Array, dtype: str) -> Array:
    return array.view(numpy_dtype(dtype))
