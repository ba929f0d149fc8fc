"""What is being compiled for. In a kernel, the simulator counts as a GPU."""

from tilework import _core
from tilework.compat import driver
from tilework.compat.backends import GPUTarget

__all__ = ["cuda_capability_geq", "current_target", "is_cuda", "is_hip", "is_hip_cdna3", "is_hip_cdna4"]


def current_target() -> GPUTarget:
    """The active driver's target."""
    return driver.active.get_current_target()  # type: ignore[no-any-return]


def is_cuda() -> bool:
    """Whether it is an NVIDIA GPU."""
    return cuda_capability_geq(0)


def cuda_capability_geq(major: int, minor: int = 0) -> bool:
    """Whether it is an NVIDIA GPU of at least this compute capability."""
    if _core.is_compiling():
        return bool(_core.call_in_kernel(cuda_capability_geq, major, minor))
    target = current_target()
    return target.backend == "cuda" and int(target.arch) >= 10 * major + minor


def is_hip() -> bool:
    """Whether it is an AMD GPU."""
    return bool(_core.call_in_kernel(is_hip)) if _core.is_compiling() else current_target().backend == "hip"


def is_hip_cdna3() -> bool:
    """Whether it is a gfx942."""
    return bool(_core.call_in_kernel(is_hip_cdna3)) if _core.is_compiling() else current_target().arch == "gfx942"


def is_hip_cdna4() -> bool:
    """Whether it is a gfx950, for which there is no target."""
    return False
