"""Looking at layouts, on the host or while a kernel compiles."""

from collections import defaultdict
from math import prod
from typing import Any

import tilework.language as tl
from tilework.gluon.language.bases import Shape, combine, index_of, log2
from tilework.gluon.language.layouts import LANES, DistributedLayout, distributed_type, require_layout
from tilework.gluon.language.primitives import plain, refuse
from tilework.gluon.language.shared_layouts import LINE_BYTES, VECTOR_BYTES, SharedLayout, layout_with
from tilework.gluon.language.shared_memory import shared_memory_descriptor_type

_BANK_BYTES = 4
_MOST_CELLS = 1 << 16


def _images(layout: DistributedLayout, shape: Shape) -> list[list[int]]:
    require_layout(layout)
    if layout._is_open:
        refuse("bad-layout", f"{layout} is left to the compiler, so it has no elements to show")
    linear = layout._linear(shape)
    return [[index_of(basis, shape) for basis in bases] for bases in linear._bases(shape)]


def to_linear_layout(layout: Any, shape: Shape) -> Any:
    """The same layout of a tile of this shape, as a DistributedLinearLayout or a SharedLinearLayout."""
    layout, shape = plain(layout), plain(shape)
    if isinstance(layout, SharedLayout):
        element = tl.get_int_dtype(getattr(layout, "element_bitwidth", 32), True)
        return layout_with(
            shared_memory_descriptor_type(element, shape, layout, shape)._offsets, shape, element.itemsize
        )
    require_layout(layout)
    return layout if layout._is_open else layout._linear(shape)


def picture(layout: Any, shape: Shape, dtype: tl.dtype | None = None) -> str:
    """A grid with a cell for each element.

    For registers, `T37:2` is register 2 of thread 37, and `*` marks an element of which later threads have copies. For
    shared memory, which needs the `dtype`, a cell is the bank.
    """
    layout, shape = plain(layout), plain(shape)
    if prod(shape) > _MOST_CELLS:
        refuse("invalid-argument", f"a picture has at most {_MOST_CELLS} cells")
    if isinstance(layout, SharedLayout):
        offsets = shared_memory_descriptor_type(plain(dtype), shape, layout, shape)._offsets
        cells = [str(combine(offsets, index) % LINE_BYTES // _BANK_BYTES) for index in range(prod(shape))]
    else:
        registers, lanes, warps = _images(layout, shape)
        mark = "*" if 0 in lanes + warps else ""

        def holder(images: list[int], index: int) -> int:
            return sum(1 << bit for bit, image in enumerate(images) if image & index)

        cells = [f"T{holder(lanes + warps, index)}:{holder(registers, index)}{mark}" for index in range(prod(shape))]
    width = max(map(len, cells))
    rows = (cells[start : start + shape[-1]] for start in range(0, len(cells), shape[-1]))
    return "\n".join(" ".join(cell.rjust(width) for cell in row) for row in rows)


def bank_conflicts(distr_ty: distributed_type, shared_ty: shared_memory_descriptor_type) -> int:
    """The extra passes over the banks that each vector load or store between the two would take."""
    if not isinstance(distr_ty, distributed_type) or not isinstance(shared_ty, shared_memory_descriptor_type):
        refuse("invalid-argument", "bank_conflicts takes the .type of a tile and that of a view of shared memory")
    if list(distr_ty.shape) != shared_ty.shape or distr_ty.element_ty != shared_ty.element_ty:
        refuse("shape-mismatch", f"{distr_ty} and {shared_ty} differ in shape or element")
    offsets = shared_ty._offsets
    registers, lanes, _ = (
        [combine(offsets, index) for index in images] for images in _images(distr_ty.layout, distr_ty.shape)
    )
    size = shared_ty._element_bytes
    while size < VECTOR_BYTES and size in registers and sum(offset & size != 0 for offset in offsets) == 1:
        size *= 2
    words = defaultdict(set)
    for lane in range(min(LANES, LINE_BYTES >> log2(size))):
        word = combine(lanes, lane) // _BANK_BYTES
        words[word % (LINE_BYTES // _BANK_BYTES)].add(word)
    return max(map(len, words.values())) - 1
