"""What the annotations of a kernel's parameters say."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated, Any, TypeVar, get_args, get_origin

import tilework.language as tl
from tilework import _core
from tilework.cutile.arrays import Array
from tilework.cutile.dtypes import DType, int32, int64
from tilework.cutile.errors import refuse

_T = TypeVar("_T")


class ConstantAnnotation:
    """In `Annotated`, has the kernel compiled for each value of the parameter."""


@dataclass(frozen=True, kw_only=True)
class ArrayAnnotation:
    """In `Annotated`, gives the type of an array's extents and strides, and the axes along which they are constants."""

    index_dtype: DType = int32
    static_shape_dims: tuple[int, ...] = ()
    static_stride_dims: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if self.index_dtype not in (int32, int64):
            raise ValueError(f"index_dtype must be int32 or int64, not {self.index_dtype}")
        for axes in (self.static_shape_dims, self.static_stride_dims):
            if not isinstance(axes, tuple) or any(type(axis) is not int for axis in axes):
                raise TypeError(f"static axes are a tuple of integers, not {axes!r}")


class _Int64Annotation:
    pass


@dataclass(frozen=True, kw_only=True)
class ListAnnotation:
    """In `Annotated`, gives the `ArrayAnnotation` of each array in a list."""

    element: Any

    def __post_init__(self) -> None:
        found = [note for note in (self.element, *get_args(self.element)) if isinstance(note, ArrayAnnotation)]
        if len(found) != 1:
            raise TypeError(f"element must be or hold one ArrayAnnotation, and {self.element!r} does not")
        object.__setattr__(self, "element", found[0])


Constant = Annotated[_T, ConstantAnnotation()]
IndexedWithInt64 = Annotated[_T, ArrayAnnotation(index_dtype=int64)]
ScalarInt64 = Annotated[_T, _Int64Annotation()]


def _geometry(array: Any) -> tuple[Any, Any]:
    if hasattr(array, "stride"):
        return array.shape, array.stride()
    if not hasattr(array, "strides"):
        refuse("bad-argument", f"static axes need an array that tells its strides, not a {type(array).__name__}")
    return array.shape, [stride // array.itemsize for stride in array.strides]


@dataclass(frozen=True)
class Kind:
    """How an argument reaches a kernel."""

    is_constant: bool = False
    is_wide: bool = False
    array: ArrayAnnotation = ArrayAnnotation()
    items: tuple[Any, ...] = ()
    """The kinds of a tuple's items, or one kind and an ellipsis."""

    @classmethod
    def of(cls, annotation: Any) -> Kind:
        if get_origin(annotation) is tuple:
            return cls(items=tuple(item if item is ... else cls.of(item) for item in get_args(annotation)))
        if get_origin(annotation) is not Annotated:
            return cls()
        inner, *notes = get_args(annotation)
        kind = cls.of(inner)
        for note in notes:
            if isinstance(note, ConstantAnnotation):
                return cls(is_constant=True)
            if isinstance(note, ListAnnotation):
                kind = cls(items=(cls.of(Annotated[Array, note.element]), ...))
            elif isinstance(note, ArrayAnnotation):
                kind = replace(kind, array=note, is_wide=note.index_dtype is int64)
            elif isinstance(note, _Int64Annotation):
                kind = replace(kind, is_wide=True)
        return kind

    @property
    def _has_static_axes(self) -> bool:
        return bool(self.array.static_shape_dims or self.array.static_stride_dims)

    @property
    def has_constant_parts(self) -> bool:
        """The launcher takes an argument as wholly constant or not at all, so these need `sent`."""
        return self._has_static_axes or any(
            k is not ... and (k.is_constant or k.has_constant_parts) for k in self.items
        )

    def _pairs(self, values: Any) -> list[tuple[Kind, Any]]:
        if not isinstance(values, tuple | list):
            refuse("bad-argument", f"the parameter is annotated as a sequence, and a {type(values).__name__} is none")
        kinds = self.items or (self, ...)
        if kinds[-1] is ...:
            kinds = kinds[:1] * len(values)
        if len(kinds) != len(values):
            refuse("bad-argument", f"the parameter is annotated as a tuple of {len(kinds)}, not of {len(values)}")
        return list(zip(kinds, values, strict=True))

    def sent(self, value: Any) -> Any:
        """What the launcher is given."""
        if self.is_constant:
            return tl.constexpr(value)
        if self.items:
            return tuple(kind.sent(item) for kind, item in self._pairs(value))
        if not self._has_static_axes:
            return value
        known = []
        for numbers, axes in zip(_geometry(value), self._static_axes, strict=True):
            if any(not -len(numbers) <= axis < len(numbers) for axis in axes):
                refuse("bad-argument", f"an array of {len(numbers)} axes lacks one of the static axes {axes}")
            known.append(tuple(numbers[axis] for axis in axes))
        return value, tl.constexpr(tuple(known))

    @property
    def _static_axes(self) -> tuple[tuple[int, ...], ...]:
        return self.array.static_shape_dims, self.array.static_stride_dims

    def received(self, value: Any) -> Any:
        """What the kernel's body sees of the launcher's value."""
        if self.is_constant:
            return value
        known: Any = ((), ())
        if self._has_static_axes:
            value, known = value
        if getattr(value, "_fields", None) == ("base", "shape", "strides") and not isinstance(value.base, tuple):
            parts = [[self._widened(number) for number in part] for part in (value.shape, value.strides)]
            for part, axes, numbers in zip(parts, self._static_axes, known, strict=True):
                for axis, number in zip(axes, numbers, strict=True):
                    part[axis] = number
            return Array(value.base, *parts)
        if self.items or isinstance(value, tuple):
            return getattr(value, "_make", tuple)(kind.received(item) for kind, item in self._pairs(value))
        return self._widened(value)

    def _widened(self, value: Any) -> Any:
        is_narrow = self.is_wide and isinstance(value, _core.KernelObject) and value.dtype == tl.int32
        return value.to(tl.int64) if is_narrow else value
