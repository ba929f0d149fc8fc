"""The part of libdevice that is exact: bits, classes of numbers, rounding and conversions."""

from typing import Any

import tilework.language as tl
from tilework.language.tensors import Tile, helper


@helper
def _bits(x: Tile) -> Tile:
    return tl.cast(x, tl.get_int_dtype(tl.to_tensor(x).dtype.primitive_bitwidth, True), bitcast=True)


@helper
def _single(x: Tile) -> Tile:
    """Narrow floats become fp32."""
    x = tl.to_tensor(x)
    tl.static_assert(x.dtype.is_floating(), f"this function takes floats, not {x.dtype}")
    return x if x.dtype == tl.float64 else x.to(tl.float32)


@helper
def _double(x: Tile) -> Tile:
    return _single(x).to(tl.float64)


@helper
def _like(result: Tile, x: Tile) -> Tile:
    return result.to(tl.to_tensor(x).dtype)


@helper
def _unary(instruction: Tile, x: Tile) -> Tile:
    """One instruction on 32 or 64 bits, whose name has {0} for the width."""
    if tl.to_tensor(x).dtype.primitive_bitwidth == 64:
        return tl.inline_asm_elementwise(instruction.format(64) + " $0, $1;", "=l,l", [x], x.dtype, True, 1)
    return tl.inline_asm_elementwise(instruction.format(32) + " $0, $1;", "=r,r", [x], tl.to_tensor(x).dtype, True, 1)


@helper
def _count(instruction: Tile, x: Tile) -> Tile:
    if tl.to_tensor(x).dtype.primitive_bitwidth == 64:
        return tl.inline_asm_elementwise(instruction + ".b64 $0, $1;", "=r,l", [x], tl.int32, True, 1)
    return tl.inline_asm_elementwise(instruction + ".b32 $0, $1;", "=r,r", [tl.cast(x, tl.int32)], tl.int32, True, 1)


@helper
def popc(x: Tile) -> Tile:
    """The number of bits that are set."""
    return _count("popc", x)


@helper
def clz(x: Tile) -> Tile:
    """The number of zeros before the highest bit that is set."""
    return _count("clz", x)


@helper
def ffs(x: Tile) -> Tile:
    """The position of the lowest bit that is set, counted from 1; 0 for 0."""
    return tl.where(x == 0, 0, popc(x ^ (x - 1)))


@helper
def brev(x: Tile) -> Tile:
    """The bits in reverse order."""
    return _unary("brev.b{0}", x)


@helper
def byte_perm(x: Tile, y: Tile, selector: Tile) -> Tile:
    """Four of the eight bytes of `x` and `y`, each chosen by a hexadecimal digit."""
    return tl.inline_asm_elementwise(
        "prmt.b32 $0, $1, $2, $3;", "=r,r,r,r", [x, y, selector & 0x7777], tl.int32, True, 1
    )


@helper
def mulhi(x: Tile, y: Tile) -> Tile:
    """The high half of the product."""
    high = tl.umulhi(x, y)
    return high - tl.where(x < 0, y, 0) - tl.where(y < 0, x, 0) if high.dtype.is_int_signed() else high


@helper
def mul24(x: Tile, y: Tile) -> Tile:
    """The product of the low 24 bits."""
    return (x << 8 >> 8) * (y << 8 >> 8)


@helper
def sad(x: Tile, y: Tile, z: Tile) -> Tile:
    """`abs(x - y) + z`."""
    return _like(tl.maximum(x, y) - tl.minimum(x, y) + z, x)


@helper
def hadd(x: Tile, y: Tile) -> Tile:
    """The mean, rounded down, with no overflow."""
    return (x & y) + ((x ^ y) >> 1)


@helper
def rhadd(x: Tile, y: Tile) -> Tile:
    """The mean, rounded up, with no overflow."""
    return (x | y) - ((x ^ y) >> 1)


@helper
def isnan(x: Tile) -> Tile:
    """Whether it is NaN."""
    return x != x


