"""Making tiles, and rearranging them."""

import math
from typing import Any

import tilework.language as tl
from tilework.cutile.conversions import astype, implicitly
from tilework.cutile.dtypes import as_dtype, bool_, float32, int32
from tilework.cutile.errors import refuse
from tilework.cutile.tiles import (
    Operand,
    Shape,
    Tile,
    as_shape,
    as_tile,
    axis_among,
    integer,
    integer_tile,
    integers,
    items_of,
)


def scalar(value: Any, what: str) -> Any:
    if isinstance(value, Tile) and value.shape:
        refuse("shape-mismatch", f"{what} must be a scalar, not {value}")
    return value


def full(shape: Any, fill_value: Operand, dtype: Any) -> Tile:
    """A tile with one scalar in every element."""
    return broadcast_to(astype(scalar(fill_value, "fill_value"), dtype), shape)


def zeros(shape: Any, dtype: Any) -> Tile:
    """A tile of zeros."""
    return full(shape, 0, dtype)


def ones(shape: Any, dtype: Any) -> Tile:
    """A tile of ones."""
    return full(shape, 1, dtype)


def arange(size: int, /, *, dtype: Any, start: Operand = 0, step: Operand = 1) -> Tile:
    """`size` numbers from `start` on, `step` apart."""
    dtype = as_dtype(dtype)
    working = int32 if dtype is bool_ else dtype if dtype.is_arithmetic else float32
    line = astype(Tile(tl.arange(0, as_shape((size,))[0])), working)
    if isinstance(step, Tile) or step != 1:
        line *= astype(scalar(step, "step"), working)
    if isinstance(start, Tile) or start != 0:
        line += astype(scalar(start, "start"), working)
    return astype(line, dtype)


def astile(value: Any, /, *, dtype: Any) -> Tile:
    """The tile that a scalar, or nested tuples of them, spell out."""
    if not isinstance(value, tuple):
        return astype(scalar(value, "each item"), dtype)
    rows = [astile(item, dtype=dtype) for item in value]
    if len({row.shape for row in rows}) != 1:
        refuse("shape-mismatch", "the tuples at each depth must have one length, which is not zero")
    at = tl.reshape(tl.arange(0, len(rows)), (len(rows),) + (1,) * rows[0].ndim)
    result = tl.broadcast_to(rows[0]._native, (len(rows), *rows[0].shape))
    for index, row in enumerate(rows[1:], 1):
        result = tl.where(at == index, row._native, result)
    return Tile(result, rows[0].dtype)


def broadcast_to(x: Operand, /, shape: Any) -> Tile:
    """Repeats along the axes of extent 1, and along new ones in front."""
    x = as_tile(x)
    return Tile(tl.broadcast_to(x._native, as_shape(shape)), x.dtype)


def reshape(x: Operand, /, shape: Any) -> Tile:
    """The same elements in row-major order. One extent may be -1, which takes what is left."""
    x, wanted = as_tile(x), integers(shape, "a tile's extent")
    if wanted.count(-1) == 1:
        rest = max(1, math.prod(x.shape) // math.prod(as_shape(tuple(n for n in wanted if n != -1))))
        wanted = tuple(rest if extent == -1 else extent for extent in wanted)
    return Tile(tl.reshape(x._native, as_shape(wanted)), x.dtype)


def expand_dims(x: Operand, /, axis: int) -> Tile:
    """With a new axis of extent 1."""
    x = as_tile(x)
    return Tile(tl.expand_dims(x._native, integer(axis, "an axis")), x.dtype)


def permute(x: Tile, /, axes: Any) -> Tile:
    """Axis i of the result is axis `axes[i]` of `x`."""
    x = as_tile(x)
    return Tile(tl.permute(x._native, integers(axes, "an axis")), x.dtype)


def transpose(x: Tile, /, axis0: int | None = None, axis1: int | None = None) -> Tile:
    """Swaps two axes, which need naming unless the tile has only two."""
    x = as_tile(x)
    if axis0 is None and axis1 is None and x.ndim == 2:
        return permute(x, (1, 0))
    if axis0 is None or axis1 is None or x.ndim < 2:
        refuse("invalid-axis", f"transposing {x} needs two of its axes")
    first, second = axis_among(axis0, x.ndim), axis_among(axis1, x.ndim)
    return permute(x, tuple({first: second, second: first}.get(axis, axis) for axis in range(x.ndim)))


def cat(tiles: tuple[Tile, ...], /, axis: int) -> Tile:
    """Puts tiles of one type end to end."""
    if not isinstance(tiles, tuple) or not tiles:
        refuse("invalid-argument", f"cat takes a tuple of tiles, not {tiles!r}")
    result, *rest = map(as_tile, tiles)
    along = axis_among(axis, result.ndim)
    for tile in rest:
        if tile.dtype is not result.dtype:
            refuse("type-mismatch", f"cannot put {result.dtype} and {tile.dtype} together")
        if len({(t.ndim, t.shape[:along], t.shape[along + 1 :]) for t in (result, tile)}) > 1:
            refuse("shape-mismatch", f"cannot put {result} and {tile} together along axis {along}")
        result = Tile(tl.cat(result._native, tile._native, dim=along), tile.dtype)
    return result


def along(line: Any, axis: int, rank: int) -> Any:
    """A native row, laid along one of so many axes."""
    return tl.reshape(line, tuple(line.shape[0] if at == axis else 1 for at in range(rank)))


def _part_of(x: Tile, index: Any, shape: Shape) -> list[tuple[int, int, Any]]:
    """The axis, extent and first position of the part, along each axis where it is not the whole."""
    index = items_of(index)
    if not len(index) == len(shape) == x.ndim or any(n % part for n, part in zip(x.shape, shape, strict=True)):
        refuse("shape-mismatch", f"{x} does not divide into parts of shape {shape} that {len(index)} indices name")
    cuts = []
    for axis, (at, extent) in enumerate(zip(index, shape, strict=True)):
        position = astype(integer_tile(scalar(at, "an index"), "an index"), int32)._native
        count = x.shape[axis] // extent
        if not 0 <= (position._known_integer or 0) < count:
            refuse("invalid-index", f"axis {axis} of {x} has {count} parts, and none is {position._known_integer}")
        if count > 1:
            cuts.append((axis, extent, position * extent))
    return cuts


def extract(x: Tile, /, index: Any, shape: Any) -> Tile:
    """The part at `index`, when `x` is divided into parts of `shape`."""
    x, shape = as_tile(x), as_shape(shape)
    part = x._native
    for axis, extent, first in _part_of(x, index, shape or (1,) * x.ndim):
        part = tl.gather(part, along(first + tl.arange(0, extent), axis, x.ndim), axis)
    return Tile(tl.reshape(part, shape), x.dtype)


def insert(x: Tile, /, index: Any, value: Operand) -> Tile:
    """`x` with `value` in place of the part that `extract` would give."""
    x = as_tile(x)
    value = implicitly(value, x.dtype, "the inserted value")
    shape = value.shape or (1,) * x.ndim
    repeated, inside = tl.reshape(value._native, shape), tl.full((), True, tl.int1)
    for axis, extent, first in _part_of(x, index, shape):
        at = along(tl.arange(0, x.shape[axis]), axis, x.ndim)
        inside = inside & (at >= first) & (at < first + extent)
        if extent > 1:
            repeated = tl.gather(repeated, at % extent, axis)
    return Tile(tl.where(inside, repeated, x._native), x.dtype)
