"""Tiles in registers: making them with a layout, changing it, and holding accesses to it."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import tilework.language as tl
from tilework.gluon.language.bases import Shape, along, index_of
from tilework.gluon.language.layouts import AutoLayout, DistributedLayout, DistributedLinearLayout, require_layout
from tilework.gluon.language.primitives import _give_layout, _layout_of, integer, operation, refuse, require_tile
from tilework.language.extra.cuda import num_warps
from tilework.language.target_info import is_cuda
from tilework.language.tensors import Tile


@lru_cache(maxsize=256)
def _threads(layout: DistributedLayout, shape: tuple[int, ...], warps: int) -> tuple[int, ...]:
    linear = layout._linear(shape)
    if 1 << len(linear.warp_bases) != warps:
        refuse("bad-layout", f"{layout} is for {1 << len(linear.warp_bases)} warps, and this code runs on {warps}")
    return tuple(index_of(basis, shape) for basis in linear.lane_bases + linear.warp_bases)


def threads_of(layout: DistributedLayout | None, shape: Shape) -> tuple[int, ...] | None:
    """The index bit that each bit of a thread's number selects, unless the layout is left to the compiler."""
    if layout is None:
        return None
    require_layout(layout)
    return None if layout._is_open or not shape or not is_cuda() else _threads(layout, tuple(shape), num_warps())


def with_layout(tile: Any, layout: DistributedLayout | None, *, pins: bool) -> Any:
    """Index arithmetic needs no pin: it is computed in whichever layouts its uses have."""
    threads = threads_of(layout, tile.shape)
    return (
        _give_layout(tile, layout or AutoLayout(), threads is None, threads if pins else None) if tile.shape else tile
    )


def layout_of(*tiles: Any) -> DistributedLayout | None:
    """That of the first which has one of its own."""
    layouts = (_layout_of(tile) for tile in tiles if isinstance(tile, tl.tensor) and tile.shape)
    return next((layout for layout in layouts if layout is not None and not layout._is_open), None)


def pinned(tile: Any, *others: Any) -> Any:
    """The tile, held to its layout, or else to that of one of the others."""
    layout = layout_of(tile, *others)
    return tile if layout is None else with_layout(tile, layout, pins=True)


@operation
def arange(start: int, end: int, layout: DistributedLayout | None = None) -> Any:
    return with_layout(tl.arange(start, end), layout, pins=False)


@operation
def full(shape: Shape, value: Tile, dtype: tl.dtype, layout: DistributedLayout | None = None) -> Any:
    return with_layout(tl.full(shape, value, dtype), layout, pins=False)


@operation
def zeros(shape: Shape, dtype: tl.dtype, layout: DistributedLayout | None = None) -> Any:
    return full(shape, 0, dtype, layout)


@operation
def full_like(
    input: Any, value: Tile, shape: Shape | None = None, dtype: Any = None, layout: DistributedLayout | None = None
) -> Any:
    return full(input.shape if shape is None else shape, value, dtype or input.dtype, layout or layout_of(input))


@operation
def zeros_like(
    input: Any, shape: Shape | None = None, dtype: Any = None, layout: DistributedLayout | None = None
) -> Any:
    return full_like(input, 0, shape, dtype, layout)


@operation
def convert_layout(value: Any, layout: DistributedLayout, assert_trivial: bool = False) -> Any:
    """The same tile in `layout`. With `assert_trivial`, it is an error if any element has to change threads.

    Ordinary kernels may use it too, to pin one tile's layout. It has no effect there but on NVIDIA's GPUs.
    """
    require_tile(value, "the value")
    require_layout(layout)
    if assert_trivial and (before := layout_of(value)) is not None:
        if threads_of(layout, value.shape) not in (None, threads_of(before, value.shape)):
            refuse("bad-layout", f"the conversion from {before} to {layout} is not trivial")
    return with_layout(value, layout, pins=True)


@operation
def set_auto_layout(value: Any, layout: DistributedLayout) -> Any:
    """Settles the layout of a tile whose layout was left to the compiler."""
    require_tile(value, "the value")
    if (before := layout_of(value)) is not None:
        refuse("bad-layout", f"this tile already has {before}; use convert_layout")
    return convert_layout(value, layout)


