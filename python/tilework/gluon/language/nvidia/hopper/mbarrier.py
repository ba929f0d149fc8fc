"""Barriers in shared memory, which on Hopper can also wait for bytes."""

from typing import Any

from tilework.gluon.language.nvidia.ampere.mbarrier import (
    MOST_COUNT,
    MBarrierLayout,
    Step,
    arrive,
    init,
    invalidate,
    take,
    wait,
)
from tilework.gluon.language.primitives import integer, operation, require_gpu
from tilework.gluon.language.shared_memory import shared_memory_descriptor

__all__ = ["MBarrierLayout", "arrive", "expect", "init", "invalidate", "wait"]


@operation
def expect(mbarrier: shared_memory_descriptor, bytes: int, pred: Any = True) -> None:
    """Arrives, and keeps the phase open until TMA has delivered this many bytes."""
    require_gpu(9, "mbarrier.expect")
    take(Step.EXPECT, mbarrier, integer(bytes, "the bytes", 0, MOST_COUNT), pred)
