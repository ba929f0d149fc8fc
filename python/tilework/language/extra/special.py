"""libdevice's error, gamma and Bessel functions, all computed in fp64."""

import math

import tilework.language as tl
from tilework.language.extra.bits import _double, _like, _single, copysign, isinf, rint
from tilework.language.extra.elementary import sinpi
from tilework.language.tensors import Tile, helper

_ROOT_PI = math.sqrt(math.pi)
_EULER = 0.5772156649015329


@helper
def _gaussian(x: Tile, sign: Tile) -> Tile:
    """`exp(sign * x * x)`, without the error of the square."""
    square = x * x
    return tl.exp(sign * square) * (1 + sign * tl.where(square < 1000, tl.fma(x, x, -square), 0.0))


@helper
def _far_erfcx(wide: Tile, like: Tile) -> Tile:
    """From 1.5 on, by a continued fraction that is as long as the type of `like` needs."""
    step = 0.5 / (wide * wide)
    above = below = tl.full(wide.shape, 1.0, tl.float64)
    for k in range(96 if _single(like).dtype == tl.float64 else 32, 0, -1):
        above, below = above + k * step * below, above
    return (1 / _ROOT_PI) * (below / above) / wide


@helper
def erfcx(x: Tile) -> Tile:
    """`exp(x * x) * erfc(x)`, which does not underflow."""
    wide = _double(x)
    return _like(tl.where(wide < 1.5, _gaussian(wide, 1) * (1 - tl.erf(wide)), _far_erfcx(wide, x)), x)


@helper
def _erfc(wide: Tile, like: Tile) -> Tile:
    return tl.where(wide < 1.5, 1 - tl.erf(wide), _gaussian(wide, -1) * _far_erfcx(wide, like))


@helper
def erfc(x: Tile) -> Tile:
    """`1 - erf(x)`, also where that is tiny."""
    return _like(_erfc(_double(x), x), x)


@helper
def normcdf(x: Tile) -> Tile:
    """The standard normal distribution's mass below `x`."""
    return _like(0.5 * _erfc(_double(x) * -math.sqrt(0.5), x), x)


@helper
def _invert_erf(value: Tile, complement: Tile, like: Tile) -> Tile:
    """Takes both of `erf(x)` and `erfc(x)`, of which the smaller has the digits.

    Winitzki's approximation gives two or three of the result's, and each step of Newton's method doubles them.
    """
    logarithm = tl.log(complement)
    depth = -(logarithm + tl.log(1 + value))
    middle = 2 / (math.pi * 0.147) - 0.5 * depth
    root = tl.sqrt(tl.sqrt(middle * middle + depth * (1 / 0.147)) - middle)
    root = tl.where(value < 0.1, value * (_ROOT_PI / 2), root)
    for _ in range(4 if _single(like).dtype == tl.float64 else 2):
        scaled = _far_erfcx(root, like)
        central = (value - tl.erf(root)) * tl.exp(root * root)
        root += tl.where(root < 1.5, central, (tl.log(scaled) - root * root - logarithm) * scaled) * (_ROOT_PI / 2)
    return tl.where(complement == 0, float("inf"), root)


@helper
def erfinv(x: Tile) -> Tile:
    """The inverse of `erf`."""
    size = tl.abs(_double(x))
    return _like(copysign(_invert_erf(size, 1 - size, x), x), x)


@helper
def _erfcinv(wide: Tile, like: Tile) -> Tile:
    return copysign(_invert_erf(tl.abs(1 - wide), tl.where(wide > 1, 2 - wide, wide), like), 1 - wide)


@helper
def erfcinv(x: Tile) -> Tile:
    """The inverse of `erfc`."""
    return _like(_erfcinv(_double(x), x), x)


@helper
def normcdfinv(x: Tile) -> Tile:
    """The inverse of `normcdf`."""
    return _like(_erfcinv(2 * _double(x), x) * -math.sqrt(2), x)


@helper
def lgamma(x: Tile) -> Tile:
    """The logarithm of the gamma function's magnitude."""
    wide = _double(x)
    # Stirling's series needs a large argument, which the recurrence provides.
    large = tl.abs(wide)
    product = tl.full(wide.shape, 1.0, tl.float64)
    for _ in range(10):
        product, large = tl.where(large < 10, product * large, product), tl.where(large < 10, large + 1, large)
    series = tl.zeros_like(wide)
    for term in (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12):
        series = series / (large * large) + term
    positive = (large - 0.5) * (tl.log(large) - 1) + (math.log(2 * math.pi) - 1) / 2 + series / large - tl.log(product)
    reflected = math.log(math.pi) - tl.log(-wide) - tl.log(tl.abs(sinpi(wide))) - positive
    result = tl.where(wide < 0, reflected, tl.where((wide == 1) | (wide == 2), 0.0, positive))
    return _like(tl.where(isinf(wide), float("inf"), result), x)


@helper
def tgamma(x: Tile) -> Tile:
    """The gamma function."""
    wide = _double(x)
    size = tl.exp(lgamma(wide))
    is_whole = tl.floor(wide) == wide
    size = tl.where(is_whole & (wide < 16), rint(size), size)
    return _like(
        tl.where(wide > 0, size, tl.where(is_whole & (wide < 0), float("nan"), copysign(size, sinpi(wide)))), x
    )


