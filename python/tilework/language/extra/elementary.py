"""libdevice's elementary functions. All but the common ones compute in fp64."""

import math

import tilework.language as tl
from tilework.language.extra.bits import (
    _double,
    _like,
    _power_of_two,
    _single,
    add_rn,
    copysign,
    finitef,
    isinf,
    ldexp,
    logb,
    rint,
    signbit,
    trunc,
)
from tilework.language.tensors import Tile, helper


@helper
def expm1(x: Tile) -> Tile:
    """`exp(x) - 1`, also where that is tiny."""
    v = _single(x)
    grown = tl.exp(v)
    # The quotient undoes the rounding of `grown`, so the difference must not fuse with the product that ends `exp`.
    growth = add_rn(grown, _like(tl.to_tensor(-1), grown))
    small = tl.where(grown == 1, v, growth * tl.div_rn(v, tl.log(grown)))
    return _like(tl.where(tl.abs(v) < 1, small, growth), x)


@helper
def log1p(x: Tile) -> Tile:
    """`log(1 + x)`, also where `x` is tiny."""
    v = _single(x)
    total = 1 + v
    rounded_off = (v - (total - 1)) / tl.maximum(total, 2.0**-100)
    return _like(tl.where((total == 1) | (v == float("inf")), v, tl.log(total) + rounded_off), x)


@helper
def log10(x: Tile) -> Tile:
    """The logarithm to base 10."""
    wide = _double(x)
    rough = tl.log2(wide) * math.log10(2)
    nearest = rint(rough)
    return _like(tl.where(exp10(nearest) == wide, nearest, rough), x)


@helper
def exp10(x: Tile) -> Tile:
    """10 to the power `x`."""
    return _like(pow(_like(tl.to_tensor(10), _single(x)), x), x)


@helper
def pow(x: Tile, y: Tile) -> Tile:
    """`x` to the power `y`, which may be an integer."""
    if isinstance(y, int | float) and y in (2, 3):
        single = _single(x)
        return _like(single * single * single if y == 3 else single * single, x)
    base, power = tl.broadcast(_double(x), tl.cast(y, tl.float64))
    size = (
        _positive_power(tl.abs(base), power)
        if _single(x).dtype == tl.float64
        else tl.exp2(power * tl.log2(tl.abs(base)))
    )
    size = tl.where((power == 0) | (tl.abs(base) == 1) & ((base == 1) | (power == power)), 1.0, size)
    is_whole = tl.floor(power) == power
    is_odd = is_whole & (tl.floor(power * 0.5) != power * 0.5)
    signed = tl.where(is_odd, copysign(size, base), size)
    return _like(tl.where((base < 0) & finitef(base) & ~is_whole, float("nan"), signed), x)


@helper
def _positive_power(base: Tile, power: Tile) -> Tile:
    # Only the fraction of the power goes through a logarithm, and of the base only its mantissa.
    whole = trunc(power)
    exponent = tl.where(finitef(logb(base)), logb(base), 0.0)
    scaled = (power - whole) * exponent
    rest = tl.fma(power - whole, exponent, -rint(scaled)) + (power - whole) * tl.log2(ldexp(base, -exponent))
    product = tl.full(base.shape, 1.0, tl.float64)
    square = base
    for bit in tl.static_range(6):
        product = tl.where(tl.abs(whole).to(tl.int32) >> bit & 1, product * square, product)
        square *= square
    exact = ldexp(tl.exp2(rest), rint(scaled)) * tl.where(whole < 0, 1 / product, product)
    is_usable = (tl.abs(power) < 64) & (product > 1e-300) & (product < 1e300) & (base > 0) & finitef(base)
    return tl.where(is_usable, exact, tl.exp2(power * tl.log2(base)))


@helper
def cbrt(x: Tile) -> Tile:
    """The cube root."""
    size = tl.abs(_double(x))
    root = tl.exp2(tl.log2(size) * (1 / 3))
    refined = root + (size / (root * root) - root) * (1 / 3)
    return _like(copysign(tl.where(finitef(refined), refined, size), x), x)


@helper
def rcbrt(x: Tile) -> Tile:
    """`1 / cbrt(x)`."""
    return _like(1 / cbrt(_double(x)), x)


@helper
def hypot(x: Tile, y: Tile) -> Tile:
    """`sqrt(x * x + y * y)`, with no overflow on the way."""
    a, b = tl.abs(_double(x)), tl.abs(_double(y))
    larger = tl.maximum(a, b)
    shift = tl.where(larger > 2.0**500, -600, tl.where(larger < 2.0**-500, 600, 0))
    a, b = a * _power_of_two(shift), b * _power_of_two(shift)
    return _like(tl.where(isinf(larger), larger, tl.sqrt_rn(a * a + b * b) * _power_of_two(-shift)), x)


@helper
def rhypot(x: Tile, y: Tile) -> Tile:
    """`1 / hypot(x, y)`."""
    return _like(1 / hypot(_double(x), y), x)


