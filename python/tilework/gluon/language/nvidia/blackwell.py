"""What Blackwell keeps of Hopper. Its tensor memory is not supported, but a file that uses it can be imported."""

from typing import Any

from tilework.gluon.language.nvidia.hopper import async_copy, fence_async_shared, mbarrier, mma_v2, tma
from tilework.gluon.language.primitives import refuse
from tilework.language.tensors import builtin

__all__ = ["async_copy", "fence_async_shared", "mbarrier", "mma_v2", "tma"]


class TensorMemoryLayout:
    """Can be made, but not used."""

    two_ctas = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass


def __getattr__(name: str) -> Any:
    if not any(part in name.lower().replace("_", "") for part in ("tensormemory", "tmem", "tcgen05")):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def unsupported(*args: Any, **kwargs: Any) -> None:
        refuse("unsupported", f"{name} needs Blackwell's tensor memory, which Tilework does not use")

    return builtin(unsupported)
