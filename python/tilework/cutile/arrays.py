"""Arrays in global memory, their views, and accesses to whole tiles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tilework.language as tl
from tilework import cutile as ct
from tilework.cutile.arithmetic import Function, cdiv, named
from tilework.cutile.dtypes import DType, int64, of_native
from tilework.cutile.errors import refuse
from tilework.cutile.modes import MemoryOrder, MemoryScope, PaddingMode
from tilework.cutile.places import Place, check_hints, offset, padding_of
from tilework.cutile.shapes import along, scalar
from tilework.cutile.tiles import Compound, Operand, Shape, Tile, as_shape, as_tile, axis_among, flag, items_of


def _as_operand(number: Any) -> Operand:
    return number if isinstance(number, int) else Tile(number)


class Array(Compound):
    """An array that a kernel was given, or a slice of one."""

    _fields = ("_base", "_extents", "_strides")

    def __init__(self, base: Any, extents: Sequence[Any], strides: Sequence[Any]) -> None:
        """Takes native scalars, or numbers for what is static."""
        self._base, self._extents, self._strides = base, tuple(extents), tuple(strides)

    @property
    def dtype(self) -> DType:
        return of_native(self._base.dtype.element_ty)

    @property
    def ndim(self) -> int:
        return len(self._extents)

    @property
    def shape(self) -> tuple[Operand, ...]:
        return tuple(map(_as_operand, self._extents))

    @property
    def strides(self) -> tuple[Operand, ...]:
        """In elements."""
        return tuple(map(_as_operand, self._strides))

    def slice(self, axis: int, start: Operand, stop: Operand) -> Array:
        """The same memory, from `start` up to `stop` along one axis."""
        axis = axis_among(axis, self.ndim)
        first, end = (offset(scalar(bound, "a slice's bound"), "a slice's bound") for bound in (start, stop))
        length = end - first
        if min(number._known_integer or 0 for number in (first, end, length)) < 0:
            refuse("invalid-index", f"a slice needs 0 <= start <= stop, not {start} and {stop}")
        is_wide = any(getattr(number, "dtype", None) == tl.int64 for number in (*self._extents, *self._strides))
        length = length.to(tl.int64 if is_wide else tl.int32)
        extents = [length if at == axis else extent for at, extent in enumerate(self._extents)]
        return Array(self._base + first * self._strides[axis], extents, self._strides)

    def tiled_view(
        self, tile_shape: Any, *, padding_mode: PaddingMode = PaddingMode.UNDETERMINED, traversal_steps: Any = None
    ) -> TiledView:
        """The array as a grid of tiles, whose origins are `traversal_steps` apart; by default they touch."""
        shape = as_shape(tile_shape)
        steps = shape or (1,) * self.ndim if traversal_steps is None else as_shape(traversal_steps)
        if len(steps) != self.ndim or len(shape) not in (0, self.ndim):
            refuse("shape-mismatch", f"{self} cannot be divided into tiles of shape {shape}, {steps} apart")
        padding_of(padding_mode, self.dtype)
        return TiledView._make((self, shape, steps, padding_mode))

    def get_raw_memory(self) -> Any:
        """The memory from the array's first element on, for accesses by offset."""
        return ct.elements.RawArrayMemory._make([self._base])

    def __repr__(self) -> str:
        return f"an array of {self.dtype} with {self.ndim} axes"

    def _in_order(self, order: Any) -> Array:
        if isinstance(order, str) and order in ("C", "F"):
            axes = list(range(self.ndim))[:: 1 if order == "C" else -1]
        else:
            axes = [axis_among(axis, self.ndim) for axis in items_of(order)]
        if sorted(axes) != list(range(self.ndim)):
            refuse("invalid-axis", f"the order {order} must name each of {self.ndim} axes once")
        return Array(self._base, [self._extents[axis] for axis in axes], [self._strides[axis] for axis in axes])

    def _indices(self, index: Any) -> tuple[Any, ...]:
        if len(items_of(index)) != self.ndim:
            refuse("invalid-index", f"{self} takes {self.ndim} indices, not {len(items_of(index))}")
        return items_of(index)

    def _position(self, index: Any) -> Any:
        """Native, and as wide as the extents: arithmetic is exact on its way to an address, but not through a cast."""
        is_wide = any(isinstance(number, Tile) and number.dtype is int64 for number in (*self.shape, *self.strides))
        return offset(index).to(tl.int64) if is_wide else offset(index)

    def _at(self, positions: Sequence[Any], shape: Shape, *, checks_end: bool, checks_start: bool) -> Place:
        """Takes native positions for each axis, which broadcast together."""
        place = Place(self._base, None, self.dtype, shape)
        # Scalars come first, so that they move one pointer and not a tile of them.
        for axis in sorted(range(self.ndim), key=lambda axis: len(positions[axis].shape) > 0):
            place.pointer += positions[axis] * self._strides[axis]
            if checks_start:
                place.require(positions[axis] >= 0)
            if checks_end:
                place.require(positions[axis] < self._extents[axis])
        return place


