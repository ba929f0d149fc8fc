"""Elementwise functions of floats. Narrow floats are computed in fp32 and rounded back."""

from __future__ import annotations

from tilework.language.tensors import Tile, outside_kernel


def abs(x: Tile) -> Tile:
    """The absolute value, of integers too."""
    raise outside_kernel()


def fma(x: Tile, y: Tile, z: Tile) -> Tile:
    """`x * y + z`, rounded once."""
    raise outside_kernel()


def fdiv(x: Tile, y: Tile, ieee_rounding: bool = False) -> Tile:
    """`x / y`, to two units in the last place unless `ieee_rounding` is set."""
    raise outside_kernel()


def div_rn(x: Tile, y: Tile) -> Tile:
    """`x / y`, correctly rounded."""
    raise outside_kernel()


def umulhi(x: Tile, y: Tile) -> Tile:
    """The high half of the unsigned product of two integers of 32 or 64 bits."""
    raise outside_kernel()


def sqrt(x: Tile) -> Tile:
    """A fast square root."""
    raise outside_kernel()


def sqrt_rn(x: Tile) -> Tile:
    """The correctly rounded square root."""
    raise outside_kernel()


def rsqrt(x: Tile) -> Tile:
    """`1 / sqrt(x)`."""
    raise outside_kernel()


def exp(x: Tile) -> Tile:
    """e to the power `x`."""
    raise outside_kernel()


def exp2(x: Tile) -> Tile:
    """2 to the power `x`."""
    raise outside_kernel()


def log(x: Tile) -> Tile:
    """The natural logarithm."""
    raise outside_kernel()


def log2(x: Tile) -> Tile:
    """The logarithm to base 2."""
    raise outside_kernel()


def sin(x: Tile) -> Tile:
    """The sine of an angle in radians."""
    raise outside_kernel()


def cos(x: Tile) -> Tile:
    """The cosine of an angle in radians."""
    raise outside_kernel()


def tanh(x: Tile) -> Tile:
    """The hyperbolic tangent."""
    raise outside_kernel()


def erf(x: Tile) -> Tile:
    """The error function."""
    raise outside_kernel()


def floor(x: Tile) -> Tile:
    """Rounds down to a whole number."""
    raise outside_kernel()


def ceil(x: Tile) -> Tile:
    """Rounds up to a whole number."""
    raise outside_kernel()
