"""The types of run-time values, for annotations and `isinstance`. Their instances exist only in the compiler."""

from __future__ import annotations

from typing import Any

from tilework.errors import KernelError, kernel_error


class tensor:
    """A run-time tile, scalar or pointer. It has Python's operators, and most functions of `tl` as methods."""


class tensor_descriptor:
    """A strided array that is read and written in blocks, with `.load(offsets)` and `.store(offsets, value)`."""


Tile = Any
"""A `tensor`, or a number where one is expected."""


def outside_kernel() -> KernelError:
    """The compiler knows the language's functions by name, so their Python bodies run only by mistake."""
    return kernel_error("outside-kernel", "the functions of tilework.language work only inside a @jit function")
