"""Tilework: a tile language and compiler that runs Triton kernels unchanged."""

from tilework.errors import Error, InternalError, KernelError, OutOfResources, SetupError

__version__ = "0.1.0"

__all__ = ["Error", "InternalError", "KernelError", "OutOfResources", "SetupError"]
