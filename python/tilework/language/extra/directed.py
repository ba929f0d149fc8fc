"""libdevice's arithmetic and conversions that round toward zero (rz), up (ru) or down (rd).

Each computes the nearest fp64, finds on which side of that the exact result lies, and steps there if its mode asks for
it. An fp32 result is narrowed from that in the same way, since rounding twice in one direction equals rounding once.
"""

from typing import Any

import tilework.language as tl
from tilework.language.extra.bits import _bits, _double, _single, finitef, ldexp, logb, mul_rn
from tilework.language.tensors import Tile, helper


@helper
def _stepped(nearest: Tile, error: Tile, mode: Tile) -> Tile:
    """`error` has the sign of the exact result less `nearest`."""
    is_negative = _bits(nearest) < 0
    outward = tl.where(is_negative, error < 0, error > 0) & (False if mode == "rz" else is_negative == (mode == "rd"))
    inward = tl.where(is_negative, error > 0, error < 0) & (True if mode == "rz" else is_negative == (mode == "ru"))
    return (_bits(nearest) + tl.where(outward, 1, tl.where(inward, -1, 0))).to(nearest.dtype, bitcast=True)


@helper
def _narrowed(wide: Tile, mode: Tile) -> Tile:
    nearest = wide.to(tl.float32)
    return _stepped(nearest, wide - nearest.to(tl.float64), mode)


@helper
def _finished(nearest: Tile, error: Tile, like: Tile, mode: Tile) -> Tile:
    wide = _stepped(nearest, error, mode)
    return wide if _single(like).dtype == tl.float64 else _narrowed(wide, mode)


@helper
def _sign_of_fma(x: Tile, y: Tile, z: Tile) -> Tile:
    """A result too small for any float still leaves its sign on the zero, while an exact zero is positive both ways."""
    straight, negated = tl.fma(x, y, z), tl.fma(-x, y, -z)
    return tl.where(straight == straight, (_bits(negated) < 0).to(tl.int32) - (_bits(straight) < 0).to(tl.int32), 0)


@helper
def _error_of_sum(x: Tile, y: Tile) -> Tile:
    is_larger = tl.abs(x) > tl.abs(y)
    return tl.where(is_larger, y, x) - ((x + y) - tl.where(is_larger, x, y))


@helper
def _add(x: Tile, y: Tile, mode: Tile) -> Tile:
    a, b = _double(x), _double(y)
    # Rounding down, a sum that cancels is -0.
    nearest = -tl.fma(a, -1.0, -b) if mode == "rd" else a + b
    return _finished(nearest, _error_of_sum(a, b), x, mode)


@helper
def _sub(x: Tile, y: Tile, mode: Tile) -> Tile:
    return _add(x, -_single(y), mode)


@helper
def _mul(x: Tile, y: Tile, mode: Tile) -> Tile:
    a, b = _double(x), _double(y)
    nearest = mul_rn(a, b)
    return _finished(nearest, _sign_of_fma(a, b, -nearest), x, mode)


@helper
def _div(x: Tile, y: Tile, mode: Tile) -> Tile:
    a, b = _double(x), _double(y)
    nearest = tl.div_rn(a, b)
    return _finished(nearest, _sign_of_fma(-nearest, tl.abs(b), tl.where(b < 0, -a, a)), x, mode)


@helper
def _rcp(x: Tile, mode: Tile) -> Tile:
    return _div(tl.full((), 1, _single(x).dtype), x, mode)


@helper
def _sqrt(x: Tile, mode: Tile) -> Tile:
    a = _double(x)
    nearest = tl.sqrt_rn(a)
    return _finished(nearest, tl.where(a == 0, 0, _sign_of_fma(-nearest, nearest, a)), x, mode)


@helper
def _fma(x: Tile, y: Tile, z: Tile, mode: Tile) -> Tile:
    a, b, c = _double(x), _double(y), _double(z)
    nearest = -tl.fma(-a, b, -c) if mode == "rd" else tl.fma(a, b, c)
    # With the larger term scaled to about 1 no step underflows. A far smaller term counts only by its sign.
    of_a, of_b, of_c = logb(a), logb(b), tl.maximum(logb(c), -4000.0)
    largest = tl.maximum(of_a + of_b, of_c)
    u, v = ldexp(a, -of_a), ldexp(b, tl.maximum(of_a + of_b - largest, -200.0) - of_b)
    w = ldexp(c, tl.maximum(of_c - largest, -200.0) - of_c)
    high = mul_rn(u, v)
    low = tl.fma(u, v, -high)
    rounded = tl.fma(u, v, w)
    error = (high + (w + low) - rounded + _error_of_sum(high, w + low)) + _error_of_sum(w, low)
    # These differ if the result overflowed or underflowed.
    given = ldexp(nearest, -largest)
    error = tl.where(rounded == given, error, rounded - given)
    is_exact = (a == 0) | (b == 0) | ~(finitef(a) & finitef(b) & finitef(c))
    return _finished(nearest, tl.where(is_exact, 0.0, error), x, mode)


@helper
def _to_double(x: Tile, mode: Tile) -> Tile:
    whole = tl.cast(x, tl.int64 if tl.to_tensor(x).dtype.is_int_signed() else tl.uint64)
    return _add((whole >> 32 << 32).to(tl.float64), (whole & 0xFFFFFFFF).to(tl.float64), mode)


@helper
def _to_float(x: Tile, mode: Tile) -> Tile:
    return _narrowed(_double(x) if tl.to_tensor(x).dtype.is_floating() else _to_double(x, mode), mode)


def _in_modes(operation: Any, what: str, operands: int = 1) -> list[Any]:
    """The rz, ru and rd forms."""

    def bound(mode: str, direction: str) -> helper:
        def of_one(x: Tile) -> Tile:
            return operation(x, mode)

        def of_two(x: Tile, y: Tile) -> Tile:
            return operation(x, y, mode)

        def of_three(x: Tile, y: Tile, z: Tile) -> Tile:
            return operation(x, y, z, mode)

        function: Any = (of_one, of_two, of_three)[operands - 1]
        function.__doc__ = f"{what}, rounded {direction}."
        return helper(function)

    return [bound("rz", "toward zero"), bound("ru", "up"), bound("rd", "down")]


add_rz, add_ru, add_rd = _in_modes(_add, "`x + y`", 2)
sub_rz, sub_ru, sub_rd = _in_modes(_sub, "`x - y`", 2)
mul_rz, mul_ru, mul_rd = _in_modes(_mul, "`x * y`", 2)
div_rz, div_ru, div_rd = _in_modes(_div, "`x / y`", 2)
rcp_rz, rcp_ru, rcp_rd = _in_modes(_rcp, "`1 / x`")
sqrt_rz, sqrt_ru, sqrt_rd = _in_modes(_sqrt, "The square root")
fma_rz, fma_ru, fma_rd = _in_modes(_fma, "`x * y + z`", 3)
double2float_rz, double2float_ru, double2float_rd = _in_modes(_to_float, "As fp32")
int2float_rz, int2float_ru, int2float_rd = _in_modes(_to_float, "As fp32")
uint2float_rz, uint2float_ru, uint2float_rd = _in_modes(_to_float, "As fp32")
ll2float_rz, ll2float_ru, ll2float_rd = _in_modes(_to_float, "As fp32")
ull2float_rz, ull2float_ru, ull2float_rd = _in_modes(_to_float, "As fp32")
ll2double_rz, ll2double_ru, ll2double_rd = _in_modes(_to_double, "As fp64")
ull2double_rz, ull2double_ru, ull2double_rd = _in_modes(_to_double, "As fp64")
