"""Making, converting and rearranging tiles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tilework.language.dtypes import dtype
from tilework.language.tensors import Tile, native


@native
def program_id(axis: int) -> Tile:
    """This program's index along one axis of the grid, as int32."""


@native
def num_programs(axis: int) -> Tile:
    """The grid's extent along one axis, as int32."""


@native
def arange(start: int, end: int) -> Tile:
    """The int32 tile `start`, ..., `end - 1`."""


@native
def full(shape: Sequence[int], value: Tile, dtype: dtype) -> Tile:
    """A tile filled with one value."""


@native
def zeros(shape: Sequence[int], dtype: dtype) -> Tile:
    """A tile of zeros."""


@native
def zeros_like(input: Tile) -> Tile:
    """Zeros of the shape and dtype of `input`."""


@native
def to_tensor(x: Tile) -> Tile:
    """Makes a run-time scalar of a number."""


@native
def cast(input: Tile, dtype: dtype, fp_downcast_rounding: str | None = None, bitcast: bool = False) -> Tile:
    """Converts each element. A narrowed float rounds by "rtne" or "rtz"; `bitcast` keeps the bits instead."""


@native
def broadcast(input: Tile, other: Tile) -> tuple[Tile, Tile]:
    """Both tiles in their common shape."""


@native
def broadcast_to(input: Tile, *shape: Any) -> Tile:
    """Repeats the axes of extent 1 to reach `shape`."""


@native
def reshape(input: Tile, *shape: Any, can_reorder: bool = False) -> Tile:
    """The same elements in another shape, in row-major order."""


@native
def view(input: Tile, *shape: Any) -> Tile:
    """The same as `reshape`."""


@native
def ravel(x: Tile, can_reorder: bool = False) -> Tile:
    """The elements along one axis, in row-major order."""


@native
def expand_dims(input: Tile, axis: int | Sequence[int]) -> Tile:
    """Inserts axes of extent 1 at the given places of the result."""


@native
def permute(input: Tile, *dims: Any) -> Tile:
    """Reorders the axes: axis `i` of the result is axis `dims[i]` of `input`."""


@native
def trans(input: Tile, *dims: Any) -> Tile:
    """Like `permute`; with no `dims` it swaps the last two axes."""


@native
def join(a: Tile, b: Tile) -> Tile:
    """Stacks two tiles along a new last axis of extent 2."""


@native
def split(a: Tile) -> tuple[Tile, Tile]:
    """Takes apart a last axis of extent 2."""


@native
def interleave(a: Tile, b: Tile) -> Tile:
    """Alternates the elements of two tiles along their last axis."""


@native
def flip(x: Tile, dim: int | None = None) -> Tile:
    """Reverses one axis, by default the last."""


@native
def swizzle2d(i: Tile, j: Tile, size_i: Tile, size_j: Tile, size_g: Tile) -> tuple[Tile, Tile]:
    """Maps a row-major position to one that walks bands of `size_g` rows column by column."""


@native
def squeeze(x: Tile, dim: int) -> Tile:
    """Drops an axis of extent 1."""


@native
def unsqueeze(x: Tile, dim: int) -> Tile:
    """Inserts an axis of extent 1."""


@native
def cat(input: Tile, other: Tile, can_reorder: bool = False, dim: int = 0) -> Tile:
    """`input` followed by `other` along one axis."""


@native
def gather(src: Tile, index: Tile, axis: int) -> Tile:
    """The elements of `src` at the positions `index` along one axis. A position outside it gives the last element."""


@native
def block_type(element_ty: dtype, shape: Sequence[int]) -> Any:
    """The `.type` of a tile."""


@native
def slice(start: int | None, stop: int | None, step: int | None = None) -> Any:
    """The index `start:stop:step`."""
