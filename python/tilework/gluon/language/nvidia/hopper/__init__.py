"""What Hopper adds."""

from tilework.gluon.language.nvidia.ampere import async_copy
from tilework.gluon.language.nvidia.hopper import mbarrier, tma
from tilework.gluon.language.nvidia.products import (
    mma_v2,
    warpgroup_mma,
    warpgroup_mma_accumulator,
    warpgroup_mma_init,
    warpgroup_mma_wait,
)
from tilework.gluon.language.primitives import emit, operation, require_gpu

__all__ = [
    "async_copy",
    "fence_async_shared",
    "mbarrier",
    "mma_v2",
    "tma",
    "warpgroup_mma",
    "warpgroup_mma_accumulator",
    "warpgroup_mma_init",
    "warpgroup_mma_wait",
]


@operation
def fence_async_shared(cluster: bool = False) -> None:
    """Orders the threads' loads and stores in shared memory before what TMA and `warpgroup_mma` do there next."""
    require_gpu(9, "fence_async_shared")
    emit("fence")
