"""Reductions, scans and sorting. An `axis` of None means all axes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from tilework.language.dtypes import dtype
from tilework.language.tensors import Tile, native

if TYPE_CHECKING:
    from tilework.language.values import tensor


@native
def reduce(input: Tile, axis: int | None, combine_fn: Any, keep_dims: bool = False) -> Any:
    """Reduces a tile, or a tuple of tiles, with a jit function that is associative and commutative."""


@native
def associative_scan(input: Tile, axis: int, combine_fn: Any, reverse: bool = False) -> Any:
    """The inclusive scan of a tile, or a tuple of tiles, with an associative jit function."""


@native
def sum(input: Tile, axis: int | None = None, keep_dims: bool = False, dtype: dtype | None = None) -> tensor:
    """The sum. Narrow integers widen to 32 bits, and floats keep their type, unless `dtype` is given."""


@overload
def min(input: Tile, axis: int | None = None, *, keep_dims: bool = False) -> tensor: ...
@overload
def min(
    input: Tile,
    axis: int | None = None,
    return_indices: bool = False,
    return_indices_tie_break_left: bool = True,
    keep_dims: bool = False,
) -> Any: ...
@native
def min(
    input: Tile,
    axis: int | None = None,
    return_indices: bool = False,
    return_indices_tie_break_left: bool = True,
    keep_dims: bool = False,
) -> Any:
    """The smallest element, skipping NaN; with `return_indices`, also its lowest index."""


@overload
def max(input: Tile, axis: int | None = None, *, keep_dims: bool = False) -> tensor: ...
@overload
def max(
    input: Tile,
    axis: int | None = None,
    return_indices: bool = False,
    return_indices_tie_break_left: bool = True,
    keep_dims: bool = False,
) -> Any: ...
@native
def max(
    input: Tile,
    axis: int | None = None,
    return_indices: bool = False,
    return_indices_tie_break_left: bool = True,
    keep_dims: bool = False,
) -> Any:
    """The largest element, skipping NaN; with `return_indices`, also its lowest index."""


@native
def argmin(input: Tile, axis: int | None, tie_break_left: bool = True, keep_dims: bool = False) -> tensor:
    """The lowest index of the smallest element."""


@native
def argmax(input: Tile, axis: int | None, tie_break_left: bool = True, keep_dims: bool = False) -> tensor:
    """The lowest index of the largest element."""


@native
def xor_sum(input: Tile, axis: int | None = None, keep_dims: bool = False) -> tensor:
    """The bitwise xor of the elements."""


@native
def reduce_or(input: Tile, axis: int | None, keep_dims: bool = False) -> tensor:
    """The bitwise or of the elements."""


@native
def cumsum(input: Tile, axis: int = 0, reverse: bool = False, dtype: dtype | None = None) -> tensor:
    """The inclusive running sum."""


@native
def cumprod(input: Tile, axis: int = 0, reverse: bool = False) -> tensor:
    """The inclusive running product."""


@native
def softmax(x: Tile, dim: int | None = None, keep_dims: bool = False, ieee_rounding: bool = False) -> tensor:
    """The softmax along `dim`, by default 0. Any other axis needs `keep_dims`."""


@native
def sort(x: Tile, dim: int | None = None, descending: bool = False) -> tensor:
    """Sorts along one axis, by default the last. NaN counts as the largest number."""


@native
def topk(x: Tile, k: int, dim: int | None = None, descending: bool = True) -> tensor:
    """The first `k` of what `sort` would give, which by default are the largest."""


@native
def bitonic_merge(x: Tile, dim: int | None = None, descending: bool = False) -> tensor:
    """Sorts lines that already rise and then fall, or the reverse. Their length is a power of two."""


@native
def histogram(input: Tile, num_bins: int, mask: Tile = None) -> tensor:
    """How often each of 0 to `num_bins - 1` occurs where `mask` holds, as int32."""
