"""Element types, and how two of them combine."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

import tilework.language as tl
from tilework import cutile as ct
from tilework.cutile.errors import refuse

Number = bool | int | float
_NAMED: dict[str, DType] = {}


class Category(IntEnum):
    BOOL = 0
    INTEGER = 1
    FLOAT = 2


class DType:
    """An element type. Calling it in a kernel converts a number or a tile."""

    def __init__(self, name: str, native: tl.dtype, *, is_arithmetic: bool = True) -> None:
        self.name = self.__name__ = name
        self.bitwidth: int = max(native.primitive_bitwidth, 8)
        self.native = native
        self.is_arithmetic = is_arithmetic
        self.is_signed = not native.is_int_unsigned()
        self.is_float = native.is_floating()
        self.category = Category.FLOAT if self.is_float else Category.BOOL if native.is_bool() else Category.INTEGER
        _NAMED[name] = self

    def holds(self, integer: int) -> bool:
        limit = 1 << (self.native.primitive_bitwidth - self.is_signed)
        return bool(-limit * self.is_signed <= integer < limit)

    def __call__(self, value: Any = 0, /) -> Any:
        return ct.astype(float(value) if isinstance(value, str) and self.is_float else value, self)

    def __eq__(self, other: object) -> bool:
        return find_dtype(other) is self

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return self.name


bool_ = DType("bool_", tl.int1)
int8 = DType("int8", tl.int8)
int16 = DType("int16", tl.int16)
int32 = DType("int32", tl.int32)
int64 = DType("int64", tl.int64)
uint8 = DType("uint8", tl.uint8)
uint16 = DType("uint16", tl.uint16)
uint32 = DType("uint32", tl.uint32)
uint64 = DType("uint64", tl.uint64)
float16 = DType("float16", tl.float16)
bfloat16 = DType("bfloat16", tl.bfloat16)
float32 = DType("float32", tl.float32)
float64 = DType("float64", tl.float64)
float8_e4m3fn = DType("float8_e4m3fn", tl.float8e4nv, is_arithmetic=False)
float8_e5m2 = DType("float8_e5m2", tl.float8e5, is_arithmetic=False)
_OF_NATIVE = {dtype.native.name: dtype for dtype in _NAMED.values()}
# The compiler holds it as fp32, whose last 13 bits are zero.
tfloat32 = DType("tfloat32", tl.float32, is_arithmetic=False)


def of_native(native: tl.dtype) -> DType:
    return _OF_NATIVE.get(native.name) or refuse("type-mismatch", f"cuTile has no type for {native}")


def unsigned_like(dtype: DType) -> DType:
    return _NAMED[f"uint{dtype.bitwidth}"]


def find_dtype(value: Any) -> DType | None:
    """Takes the types of NumPy and PyTorch too."""
    if isinstance(value, DType):
        return value
    if isinstance(value, type) and any(base.__name__ == "generic" for base in value.__mro__):
        name = value.__name__
    elif any(base.__name__ == "dtype" for base in type(value).__mro__):
        name = str(value).removeprefix("torch.")
    else:
        return None
    return bool_ if name == "bool" else _NAMED.get(name)


def as_dtype(value: Any) -> DType:
    return find_dtype(value) or refuse("invalid-argument", f"expected a dtype such as ct.float32, not {value!r}")


def dtype_of_number(number: Number) -> DType:
    if isinstance(number, bool | float):
        return bool_ if isinstance(number, bool) else float32
    fitting = (dtype for dtype in (int32, int64, uint64) if dtype.holds(number))
    return next(fitting, None) or refuse("literal-out-of-range", f"{number} does not fit in 64 bits")


def find_common(one: DType, other: DType) -> DType | None:
    if one is other:
        return one
    if not (one.is_arithmetic and other.is_arithmetic):
        return None
    if one.category != other.category:
        return max(one, other, key=lambda dtype: dtype.category)
    if one.is_signed != other.is_signed or one.bitwidth == other.bitwidth:
        return None
    return max(one, other, key=lambda dtype: dtype.bitwidth)


def common(one: DType, other: DType) -> DType:
    return find_common(one, other) or refuse(
        "type-mismatch", f"{one} and {other} have no common type; convert one with .astype()"
    )


def beside_number(dtype: DType, number: Number) -> DType:
    """A number takes the type of the tile that it meets, unless it is of a higher category."""
    own = dtype_of_number(number)
    if own.category > dtype.category:
        return own
    if dtype.category == Category.INTEGER and not dtype.holds(int(number)):
        refuse("literal-out-of-range", f"{number} does not fit in {dtype}; convert the other operand first")
    return dtype
