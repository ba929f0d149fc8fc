"""Making, converting and rearranging tiles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tilework.language.dtypes import dtype
from tilework.language.tensors import Tile, outside_kernel


def program_id(axis: int) -> Tile:
    """This program's index along one axis of the grid, as int32."""
    raise outside_kernel()


def num_programs(axis: int) -> Tile:
    """The grid's extent along one axis, as int32."""
    raise outside_kernel()


def arange(start: int, end: int) -> Tile:
    """The int32 tile `start`, ..., `end - 1`. Its length must be a power of two."""
    raise outside_kernel()


def full(shape: Sequence[int], value: Tile, dtype: dtype) -> Tile:
    """A tile filled with one value."""
    raise outside_kernel()


def zeros(shape: Sequence[int], dtype: dtype) -> Tile:
    """A tile of zeros."""
    raise outside_kernel()


def zeros_like(input: Tile) -> Tile:
    """Zeros of the shape and dtype of `input`."""
    raise outside_kernel()


def to_tensor(x: Tile) -> Tile:
    """Makes a run-time scalar of a number."""
    raise outside_kernel()


def cast(input: Tile, dtype: dtype, fp_downcast_rounding: str | None = None, bitcast: bool = False) -> Tile:
    """Converts each element. A narrowed float rounds by "rtne" or "rtz"; `bitcast` keeps the bits instead."""
    raise outside_kernel()


def broadcast(input: Tile, other: Tile) -> tuple[Tile, Tile]:
    """Both tiles in their common shape."""
    raise outside_kernel()


def broadcast_to(input: Tile, *shape: Any) -> Tile:
    """Repeats the axes of extent 1 to reach `shape`."""
    raise outside_kernel()


def reshape(input: Tile, *shape: Any, can_reorder: bool = False) -> Tile:
    """The same elements in another shape, in row-major order."""
    raise outside_kernel()


def view(input: Tile, *shape: Any) -> Tile:
    """The same as `reshape`."""
    raise outside_kernel()


def ravel(x: Tile, can_reorder: bool = False) -> Tile:
    """The elements along one axis, in row-major order."""
    raise outside_kernel()


def expand_dims(input: Tile, axis: int | Sequence[int]) -> Tile:
    """Inserts axes of extent 1 at the given places of the result."""
    raise outside_kernel()


def permute(input: Tile, *dims: Any) -> Tile:
    """Reorders the axes: axis `i` of the result is axis `dims[i]` of `input`."""
    raise outside_kernel()


def trans(input: Tile, *dims: Any) -> Tile:
    """Like `permute`; with no `dims` it swaps the last two axes."""
    raise outside_kernel()


def join(a: Tile, b: Tile) -> Tile:
    """Stacks two tiles along a new last axis of extent 2."""
    raise outside_kernel()


def split(a: Tile) -> tuple[Tile, Tile]:
    """Takes apart a last axis of extent 2."""
    raise outside_kernel()


def interleave(a: Tile, b: Tile) -> Tile:
    """Alternates the elements of two tiles along their last axis."""
    raise outside_kernel()


def flip(x: Tile, dim: int | None = None) -> Tile:
    """Reverses one axis, by default the last."""
    raise outside_kernel()


def swizzle2d(i: Tile, j: Tile, size_i: Tile, size_j: Tile, size_g: Tile) -> tuple[Tile, Tile]:
    """Maps a row-major position to one that walks bands of `size_g` rows column by column."""
    raise outside_kernel()