@helper
def _power_series(x: Tile, order: Tile, sign: Tile) -> Tile:
    """The series of J for a `sign` of -1, or of I for 1; and the same with the weights that Y needs."""
    term = 0.5 * x if order else tl.full(x.shape, 1.0, tl.float64)
    weight = tl.full((), order, tl.float64)
    plain, weighted = term, term * weight
    for k in range(1, 48):
        term *= sign * 0.25 * x * x / (k * (k + order))
        weight += 1 / tl.cast(k, tl.float64) + 1 / tl.cast(k + order, tl.float64)
        plain, weighted = plain + term, weighted + term * weight
    return plain, weighted


@helper
def _hankel_series(x: Tile, order: Tile, sign: Tile) -> Tile:
    """The sums of the even and the odd terms of the expansion for large arguments."""
    term = tl.full(x.shape, 1.0, tl.float64)
    even, odd = term, tl.zeros_like(term)
    for k in range(1, 25, 2):
        term *= (4 * order - (2 * k - 1) * (2 * k - 1)) / (8 * k * x)
        odd += term
        term *= sign * (4 * order - (2 * k + 1) * (2 * k + 1)) / (8 * (k + 1) * x)
        even += term
    return even, odd


@helper
def _bessel(x: Tile, order: Tile) -> Tile:
    """J and Y, for an `x` that is not negative."""
    j, weighted = _power_series(x, order, -1)
    y = (2 * (tl.log(0.5 * x) + _EULER) * j - weighted - (2 / x if order else 0)) / math.pi
    even, odd = _hankel_series(x, order, -1)
    total, difference = tl.sin(x) + tl.cos(x), tl.sin(x) - tl.cos(x)
    cosine, sine = (difference, -total) if order else (total, difference)
    scale = tl.rsqrt(x) / _ROOT_PI
    j = tl.where(x < 13, j, tl.where(isinf(x), 0.0, scale * (even * cosine - odd * sine)))
    y = tl.where(x < 13, y, tl.where(isinf(x), 0.0, scale * (even * sine + odd * cosine)))
    return j, tl.where(x == 0, float("-inf"), y)


@helper
def _modified_bessel(x: Tile, order: Tile) -> Tile:
    even, odd = _hankel_series(x, order, 1)
    root = tl.exp(0.5 * x)
    large = tl.where(isinf(x), x, root * (even - odd) * tl.rsqrt(2 * math.pi * x) * root)
    return tl.where(x < 20, _power_series(x, order, 1)[0], large)


@helper
def j0(x: Tile) -> Tile:
    """The Bessel function of the first kind and order 0."""
    return _like(_bessel(tl.abs(_double(x)), 0)[0], x)


@helper
def j1(x: Tile) -> Tile:
    """The Bessel function of the first kind and order 1."""
    return _like(_bessel(tl.abs(_double(x)), 1)[0] * copysign(1.0, x), x)


@helper
def y0(x: Tile) -> Tile:
    """The Bessel function of the second kind and order 0."""
    return _like(_bessel(_double(x), 0)[1], x)


@helper
def y1(x: Tile) -> Tile:
    """The Bessel function of the second kind and order 1."""
    return _like(_bessel(_double(x), 1)[1], x)


@helper
def _raised(zeroth: Tile, first: Tile, x: Tile, order: Tile) -> Tile:
    """J or Y of that order by the recurrence, which for J is stable only while the order stays below `x`."""
    lower, current = zeroth, first
    for k in range(1, tl.max(order)):
        goes_on = (k < order) & ~isinf(current)
        lower, current = current, tl.where(goes_on, 2 * k / x * current - lower, current)
    return tl.where(order < 0, float("nan"), tl.where(order == 0, zeroth, current))


@helper
def jn(n: Tile, x: Tile) -> Tile:
    """The Bessel function of the first kind and order `n`; NaN for a negative order."""
    order, size = tl.broadcast(tl.cast(n, tl.int32), tl.abs(_double(x)))
    stable = tl.minimum(order, size.to(tl.int32))
    value = _raised(_bessel(size, 0)[0], _bessel(size, 1)[0], size, stable)
    # The remaining orders take the ratios of neighbours, from a continued fraction that starts well above them.
    highest = tl.max(tl.where(stable < order, order, 0))
    ratio = tl.zeros_like(size)
    for k in range(highest + 16 + tl.sqrt(40.0 * highest).to(tl.int32), 0, -1):
        ratio = size / (2 * k - size * ratio)
        value = tl.where((stable < k) & (k <= order), value * ratio, value)
    return _like(tl.where(order & 1, value * copysign(1.0, x), value), x)


@helper
def yn(n: Tile, x: Tile) -> Tile:
    """The Bessel function of the second kind and order `n`; NaN for a negative order."""
    order, wide = tl.broadcast(tl.cast(n, tl.int32), _double(x))
    return _like(_raised(_bessel(wide, 0)[1], _bessel(wide, 1)[1], wide, order), x)


@helper
def cyl_bessel_i0(x: Tile) -> Tile:
    """The modified Bessel function of the first kind and order 0."""
    return _like(_modified_bessel(tl.abs(_double(x)), 0), x)


@helper
def cyl_bessel_i1(x: Tile) -> Tile:
    """The modified Bessel function of the first kind and order 1."""
    return _like(copysign(_modified_bessel(tl.abs(_double(x)), 1), x), x)