@helper
def isinf(x: Tile) -> Tile:
    """Whether it is infinite."""
    return tl.abs(x) == float("inf")


@helper
def finitef(x: Tile) -> Tile:
    """Whether it is neither infinite nor NaN."""
    return tl.abs(x) < float("inf")


isfinited = finitef


@helper
def signbit(x: Tile) -> Tile:
    """1 if the sign is negative, also that of a zero, and else 0."""
    return (_bits(x) < 0).to(tl.int32)


@helper
def copysign(x: Tile, y: Tile) -> Tile:
    """`x` with the sign of `y`."""
    return tl.where(_bits(y) < 0, -tl.abs(x), tl.abs(x))


@helper
def nextafter(x: Tile, y: Tile) -> Tile:
    """The neighbour of `x` on the side of `y`."""
    bits = _bits(x)
    step = tl.where(
        x == 0, _bits(copysign(_like(tl.to_tensor(0), x), y)) | 1, tl.where((x < y) == (x > 0), bits + 1, bits - 1)
    )
    moved = tl.where(x == y, _like(tl.to_tensor(y), x), step.to(tl.to_tensor(x).dtype, bitcast=True))
    return tl.where(isnan(x) | isnan(y), float("nan"), moved)


@helper
def _power_of_two(exponent: Tile) -> Tile:
    return ((exponent + 1023).to(tl.int64) << 52).to(tl.float64, bitcast=True)


@helper
def ldexp(x: Tile, exponent: Tile) -> Tile:
    """`x * 2 ** exponent`."""
    # Only the last factor can make the product subnormal, so it is rounded once.
    total = tl.clamp(exponent, -2200, 2200).to(tl.int32)
    last = tl.clamp(total, -1022, 1022)
    middle = tl.clamp(total - last, -1022, 1022)
    return _like(_double(x) * _power_of_two(total - last - middle) * _power_of_two(middle) * _power_of_two(last), x)


scalbn = ldexp


@helper
def logb(x: Tile) -> Tile:
    """The exponent in base 2, as a float."""
    size = tl.abs(_double(x))
    is_tiny = size < 1.0
    exponent = (_bits(tl.where(is_tiny, size * 2.0**64, size)) >> 52) - tl.where(is_tiny, 1087, 1023)
    return _like(tl.where(size == 0, float("-inf"), tl.where(finitef(size), exponent.to(tl.float64), size)), x)


@helper
def ilogb(x: Tile) -> Tile:
    """The exponent in base 2; the least int32 for zero and NaN, and the greatest for an infinity."""
    return tl.where(isnan(x), -(2**31), logb(_single(x)).to(tl.int32))


@helper
def trunc(x: Tile) -> Tile:
    """Rounds toward zero."""
    return copysign(tl.floor(tl.abs(x)), x)


@helper
def rint(x: Tile) -> Tile:
    """Rounds to the nearest whole number, and halves to an even one."""
    return _like(_unary("cvt.rni.f{0}.f{0}", _single(x)), x)


nearbyint = rint


@helper
def round(x: Tile) -> Tile:
    """Rounds to the nearest whole number, and halves away from zero."""
    whole = tl.floor(tl.abs(x))
    return copysign(tl.where(tl.abs(x) - whole >= 0.5, whole + 1, whole), x)


@helper
def llrint(x: Tile) -> Tile:
    """`rint` as an int64."""
    return rint(x).to(tl.int64)


@helper
def llround(x: Tile) -> Tile:
    """`round` as an int64."""
    return round(x).to(tl.int64)


@helper
def saturatef(x: Tile) -> Tile:
    """Limits to the range from 0 to 1; NaN gives 0."""
    return _like(tl.clamp(x, 0.0, 1.0), x)


@helper
def fdim(x: Tile, y: Tile) -> Tile:
    """`x - y` if that is positive, and else 0."""
    return tl.where(x <= y, 0.0, x - y)