@operation
def load(pointer: Any, *args: Any, **kwargs: Any) -> Any:
    """`tl.load`, in the layout of its pointers."""
    return pinned(tl.load(pointer, *args, **kwargs))


def _writing(access: Callable[..., Any], pointer: Any, value: Tile, *args: Any, **kwargs: Any) -> Any:
    if isinstance(pointer, tl.tensor) and pointer.shape:
        pointer, value = tl.broadcast(pointer, value)
        if (layout := layout_of(pointer, value)) is not None:
            value = with_layout(value, layout, pins=True)
    return access(pointer, value, *args, **kwargs)


@operation
def store(pointer: Any, value: Tile, *args: Any, **kwargs: Any) -> None:
    """`tl.store`, in the layout of its pointers."""
    _writing(tl.store, pointer, value, *args, **kwargs)


def _atomic(access: Callable[..., Any]) -> Callable[..., Any]:
    def update(pointer: Any, val: Tile, *args: Any, **kwargs: Any) -> Any:
        return _writing(access, pointer, val, *args, **kwargs)

    update.__name__, update.__doc__ = access.__name__, access.__doc__
    return operation(update)


atomic_add = _atomic(tl.atomic_add)
atomic_and = _atomic(tl.atomic_and)
atomic_max = _atomic(tl.atomic_max)
atomic_min = _atomic(tl.atomic_min)
atomic_or = _atomic(tl.atomic_or)
atomic_xchg = _atomic(tl.atomic_xchg)
atomic_xor = _atomic(tl.atomic_xor)


@operation
def histogram(input: Any, num_bins: int, mask: Any = None, layout: DistributedLayout | None = None) -> Any:
    return with_layout(tl.histogram(input, num_bins, mask), layout, pins=True)


def _with_depth(sums: DistributedLinearLayout, depth: int) -> DistributedLinearLayout:
    """Of [M, K, N], in which each thread has all the terms of its own sums."""
    registers, lanes, warps = ([[row, 0, column] for row, column in bases] for bases in sums._bases(sums.shape))
    return DistributedLinearLayout(
        along(1, 3, 1, depth) + registers, lanes, warps, [], [sums.shape[0], depth, sums.shape[1]]
    )


@operation
def dot_fma(a: Any, b: Any, acc: Any) -> Any:
    """`a @ b + acc`, by each thread's own multiplications and additions."""
    for tile in a, b, acc:
        require_tile(tile, "each operand")
    if {len(a.shape), len(b.shape)} != {2} or a.shape[1] != b.shape[0] or acc.shape != (a.shape[0], b.shape[1]):
        refuse("shape-mismatch", f"dot_fma takes [M, K], [K, N] and [M, N], not {a.shape}, {b.shape} and {acc.shape}")
    terms = tl.expand_dims(a.to(acc.dtype), 2) * tl.expand_dims(b.to(acc.dtype), 0)
    if (layout := layout_of(acc)) is not None:
        terms = with_layout(terms, _with_depth(layout._linear(acc.shape), a.shape[1]), pins=True)
    return with_layout(acc + tl.sum(terms, 1).to(acc.dtype), layout_of(acc), pins=True)


@operation
def fp4_to_fp(src: Any, elem_type: tl.dtype, axis: int) -> Any:
    """Unpacks two e2m1 numbers from each byte, the low one first, which doubles the extent of `axis`."""
    require_tile(src, "the source")
    if src.dtype.primitive_bitwidth != 8 or not src.dtype.is_int():
        refuse("type-mismatch", f"fp4_to_fp takes bytes, not {src.dtype}")
    rank = len(src.shape)
    axis = integer(axis, "the axis", -rank, rank - 1) % rank
    codes = tl.join(src & 15, src >> 4 & 15).to(tl.uint16)
    # In these bits of an fp16, a code stands for its value times 2^-14, also if it is subnormal.
    values = ((codes & 7) << 9 | (codes & 8) << 12).to(tl.float16, bitcast=True) * 16384.0
    pairs = tl.permute(values.to(elem_type), [*range(axis + 1), rank, *range(axis + 1, rank)])
    return tl.reshape(pairs, [extent * (1 + (each == axis)) for each, extent in enumerate(src.shape)])
