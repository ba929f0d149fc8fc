"""Tiles as Python sees them while a kernel compiles, and the checks that all operations share."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Self

import tilework.language as tl
from tilework import cutile as ct
from tilework.cutile.dtypes import Category, DType, Number, dtype_of_number, of_native
from tilework.cutile.errors import refuse
from tilework.language.aggregates import Aggregate

Shape = tuple[int, ...]


class Compound(Aggregate):
    """The compiler holds it as a tuple of its `_fields`, and so carries it through branches and loops."""

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)[name] = value

    @classmethod
    def _make(cls, values: Iterable[Any]) -> Self:
        made = object.__new__(cls)
        vars(made).update(zip(cls._fields, values, strict=True))
        return made


def _method(name: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: getattr(ct, name)(*args, **kwargs)


def _operator(name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """With its reflected form."""
    return _method(name), lambda self, other: getattr(ct, name)(other, self)


class Tile(Compound):
    """An immutable array of numbers within a block. With the shape () it is a scalar."""

    _fields = ("_native", "dtype")

    def __init__(self, native: Any, dtype: DType | None = None) -> None:
        self._native = native
        self.dtype = dtype or of_native(native.dtype)

    @cached_property
    def shape(self) -> Shape:
        return tuple(self._native.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def item(self) -> Tile:
        return ct.reshape(self, ())

    def __getitem__(self, index: Any) -> Tile:
        """Only adds axes, as in `x[:, None]`."""
        parts = index if isinstance(index, tuple) else (index,)
        kept = sum(isinstance(part, slice) and part == slice(None) for part in parts)
        ellipses = sum(part is ... for part in parts)
        if kept + ellipses + sum(part is None for part in parts) < len(parts) or kept > self.ndim or ellipses > 1:
            refuse("invalid-index", f"{self} takes None, '...' and a ':' for each axis; use ct.extract for a part")
        extents = iter(self.shape)
        shape: list[int] = []
        for part in parts:
            shape += [1] if part is None else [next(extents) for _ in range(self.ndim - kept if part is ... else 1)]
        return ct.reshape(self, (*shape, *extents))

    def __index__(self) -> int:
        return integer(self, "this value")

    def __bool__(self) -> bool:
        return integer(self, "this condition") != 0

    def __repr__(self) -> str:
        return f"a run-time {self.dtype}{list(self.shape) or ''}"

    def astype(self, dtype: Any, **options: Any) -> Tile:
        return ct.astype(self, dtype, **options)

    extract, insert = _method("extract"), _method("insert")
    permute, reshape, transpose = _method("permute"), _method("reshape"), _method("transpose")
    __add__, __radd__ = _operator("add")
    __sub__, __rsub__ = _operator("sub")
    __mul__, __rmul__ = _operator("mul")
    __truediv__, __rtruediv__ = _operator("truediv")
    __floordiv__, __rfloordiv__ = _operator("floordiv")
    __mod__, __rmod__ = _operator("mod")
    __divmod__, __rdivmod__ = _operator("divmod")
    __pow__, __rpow__ = _operator("pow")
    __matmul__, __rmatmul__ = _operator("matmul")
    __and__, __rand__ = _operator("bitwise_and")
    __or__, __ror__ = _operator("bitwise_or")
    __xor__, __rxor__ = _operator("bitwise_xor")
    __lshift__, __rlshift__ = _operator("bitwise_lshift")
    __rshift__, __rrshift__ = _operator("bitwise_rshift")
    __lt__, __le__, __eq__ = _method("less"), _method("less_equal"), _method("equal")
    __gt__, __ge__, __ne__ = _method("greater"), _method("greater_equal"), _method("not_equal")
    __neg__, __invert__, __abs__ = _method("negative"), _method("bitwise_not"), _method("abs")

    def __pos__(self) -> Tile:
        return self


Operand = Tile | Number
Scalar = Operand


def operand(value: Any) -> Operand:
    if not isinstance(value, Tile | int | float):
        refuse("invalid-argument", f"expected a tile or a number, not {value!r}")
    return value


def as_tile(value: Any) -> Tile:
    """A number gets its own type."""
    value = operand(value)
    if isinstance(value, Tile):
        return value
    dtype = dtype_of_number(value)
    return Tile(tl.full((), value, dtype.native), dtype)


def arithmetic_tile(value: Any, operation: str) -> Tile:
    tile = as_tile(value)
    if not tile.dtype.is_arithmetic:
        refuse("type-mismatch", f"{operation} does not take {tile.dtype}; convert it with .astype()")
    return tile


def integer_tile(value: Any, what: str) -> Tile:
    tile = as_tile(value)
    if tile.dtype.category != Category.INTEGER:
        refuse("type-mismatch", f"{what} must be of integers, not of {tile.dtype}")
    return tile


def integer(value: Any, what: str) -> int:
    """One that is known at compile time."""
    if isinstance(value, Tile):
        known: int | None = value._native._known_integer
        if known is None:
            refuse("not-constexpr", f"{what} must be a constant integer, but is {value}; use ct.Constant[int]")
        return known
    if not isinstance(value, int):
        refuse("invalid-argument", f"{what} must be an integer, not {value!r}")
    return int(value)


def flag(value: Any, what: str) -> bool:
    return integer(value, what) != 0


def items_of(value: Any) -> tuple[Any, ...]:
    """One item stands for a tuple of one."""
    return value if isinstance(value, tuple) else (value,)


def integers(value: Any, what: str) -> Shape:
    return tuple(integer(item, what) for item in items_of(value))


def as_shape(value: Any) -> Shape:
    shape = integers(value, "a tile's extent")
    if any(extent <= 0 for extent in shape):
        refuse("invalid-argument", f"a tile's extents must be positive, not {shape}")
    return shape


def axis_among(value: Any, rank: int) -> int:
    axis = integer(value, "an axis")
    if not -rank <= axis < rank:
        refuse("invalid-axis", f"there is no axis {axis} among {rank}")
    return axis % rank


def common_shape(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes), default=0)
    columns = list(zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True))
    if any(len({*column} - {1}) > 1 for column in columns):
        refuse("shape-mismatch", f"shapes {' and '.join(map(str, shapes))} do not broadcast together")
    return tuple(map(max, columns))
