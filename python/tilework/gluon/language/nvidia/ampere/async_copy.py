"""Copies from global to shared memory that each thread starts, and that pass through no register."""

from typing import Any

import tilework.language as tl
from tilework.gluon.language.nvidia.ampere.mbarrier import Step, take
from tilework.gluon.language.primitives import emit, integer, operation, refuse, require_gpu, require_tile
from tilework.gluon.language.shared_memory import require_shared, shared_memory_descriptor
from tilework.gluon.language.tiles import layout_of, threads_of

__all__ = ["async_copy_global_to_shared", "commit_group", "mbarrier_arrive", "wait_group"]


@operation
def async_copy_global_to_shared(
    smem: shared_memory_descriptor,
    pointer: Any,
    mask: Any = None,
    cache_modifier: str = "",
    eviction_policy: str = "",
    volatile: bool = False,
) -> None:
    """Starts the copy, of zeros where the mask is false. The hints for the cache have no effect."""
    require_gpu(8, "an asynchronous copy")
    require_shared(smem, "the destination")
    require_tile(pointer, "the pointers")
    pointer, mask = tl.broadcast(pointer, True if mask is None else mask)
    if not pointer.dtype.is_ptr() or mask.dtype != tl.int1:
        refuse("type-mismatch", f"a copy takes pointers and a mask of int1, not {pointer.dtype} and {mask.dtype}")
    smem._require_like(pointer.dtype.element_ty, pointer.shape, "the source")
    threads = threads_of(layout_of(pointer, mask), pointer.shape) or ()
    emit("copy_async", pointer, mask, tl.zeros(smem.shape, smem._stored), smem._place(), attributes=threads)


@operation
def mbarrier_arrive(mbarrier: shared_memory_descriptor, increment_count: bool = True) -> None:
    """Keeps the phase open until the copies so far have landed. Without `increment_count`, each thread also arrives."""
    take(Step.ADD_COPIES if increment_count else Step.ARRIVE_AFTER_COPIES, mbarrier)


@operation
def commit_group() -> None:
    """Closes a group of the copies since the last."""
    require_gpu(8, "an asynchronous copy")
    emit("commit_copies")


@operation
def wait_group(num_outstanding: int = 0) -> None:
    """Waits until at most `num_outstanding` groups are in flight, in all threads of the role."""
    require_gpu(8, "an asynchronous copy")
    emit("await_copies", attributes=[integer(num_outstanding, "num_outstanding", 0, 63)])
