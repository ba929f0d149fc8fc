"""Functions of each element. Integers become float32, and 16-bit floats are computed in it."""

import builtins
import math
from typing import Any

import tilework.language as tl
from tilework.cutile.arithmetic import (
    Function,
    flushed,
    folding,
    libdevice,
    named,
    narrowed,
    operands,
    rounded,
    rounding,
    widened,
)
from tilework.cutile.conversions import DIRECTED, astype
from tilework.cutile.dtypes import bool_, float32
from tilework.cutile.errors import refuse
from tilework.cutile.modes import RoundingMode
from tilework.cutile.tiles import Operand, Tile, arithmetic_tile
from tilework.language.target_info import is_cuda


def _floats(x: Any, name: str) -> Tile:
    tile = arithmetic_tile(x, name)
    return tile if tile.dtype.is_float else astype(tile, float32)


def _apply(name: str, x: Tile) -> Tile:
    return narrowed((getattr(tl.math, name, None) or libdevice(name))(widened(x)), x.dtype)


def _plain(name: str, description: str) -> Function:
    def function(x: Operand, /) -> Tile:
        return _apply(name, _floats(x, name))

    return folding(getattr(math, name))(named(function, name, description))


def _approximable(name: str, description: str) -> Function:
    def function(x: Operand, /, *, rounding_mode: RoundingMode | None = None) -> Tile:
        x = _floats(x, name)
        rounding(rounding_mode, x.dtype, RoundingMode.FULL, RoundingMode.APPROX)
        return _apply(name, x)

    return folding(getattr(math, name))(named(function, name, description))


def _to_whole(name: str, description: str) -> Function:
    def function(x: Operand, /) -> Tile:
        x = arithmetic_tile(x, name)
        return _apply(name, x) if x.dtype.is_float else x

    return folding(getattr(math, name))(named(function, name, description))


log, log2 = _plain("log", "The natural logarithm."), _plain("log2", "The logarithm to base 2.")
sin, cos, tan = _plain("sin", "The sine."), _plain("cos", "The cosine."), _plain("tan", "The tangent.")
sinh, cosh = _plain("sinh", "The hyperbolic sine."), _plain("cosh", "The hyperbolic cosine.")
exp, tanh = _approximable("exp", "e to the power `x`."), _approximable("tanh", "The hyperbolic tangent.")
floor, ceil = _to_whole("floor", "Rounds down."), _to_whole("ceil", "Rounds up.")


@folding(lambda x: 2**x)
def exp2(x: Operand, /, *, flush_to_zero: bool = False) -> Tile:
    """2 to the power `x`."""
    result = _apply("exp2", _floats(x, "exp2"))
    # A GPU's instruction has flushed already.
    return result if is_cuda() and result.dtype is float32 else flushed(result, flush_to_zero)


@folding(math.sqrt)
def sqrt(x: Operand, /, *, rounding_mode: RoundingMode | None = None, flush_to_zero: bool = False) -> Tile:
    """The square root, correctly rounded unless the mode is `APPROX`."""
    x = _floats(x, "sqrt")
    mode = rounding(rounding_mode, x.dtype, RoundingMode.RN, RoundingMode.APPROX, *DIRECTED)
    root = tl.sqrt if mode is RoundingMode.APPROX else tl.sqrt_rn
    return rounded("sqrt", lambda tile: root(widened(tile)), (x,), mode, flush_to_zero)


@folding(lambda x: 1 / math.sqrt(x) if x else math.copysign(math.inf, x))
def rsqrt(x: Operand, /, *, flush_to_zero: bool = False) -> Tile:
    """1 over the square root."""
    return _apply("rsqrt", flushed(_floats(x, "rsqrt"), flush_to_zero))


@folding(math.atan2)
def atan2(x1: Operand, x2: Operand, /) -> Tile:
    """The angle of the point (`x2`, `x1`)."""
    x1, x2 = operands("atan2", x1, x2, as_floats=True)
    return narrowed(libdevice("atan2")(widened(x1), widened(x2)), x1.dtype)


@folding(builtins.abs)
def abs(x: Operand, /) -> Tile:
    """The magnitude."""
    x = arithmetic_tile(x, "abs")
    return Tile(tl.abs(x._native), x.dtype)


@folding(math.isnan)
def isnan(x: Operand, /) -> Tile:
    """Whether a float is NaN."""
    x = arithmetic_tile(x, "isnan")
    if not x.dtype.is_float:
        refuse("type-mismatch", f"isnan takes floats, not {x.dtype}")
    return Tile(x._native != x._native, bool_)
