"""Copies of whole blocks between global and shared memory, by the tensor memory accelerator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tilework.language as tl
from tilework.gluon.language.bases import Shape
from tilework.gluon.language.nvidia.ampere.mbarrier import place_of
from tilework.gluon.language.primitives import Interned, emit, integer, operation, refuse, require_gpu, scalar
from tilework.gluon.language.shared_layouts import SharedLayout
from tilework.gluon.language.shared_memory import require_shared, shared_memory_descriptor
from tilework.language.aggregates import Aggregate

__all__ = [
    "async_copy_global_to_shared",
    "async_copy_shared_to_global",
    "make_tensor_descriptor",
    "store_wait",
    "tensor_descriptor",
    "tensor_descriptor_type",
]


@dataclass(frozen=True, eq=False)
class tensor_descriptor_type(Interned):
    element_ty: tl.dtype
    block_shape: Shape
    layout: SharedLayout

    @property
    def block_type(self) -> tl.block_type:
        return tl.block_type(self.element_ty, self.block_shape)


class tensor_descriptor(Aggregate):
    """An array in global memory, with the shape and the shared layout of its blocks."""

    _fields = ("_base", "shape", "strides", "type")
    _base: Any
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]
    type: tensor_descriptor_type

    @property
    def block_type(self) -> tl.block_type:
        return self.type.block_type

    @property
    def block_shape(self) -> tuple[int, ...]:
        return tuple(self.type.block_shape)

    @property
    def dtype(self) -> tl.dtype:
        return self.type.element_ty

    @property
    def nbytes_per_cta(self) -> int:
        return self.block_type.nbytes

    @property
    def layout(self) -> SharedLayout:
        return self.type.layout


@operation
def make_tensor_descriptor(
    base: Any,
    shape: Sequence[Any],
    strides: Sequence[Any],
    block_shape: Shape,
    layout: SharedLayout,
    padding_option: str = "zero",
) -> tensor_descriptor:
    """The shape and the strides must be sums and products of the kernel's arguments, and `base` one plus any offset."""
    if not isinstance(layout, SharedLayout):
        refuse("bad-layout", f"a descriptor needs a layout for shared memory, not {layout!r}")
    if padding_option != "zero":
        refuse("unsupported", "a descriptor's padding must be 'zero' in an explicit kernel")
    checked = tl.make_tensor_descriptor(base, shape, strides, block_shape)
    return tensor_descriptor(
        base, checked.shape, checked.strides, tensor_descriptor_type(checked.dtype, block_shape, layout)
    )


def _copy(
    op: str, descriptor: Any, coord: Sequence[Any], smem: shared_memory_descriptor, barrier: Any, pred: Any
) -> None:
    require_gpu(9, "TMA")
    if not isinstance(descriptor, tensor_descriptor):
        refuse(
            "invalid-argument",
            f"TMA needs a descriptor with a layout, such as gluon's TensorDescriptor, not {descriptor!r}",
        )
    require_shared(smem, "the block")
    block = descriptor.block_shape
    if [extent for extent in block if extent > 1] == [
        extent for extent in smem.shape if extent > 1
    ] and block != smem.shape:
        smem = smem.reshape(block)
    smem._require_like(descriptor.dtype, block, "the descriptor's block")
    if not isinstance(coord, tuple | list) or len(coord) != len(block):
        refuse("invalid-argument", f"a block of this descriptor has {len(block)} coordinates")
    if op == "bulk_store" and descriptor._base.dtype.is_const():
        refuse("read-only", "this descriptor's array is const")
    place = smem._place()
    signal = place if op == "bulk_store" else place_of(barrier)
    coordinates = [scalar(each, "a coordinate") for each in coord]
    emit(
        op,
        descriptor._base,
        scalar(pred, "pred", tl.int1),
        place,
        signal,
        *coordinates,
        *descriptor.shape,
        *descriptor.strides,
    )


@operation
def async_copy_global_to_shared(
    tensor_desc: tensor_descriptor,
    coord: Sequence[Any],
    barrier: shared_memory_descriptor,
    result: shared_memory_descriptor,
    pred: Any = True,
) -> None:
    """Starts to load the block at `coord`, with zeros outside the array. Its bytes count towards `barrier`."""
    _copy("bulk_load", tensor_desc, coord, result, barrier, pred)


@operation
def async_copy_shared_to_global(
    tensor_desc: tensor_descriptor, coord: Sequence[Any], src: shared_memory_descriptor
) -> None:
    """Starts to store what of the block at `coord` lies inside the array."""
    _copy("bulk_store", tensor_desc, coord, src, None, True)


@operation
def store_wait(pendings: int) -> None:
    """Waits until at most `pendings` of the role's stores are still reading shared memory."""
    require_gpu(9, "TMA")
    emit("await_stores", attributes=[integer(pendings, "pendings", 0, 63)])
