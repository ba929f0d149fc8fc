"""Barriers in shared memory. A phase of one completes when its count of arrivals, and all expected bytes, have come."""

import enum
from collections.abc import Sequence
from typing import Any

import tilework.language as tl
from tilework.gluon.language.primitives import emit, integer, operation, refuse, require_gpu, scalar
from tilework.gluon.language.shared_layouts import SwizzledSharedLayout
from tilework.gluon.language.shared_memory import require_shared, shared_memory_descriptor

__all__ = ["MBarrierLayout", "arrive", "init", "invalidate", "wait"]

MOST_COUNT = 2**20 - 1

Step = enum.IntEnum("Step", "INIT INVALIDATE EXPECT ARRIVE WAIT ADD_COPIES ARRIVE_AFTER_COPIES", start=0)
"""As gpu::MbarrierStep."""


class MBarrierLayout(SwizzledSharedLayout):
    """For an int64 buffer of shape [1], or [n, 1] for several barriers."""

    def __init__(self, cga_layout: Any = None) -> None:
        super().__init__(1, 1, 1, [0], cga_layout or [])

    def __reduce__(self) -> tuple[Any, ...]:
        return MBarrierLayout, ()


def place_of(mbarrier: shared_memory_descriptor) -> Any:
    require_shared(mbarrier, "an mbarrier")
    if mbarrier.numel != 1 or mbarrier.dtype.primitive_bitwidth != 64:
        refuse(
            "invalid-argument",
            f"an mbarrier is one int64, not {mbarrier.dtype}{list(mbarrier.shape)}; pick one with index()",
        )
    return mbarrier._place()


def take(step: Step, mbarrier: shared_memory_descriptor, amount: Any = 0, pred: Any = True) -> None:
    require_gpu(8, "an mbarrier")
    emit("mbarrier", place_of(mbarrier), scalar(pred, "pred", tl.int1), amount, attributes=[step.value])


@operation
def init(mbarrier: shared_memory_descriptor, count: int) -> None:
    """Starts phase 0. A role's `arrive` or `expect` counts once, however many threads it has."""
    take(Step.INIT, mbarrier, integer(count, "the count", 1, MOST_COUNT))


@operation
def invalidate(mbarrier: shared_memory_descriptor) -> None:
    take(Step.INVALIDATE, mbarrier)


@operation
def wait(mbarrier: shared_memory_descriptor, phase: Any, pred: Any = True, deps: Sequence[Any] = ()) -> None:
    """Waits until the latest phase of this parity has completed. On a new barrier, parity 1 passes at once."""
    take(Step.WAIT, mbarrier, scalar(phase, "the phase"), pred)
    for dep in deps:
        require_shared(dep, "each of deps")
        dep._keep_alive()


@operation
def arrive(mbarrier: shared_memory_descriptor, *, count: int = 1, pred: Any = True) -> None:
    """Arrives once all threads of the role have come this far."""
    if integer(count, "the count", 1, MOST_COUNT) > 1:
        require_gpu(9, "an arrival with a count")
    take(Step.ARRIVE, mbarrier, count, pred)
