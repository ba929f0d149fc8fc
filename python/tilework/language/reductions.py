"""Reductions, scans and sorting. An `axis` of None means all axes."""

from __future__ import annotations

from typing import Any

from tilework.language.dtypes import dtype
from tilework.language.tensors import Tile, native


@native
def reduce(input: Tile, axis: int | None, combine_fn: Any, keep_dims: bool = False) -> Tile:
    """Reduces a tile, or a tuple of tiles, with a jit function that is associative and commutative."""


@native
def associative_scan(input: Tile, axis: int, combine_fn: Any, reverse: bool = False) -> Tile:
    """The inclusive scan of a tile, or a tuple of tiles, with an associative jit function."""


@native
def sum(input: Tile, axis: int | None = None, keep_dims: bool = False, dtype: dtype | None = None) -> Tile:
    """The sum. Narrow integers widen to 32 bits, and floats keep their type, unless `dtype` is given."""


@native
def min(
    input: Tile,
    axis: int | None = None,
    return_indices: bool = False,
    return_indices_tie_break_left: bool = True,
    keep_dims: bool = False,
) -> Tile:
    """The smallest element, skipping NaN; with `return_indices`, also its lowest index."""


@native
def max(
    input: Tile,
    axis: int | None = None,
    return_indices: bool = False,
    return_indices_tie_break_left: bool = True,
    keep_dims: bool = False,
) -> Tile:
    """The largest element, skipping NaN; with `return_indices`, also its lowest index."""


@native
def argmin(input: Tile, axis: int | None, tie_break_left: bool = True, keep_dims: bool = False) -> Tile:
    """The lowest index of the smallest element."""


@native
def argmax(input: Tile, axis: int | None, tie_break_left: bool = True, keep_dims: bool = False) -> Tile:
    """The lowest index of the largest element."""


@native
def xor_sum(input: Tile, axis: int | None = None, keep_dims: bool = False) -> Tile:
    """The bitwise xor of the elements."""


@native
def reduce_or(input: Tile, axis: int | None, keep_dims: bool = False) -> Tile:
    """The bitwise or of the elements."""


@native
def cumsum(input: Tile, axis: int = 0, reverse: bool = False, dtype: dtype | None = None) -> Tile:
    """The inclusive running sum."""


@native
def cumprod(input: Tile, axis: int = 0, reverse: bool = False) -> Tile:
    """The inclusive running product."""


@native
def softmax(x: Tile, dim: int | None = None, keep_dims: bool = False, ieee_rounding: bool = False) -> Tile:
    """The softmax along `dim`, by default 0. Any other axis needs `keep_dims`."""


@native
def sort(x: Tile, dim: int | None = None, descending: bool = False) -> Tile:
    """Sorts along one axis, by default the last. NaN counts as the largest number."""


@native
def topk(x: Tile, k: int, dim: int | None = None, descending: bool = True) -> Tile:
    """The first `k` of what `sort` would give, which by default are the largest."""


@native
def bitonic_merge(x: Tile, dim: int | None = None, descending: bool = False) -> Tile:
    """Sorts lines that already rise and then fall, or the reverse. Their length is a power of two."""


@native
def histogram(input: Tile, num_bins: int, mask: Tile = None) -> Tile:
    """How often each of 0 to `num_bins - 1` occurs where `mask` holds, as int32."""