@helper
def norm3d(x: Tile, y: Tile, z: Tile) -> Tile:
    """The length of a vector."""
    return _like(hypot(hypot(_double(x), y), z), x)


@helper
def rnorm3d(x: Tile, y: Tile, z: Tile) -> Tile:
    """`1 / norm3d(x, y, z)`."""
    return _like(1 / norm3d(_double(x), y, z), x)


@helper
def norm4d(x: Tile, y: Tile, z: Tile, w: Tile) -> Tile:
    """The length of a vector."""
    return _like(hypot(norm3d(_double(x), y, z), w), x)


@helper
def rnorm4d(x: Tile, y: Tile, z: Tile, w: Tile) -> Tile:
    """`1 / norm4d(x, y, z, w)`."""
    return _like(1 / norm4d(_double(x), y, z, w), x)


@helper
def tan(x: Tile) -> Tile:
    """The tangent of an angle in radians."""
    return _like(tl.div_rn(tl.sin(_single(x)), tl.cos(_single(x))), x)


@helper
def _half_turns(x: Tile) -> Tile:
    """The whole number nearest to `x`, as the sign that it gives a sine or cosine, and what is left."""
    wide = _double(x)
    whole = rint(wide)
    return tl.where(tl.floor(whole * 0.5) == whole * 0.5, 1.0, -1.0), wide - whole


@helper
def sinpi(x: Tile) -> Tile:
    """`sin(pi * x)`."""
    sign, rest = _half_turns(x)
    return _like(tl.where(rest == 0, _double(x) * 0, sign * tl.sin(rest * math.pi)), x)


@helper
def cospi(x: Tile) -> Tile:
    """`cos(pi * x)`."""
    sign, rest = _half_turns(x)
    return _like(sign * tl.sin((0.5 - tl.abs(rest)) * math.pi) + 0.0, x)


@helper
def atan2(y: Tile, x: Tile) -> Tile:
    """The angle of the point (x, y)."""
    up, across = tl.abs(_double(y)), tl.abs(_double(x))
    slope = tl.where(up == across, tl.where(up == 0, 0.0, 1.0), tl.where(up < across, up / across, across / up))
    # Halving the angle twice makes its series short.
    small = slope / (1 + tl.sqrt_rn(1 + slope * slope))
    small /= 1 + tl.sqrt_rn(1 + small * small)
    series = tl.zeros_like(small)
    for k in tl.static_range(11, -1, -1):
        series = 1 / (2 * k + 1) - small * small * series
    angle = tl.where(slope < 2.0**-30, slope, 4 * small * series)
    angle = tl.where(up > across, math.pi / 2 - angle, angle)
    return _like(copysign(tl.where(signbit(x), math.pi - angle, angle), y), y)


@helper
def atan(x: Tile) -> Tile:
    """The inverse of `tan`."""
    return atan2(x, 1.0)


@helper
def asin(x: Tile) -> Tile:
    """The inverse of `sin`."""
    wide = _double(x)
    return atan2(x, tl.sqrt_rn((1 - wide) * (1 + wide)))


@helper
def acos(x: Tile) -> Tile:
    """The inverse of `cos`."""
    wide = _double(x)
    return _like(atan2(tl.sqrt_rn((1 - wide) * (1 + wide)), wide), x)


@helper
def cosh(x: Tile) -> Tile:
    """The hyperbolic cosine."""
    root = tl.exp(0.5 * tl.abs(_double(x)))
    return _like(0.5 * root * root + 0.5 / (root * root), x)


@helper
def sinh(x: Tile) -> Tile:
    """The hyperbolic sine."""
    size = tl.abs(_double(x))
    grown = expm1(size)
    return _like(copysign(tl.where(size < 20, 0.5 * (grown + grown / (grown + 1)), cosh(size)), x), x)


@helper
def asinh(x: Tile) -> Tile:
    """The inverse of `sinh`."""
    size = tl.abs(_double(x))
    usual = log1p(size + size * size / (1 + tl.sqrt_rn(1 + size * size)))
    return _like(copysign(tl.where(size > 2.0**30, tl.log(size) + math.log(2), usual), x), x)


@helper
def acosh(x: Tile) -> Tile:
    """The inverse of `cosh`."""
    wide = _double(x)
    usual = log1p(wide - 1 + tl.sqrt_rn(wide - 1) * tl.sqrt_rn(wide + 1))
    return _like(tl.where(wide > 2.0**30, tl.log(wide) + math.log(2), usual), x)


@helper
def atanh(x: Tile) -> Tile:
    """The inverse of `tanh`."""
    size = tl.abs(_double(x))
    return _like(copysign(0.5 * log1p(2 * size / (1 - size)), x), x)


@helper
def rsqrt_rn(x: Tile) -> Tile:
    """`1 / sqrt(x)`, correctly rounded for fp32."""
    return _like(1 / tl.sqrt_rn(_double(x)), x)


fast_tanf, fast_exp10f, fast_log10f, fast_powf = tan, exp10, log10, pow
