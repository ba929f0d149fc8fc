"""Products on the tensor cores."""

from typing import Any

import tilework.language as tl
from tilework.gluon.language.layouts import DotOperandLayout, NVMMADistributedLayout
from tilework.gluon.language.primitives import (
    _emit,
    emit,
    integer,
    operation,
    refuse,
    require_gpu,
    require_tile,
    scalar,
)
from tilework.gluon.language.roles import WARPS_PER_GROUP
from tilework.gluon.language.shared_memory import require_shared, shared_memory_descriptor
from tilework.gluon.language.tiles import layout_of, pinned, threads_of
from tilework.language.target_info import cuda_capability_geq

_DEPTH_BYTES = 32
"""That one instruction consumes."""
_FLOAT8 = (tl.float8e4nv, tl.float8e5)

warpgroup_mma_accumulator = tl.tensor
"""An accumulator in flight is a tile like any other. `tilework check` finds a use before the wait."""


def _threads_for(name: str, version: int, a: Any, b: Any, acc: Any, precision: Any) -> tuple[int, ...]:
    """Checks a product's operands, and gives the layout of its accumulator."""
    require_tile(acc, "the accumulator")
    if {len(a.shape), len(b.shape)} != {2} or a.shape[1] != b.shape[0] or acc.shape != (a.shape[0], b.shape[1]):
        refuse("shape-mismatch", f"{name} takes [M, K], [K, N] and [M, N], not {a.shape}, {b.shape} and {acc.shape}")
    is_float8 = a.dtype in _FLOAT8 and b.dtype in _FLOAT8
    if not is_float8 and (a.dtype != b.dtype or a.dtype not in (tl.float16, tl.bfloat16, tl.float32, tl.int8)):
        refuse("type-mismatch", f"{name} cannot multiply {a.dtype} by {b.dtype}")
    if is_float8 and not cuda_capability_geq(8, 9):
        refuse("unsupported-gpu", "products of fp8 need a GPU of sm_89 or later")
    if acc.dtype not in ((tl.int32,) if a.dtype == tl.int8 else (tl.float32, tl.float16)):
        refuse("type-mismatch", f"{name} cannot sum products of {a.dtype} in {acc.dtype}")
    if a.dtype == tl.float32 and precision not in (None, "tf32"):
        refuse("unsupported", f"the tensor cores multiply fp32 as tf32, not as {precision!r}")
    layout = layout_of(acc)
    if not isinstance(layout, NVMMADistributedLayout) or layout.version[0] != version:
        refuse(
            "bad-layout",
            f"the accumulator of {name} needs an NVMMADistributedLayout of version [{version}, 0], not {layout}",
        )
    warps = WARPS_PER_GROUP if version == 3 else 1
    if layout.warps_per_cta[0] % warps:
        refuse("bad-layout", f"{name} needs a multiple of {warps} warps along the rows, not {layout.warps_per_cta[0]}")
    least = 16 * warps, 8, _DEPTH_BYTES // a.dtype.itemsize
    if any(extent < low for extent, low in zip((*acc.shape, a.shape[1]), least, strict=True)):
        refuse("shape-mismatch", f"{name} needs M, N and K of at least {least}")
    return threads_of(layout, acc.shape) or ()


def _multiply(a: Any, b: Any, acc: Any, adds: Any, threads: tuple[int, ...], in_groups: bool) -> Any:
    sums = acc.to(tl.float32) if acc.dtype == tl.float16 else acc
    return emit(
        "multiply",
        a,
        b,
        sums,
        adds,
        attributes=[int(in_groups), *threads],
        result=tl.block_type(sums.dtype, sums.shape),
    )


