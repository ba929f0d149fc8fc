"""Tilework: a tile language and compiler that runs Triton kernels unchanged."""

from typing import Any

from tilework import language
from tilework.errors import Error, InternalError, KernelError, OutOfResources, SetupError
from tilework.language import constexpr_function
from tilework.runtime import Config, JITFunction, KernelInterface, autotune, heuristics
from tilework.runtime.compiled import CompiledKernel
from tilework.runtime.jit import jit
from tilework.runtime.targets import available_targets, current_target, use_target

__version__ = "0.1.0"

__all__ = [
    "CompiledKernel",
    "Config",
    "Error",
    "InternalError",
    "JITFunction",
    "KernelError",
    "KernelInterface",
    "OutOfResources",
    "SetupError",
    "autotune",
    "available_targets",
    "cdiv",
    "constexpr_function",
    "current_target",
    "heuristics",
    "jit",
    "language",
    "next_power_of_2",
    "use_target",
]


def cdiv(x: Any, y: Any) -> Any:
    """`x / y` rounded up, for a positive `y`."""
    return (x + y - 1) // y


def next_power_of_2(n: int) -> int:
    """The smallest power of two that is at least `n`; as in Triton, 0 for 0."""
    return 1 << (int(n) - 1).bit_length() if n > 0 else 0
