"""Operators. Two numbers give a number, by Python's rules."""

import builtins
import math
import operator
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

import tilework.language as tl
from tilework.cutile.conversions import DIRECTED, astype, unify
from tilework.cutile.dtypes import Category, DType, bool_, float32, float64
from tilework.cutile.errors import refuse
from tilework.cutile.modes import RoundingMode, one_of
from tilework.cutile.tiles import Operand, Tile, arithmetic_tile, as_tile, flag, operand

Function = Callable[..., Any]
_SMALLEST_NORMAL = 2.0**-126
_SUFFIXES = {RoundingMode.RZ: "rz", RoundingMode.RM: "rd", RoundingMode.RP: "ru"}


def folding(on_numbers: Function) -> Callable[[Function], Function]:
    def decorate(on_tiles: Function) -> Function:
        @wraps(on_tiles)
        def apply(*operands: Any, **options: Any) -> Any:
            if len(operands) != on_tiles.__code__.co_argcount or not all(isinstance(x, int | float) for x in operands):
                return on_tiles(*operands, **options)
            try:
                return on_numbers(*operands)
            except ZeroDivisionError:
                refuse("division-by-zero", f"{on_tiles.__name__}{operands} divides by zero")
            except (ValueError, OverflowError):
                return on_tiles(*operands, **options)

        return apply

    return decorate


def libdevice(name: str) -> Any:
    return getattr(import_module("tilework.language.extra.libdevice"), name)


def widened(x: Tile) -> Any:
    return x._native.to(tl.float32) if x.dtype.is_float and x.dtype.bitwidth < 32 else x._native


def narrowed(native: Any, dtype: DType) -> Tile:
    return Tile(native.to(dtype.native), dtype)


def flushed(x: Tile, flush_to_zero: Any) -> Tile:
    if not flag(flush_to_zero, "flush_to_zero"):
        return x
    if x.dtype is not float32:
        refuse("type-mismatch", f"flush_to_zero is for float32, not {x.dtype}")
    return Tile(tl.where(tl.abs(x._native) < _SMALLEST_NORMAL, x._native * 0.0, x._native), float32)


def rounding(mode: Any, dtype: DType, *allowed: RoundingMode) -> RoundingMode:
    """The first that is allowed is the default."""
    if mode is None:
        return allowed[0]
    chosen = one_of(mode, "rounding_mode", *allowed)
    if not dtype.is_float or (chosen in (RoundingMode.APPROX, RoundingMode.FULL) and dtype is not float32):
        refuse("type-mismatch", f"{mode} does not apply to {dtype}")
    return chosen


def rounded(name: str, nearest: Function, tiles: tuple[Tile, ...], mode: RoundingMode, flush_to_zero: Any) -> Tile:
    """`name` is libdevice's for the operation, whose directed forms are used."""
    dtype = tiles[0].dtype
    tiles = tuple(flushed(tile, flush_to_zero) for tile in tiles)
    if mode in DIRECTED:
        result = astype(Tile(libdevice(f"{name}_{_SUFFIXES[mode]}")(*map(widened, tiles))), dtype, rounding_mode=mode)
    else:
        result = narrowed(nearest(*tiles), dtype)
    return flushed(result, flush_to_zero)


def operands(name: str, x: Any, y: Any, *, as_floats: bool = False) -> tuple[Tile, Tile]:
    x, y = unify(x, y, as_floats=as_floats)
    if arithmetic_tile(x, name).dtype is bool_:
        refuse("type-mismatch", f"{name} does not take two bool_ values; convert one with .astype()")
    return x, y


def _basic(name: str, symbol: str) -> Function:
    apply = getattr(operator, name)

    def function(x: Operand, y: Operand, /, *, rounding_mode: Any = None, flush_to_zero: bool = False) -> Tile:
        pair = operands(name, x, y)
        mode = rounding(rounding_mode, pair[0].dtype, RoundingMode.RN, *DIRECTED)
        return rounded(name, lambda a, b: apply(a._native, b._native), pair, mode, flush_to_zero)

    return folding(apply)(named(function, name, f"`x {symbol} y`."))


def named(function: Function, name: str, description: str) -> Function:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = description
    return function


add, sub, mul = _basic("add", "+"), _basic("sub", "-"), _basic("mul", "*")


@folding(operator.truediv)
def truediv(x: Operand, y: Operand, /, *, rounding_mode: Any = None, flush_to_zero: bool = False) -> Tile:
    """`x / y`, correctly rounded unless the mode is `APPROX` or `FULL`. Integers give float32."""
    x, y = operands("truediv", x, y, as_floats=True)
    mode = rounding(rounding_mode, x.dtype, RoundingMode.RN, RoundingMode.FULL, RoundingMode.APPROX, *DIRECTED)
    if mode is RoundingMode.APPROX:
        return Tile(tl.fdiv(x._native, y._native), float32)
    divide = tl.fdiv if mode is RoundingMode.FULL else tl.div_rn
    return rounded("div", lambda a, b: divide(widened(a), widened(b)), (x, y), mode, flush_to_zero)


def _remainder(x: Tile, y: Tile) -> tuple[Any, Any]:
    """That of a truncating division, and whether the exact quotient is negative and no whole number."""
    rest = x._native % y._native
    return rest, x.dtype.is_signed and (rest != 0) & ((rest < 0) ^ (y._native < 0))


