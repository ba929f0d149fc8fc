"""What the tools need of NumPy's and PyTorch's arrays alike."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or is_tensor(value)


def leaves(value: Any) -> list[Any]:
    """The items of nested tuples, lists and dicts, without any None."""
    if isinstance(value, Mapping | tuple | list):
        return [leaf for item in (value.values() if isinstance(value, Mapping) else value) for leaf in leaves(item)]
    return [] if value is None else [value]


def arrays_in(value: Any) -> list[Any]:
    return [leaf for leaf in leaves(value) if is_array(leaf)]


def type_name(array: Any) -> str:
    return str(array.dtype).removeprefix("torch.")


def is_floating(array: Any) -> bool:
    return "float" in type_name(array)


def span_of(array: Any) -> tuple[int, int]:
    """The addresses from its lowest element to past its highest."""
    if is_tensor(array):
        first, strides = array.data_ptr(), [stride * array.itemsize for stride in array.stride()]
    else:
        first, strides = array.ctypes.data, array.strides
    if 0 in array.shape:
        return first, first
    reaches = [stride * (extent - 1) for stride, extent in zip(strides, array.shape, strict=True)]
    return first + sum(min(0, r) for r in reaches), first + sum(max(0, r) for r in reaches) + array.itemsize


def widened(array: Any) -> Any:
    """In float64 if it is an array of floats, and with no past for autograd."""
    if not is_array(array) or not is_floating(array):
        return array
    if not is_tensor(array):
        return array.astype(np.float64)
    return array.detach().to(sys.modules["torch"].float64, copy=True).requires_grad_(array.requires_grad)
