"""Reductions and scans. They keep the tile's type, except that bool_ counts as int32."""

from collections.abc import Callable
from typing import Any

import tilework.language as tl
from tilework import cutile as ct
from tilework.cutile import arithmetic, vocabulary
from tilework.cutile.arithmetic import Function, flushed, named, narrowed, rounding, widened
from tilework.cutile.conversions import DIRECTED, astype, implicitly
from tilework.cutile.dtypes import DType, bool_, int32
from tilework.cutile.errors import refuse
from tilework.cutile.modes import RoundingMode
from tilework.cutile.shapes import scalar
from tilework.cutile.tiles import (
    Operand,
    Tile,
    arithmetic_tile,
    as_tile,
    axis_among,
    common_shape,
    flag,
    items_of,
    operand,
)
from tilework.language.tensors import builtin


def _numbers(x: Any, name: str) -> Tile:
    tile = arithmetic_tile(x, name)
    return astype(tile, int32) if tile.dtype is bool_ else tile


def _axes(x: Tile, axis: Any) -> list[int]:
    axes = list(range(x.ndim)) if axis is None else [axis_among(item, x.ndim) for item in items_of(axis)]
    if len({*axes}) < len(axes):
        refuse("invalid-axis", f"{axis} names an axis twice")
    return sorted(axes, reverse=True)


def _over(x: Tile, axis: Any, keepdims: Any, reduce_one: Callable[[Any, int], Any]) -> Tile:
    axes, result = _axes(x, axis), widened(x)
    for at in axes:
        result = reduce_one(result, at)
    if flag(keepdims, "keepdims"):
        result = tl.reshape(result, tuple(1 if at in axes else extent for at, extent in enumerate(x.shape)))
    return narrowed(result, x.dtype)


def _combiner(function: Function, **options: Any) -> Function:
    return builtin(lambda x, y: function(Tile(x), Tile(y), **options)._native)


def _accumulating(function: Function, x: Tile, rounding_mode: Any, flush_to_zero: Any) -> Function:
    rounding(rounding_mode, x.dtype, RoundingMode.RN, *DIRECTED)
    flushed(x, flush_to_zero)
    return _combiner(function, rounding_mode=rounding_mode, flush_to_zero=flush_to_zero)


def _total(name: str, function: Function, description: str) -> Function:
    def total(
        x: Operand,
        /,
        axis: Any = None,
        *,
        keepdims: bool = False,
        rounding_mode: RoundingMode | None = None,
        flush_to_zero: bool = False,
    ) -> Tile:
        x = _numbers(x, name)
        combine = _accumulating(function, x, rounding_mode, flush_to_zero)
        return _over(x, axis, keepdims, lambda native, at: tl.reduce(native, at, combine))

    return named(total, name, description)


def _extreme(name: str, function: Function, description: str) -> Function:
    def extreme(
        x: Operand,
        /,
        axis: Any = None,
        *,
        keepdims: bool = False,
        flush_to_zero: bool = False,
        propagate_nan: bool = False,
    ) -> Tile:
        x = flushed(_numbers(x, name), flush_to_zero)
        combine = _combiner(function, propagate_nan=propagate_nan)
        return _over(x, axis, keepdims, lambda native, at: tl.reduce(native, at, combine))

    return named(extreme, name, description)


def _position(name: str, description: str) -> Function:
    def position(
        x: Operand, /, axis: int | None = None, *, keepdims: bool = False, propagate_nan: bool = False
    ) -> Tile:
        x = _numbers(x, name)
        along, keeps = None if axis is None else axis_among(axis, x.ndim), flag(keepdims, "keepdims")
        if not x.shape:
            return astype(0, int32)
        found = getattr(tl, name)(x._native, along, keep_dims=keeps)
        if flag(propagate_nan, "propagate_nan") and x.dtype.is_float:
            has_nan, first_nan = tl.max(
                (x._native != x._native).to(tl.int32), along, return_indices=True, keep_dims=keeps
            )
            found = tl.where(has_nan, first_nan, found)
        return Tile(found, int32)

    return named(position, name, description)


def _running(name: str, function: Function, description: str) -> Function:
    def running(
        x: Tile,
        /,
        axis: int = 0,
        *,
        reverse: bool = False,
        rounding_mode: RoundingMode | None = None,
        flush_to_zero: bool = False,
    ) -> Tile:
        x = _numbers(x, name)
        combine = _accumulating(function, x, rounding_mode, flush_to_zero)
        totals = tl.associative_scan(widened(x), axis_among(axis, x.ndim), combine, flag(reverse, "reverse"))
        return narrowed(totals, x.dtype)

    return named(running, name, description)


sum = _total("sum", arithmetic.add, "The sum over an axis, several or all.")
prod = _total("prod", arithmetic.mul, "The product over an axis, several or all.")
min = _extreme("min", arithmetic.minimum, "The least over an axis, several or all.")
max = _extreme("max", arithmetic.maximum, "The greatest over an axis, several or all.")
argmin = _position("argmin", "Where the least first occurs, along an axis or in row-major order.")
argmax = _position("argmax", "Where the greatest first occurs, along an axis or in row-major order.")
cumsum = _running("cumsum", arithmetic.add, "The running sums along an axis.")
cumprod = _running("cumprod", arithmetic.mul, "The running products along an axis.")


def _custom(native: Function, x: Any, axis: Any, func: Any, identity: Any, option: bool) -> Any:
    tiles = [as_tile(item) for item in items_of(x)]
    if not tiles or len(items_of(identity)) != len(tiles):
        refuse("invalid-argument", f"{len(tiles)} tiles need as many identities, and there must be one")
    types: list[DType] = [tile.dtype for tile in tiles]
    for number in items_of(identity):
        scalar(operand(number), "an identity")
    shape = common_shape(*(tile.shape for tile in tiles))

    def combine(*scalars: Any) -> tuple[Any, ...]:
        results = items_of(vocabulary.invoke(func, *map(Tile, scalars, types * 2)))
        if len(results) != len(types):
            refuse("invalid-combiner", f"the combining function must return {len(types)} values, not {len(results)}")
        return tuple(implicitly(r, t, "the combined value")._native for r, t in zip(results, types, strict=True))

    natives = tuple(ct.broadcast_to(tile, shape)._native for tile in tiles)
    results = tuple(map(Tile, native(natives, axis_among(axis, len(shape)), builtin(combine), option), types))
    return results if isinstance(x, tuple) else results[0]


def reduce(x: Any, /, axis: int, func: Any, identity: Any, *, keepdims: bool = False) -> Any:
    """Combines a tile, or a tuple of n, in any order. `func` takes n scalars and n more, and gives n."""
    return _custom(tl.reduce, x, axis, func, identity, flag(keepdims, "keepdims"))


def scan(x: Any, /, axis: int, func: Any, identity: Any, *, reverse: bool = False) -> Any:
    """Like `reduce`, but combines in order, and keeps each element's running result."""
    return _custom(tl.associative_scan, x, axis, func, identity, flag(reverse, "reverse"))