@folding(operator.floordiv)
def floordiv(x: Operand, y: Operand, /) -> Tile:
    """`x // y`, which rounds down."""
    x, y = operands("floordiv", x, y)
    if x.dtype.is_float:
        return Tile(tl.floor(truediv(x, y)._native), x.dtype)
    quotient = x._native // y._native
    return Tile(tl.where(_remainder(x, y)[1], quotient - 1, quotient), x.dtype)


@folding(operator.mod)
def mod(x: Operand, y: Operand, /) -> Tile:
    """`x % y`, which has the sign of `y`."""
    x, y = operands("mod", x, y)
    rest, is_short = _remainder(x, y)
    return narrowed(tl.where(is_short, rest + y._native, rest), x.dtype)


def divmod(x: Operand, y: Operand, /) -> tuple[Operand, Operand]:
    """`x // y` and `x % y`."""
    return floordiv(x, y), mod(x, y)


def cdiv(x: Any, y: Any, /) -> Any:
    """`x / y` of integers, rounded up. It also works outside kernels."""
    if not isinstance(x, Tile) and not isinstance(y, Tile):
        return -(-x // y)
    x, y = operands("cdiv", x, y)
    if x.dtype.is_float:
        refuse("type-mismatch", f"cdiv takes integers, not {x.dtype}")
    rest = x._native % y._native
    is_above = (rest != 0) & ~((rest < 0) ^ (y._native < 0))
    return Tile(x._native // y._native + is_above.to(x.dtype.native), x.dtype)


def _whole_power(base: Any, exponent: int) -> Any:
    if exponent == 1:
        return base
    root = _whole_power(base, exponent // 2)
    return root * root * base if exponent % 2 else root * root


@folding(operator.pow)
def pow(x: Operand, y: Operand, /) -> Tile:
    """`x ** y`, of floats."""
    base, exponent = operands("pow", x, y)
    if not base.dtype.is_float:
        refuse("type-mismatch", f"pow takes a float, not two {base.dtype} values; convert one with .astype()")
    if not isinstance(y, Tile) and y in (1, 2, 3, 4):
        return narrowed(_whole_power(widened(base), int(y)), base.dtype)
    if isinstance(y, Tile) and not y.dtype.is_float:
        # A narrow float would lose whether a large exponent is odd.
        return narrowed(libdevice("pow")(astype(base, float64)._native, astype(y, float64)._native), base.dtype)
    return narrowed(libdevice("pow")(widened(base), widened(exponent)), base.dtype)


def _extreme(name: str, of_numbers: Function) -> Function:
    def function(x: Operand, y: Operand, /, *, flush_to_zero: bool = False, propagate_nan: bool = False) -> Operand:
        keeps_nan = flag(propagate_nan, "propagate_nan")
        if not isinstance(operand(x), Tile) and not isinstance(operand(y), Tile):
            numbers = [number for number in (x, y) if number == number]
            return of_numbers(numbers) if len(numbers) > keeps_nan else math.nan
        pair = unify(x, y)
        arithmetic_tile(pair[0], name)
        natives = [flushed(tile, flush_to_zero)._native for tile in pair]
        return narrowed(getattr(tl, name)(*natives, keeps_nan), pair[0].dtype)

    return named(function, name, f"The {name} of each pair. A NaN is passed over unless `propagate_nan`.")


minimum, maximum = _extreme("minimum", builtins.min), _extreme("maximum", builtins.max)


def _bitwise(name: str, apply: Function, symbol: str) -> Function:
    def function(x: Operand, y: Operand, /) -> Tile:
        x, y = unify(x, y)
        if x.dtype.is_float or (x.dtype is bool_ and symbol in ("<<", ">>")):
            refuse("type-mismatch", f"'{symbol}' takes integers, not {x.dtype}")
        return Tile(apply(x._native, y._native), x.dtype)

    return folding(apply)(named(function, name, f"`x {symbol} y`."))


bitwise_and = _bitwise("bitwise_and", operator.and_, "&")
bitwise_or = _bitwise("bitwise_or", operator.or_, "|")
bitwise_xor = _bitwise("bitwise_xor", operator.xor, "^")
bitwise_lshift = _bitwise("bitwise_lshift", operator.lshift, "<<")
bitwise_rshift = _bitwise("bitwise_rshift", operator.rshift, ">>")


@folding(lambda x: not x if isinstance(x, bool) else ~x)
def bitwise_not(x: Operand, /) -> Tile:
    """`~x`."""
    x = as_tile(x)
    return Tile(~x._native, x.dtype)


@folding(operator.neg)
def negative(x: Operand, /) -> Tile:
    """`-x`. A bool_ gives int32."""
    x = arithmetic_tile(x, "negative")
    return Tile(-(x._native.to(tl.int32) if x.dtype.category == Category.BOOL else x._native))


def _comparison(name: str, apply: Function, symbol: str) -> Function:
    def function(x: Operand, y: Operand, /) -> Tile:
        x, y = unify(x, y)
        return Tile(apply(x._native, y._native), bool_)

    return folding(apply)(named(function, name, f"`x {symbol} y`."))


equal, not_equal = _comparison("equal", operator.eq, "=="), _comparison("not_equal", operator.ne, "!=")
less, less_equal = _comparison("less", operator.lt, "<"), _comparison("less_equal", operator.le, "<=")
greater, greater_equal = _comparison("greater", operator.gt, ">"), _comparison("greater_equal", operator.ge, ">=")


def where(cond: Operand, x: Operand, y: Operand, /) -> Tile:
    """`x` where `cond` holds, and `y` elsewhere."""
    x, y = unify(x, y)
    return Tile(tl.where(as_tile(cond)._native, x._native, y._native), x.dtype)
