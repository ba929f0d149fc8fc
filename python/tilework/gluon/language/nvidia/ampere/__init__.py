"""What Ampere and later GPUs have."""

from tilework.gluon.language.nvidia.ampere import async_copy, mbarrier
from tilework.gluon.language.nvidia.products import mma_v2

__all__ = ["async_copy", "mbarrier", "mma_v2"]
