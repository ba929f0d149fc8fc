"""The element types of tiles."""

from __future__ import annotations

import enum
from typing import Any, ClassVar

from tilework.language.constants import _unwrap

# The number of bits, and for a float those of its mantissa and its exponent's bias.
_INTEGERS = {"int1": 1} | {f"{sign}int{bits}": bits for sign in ("", "u") for bits in (8, 16, 32, 64)}
_FLOATS = {
    "fp8e4nv": (8, 3, 7),
    "fp8e5": (8, 2, 15),
    "fp8e4b15": (8, 3, 15),
    "fp8e4b8": (8, 3, 8),
    "fp8e5b16": (8, 2, 16),
    "fp16": (16, 10, 15),
    "bf16": (16, 7, 127),
    "fp32": (32, 23, 127),
    "fp64": (64, 52, 1023),
}


class dtype:
    """A number type, such as `tl.float32`. Bool is an unsigned integer of one bit."""

    _home: ClassVar = "tl"
    SINT_TYPES: ClassVar = [name for name in _INTEGERS if name.startswith("int") and name != "int1"]
    UINT_TYPES: ClassVar = [name for name in _INTEGERS if name.startswith("uint") or name == "int1"]
    FP_TYPES: ClassVar = list(_FLOATS)
    STANDARD_FP_TYPES: ClassVar = [name for name in _FLOATS if not name.startswith("fp8")]
    OTHER_TYPES: ClassVar = ["void"]

    class SIGNEDNESS(enum.Enum):
        SIGNED = 0
        UNSIGNED = 1

    class KIND(enum.Enum):
        BOOLEAN = 0
        INTEGRAL = 1
        FLOATING = 2

    def __init__(self, name: str) -> None:
        name = _unwrap(name)
        self.name: str = name
        self.short_name: str = name
        if name in _INTEGERS:
            self.primitive_bitwidth = self.int_bitwidth = _INTEGERS[name]
            self.short_name = f"{'i' if self.is_int_signed() else 'u'}{self.int_bitwidth}"
            self.int_signedness = self.SIGNEDNESS.SIGNED if self.is_int_signed() else self.SIGNEDNESS.UNSIGNED
        elif name == "void":
            self.primitive_bitwidth = 0
        elif name in _FLOATS:
            self.primitive_bitwidth, self.fp_mantissa_width, self.exponent_bias = _FLOATS[name]
        else:
            raise ValueError(f"there is no dtype named {name!r}; choose from {', '.join([*_INTEGERS, *_FLOATS])}")
        self.itemsize = self.primitive_bitwidth // 8

    @property
    def scalar(self) -> dtype:
        return self

    @property
    def cache_key_part(self) -> str:
        return self.name

    @staticmethod
    def is_dtype(type_str: str) -> bool:
        """Whether a dtype has this name."""
        return type_str in _INTEGERS or type_str in _FLOATS or type_str == "void"

    def kind(self) -> KIND:
        return self.KIND.BOOLEAN if self.is_bool() else self.KIND.INTEGRAL if self.is_int() else self.KIND.FLOATING

    def codegen_name(self) -> str:
        """Its name in `tl`."""
        return self.name.replace("fp", "float").replace("bf16", "bfloat16")

    def mangle(self) -> str:
        """A short name that no other type has."""
        return "V" if self.is_void() else self.short_name

    def with_element_ty(self, element_ty: dtype) -> dtype:
        """The type of the same shape with other elements."""
        return element_ty

    def is_void(self) -> bool:
        return self.name == "void"

    def is_const(self) -> bool:
        return False

    def is_int(self) -> bool:
        return self.name in _INTEGERS

    def is_int_signed(self) -> bool:
        return self.name.startswith("int") and self.name != "int1"

    def is_int_unsigned(self) -> bool:
        return self.is_int() and not self.is_int_signed()

    def is_floating(self) -> bool:
        return self.name in _FLOATS

    def is_standard_floating(self) -> bool:
        return self.is_floating() and not self.is_fp8()

    def is_fp8(self) -> bool:
        return self.name.startswith("fp8")

    def is_bool(self) -> bool:
        return self.name == "int1"

    def is_ptr(self) -> bool:
        return isinstance(self, pointer_type)

    def is_block(self) -> bool:
        return False

    def is_int1(self) -> bool:
        return self.name == "int1"

    def is_int8(self) -> bool:
        return self.name == "int8"

    def is_int16(self) -> bool:
        return self.name == "int16"

    def is_int32(self) -> bool:
        return self.name == "int32"

    def is_int64(self) -> bool:
        return self.name == "int64"

    def is_uint8(self) -> bool:
        return self.name == "uint8"

    def is_uint16(self) -> bool:
        return self.name == "uint16"

    def is_uint32(self) -> bool:
        return self.name == "uint32"

    def is_uint64(self) -> bool:
        return self.name == "uint64"

    def is_fp8e4nv(self) -> bool:
        return self.name == "fp8e4nv"

    def is_fp8e5(self) -> bool:
        return self.name == "fp8e5"

    def is_fp8e4b15(self) -> bool:
        return self.name == "fp8e4b15"

    def is_fp8e4b8(self) -> bool:
        return self.name == "fp8e4b8"

    def is_fp8e5b16(self) -> bool:
        return self.name == "fp8e5b16"

    def is_fp16(self) -> bool:
        return self.name == "fp16"

    def is_bf16(self) -> bool:
        return self.name == "bf16"

    def is_fp32(self) -> bool:
        return self.name == "fp32"

    def is_fp64(self) -> bool:
        return self.name == "fp64"

    def get_int_max_value(self) -> int:
        return (1 << (self.int_bitwidth - self.is_int_signed())) - 1

    def get_int_min_value(self) -> int:
        return -(1 << (self.int_bitwidth - 1)) if self.is_int_signed() else 0

    def __eq__(self, other: object) -> bool:
        other = _unwrap(other)
        return self.name == other.name if isinstance(other, dtype) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"{self._home}.{self.codegen_name()}"