def _in_natural_order(tile: Any, depth_axis: int, width: int) -> Any:
    """Renumbers the terms so that a thread's runs of `width` become several of the four bytes that it should have."""
    natural = 4 // tile.dtype.itemsize
    parts = [tile.shape[depth_axis] // (4 * width), 4, width // natural, natural]
    if depth_axis == 0:
        return tl.reshape(tl.permute(tl.reshape(tile, [*parts, tile.shape[1]]), [0, 2, 1, 3, 4]), tile.shape)
    return tl.reshape(tl.permute(tl.reshape(tile, [tile.shape[0], *parts]), [0, 1, 3, 2, 4]), tile.shape)


@operation
def mma_v2(a: Any, b: Any, acc: Any, input_precision: str | None = None) -> Any:
    """`a @ b + acc`, by each warp from its registers. The operands should have the accumulator's DotOperandLayouts."""
    require_gpu(8, "mma_v2")
    require_tile(a, "the left operand")
    require_tile(b, "the right operand")
    threads = _threads_for("mma_v2", 2, a, b, acc, input_precision)
    widths = {layout.k_width if isinstance(layout, DotOperandLayout) else 0 for layout in map(layout_of, (a, b))}
    a, b = pinned(a), pinned(b)
    if len(widths) == 1 and 4 // a.dtype.itemsize < (width := widths.pop()) <= a.shape[1] // 4:
        a, b = _in_natural_order(a, 1, width), _in_natural_order(b, 0, width)
    return _multiply(a, b, acc, True, threads, False).to(acc.dtype)


@operation
def warpgroup_mma_init(value: Any) -> Any:
    """Marks a tile as an accumulator that a loop will carry in flight."""
    require_tile(value, "the accumulator")
    return value


@operation
def warpgroup_mma(
    a: Any,
    b: shared_memory_descriptor,
    acc: Any,
    *,
    use_acc: Any = True,
    precision: str | None = None,
    max_num_imprecise_acc: int | None = None,
    is_async: bool = False,
) -> Any:
    """`a @ b`, plus `acc` if `use_acc`, by groups of four warps. `b` is in shared memory, and `a` may be.

    With `is_async`, neither the result nor the operands' memory may be touched before `warpgroup_mma_wait`.
    """
    require_gpu(9, "warpgroup_mma")
    if cuda_capability_geq(10):
        refuse("unsupported-gpu", "only Hopper has warpgroup_mma; use mma_v2")
    require_shared(b, "the right operand")
    if not isinstance(a, shared_memory_descriptor):
        require_tile(a, "the left operand")
    threads = _threads_for("warpgroup_mma", 3, a, b, acc, precision)
    if a.dtype in _FLOAT8 and max_num_imprecise_acc is not None and 0 < max_num_imprecise_acc <= a.shape[1]:
        refuse("unsupported", "max_num_imprecise_acc is not supported; multiply with use_acc=False and add the result")
    left = a._place() if isinstance(a, shared_memory_descriptor) else pinned(a)
    sums = _multiply(left, b._place(), acc, scalar(use_acc, "use_acc", tl.int1), threads, True)
    return sums if is_async and sums.dtype == acc.dtype else warpgroup_mma_wait(0, [sums]).to(acc.dtype)


@operation
def warpgroup_mma_wait(num_outstanding: int = 0, deps: Any = None) -> Any:
    """Waits until at most `num_outstanding` products are in flight, and gives back `deps`, or the only one of them."""
    require_gpu(9, "warpgroup_mma_wait")
    if not isinstance(deps, tuple | list):
        refuse("invalid-argument", "warpgroup_mma_wait needs deps: a tuple of the accumulators to wait for")
    tiles = [dep for dep in deps if not isinstance(dep, shared_memory_descriptor)]
    for tile in tiles:
        require_tile(tile, "each of deps that is not in shared memory")
    types = [tl.block_type(tile.dtype, tile.shape) for tile in tiles]
    finished = iter(_emit("mma_wait", tiles, [integer(num_outstanding, "num_outstanding", 0, 63)], types))
    for dep in deps:
        if isinstance(dep, shared_memory_descriptor):
            dep._keep_alive()
    results = tuple(dep if isinstance(dep, shared_memory_descriptor) else next(finished) for dep in deps)
    return results[0] if len(results) == 1 else results
