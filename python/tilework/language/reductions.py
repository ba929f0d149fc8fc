"""Reductions and scans. An `axis` of None means all axes."""

from __future__ import annotations

from typing import Any

from tilework.language.dtypes import dtype
from tilework.language.tensors import Tile, outside_kernel


def reduce(input: Tile, axis: int | None, combine_fn: Any, keep_dims: bool = False) -> Tile:
    """Reduces a tile, or a tuple of tiles, with a jit function that is associative and commutative."""
    raise outside_kernel()


def associative_scan(input: Tile, axis: int, combine_fn: Any, reverse: bool = False) -> Tile:
    """The inclusive scan of a tile, or a tuple of tiles, with an associative jit function."""
    raise outside_kernel()


def sum(input: Tile, axis: int | None = None, keep_dims: bool = False, dtype: dtype | None = None) -> Tile:
    """The sum. Narrow integers widen to 32 bits, and floats keep their type, unless `dtype` is given."""
    raise outside_kernel()


def min(
    input: Tile,
    axis: int | None = None,
    return_indices: bool = False,
    return_indices_tie_break_left: bool = True,
    keep_dims: bool = False,
) -> Tile:
    """The smallest element, skipping NaN; with `return_indices`, also its lowest index."""
    raise outside_kernel()


def max(
    input: Tile,
    axis: int | None = None,
    return_indices: bool = False,
    return_indices_tie_break_left: bool = True,
    keep_dims: bool = False,
) -> Tile:
    """The largest element, skipping NaN; with `return_indices`, also its lowest index."""
    raise outside_kernel()


def argmin(input: Tile, axis: int | None, tie_break_left: bool = True, keep_dims: bool = False) -> Tile:
    """The lowest index of the smallest element."""
    raise outside_kernel()


def argmax(input: Tile, axis: int | None, tie_break_left: bool = True, keep_dims: bool = False) -> Tile:
    """The lowest index of the largest element."""
    raise outside_kernel()


def xor_sum(input: Tile, axis: int | None = None, keep_dims: bool = False) -> Tile:
    """The bitwise xor of the elements."""
    raise outside_kernel()


def reduce_or(input: Tile, axis: int | None, keep_dims: bool = False) -> Tile:
    """The bitwise or of the elements."""
    raise outside_kernel()


def cumsum(input: Tile, axis: int = 0, reverse: bool = False, dtype: dtype | None = None) -> Tile:
    """The inclusive running sum."""
    raise outside_kernel()


def cumprod(input: Tile, axis: int = 0, reverse: bool = False) -> Tile:
    """The inclusive running product."""
    raise outside_kernel()


def softmax(x: Tile, dim: int | None = None, keep_dims: bool = False, ieee_rounding: bool = False) -> Tile:
    """The softmax along `dim`, by default 0. Any other axis needs `keep_dims`."""
    raise outside_kernel()
