"""Tuples, and the types of all that is more than one number."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Iterator, Sequence
from math import prod
from operator import index
from typing import Any

from tilework import _core
from tilework.language.constants import _unwrap, constexpr_type
from tilework.language.dtypes import dtype


class block_type(dtype):
    """The `.type` of a tile."""

    _is_native = True

    def __init__(self, element_ty: dtype, shape: Sequence[int]) -> None:
        self.element_ty: dtype = _unwrap(element_ty)
        self.shape = builtins.tuple(map(index, shape))
        self.numel = prod(self.shape)
        self.name = self.short_name = f"<{self.shape}, {self.element_ty}>"

    @property
    def scalar(self) -> dtype:
        return self.element_ty

    @property
    def nbytes(self) -> int:
        return self.numel * self.element_ty.itemsize

    def is_block(self) -> bool:
        return True

    def get_block_shapes(self) -> Sequence[int]:
        return self.shape

    def with_element_ty(self, element_ty: dtype) -> block_type:
        return block_type(element_ty, self.shape)

    def mangle(self) -> str:
        return f"{self.element_ty.mangle()}S{'_'.join(map(str, self.shape))}S"

    def __repr__(self) -> str:
        return f"{self._home}.block_type({self.element_ty!r}, {self.shape})"


class tuple_type:
    """The `.type` of a tuple. Those of a named tuple have `fields`."""

    def __init__(self, types: Iterable[Any], fields: Iterable[str] | None = None) -> None:
        self.types = list(types)
        self.fields = list(fields or [""] * len(self.types))
        self.name = f"[{','.join(f'{field}:{type}' for field, type in zip(self.fields, self.types, strict=True))}]"

    def mangle(self) -> str:
        return f"T{'_'.join(type.mangle() for type in self.types)}T"

    def __iter__(self) -> Iterator[Any]:
        return iter(self.types)

    def __getitem__(self, index: int) -> Any:
        return self.types[index]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, tuple_type):
            return NotImplemented
        return (self.types, self.fields) == (other.types, other.fields)

    def __hash__(self) -> int:
        return hash(builtins.tuple(self.types))

    def __str__(self) -> str:
        return self.name


class tensor_descriptor_type:
    """The `.type` of a descriptor."""

    def __init__(self, block_type: block_type, shape_type: tuple_type, strides_type: tuple_type) -> None:
        self.block_type = block_type
        self.shape_type = shape_type
        self.strides_type = strides_type

    def mangle(self) -> str:
        return f"TD{self.block_type.mangle()}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tensor_descriptor_type) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.block_type)


class _AnyTuple(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, builtins.tuple)


class tuple(builtins.tuple[Any, ...], metaclass=_AnyTuple):
    """Python's `tuple`. In a kernel every tuple has these two attributes."""

    _is_native = True

    def __new__(cls, args: Iterable[Any] = (), type: tuple_type | None = None) -> tuple:
        return super().__new__(cls, args)

    @property
    def values(self) -> list[Any]:
        return list(self)

    @property
    def type(self) -> tuple_type:
        return tuple_type(map(type_of, self))


def type_of(value: Any) -> Any:
    """The `.type` of anything in a kernel."""
    if isinstance(value, builtins.tuple):
        return tuple_type(map(type_of, value), getattr(value, "_fields", None))
    if not isinstance(value, _core.KernelObject) or not value._kind:
        return constexpr_type(value)
    if value._kind == "tensor_descriptor":
        return tensor_descriptor_type(value.block_type, type_of(value.shape), type_of(value.strides))
    return value.type
