"""What the tools need of NumPy's and PyTorch's arrays alike."""

import copy
import ctypes
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

_PAGE_BYTES = 4096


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


def has_memory(array: Any) -> bool:
    return not is_tensor(array) or bool(array.layout == sys.modules["torch"].strided and array.data_ptr())


def whole_of(array: Any) -> Any:
    """The array of which it is a view, or else itself."""
    while is_array(base := array._base if is_tensor(array) else array.base):
        array = base
    return array


def assign(array: Any, values: Any) -> None:
    if is_tensor(array):
        array.data.copy_(values.data)
    elif array.flags.writeable:
        array[...] = values


def _copies_of_views(views: list[Any]) -> dict[int, Any]:
    """By id, for NumPy's arrays in one allocation. They keep their strides, alignment and overlaps."""
    begin, end = min(span_of(view)[0] for view in views), max(span_of(view)[1] for view in views)
    memory = np.zeros(end - begin + 2 * _PAGE_BYTES, np.uint8)
    first = (begin - memory.ctypes.data) % _PAGE_BYTES
    ctypes.memmove(memory.ctypes.data + first, begin, end - begin)
    return {id(v): np.ndarray(v.shape, v.dtype, memory, first + v.ctypes.data - begin, v.strides) for v in views}


def copied(value: Any) -> Any:
    """A deep copy whose arrays lie in memory as the originals do, and have no past for autograd."""
    copies: dict[int, Any] = {}
    views: dict[int, list[Any]] = {}
    for array in arrays_in(value):
        if is_tensor(array) and not array.is_leaf:
            copies[id(array)] = copy.deepcopy(array.detach(), copies).requires_grad_()
        elif type(array) is np.ndarray and array.size and not array.dtype.hasobject:
            views.setdefault(id(whole_of(array)), []).append(array)
    for group in views.values():
        copies |= _copies_of_views(group)
    return copy.deepcopy(value, copies)


def widened(value: Any) -> Any:
    """A copy with the floats of its arrays and modules in float64."""
    copies = {
        id(array): array.detach().double().clone().requires_grad_(array.requires_grad)
        if is_tensor(array)
        else array.astype(np.float64)
        for array in arrays_in(value)
        if is_floating(array)
    }
    wide = copy.deepcopy(value, copies)
    for leaf in leaves(wide) if "torch" in sys.modules else ():
        if isinstance(leaf, sys.modules["torch"].nn.Module):
            leaf.double()
    return wide