def as_array(value: Any) -> Array:
    if not isinstance(value, Array):
        refuse("invalid-argument", f"expected an array, not {value!r}")
    return value


def _atomic_store(kind: str) -> Function:
    def method(self: TiledView, index: Any, update: Operand, /) -> None:
        self._tile_at(index).update(kind, update, MemoryOrder.RELAXED, MemoryScope.DEVICE)

    return named(method, f"atomic_store_{kind}", f"Applies `atomic_{kind}` to each element of a tile, in no order.")


class TiledView(Compound):
    """An array as a grid of tiles."""

    _fields = ("_array", "tile_shape", "traversal_steps", "_padding")
    _array: Array
    tile_shape: Shape
    traversal_steps: Shape
    _padding: PaddingMode

    @property
    def dtype(self) -> DType:
        return self._array.dtype

    def num_tiles(self, axis: int) -> Any:
        """How many tiles start within the array along an axis."""
        axis = axis_among(axis, self._array.ndim)
        return cdiv(self._array.shape[axis], self.traversal_steps[axis])

    def load(self, index: Any, *, check_bounds: bool = True, latency: Any = None, allow_tma: Any = None) -> Tile:
        """The tile at an index of the grid."""
        check_hints(latency, allow_tma)
        return self._tile_at(index, check_bounds).load(padding_of(self._padding, self.dtype))

    def store(
        self, index: Any, tile: Operand, *, check_bounds: bool = True, latency: Any = None, allow_tma: Any = None
    ) -> None:
        """Writes the part of a tile that lies within the array."""
        check_hints(latency, allow_tma)
        self._tile_at(index, check_bounds).store(tile)

    atomic_store_add, atomic_store_max, atomic_store_min = map(_atomic_store, ["add", "max", "min"])
    atomic_store_and, atomic_store_or, atomic_store_xor = map(_atomic_store, ["and", "or", "xor"])

    def __repr__(self) -> str:
        return f"a view of {self._array} in tiles of {self.tile_shape}"

    def _tile_at(self, index: Any, check_bounds: Any = True) -> Place:
        """Leaves out the axes of extent 1, so that a matrix of a batch is loaded as a matrix."""
        array, steps = self._array, self.traversal_steps
        shape = self.tile_shape or (1,) * array.ndim
        long_axes = [axis for axis, extent in enumerate(shape) if extent > 1]
        indices = [array._position(scalar(at, "an index")) for at in array._indices(index)]
        positions = [at * step for at, step in zip(indices, steps, strict=True)]
        for at, axis in enumerate(long_axes):
            positions[axis] = along(positions[axis] + tl.arange(0, shape[axis]), at, len(long_axes))
        is_checked = flag(check_bounds, "check_bounds")
        overlaps = any(step < extent for step, extent in zip(steps, shape, strict=True))
        place = array._at(positions, self.tile_shape, checks_end=is_checked, checks_start=is_checked and overlaps)
        # Otherwise a tile starts within the array or lies wholly before it, which a test of its index tells.
        for at in indices if is_checked and not overlaps else ():
            place.require(at >= 0)
        return place


def num_tiles(array: Array, /, axis: int, shape: Any, order: Any = "C") -> Any:
    """How many tiles of `shape` cover an axis of the array, once its axes are put in `order`."""
    return as_array(array)._in_order(order).tiled_view(shape).num_tiles(axis)


def load(
    array: Array,
    /,
    index: Any,
    shape: Any,
    *,
    order: Any = "C",
    padding_mode: PaddingMode = PaddingMode.UNDETERMINED,
    check_bounds: bool = True,
    latency: int | None = None,
    allow_tma: bool | None = None,
    memory_order: MemoryOrder = MemoryOrder.WEAK,
    memory_scope: MemoryScope = MemoryScope.NONE,
) -> Tile:
    """The tile at `index`, when the array, with its axes put in `order`, is divided into tiles of `shape`."""
    check_hints(latency, allow_tma)
    place = as_array(array)._in_order(order).tiled_view(shape)._tile_at(index, check_bounds)
    return place.load(padding_of(padding_mode, array.dtype), memory_order, memory_scope)


def store(
    array: Array,
    /,
    index: Any,
    tile: Operand,
    *,
    order: Any = "C",
    check_bounds: bool = True,
    latency: int | None = None,
    allow_tma: bool | None = None,
    memory_order: MemoryOrder = MemoryOrder.WEAK,
    memory_scope: MemoryScope = MemoryScope.NONE,
) -> None:
    """Writes where `load` would read a tile of this shape, leaving out what lies past the array's edge."""
    check_hints(latency, allow_tma)
    place = as_array(array)._in_order(order).tiled_view(as_tile(tile).shape)._tile_at(index, check_bounds)
    place.store(tile, memory_order, memory_scope)
