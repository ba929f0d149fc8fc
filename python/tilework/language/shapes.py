"""Making, converting and rearranging tiles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tilework.language.dtypes import dtype
from tilework.language.tensors import Tile, native

if TYPE_CHECKING:
    from tilework.language.values import tensor


@native
def program_id(axis: int) -> tensor:
    """This program's index along one axis of the grid, as int32."""


@native
def num_programs(axis: int) -> tensor:
    """The grid's extent along one axis, as int32."""


@native
def arange(start: int, end: int) -> tensor:
    """The int32 tile `start`, ..., `end - 1`."""


@native
def full(shape: Sequence[int], value: Tile, dtype: dtype) -> tensor:
    """A tile filled with one value."""


@native
def zeros(shape: Sequence[int], dtype: dtype) -> tensor:
    """A tile of zeros."""


@native
def zeros_like(input: Tile) -> tensor:
    """Zeros of the shape and dtype of `input`."""


@native
def to_tensor(x: Tile) -> tensor:
    """Makes a run-time scalar of a number."""


@native
def cast(input: Tile, dtype: dtype, fp_downcast_rounding: str | None = None, bitcast: bool = False) -> tensor:
    """Converts each element. A narrowed float rounds by "rtne" or "rtz"; `bitcast` keeps the bits instead."""


@native
def broadcast(input: Tile, other: Tile) -> tuple[tensor, tensor]:
    """Both tiles in their common shape."""


@native
def broadcast_to(input: Tile, *shape: Any) -> tensor:
    """Repeats the axes of extent 1 to reach `shape`."""


@native
def reshape(input: Tile, *shape: Any, can_reorder: bool = False) -> tensor:
    """The same elements in another shape, in row-major order."""


@native
def view(input: Tile, *shape: Any) -> tensor:
    """The same as `reshape`."""


@native
def ravel(x: Tile, can_reorder: bool = False) -> tensor:
    """The elements along one axis, in row-major order."""


@native
def item(x: Tile) -> tensor:
    """The scalar in a tile of one element."""


@native
def expand_dims(input: Tile, axis: int | Sequence[int]) -> tensor:
    """Inserts axes of extent 1 at the given places of the result."""


@native
def permute(input: Tile, *dims: Any) -> tensor:
    """Reorders the axes: axis `i` of the result is axis `dims[i]` of `input`."""


@native
def trans(input: Tile, *dims: Any) -> tensor:
    """Like `permute`; with no `dims` it swaps the last two axes."""


@native
def join(a: Tile, b: Tile) -> tensor:
    """Stacks two tiles along a new last axis of extent 2."""


@native
def split(a: Tile) -> tuple[tensor, tensor]:
    """Takes apart a last axis of extent 2."""


@native
def interleave(a: Tile, b: Tile) -> tensor:
    """Alternates the elements of two tiles along their last axis."""


@native
def flip(x: Tile, dim: int | None = None) -> tensor:
    """Reverses one axis, by default the last."""


@native
def swizzle2d(i: Tile, j: Tile, size_i: Tile, size_j: Tile, size_g: Tile) -> tuple[tensor, tensor]:
    """Maps a row-major position to one that walks bands of `size_g` rows column by column."""


@native
def squeeze(x: Tile, dim: int) -> tensor:
    """Drops an axis of extent 1."""


@native
def unsqueeze(x: Tile, dim: int) -> tensor:
    """Inserts an axis of extent 1."""


@native
def cat(input: Tile, other: Tile, can_reorder: bool = False, dim: int = 0) -> tensor:
    """`input` followed by `other` along one axis."""


@native
def gather(src: Tile, index: Tile, axis: int) -> tensor:
    """The elements of `src` at the positions `index` along one axis. A position outside it gives the last element."""


@native
def slice(start: int | None, stop: int | None, step: int | None = None) -> Any:
    """The index `start:stop:step`."""
