"""Loops, hints and checks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from tilework.language.tensors import Tile, native

if TYPE_CHECKING:
    from tilework.language.values import tensor


@native
def range(
    arg1: Tile,
    arg2: Tile = None,
    step: Tile = None,
    num_stages: int | None = None,
    loop_unroll_factor: int | None = None,
    disallow_acc_multi_buffer: bool = False,
    flatten: bool = False,
    warp_specialize: bool = False,
    disable_licm: bool = False,
) -> Iterable[tensor]:
    """Python's `range` with a pipeline depth for this loop. The compiler decides the other options for itself."""


@native
def static_range(arg1: int, arg2: int | None = None, step: int | None = None) -> Iterable[int]:
    """A `range` that is unrolled, so that its counter is a constant."""


@native
def multiple_of(input: Tile, values: int | Sequence[int]) -> tensor:
    """Promises that each contiguous run along each axis starts at a multiple of `values`; bytes for pointers."""


@native
def max_contiguous(input: Tile, values: int | Sequence[int]) -> tensor:
    """Promises runs of that many consecutive numbers along each axis."""


@native
def max_constancy(input: Tile, values: int | Sequence[int]) -> tensor:
    """Promises runs of that many equal elements along each axis."""


@native
def assume(cond: Tile) -> None:
    """Promises that `cond` holds. The compiler is free to ignore it."""


@native
def static_assert(cond: bool, msg: str = "") -> None:
    """Stops compilation unless the constant `cond` holds."""


@native
def static_print(*values: Any, sep: str = " ", end: str = "\n", file: Any = None, flush: bool = False) -> None:
    """Prints constants, and the types of run-time values, while compiling."""


@native
def device_assert(cond: Tile, msg: str = "", mask: Tile = None) -> None:
    """In debug mode, stops the launch unless `cond` holds wherever `mask` does."""


@native
def device_print(prefix: str, *args: Tile, hex: bool = False) -> None:
    """Prints a line for each element at run time. Python's `print` in a kernel does the same."""


@native
def condition(arg1: Tile, disable_licm: bool = False) -> tensor:
    """The condition of a `while` loop. The compiler decides the option for itself."""
