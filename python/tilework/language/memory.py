"""Loads, stores and atomics."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tilework.language.tensors import Tile, native

if TYPE_CHECKING:
    from tilework.language.values import tensor, tensor_descriptor


@native
def load(
    pointer: Tile,
    mask: Tile = None,
    other: Tile = None,
    boundary_check: Sequence[int] = (),
    padding_option: str = "",
    cache_modifier: str = "",
    eviction_policy: str = "",
    volatile: bool = False,
) -> tensor:
    """Reads through pointers or a block pointer. Where `mask` is false it gives `other`, or zero.

    A block pointer takes no mask: along the axes in `boundary_check` it is padded by `padding_option`, "zero" or "nan".
    `eviction_policy` is "evict_first" or "evict_last". A `volatile` load, or one with the `cache_modifier` ".cv", reads
    memory anew each time; the other modifiers have no effect.
    """


@native
def store(
    pointer: Tile,
    value: Tile,
    mask: Tile = None,
    boundary_check: Sequence[int] = (),
    cache_modifier: str = "",
    eviction_policy: str = "",
) -> None:
    """Writes `value`, converted to the type pointed to, where `mask` holds. The other parameters are as for `load`."""


@native
def atomic_add(pointer: Tile, val: Tile, mask: Tile = None, sem: str | None = None, scope: str | None = None) -> tensor:
    """Adds `val` to memory where `mask` holds, and returns what was there.

    `sem` is "relaxed", "acquire", "release" or by default "acq_rel"; `scope` is "cta", "sys" or by default "gpu".
    """


@native
def atomic_and(pointer: Tile, val: Tile, mask: Tile = None, sem: str | None = None, scope: str | None = None) -> tensor:
    """Clears the bits that `val` lacks, and returns what was there; see `atomic_add`."""


@native
def atomic_or(pointer: Tile, val: Tile, mask: Tile = None, sem: str | None = None, scope: str | None = None) -> tensor:
    """Sets the bits of `val`, and returns what was there; see `atomic_add`."""


@native
def atomic_xor(pointer: Tile, val: Tile, mask: Tile = None, sem: str | None = None, scope: str | None = None) -> tensor:
    """Flips the bits of `val`, and returns what was there; see `atomic_add`."""


@native
def atomic_min(pointer: Tile, val: Tile, mask: Tile = None, sem: str | None = None, scope: str | None = None) -> tensor:
    """Keeps the smaller of memory and `val`, and returns what was there; see `atomic_add`."""


@native
def atomic_max(pointer: Tile, val: Tile, mask: Tile = None, sem: str | None = None, scope: str | None = None) -> tensor:
    """Keeps the larger of memory and `val`, and returns what was there; see `atomic_add`."""


@native
def atomic_xchg(
    pointer: Tile, val: Tile, mask: Tile = None, sem: str | None = None, scope: str | None = None
) -> tensor:
    """Replaces memory with `val`, and returns what was there; see `atomic_add`."""


@native
def atomic_cas(pointer: Tile, cmp: Tile, val: Tile, sem: str | None = None, scope: str | None = None) -> tensor:
    """Replaces memory with `val` where it holds the bits of `cmp`, and returns what was there; see `atomic_add`."""


@native
def make_block_ptr(
    base: Tile,
    shape: Sequence[Tile],
    strides: Sequence[Tile],
    offsets: Sequence[Tile],
    block_shape: Sequence[int],
    order: Sequence[int],
) -> tensor:
    """A pointer to the block at `offsets` of a strided array, for `load` and `store`. `order` has no effect."""


@native
def advance(base: Tile, offsets: Sequence[Tile]) -> tensor:
    """A block pointer moved by that many elements along each axis."""


@native
def make_tensor_descriptor(
    base: Tile, shape: Sequence[Tile], strides: Sequence[Tile], block_shape: Sequence[int], padding_option: str = "zero"
) -> tensor_descriptor:
    """Describes an array whose last stride is 1, and whose base and other strides are multiples of 16 bytes."""


@native
def load_tensor_descriptor(desc: Any, offsets: Sequence[Tile]) -> tensor:
    """The block that starts at `offsets`, padded outside the array."""


@native
def store_tensor_descriptor(desc: Any, offsets: Sequence[Tile], value: Tile) -> None:
    """Writes the part of a block that lies inside the array."""


@native
def debug_barrier() -> None:
    """Keeps memory accesses from moving across this point."""
