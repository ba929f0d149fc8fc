"""Elementwise functions of floats. Narrow floats are computed in fp32 and rounded back."""

from __future__ import annotations

from tilework.language.tensors import Tile, native


@native
def abs(x: Tile) -> Tile:
    """The absolute value, of integers too."""


@native
def fma(x: Tile, y: Tile, z: Tile) -> Tile:
    """`x * y + z`, rounded once."""


@native
def fdiv(x: Tile, y: Tile, ieee_rounding: bool = False) -> Tile:
    """`x / y`, to two units in the last place unless `ieee_rounding` is set."""


@native
def div_rn(x: Tile, y: Tile) -> Tile:
    """`x / y`, correctly rounded."""


@native
def umulhi(x: Tile, y: Tile) -> Tile:
    """The high half of the unsigned product of two integers of 32 or 64 bits."""


@native
def sqrt(x: Tile) -> Tile:
    """A fast square root."""


@native
def sqrt_rn(x: Tile) -> Tile:
    """The correctly rounded square root."""


@native
def rsqrt(x: Tile) -> Tile:
    """`1 / sqrt(x)`."""


@native
def exp(x: Tile) -> Tile:
    """e to the power `x`."""


@native
def exp2(x: Tile) -> Tile:
    """2 to the power `x`."""


@native
def log(x: Tile) -> Tile:
    """The natural logarithm."""


@native
def log2(x: Tile) -> Tile:
    """The logarithm to base 2."""


@native
def sin(x: Tile) -> Tile:
    """The sine of an angle in radians."""


@native
def cos(x: Tile) -> Tile:
    """The cosine of an angle in radians."""


@native
def tanh(x: Tile) -> Tile:
    """The hyperbolic tangent."""


@native
def erf(x: Tile) -> Tile:
    """The error function."""


@native
def floor(x: Tile) -> Tile:
    """Rounds down to a whole number."""


@native
def ceil(x: Tile) -> Tile:
    """Rounds up to a whole number."""
