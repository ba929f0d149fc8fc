"""Arrays under another element type."""

import math
from typing import Any

import tilework.language as tl
from tilework.runtime.arrays import Placeholder

_DTYPES = [value for value in vars(tl).values() if type(value) is tl.dtype]

type_canonicalisation_dict = {
    **{
        name: dtype.short_name
        for dtype in _DTYPES
        for name in (dtype.name, dtype.short_name, repr(dtype).split(".")[-1])
    },
    "bool": "u1",
    "i1": "u1",
    "float8_e4m3fn": "fp8e4nv",
    "float8_e5m2": "fp8e5",
    "float8_e4m3fnuz": "fp8e4b8",
    "float8_e5m2fnuz": "fp8e5b16",
}


class TensorWrapper:
    """A PyTorch tensor whose bits kernels read as `dtype`."""

    def __init__(self, base: Any, dtype: Any) -> None:
        self.base = base
        self.dtype = dtype

    def data_ptr(self) -> int:
        return int(self.base.data_ptr())

    def __getattr__(self, name: str) -> Any:
        if name not in ("data", "device", "shape", "stride", "element_size"):
            raise AttributeError(f"a TensorWrapper has no attribute {name!r}")
        return getattr(self.base, name)

    def copy_(self, other: "TensorWrapper") -> None:
        self.base.copy_(other.base)

    def cpu(self) -> "TensorWrapper":
        return TensorWrapper(self.base.cpu(), self.dtype)

    def to(self, device: Any) -> "TensorWrapper":
        return TensorWrapper(self.base.to(device), self.dtype)

    def clone(self) -> "TensorWrapper":
        return TensorWrapper(self.base.clone(), self.dtype)

    def new_empty(self, sizes: Any) -> "TensorWrapper":
        return TensorWrapper(self.base.new_empty(sizes), self.dtype)


def reinterpret(tensor: Any, dtype: Any) -> Any:
    """The same memory with elements of `dtype`."""
    base = tensor.base if isinstance(tensor, TensorWrapper) else tensor
    return base if base.dtype == dtype else TensorWrapper(base, dtype)


class MockTensor(Placeholder):
    """Stands for a contiguous array in `warmup`."""

    def __init__(self, dtype: Any, shape: Any = (1,)) -> None:
        super().__init__(dtype)
        self.shape = shape

    def stride(self) -> tuple[int, ...]:
        return tuple(math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))
