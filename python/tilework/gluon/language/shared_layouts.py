"""Where each element of a tile lies in shared memory."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import prod
from typing import Any

import tilework.language as tl
from tilework.gluon.language.bases import (
    Basis,
    Shape,
    along,
    basis_of,
    index_of,
    inverse,
    log2,
    require_order,
)
from tilework.gluon.language.primitives import Interned, plain, refuse

VECTOR_BYTES = 16
LINE_BYTES = 128
"""What all banks together hold at one depth."""
SWIZZLED_ROWS = 8
_LONGEST_BOX = 256


class SharedLayout(Interned):
    """The base of the layouts of tiles in shared memory."""

    rank: int

    def _offsets(self, shape: Shape, element_bytes: int) -> list[int]:
        """In bytes, of each bit of an element's index."""
        raise NotImplementedError


def offsets_from(bases: list[Basis], shape: Shape, element_bytes: int) -> list[int]:
    """Takes the element that each bit of an offset selects."""
    fits = all(0 <= step < extent for basis in bases for step, extent in zip(basis, shape, strict=True))
    offsets = inverse([index_of(basis, shape) for basis in bases]) if fits else None
    if offsets is None or 1 << len(offsets) != prod(shape):
        refuse("bad-layout", f"the layout does not give each element of {list(shape)} one place")
    return [offset * element_bytes for offset in offsets]


def _in_order(shape: Shape, order: Shape) -> list[Basis]:
    return [basis for axis in order for basis in along(axis, len(shape), 1, shape[axis])]


@dataclass(frozen=True, eq=False)
class SwizzledSharedLayout(SharedLayout):
    """Rows along `order[0]`, whose runs of `vec` elements are permuted by (row // per_phase) % max_phase."""

    vec: int
    per_phase: int
    max_phase: int
    order: list[int]
    cga_layout: list[Basis] = field(default_factory=list)

    def __post_init__(self) -> None:
        require_order(self.order)
        for name in "vec", "per_phase", "max_phase":
            log2(getattr(self, name), name)
        object.__setattr__(self, "rank", len(self.order))

    def _offsets(self, shape: Shape, element_bytes: int) -> list[int]:
        bases = _in_order(shape, self.order)
        for basis in bases if self.rank > 1 else ():
            column, row = self.order[:2]
            basis[column] ^= self.vec * (basis[row] // self.per_phase % self.max_phase) % shape[column]
        return offsets_from(bases, shape, element_bytes)


@dataclass(frozen=True, eq=False)
class NVMMASharedLayout(SharedLayout):
    """What TMA writes and `warpgroup_mma` reads: panels as wide as the swizzle, of the last axis or else the first."""

    swizzle_byte_width: int
    element_bitwidth: int
    rank: int = 2
    transposed: bool = False
    fp4_padded: bool = False
    cga_layout: list[Basis] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.swizzle_byte_width not in (0, 32, 64, 128) or self.element_bitwidth not in (8, 16, 32, 64):
            refuse("bad-layout", "a swizzle has 0, 32, 64 or 128 bytes, and an element 8, 16, 32 or 64 bits")
        if self.fp4_padded:
            refuse("unsupported", "fp4_padded is for Blackwell's tensor cores, which explicit kernels cannot use")

    @staticmethod
    def get_default_for(
        block_shape: Shape, dtype: tl.dtype, transposed: bool = False, fp4_padded: bool = False, cga_layout: Any = None
    ) -> NVMMASharedLayout:
        """With the widest swizzle that suits the shape."""
        shape, bits = plain(block_shape), plain(dtype).primitive_bitwidth
        row = shape[0 if transposed else -1]
        widths = [width for width in (128, 64, 32) if row * bits // 8 % width == 0]
        width = widths[0] if widths and prod(shape) // row >= SWIZZLED_ROWS else 0
        return NVMMASharedLayout(width, bits, len(shape), transposed, fp4_padded, cga_layout or [])

    def _offsets(self, shape: Shape, element_bytes: int) -> list[int]:
        width, own_bytes = self.swizzle_byte_width, self.element_bitwidth // 8
        order = list(range(self.rank))[::-1]
        if self.transposed:
            order = order[-1:] + order[:-1]
        box = [min(extent, _LONGEST_BOX) for extent in shape]
        if width:
            box[order[0]] = width // own_bytes
            if box[order[0]] > shape[order[0]] or prod(box) // box[order[0]] < SWIZZLED_ROWS:
                refuse(
                    "bad-layout", f"a swizzle of {width} bytes needs eight rows that wide, and {list(shape)} has none"
                )
        boxes = [basis for axis in range(self.rank) for basis in along(axis, self.rank, box[axis], shape[axis])]
        permuted = max(width - VECTOR_BYTES, 0)
        offsets = offsets_from(_in_order(box, order) + boxes, shape, own_bytes)
        return [(offset ^ (offset // SWIZZLED_ROWS & permuted)) // own_bytes * element_bytes for offset in offsets]


@dataclass(frozen=True, eq=False)
class SharedLinearLayout(SharedLayout):
    """Any layout: each bit of an offset, counted in elements, adds its basis by XOR."""

    offset_bases: list[Basis]
    block_bases: list[Basis] = field(default_factory=list)
    alignment: int = 16

    def __post_init__(self) -> None:
        if len({len(basis) for basis in self.offset_bases}) != 1:
            refuse("bad-layout", "a SharedLinearLayout needs bases, all of one length")
        object.__setattr__(self, "rank", len(self.offset_bases[0]))

    def _offsets(self, shape: Shape, element_bytes: int) -> list[int]:
        return offsets_from(self.offset_bases, shape, element_bytes)


@dataclass(frozen=True, eq=False)
class PaddedSharedLayout(SharedLayout):
    """Spreads rows over the banks as padding after each interval would, but with a swizzle, which takes no memory."""

    interval_padding_pairs: list[list[int]]
    offset_bases: list[Basis]
    block_bases: list[Basis]
    shape: list[int]

    def __post_init__(self) -> None:
        for interval, padding in self.interval_padding_pairs:
            log2(interval, "an interval")
            log2(padding, "a padding")
        object.__setattr__(self, "rank", len(self.shape))

    @staticmethod
    def with_identity_for(interval_padding_pairs: list[list[int]], shape: Shape, order: Shape) -> PaddedSharedLayout:
        require_order(plain(order))
        return PaddedSharedLayout(interval_padding_pairs, _in_order(plain(shape), plain(order)), [], list(shape))

    def _offsets(self, shape: Shape, element_bytes: int) -> list[int]:
        offsets = offsets_from(self.offset_bases, shape, element_bytes)
        for interval, padding in self.interval_padding_pairs:
            within = min(interval * element_bytes, LINE_BYTES)
            offsets = [
                offset ^ offset // (interval * element_bytes) * padding * element_bytes % within for offset in offsets
            ]
        return offsets


def layout_with(offsets: list[int], shape: Shape, element_bytes: int) -> SharedLayout | None:
    """The layout that has these offsets, unless they leave gaps."""
    indices = inverse([offset // element_bytes for offset in offsets])
    return SharedLinearLayout([basis_of(index, shape) for index in indices]) if indices else None
