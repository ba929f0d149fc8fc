"""Loads, stores and atomics. Each atomic returns the old value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tilework.language.tensors import Tile, native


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
) -> Tile:
    """Reads through pointers or a block pointer. Where `mask` is false it gives `other`, or zero."""


@native
def store(
    pointer: Tile,
    value: Tile,
    mask: Tile = None,
    boundary_check: Sequence[int] = (),
    cache_modifier: str = "",
    eviction_policy: str = "",
) -> None:
    """Writes `value`, converted to the type pointed to, where `mask` holds."""


@native
def atomic_add(pointer: Tile, val: Tile, mask: Tile = None, sem: str | None = None, scope: str | None = None) -> Tile:
    """Adds `val` to memory."""


@native
def atomic_and(pointer: Tile, val: Tile, mask: Tile = None, sem: str | None = None, scope: str | None = None) -> Tile:
    """Clears the bits that `val` lacks."""


@native
def atomic_or(pointer: Tile, val: Tile, mask: Tile = None, sem: str | None = None, scope: str | None = None) -> Tile:
    """Sets the bits of `val`."""


@native
def atomic_xor(pointer: Tile, val: Tile, mask: Tile = None, sem: str | None = None, scope: str | None = None) -> Tile:
    """Flips the bits of `val`."""


@native
def atomic_min(pointer: Tile, val: Tile, mask: Tile = None, sem: str | None = None, scope: str | None = None) -> Tile:
    """Keeps the smaller of memory and `val`."""


@native
def atomic_max(pointer: Tile, val: Tile, mask: Tile = None, sem: str | None = None, scope: str | None = None) -> Tile:
    """Keeps the larger of memory and `val`."""


@native
def atomic_xchg(pointer: Tile, val: Tile, mask: Tile = None, sem: str | None = None, scope: str | None = None) -> Tile:
    """Replaces memory with `val`."""


@native
def atomic_cas(pointer: Tile, cmp: Tile, val: Tile, sem: str | None = None, scope: str | None = None) -> Tile:
    """Replaces memory with `val` where it holds the bits of `cmp`."""


@native
def make_block_ptr(
    base: Tile,
    shape: Sequence[Tile],
    strides: Sequence[Tile],
    offsets: Sequence[Tile],
    block_shape: Sequence[int],
    order: Sequence[int],
) -> Tile:
    """A pointer to one block of a strided array, for `load` and `store`."""


@native
def advance(base: Tile, offsets: Sequence[Tile]) -> Tile:
    """A block pointer moved by that many elements along each axis."""


@native
def make_tensor_descriptor(
    base: Tile, shape: Sequence[Tile], strides: Sequence[Tile], block_shape: Sequence[int], padding_option: str = "zero"
) -> Any:
    """Describes an array whose last stride is 1, and whose base and other strides are multiples of 16 bytes."""


@native
def load_tensor_descriptor(desc: Any, offsets: Sequence[Tile]) -> Tile:
    """The block that starts at `offsets`, padded outside the array."""


@native
def store_tensor_descriptor(desc: Any, offsets: Sequence[Tile], value: Tile) -> None:
    """Writes the part of a block that lies inside the array."""


@native
def debug_barrier() -> None:
    """Keeps memory accesses from moving across this point."""
