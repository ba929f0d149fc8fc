"""Accesses to single elements, by tiles of indices or of offsets."""

from __future__ import annotations

from typing import Any

import tilework.language as tl
from tilework.cutile.arithmetic import Function, named
from tilework.cutile.arrays import Array, as_array
from tilework.cutile.dtypes import DType, of_native
from tilework.cutile.errors import refuse
from tilework.cutile.modes import MemoryOrder, MemoryScope, PaddingMode
from tilework.cutile.places import Place, check_hints, offset, padding_of
from tilework.cutile.shapes import along, scalar
from tilework.cutile.tiles import Compound, Operand, Tile, as_shape, as_tile, common_shape, flag

_ORDER, _SCOPE = MemoryOrder.ACQ_REL, MemoryScope.DEVICE
_KINDS = ["xchg", "add", "max", "min", "and", "or", "xor"]


def _elements(array: Any, indices: Any, check_bounds: Any) -> Place:
    positions = [offset(index) for index in as_array(array)._indices(indices)]
    shape = common_shape(*(position.shape for position in positions))
    is_checked = flag(check_bounds, "check_bounds")
    return as_array(array)._at(positions, shape, checks_end=is_checked, checks_start=is_checked)


def gather(
    array: Array,
    indices: Any,
    /,
    *,
    mask: Any = None,
    padding_value: Operand = 0,
    check_bounds: bool = True,
    latency: int | None = None,
) -> Tile:
    """The elements that a tile of indices for each axis names; `padding_value` where they are masked or outside."""
    check_hints(latency)
    return _elements(array, indices, check_bounds).restricted(mask).load(padding_value)


def scatter(
    array: Array,
    indices: Any,
    value: Operand,
    /,
    *,
    mask: Any = None,
    check_bounds: bool = True,
    latency: int | None = None,
) -> None:
    """Writes the elements that `gather` would read."""
    check_hints(latency)
    _elements(array, indices, check_bounds).restricted(mask).store(value)


def atomic_cas(
    array: Array,
    indices: Any,
    expected: Operand,
    desired: Operand,
    /,
    *,
    check_bounds: bool = True,
    memory_order: MemoryOrder = _ORDER,
    memory_scope: MemoryScope = _SCOPE,
) -> Tile:
    """Replaces each element whose bits are those of `expected`. Gives the old values, and `expected` outside."""
    return _elements(array, indices, check_bounds).swap(expected, desired, memory_order, memory_scope)


def _atomic(kind: str) -> Function:
    def function(
        array: Array,
        indices: Any,
        update: Operand,
        /,
        *,
        check_bounds: bool = True,
        memory_order: MemoryOrder = _ORDER,
        memory_scope: MemoryScope = _SCOPE,
    ) -> Tile:
        return _elements(array, indices, check_bounds).update(kind, update, memory_order, memory_scope)

    return named(function, f"atomic_{kind}", f"Updates each element atomically, by {kind}, and gives the old values.")


atomic_xchg, atomic_add, atomic_max, atomic_min, atomic_and, atomic_or, atomic_xor = map(_atomic, _KINDS)


class Slice(Compound):
    """`length` neighbouring indices from `start` on, for `load_advanced_indexing`."""

    _fields = ("_start", "length")

    def __init__(self, start: Operand, length: int, /) -> None:
        self._start = offset(scalar(start, "a slice's start"), "a slice's start")
        (self.length,) = as_shape((length,))

    @property
    def start(self) -> Tile:
        return Tile(self._start)


def _slices(array: Any, indices: Any) -> Place:
    indices = as_array(array)._indices(indices)
    if [as_tile(index).ndim for index in indices if not isinstance(index, Slice)] != [1]:
        refuse("invalid-index", "one index must be a tile of one axis, and each of the others a ct.Slice")
    lines = [i._start + tl.arange(0, i.length) if isinstance(i, Slice) else offset(i) for i in indices]
    return _elements(array, tuple(Tile(along(line, axis, len(lines))) for axis, line in enumerate(lines)), True)


def load_advanced_indexing(
    array: Array,
    indices: Any,
    /,
    *,
    padding_mode: PaddingMode = PaddingMode.UNDETERMINED,
    latency: int | None = None,
    allow_tma: bool | None = None,
) -> Tile:
    """Loads by a row of indices along one axis, and a `Slice` along each of the others."""
    check_hints(latency, allow_tma)
    return _slices(array, indices).load(padding_of(padding_mode, array.dtype))


def store_advanced_indexing(
    array: Array, indices: Any, tile: Operand, /, *, latency: int | None = None, allow_tma: bool | None = None
) -> None:
    """Writes the elements that `load_advanced_indexing` would read."""
    check_hints(latency, allow_tma)
    _slices(array, indices).store(tile)


def _atomic_by_offset(kind: str) -> Function:
    def method(
        self: RawArrayMemory,
        offset: Operand,
        update: Operand,
        /,
        *,
        mask: Any = None,
        memory_order: MemoryOrder = _ORDER,
        memory_scope: MemoryScope = _SCOPE,
    ) -> Tile:
        return self._at(offset, mask).update(kind, update, memory_order, memory_scope)

    return named(method, f"atomic_{kind}_offset", f"`atomic_{kind}` by offsets.")


class RawArrayMemory(Compound):
    """An array's memory. Offsets count elements, and only a mask bounds them."""

    _fields = ("_base",)
    _base: Any

    @property
    def dtype(self) -> DType:
        return of_native(self._base.dtype.element_ty)

    def load_offset(
        self, offset: Operand, /, *, mask: Any = None, padding_value: Operand = 0, latency: int | None = None
    ) -> Tile:
        """`gather` by offsets."""
        check_hints(latency)
        return self._at(offset, mask).load(padding_value)

    def store_offset(self, offset: Operand, value: Operand, /, *, mask: Any = None, latency: int | None = None) -> None:
        """`scatter` by offsets."""
        check_hints(latency)
        self._at(offset, mask).store(value)

    def atomic_cas_offset(
        self,
        offset: Operand,
        expected: Operand,
        desired: Operand,
        /,
        *,
        mask: Any = None,
        memory_order: MemoryOrder = _ORDER,
        memory_scope: MemoryScope = _SCOPE,
    ) -> Tile:
        """`atomic_cas` by offsets."""
        return self._at(offset, mask).swap(expected, desired, memory_order, memory_scope)

    atomic_xchg_offset, atomic_add_offset, atomic_max_offset, atomic_min_offset = map(_atomic_by_offset, _KINDS[:4])
    atomic_and_offset, atomic_or_offset, atomic_xor_offset = map(_atomic_by_offset, _KINDS[4:])

    def _at(self, offsets: Operand, mask: Any) -> Place:
        pointer = self._base + offset(offsets, "an offset")
        return Place(pointer, None, self.dtype, pointer.shape).restricted(mask)
