"""From one element type to another."""

import math
from typing import Any

import tilework.language as tl
from tilework.cutile import dtypes
from tilework.cutile.dtypes import Category, DType, as_dtype, bool_, tfloat32, uint8, unsigned_like
from tilework.cutile.errors import refuse
from tilework.cutile.modes import RoundingMode, one_of
from tilework.cutile.tiles import Operand, Tile, as_tile, operand

DIRECTED = RoundingMode.RZ, RoundingMode.RM, RoundingMode.RP
_TF32_STEP = 1 << 13


def _bits(native: Any) -> Any:
    return native.to(getattr(tl, f"int{native.dtype.primitive_bitwidth}"), bitcast=True)


def _grows(bits: Any, mode: RoundingMode) -> Any:
    """Whether an inexact result moves away from zero."""
    return False if mode is RoundingMode.RZ else bits < 0 if mode is RoundingMode.RM else bits >= 0


def _directed(wide: Any, to: tl.dtype, mode: RoundingMode) -> Any:
    nearest = wide.to(to)
    bits, size, wanted = _bits(nearest), tl.abs(nearest.to(wide.dtype)), tl.abs(wide)
    step = tl.where(_grows(bits, mode), (size < wanted).to(bits.dtype), -(size > wanted).to(bits.dtype))
    return (bits + step).to(to, bitcast=True)


def _to_tf32(native: Any, mode: RoundingMode) -> Any:
    if native.dtype == tl.float64:
        # A last bit that records any remainder keeps the second rounding from seeing a false tie.
        cut = _directed(native, tl.float32, RoundingMode.RZ)
        native = (_bits(cut) | (cut.to(tl.float64) != native).to(tl.int32)).to(tl.float32, bitcast=True)
    single = native.to(tl.float32)
    if native.dtype.is_floating() and native.dtype.primitive_bitwidth < 32:
        return single
    bits = _bits(single)
    if mode in DIRECTED:
        push: Any = tl.where(_grows(bits, mode), _TF32_STEP - 1, 0)
    else:
        push = _TF32_STEP // 2 if mode is RoundingMode.RA else (bits >> 13 & 1) + (_TF32_STEP // 2 - 1)
    return tl.where(single == single, ((bits + push) & -_TF32_STEP).to(tl.float32, bitcast=True), math.nan)


def astype(x: Operand, dtype: Any, /, *, rounding_mode: RoundingMode | None = None) -> Tile:
    """Converts. Floats round to the nearest, with ties to even, unless `rounding_mode` says otherwise."""
    to, x = as_dtype(dtype), operand(x)
    if not isinstance(x, Tile) and rounding_mode is None and to is not tfloat32:
        return Tile(tl.full((), x, to.native), to)
    x = as_tile(x)
    mode = one_of(rounding_mode or RoundingMode.RN, "rounding_mode", RoundingMode.RN, RoundingMode.RA, *DIRECTED)
    if rounding_mode is not None and not (x.dtype.is_float and to.is_float):
        refuse("invalid-cast", f"a rounding mode applies between floats, not from {x.dtype} to {to}")
    if x.dtype is to:
        return x
    if to is tfloat32:
        return Tile(_to_tf32(x._native, mode), to)
    if mode is RoundingMode.RN or to.bitwidth > x.dtype.bitwidth or x.dtype.native == to.native:
        return Tile(x._native.to(to.native), to)
    if mode is RoundingMode.RA or not to.is_arithmetic:
        refuse("invalid-cast", f"{x.dtype} cannot be rounded to {to} with {mode}")
    return Tile(_directed(x._native.to(tl.float32) if x.dtype.bitwidth < 32 else x._native, to.native, mode), to)


def implicitly(value: Any, dtype: DType, what: str) -> Tile:
    """Converts only where promotion would."""
    value = operand(value)
    if isinstance(value, Tile):
        fits = dtypes.find_common(value.dtype, dtype) is dtype
    elif dtype is bool_:
        fits = not isinstance(value, float) and value in (0, 1)
    else:
        fits = dtypes.beside_number(dtype, value) is dtype
    if not fits:
        refuse("type-mismatch", f"{what} is {value}, which does not become {dtype} by itself; use .astype()")
    return astype(value, dtype)


def unify(x: Any, y: Any, *, as_floats: bool = False) -> tuple[Tile, Tile]:
    """Both in their common type."""
    x, y = operand(x), operand(y)
    if isinstance(x, Tile) == isinstance(y, Tile):
        dtype = dtypes.common(as_tile(x).dtype, as_tile(y).dtype)
    else:
        tile, number = (x, y) if isinstance(x, Tile) else (y, x)
        dtype = dtypes.beside_number(tile.dtype, float(number) if as_floats else number)
    if as_floats and not dtype.is_float:
        dtype = dtypes.float32
    return astype(x, dtype), astype(y, dtype)


def _with_bits(dtype: DType) -> DType:
    if dtype.category == Category.BOOL:
        refuse("invalid-cast", "bool_ has no bits to reinterpret; use .astype()")
    return dtype


def bitcast(x: Operand, /, dtype: Any) -> Tile:
    """The same bits as another type of the same width."""
    x, to = as_tile(x), _with_bits(as_dtype(dtype))
    _with_bits(x.dtype)
    return Tile(x._native.to(to.native, bitcast=True), to)


def pack_to_bytes(x: Operand, /) -> Tile:
    """The bytes of all elements in one row, the least significant first."""
    x = as_tile(x)
    count, width = math.prod(x.shape), x.dtype.bitwidth // 8
    words = tl.reshape(bitcast(x, unsigned_like(x.dtype))._native, (count, 1))
    pieces = words >> (8 * tl.arange(0, width)).to(words.dtype)
    return Tile(tl.reshape(pieces.to(tl.uint8), (count * width,)))


def unpack_from_bytes(x: Tile, /, dtype: Any) -> Tile:
    """The reverse of `pack_to_bytes`."""
    x, to = as_tile(x), as_dtype(dtype)
    width, word = to.bitwidth // 8, unsigned_like(to).native
    if x.dtype is not uint8 or x.ndim != 1 or x.shape[0] % width:
        refuse("type-mismatch", f"{to} is unpacked from a row of uint8, {width} to an element, not from {x}")
    pieces = tl.reshape(x._native, (x.shape[0] // width, width)).to(word) << (8 * tl.arange(0, width)).to(word)
    return bitcast(Tile(tl.sum(pieces, 1).to(word)), to)