class pointer_type(dtype):
    """The type of an address in global memory."""

    def __init__(self, element_ty: dtype, address_space: int = 1, const: bool = False) -> None:
        element_ty = _unwrap(element_ty)
        if not isinstance(element_ty, dtype):
            raise TypeError(f"a pointer points to a dtype, not to {element_ty!r}")
        self.element_ty = element_ty
        self.address_space = address_space
        self.const = bool(const)
        self.name = f"{'const_' * self.const}pointer<{element_ty}>"
        self.short_name = f"*{element_ty.short_name}"

    def is_const(self) -> bool:
        """Whether writing through it is an error."""
        return self.const

    def mangle(self) -> str:
        return f"P{self.element_ty.mangle()}"

    def __repr__(self) -> str:
        return f"{self._home}.pointer_type({self.element_ty!r}{', const=True' * self.const})"


def get_int_dtype(bitwidth: int, signed: bool) -> dtype:
    """The integer type of that many bits."""
    return dtype(f"int{bitwidth}" if signed or bitwidth == 1 else f"uint{bitwidth}")


_LONG_NAMES = {dtype(name).short_name: name for name in _INTEGERS} | {"i1": "int1"}


def str_to_ty(name: str, c: Any = None) -> dtype:
    """The type that a signature spells as "i32", "fp16" or "*bf16"."""
    if name.startswith("*"):
        return pointer_type(str_to_ty(name[1:].removeprefix("k")))
    return dtype(_LONG_NAMES.get(name, name))


void = dtype("void")
"""No tile has this type."""
int1 = dtype("int1")
int8 = dtype("int8")
int16 = dtype("int16")
int32 = dtype("int32")
int64 = dtype("int64")
uint8 = dtype("uint8")
uint16 = dtype("uint16")
uint32 = dtype("uint32")
uint64 = dtype("uint64")
float8e4nv = dtype("fp8e4nv")
float8e5 = dtype("fp8e5")
float8e4b15 = dtype("fp8e4b15")
float8e4b8 = dtype("fp8e4b8")
float8e5b16 = dtype("fp8e5b16")
float16 = dtype("fp16")
bfloat16 = dtype("bf16")
float32 = dtype("fp32")
float64 = dtype("fp64")
pi32_t = pointer_type(int32)