@helper
def fmod(x: Tile, y: Tile) -> Tile:
    """The remainder that has the sign of `x`."""
    return tl.to_tensor(x) % y


@helper
def remainder(x: Tile, y: Tile) -> Tile:
    """`x` less the nearest multiple of `y`, or the even one of two."""
    size = tl.abs(y)
    rest = tl.abs(x) % (2 * size)
    over = rest - size
    rest = tl.where(rest <= size - rest, rest, tl.where(over < size - over, over, over - size))
    return tl.where(_bits(x) < 0, -rest, rest)


@helper
def add_rn(x: Tile, y: Tile) -> Tile:
    """`x + y`, never fused with a multiplication."""
    return tl.fma(x, _like(tl.to_tensor(1), x), y)


@helper
def sub_rn(x: Tile, y: Tile) -> Tile:
    """`x - y`, never fused with a multiplication."""
    return add_rn(x, -y)


@helper
def mul_rn(x: Tile, y: Tile) -> Tile:
    """`x * y`, never fused with an addition."""
    return tl.fma(x, y, _like(tl.to_tensor(-0.0), x))


@helper
def rcp_rn(x: Tile) -> Tile:
    """`1 / x`, correctly rounded."""
    return tl.div_rn(_like(tl.to_tensor(1), x), x)


@helper
def fast_dividef(x: Tile, y: Tile) -> Tile:
    """`x / y`, to two units in the last place."""
    return tl.to_tensor(x) / y


@helper
def hiloint2double(high: Tile, low: Tile) -> Tile:
    """The fp64 with these two halves."""
    return (tl.cast(high, tl.int64) << 32 | tl.cast(low, tl.uint32).to(tl.int64)).to(tl.float64, bitcast=True)


@helper
def double2hiint(x: Tile) -> Tile:
    """The upper 32 bits."""
    return (_bits(x) >> 32).to(tl.int32)


@helper
def double2loint(x: Tile) -> Tile:
    """The lower 32 bits."""
    return _bits(x).to(tl.int32)


@helper
def rcp64h(x: Tile) -> Tile:
    """A rough `1 / x`: of both it and the result only the upper 32 bits count, and denormals are zeros."""
    return _upper_half(1 / _upper_half(_double(x)))


@helper
def _upper_half(x: Tile) -> Tile:
    kept = tl.where(tl.abs(x) < 2.0**-1022, -(2**63), -(2**32))
    return tl.where(isnan(x), x, (_bits(x) & kept).to(tl.float64, bitcast=True))


def _conversion(dtype: tl.dtype, rounding: Any = None, bitcast: bool = False) -> Any:
    @helper
    def convert(x: Tile) -> Tile:
        """Converts to the type and with the rounding that its name says; "as" keeps the bits."""
        return tl.cast(x if rounding is None else rounding(x), dtype, bitcast=bitcast)

    return convert


int_as_float = uint_as_float = _conversion(tl.float32, bitcast=True)
float_as_int = _conversion(tl.int32, bitcast=True)
float_as_uint = _conversion(tl.uint32, bitcast=True)
longlong_as_double = _conversion(tl.float64, bitcast=True)
double_as_longlong = _conversion(tl.int64, bitcast=True)
int2float_rn = uint2float_rn = ll2float_rn = ull2float_rn = double2float_rn = _conversion(tl.float32)
int2double_rn = uint2double_rn = ll2double_rn = ull2double_rn = _conversion(tl.float64)

# From `float2int_rn` to `double2ull_ru`.
for _name, _dtype in {"int": tl.int32, "uint": tl.uint32, "ll": tl.int64, "ull": tl.uint64}.items():
    for _mode, _rounding in {"rn": rint, "rz": None, "rd": tl.floor, "ru": tl.ceil}.items():
        globals()[f"float2{_name}_{_mode}"] = globals()[f"double2{_name}_{_mode}"] = _conversion(_dtype, _rounding)
