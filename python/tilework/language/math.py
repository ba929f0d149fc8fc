"""Elementwise functions of floats. Narrow floats are computed in fp32 and rounded back."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tilework.language.tensors import Tile, native

if TYPE_CHECKING:
    from tilework.language.values import tensor


@native
def abs(x: Tile) -> tensor:
    """The absolute value, of integers too."""


@native
def fma(x: Tile, y: Tile, z: Tile) -> tensor:
    """`x * y + z`, rounded once."""


@native
def fdiv(x: Tile, y: Tile, ieee_rounding: bool = False) -> tensor:
    """`x / y`, to two units in the last place unless `ieee_rounding` is set."""


@native
def div_rn(x: Tile, y: Tile) -> tensor:
    """`x / y`, correctly rounded."""


@native
def umulhi(x: Tile, y: Tile) -> tensor:
    """The high half of the unsigned product of two integers of 32 or 64 bits."""


@native
def sqrt(x: Tile) -> tensor:
    """A fast square root."""


@native
def sqrt_rn(x: Tile) -> tensor:
    """The correctly rounded square root."""


@native
def rsqrt(x: Tile) -> tensor:
    """`1 / sqrt(x)`."""


@native
def exp(x: Tile) -> tensor:
    """e to the power `x`."""


@native
def exp2(x: Tile) -> tensor:
    """2 to the power `x`."""


@native
def log(x: Tile) -> tensor:
    """The natural logarithm."""


@native
def log2(x: Tile) -> tensor:
    """The logarithm to base 2."""


@native
def sin(x: Tile) -> tensor:
    """The sine of an angle in radians."""


@native
def cos(x: Tile) -> tensor:
    """The cosine of an angle in radians."""


@native
def tanh(x: Tile) -> tensor:
    """The hyperbolic tangent."""


@native
def erf(x: Tile) -> tensor:
    """The error function."""


@native
def floor(x: Tile) -> tensor:
    """Rounds down to a whole number."""


@native
def ceil(x: Tile) -> tensor:
    """Rounds up to a whole number."""
