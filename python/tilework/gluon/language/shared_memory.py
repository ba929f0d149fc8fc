"""Buffers in shared memory, and views of them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import reduce
from math import prod
from operator import or_
from typing import Any

import tilework.language as tl
from tilework.gluon.language.bases import Shape, combine, log2, require_one_block, require_order
from tilework.gluon.language.layouts import DistributedLayout
from tilework.gluon.language.primitives import (
    Interned,
    emit,
    integer,
    operation,
    plain,
    refuse,
    require_gpu,
    require_tile,
    scalar,
)
from tilework.gluon.language.shared_layouts import (
    LINE_BYTES,
    SWIZZLED_ROWS,
    NVMMASharedLayout,
    SharedLayout,
    layout_with,
)
from tilework.gluon.language.tiles import pinned, with_layout
from tilework.language.aggregates import Aggregate

_MOST_BYTES = 1 << 24


def _by_axis(offsets: list[int], shape: Shape) -> list[list[int]]:
    axes = []
    for extent in reversed(shape):
        axes.append(offsets[: log2(extent)])
        offsets = offsets[log2(extent) :]
    return axes[::-1]


def _union(axes: list[list[int]]) -> int:
    return reduce(or_, (offset for axis in axes for offset in axis), 0)


@dataclass(frozen=True, eq=False)
class shared_memory_descriptor_type(Interned):
    """The `.type` of a view of shared memory. The layout is of its last axes; any before them count whole tiles."""

    element_ty: tl.dtype
    shape: list[int]
    layout: SharedLayout
    alloc_shape: list[int]
    _axes: list[list[int]] = field(default_factory=list, repr=False)
    """For each axis, the byte offset of each bit of a coordinate."""
    _flip: int = field(default=0, repr=False)
    """What the start of a slice adds to each offset, by XOR."""

    def __post_init__(self) -> None:
        if self._axes:
            return
        if not isinstance(self.element_ty, tl.dtype) or not (self.element_ty.is_int() or self.element_ty.is_floating()):
            refuse("type-mismatch", f"shared memory holds integers or floats, not {self.element_ty!r}")
        if not isinstance(self.layout, SharedLayout):
            refuse("bad-layout", f"shared memory needs a layout such as SwizzledSharedLayout, not {self.layout!r}")
        if not isinstance(self.shape, list) or (leading := len(self.shape) - self.layout.rank) < 0:
            refuse("bad-layout", f"{self.layout} has {self.layout.rank} axes, which the shape {self.shape} lacks")
        if prod(integer(extent, "an extent", 1) for extent in self.shape) * self._element_bytes > _MOST_BYTES:
            refuse("invalid-argument", f"no GPU has the shared memory for {self.element_ty}{self.shape}")
        require_one_block(self.layout)
        tile = self.shape[leading:]
        for extent in tile:
            log2(extent, "each extent that the layout covers")
        for extent in self.shape[1:leading]:
            log2(extent, "each extent but the first")
        axes = _by_axis(self.layout._offsets(tile, self._element_bytes), tile)
        stride = prod(tile) * self._element_bytes
        for extent in reversed(self.shape[:leading]):
            axes.insert(0, [stride << bit for bit in range((extent - 1).bit_length())])
            stride <<= len(axes[0])
        object.__setattr__(self, "_axes", axes)

    @property
    def _element_bytes(self) -> int:
        return max(self.element_ty.itemsize, 1)

    @property
    def _offsets(self) -> list[int]:
        for extent in self.shape:
            log2(extent, "to use a buffer as one tile, each of its extents")
        return [offset for axis in reversed(self._axes) for offset in axis]

    def _stride(self, axis: int) -> int | None:
        """In bytes, if all that lies at one coordinate of the axis is before all that lies at the next."""
        offsets, others = self._axes[axis], _union(self._axes[:axis] + self._axes[axis + 1 :]) | self._flip
        if not offsets:
            return 0
        is_even = offsets == [offsets[0] << bit for bit in range(len(offsets))] and offsets[0].bit_count() == 1
        return offsets[0] if is_even and others < offsets[0] else None

    def _rearranged(self, shape: list[int], axes: list[list[int]]) -> shared_memory_descriptor_type:
        view = replace(self, shape=shape, alloc_shape=shape, _axes=axes)
        if any(extent & (extent - 1) for extent in shape):
            return view
        if axes == self._axes:
            return self
        if isinstance(self.layout, NVMMASharedLayout) and self.layout.rank == 2 and axes == self._axes[::-1]:
            return replace(view, layout=replace(self.layout, transposed=not self.layout.transposed))
        return replace(view, layout=layout_with(view._offsets, shape, self._element_bytes) or self.layout)


class shared_memory_descriptor(Aggregate):
    """A view of shared memory. It can be passed to functions and workers, and carried through loops."""

    _fields = ("_address", "type")
    _address: Any
    type: shared_memory_descriptor_type

    @property
    def dtype(self) -> tl.dtype:
        return self.type.element_ty

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.type.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def numel(self) -> int:
        return prod(self.shape)

    @property
    def layout(self) -> SharedLayout:
        return self.type.layout

    @property
    def _stored(self) -> tl.dtype:
        return tl.int8 if self.dtype == tl.int1 else self.dtype

    def _place(self) -> Any:
        attributes = [self._stored, self.type._flip, self.rank, *self.shape, *self.type._offsets]
        return emit("in_shared", self._address, attributes=attributes, result=tl.int32)

    def _require_like(self, dtype: tl.dtype, shape: Shape, what: str) -> None:
        if tuple(shape) != self.shape or dtype != self.dtype:
            code = "type-mismatch" if dtype != self.dtype else "shape-mismatch"
            refuse(code, f"{what} is {dtype}{list(shape)}, and the shared memory {self.dtype}{list(self.shape)}")

    @operation
    def load(self, layout: DistributedLayout) -> Any:
        tile = emit("read_shared", self._place(), result=tl.block_type(self._stored, self.shape))
        return with_layout(tile, layout, pins=True).to(self.dtype)

    @operation
    def store(self, value: Any) -> None:
        require_tile(value, "the value")
        self._require_like(value.dtype, value.shape, "the value")
        emit("write_shared", pinned(value.to(self._stored)), self._place())

    @operation
    def slice(self, start: int, length: int, dim: int = 0) -> shared_memory_descriptor:
        """A part along one axis. Within the layout, its length must be a power of two that divides its start."""
        old = self.type
        extent = self.shape[integer(dim, "the axis", 0, self.rank - 1)]
        integer(length, "the length", 1, extent - integer(start, "the start", 0, extent - 1))
        shape = [length if axis == dim else each for axis, each in enumerate(old.shape)]
        axes = [each[: (length - 1).bit_length()] if axis == dim else each for axis, each in enumerate(old._axes)]
        if (stride := old._stride(dim)) is not None:
            distance, flip = start * stride, old._flip
        elif length.bit_count() == 1 and start % length == 0:
            offset = combine(old._axes[dim], start) ^ old._flip
            distance, flip = offset & ~_union(axes), offset & _union(axes)
        else:
            refuse(
                "invalid-argument", f"a slice of {length} must be a power of two long, and start at a multiple of that"
            )
        return shared_memory_descriptor(self._address + distance, replace(old, shape=shape, _axes=axes, _flip=flip))

    @operation
    def index(self, index: Any) -> shared_memory_descriptor:
        """What lies at one coordinate of the first axis, which may be known only at run time."""
        if self.rank < 2:
            refuse("invalid-argument", "index() drops the first axis, and this view has no other; use slice()")
        if isinstance(index, int):
            part = self.slice(integer(index, "the index", 0, self.shape[0] - 1), 1)
            address, old = part._address, part.type
        elif (stride := self.type._stride(0)) is not None:
            address, old = self._address + scalar(index, "the index") * stride, self.type
        else:
            refuse("not-constexpr", "this axis is part of the layout, so its index must be known at compile time")
        shape = old.shape[1:]
        if len(shape) < old.layout.rank:
            return shared_memory_descriptor(address, old._rearranged(shape, old._axes[1:]))
        return shared_memory_descriptor(address, replace(old, shape=shape, alloc_shape=shape, _axes=old._axes[1:]))

    @operation
    def permute(self, order: Shape) -> shared_memory_descriptor:
        require_order(order := plain(order))
        if len(order) != self.rank:
            refuse("invalid-argument", f"the order {order} does not suit a view of shape {list(self.shape)}")
        shape, axes = [self.shape[axis] for axis in order], [self.type._axes[axis] for axis in order]
        return shared_memory_descriptor(self._address, self.type._rearranged(shape, axes))

    @operation
    def reshape(self, shape: Shape) -> shared_memory_descriptor:
        shape = [integer(extent, "an extent", 1) for extent in plain(shape)]
        if prod(shape) != self.numel or not shape:
            refuse("shape-mismatch", f"a view of shape {list(self.shape)} cannot become {shape}")
        return shared_memory_descriptor(
            self._address, self.type._rearranged(shape, _by_axis(self.type._offsets, shape))
        )

    @operation
    def _reinterpret(self, dtype: tl.dtype, shape: Shape, layout: SharedLayout) -> shared_memory_descriptor:
        """The bytes from this view's start on, as another tile. It must lie within the allocation."""
        if self.type._flip:
            refuse("invalid-argument", "a slice that starts inside a swizzle cannot be reinterpreted")
        return shared_memory_descriptor(
            self._address, shared_memory_descriptor_type(dtype, list(shape), layout, list(shape))
        )

    @operation
    def _keep_alive(self) -> None:
        """Counts as a use, so that no other buffer gets the memory before this point."""
        emit("keep_alive", self._address)


def require_shared(value: Any, name: str) -> None:
    if not isinstance(value, shared_memory_descriptor):
        refuse("invalid-argument", f"{name} must be in shared memory, not {value!r}")


@operation
def allocate_shared_memory(
    element_ty: tl.dtype, shape: Shape, layout: SharedLayout, value: Any = None
) -> shared_memory_descriptor:
    """A buffer that lives until its last use, after which others may have its memory."""
    require_gpu(7, "shared memory")
    whole = shared_memory_descriptor_type(element_ty, plain(shape), layout, plain(shape))
    rounded = whole._element_bytes << sum(map(len, whole._axes))
    size = rounded // (1 << len(whole._axes[0])) * whole.shape[0]
    # The hardware swizzles addresses, not offsets.
    alignment = max(
        min(rounded, SWIZZLED_ROWS * LINE_BYTES), LINE_BYTES if isinstance(layout, NVMMASharedLayout) else 8
    )
    buffer = shared_memory_descriptor(emit("allocate", attributes=[size, alignment], result=tl.int32), whole)
    if value is not None:
        buffer.store(value)
        if isinstance(layout, NVMMASharedLayout):  # Programs count on TMA and the tensor cores seeing it.
            emit("fence")
    return buffer
