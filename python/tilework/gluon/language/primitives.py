"""What the rest of this package is built from: the compiler's hidden functions, and ways to define public ones."""

from __future__ import annotations

import dataclasses
import weakref
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ClassVar, NoReturn, TypeVar, cast

import tilework.language as tl
from tilework.errors import kernel_error
from tilework.language.target_info import cuda_capability_geq
from tilework.language.tensors import Tile, builtin, native

_Function = TypeVar("_Function", bound=Callable[..., Any])


@native
def _emit(op: str, operands: Sequence[Tile], attributes: Sequence[Any], results: Sequence[Any]) -> Any: ...
@native
def _give_layout(tile: Tile, layout: Any, is_open: bool, threads: Sequence[int] | None) -> Any: ...
@native
def _layout_of(tile: Tile) -> Any: ...
@native
def _fork(parts: Sequence[Any], workers: Sequence[int]) -> Any: ...


def emit(op: str, *operands: Tile, attributes: Sequence[Any] = (), result: Any = None) -> Any:
    """One of the ops of src/ir/explicit_ops.def, or of the scheduled IR. `result` is the type of what it gives."""
    results = _emit(op, operands, attributes, () if result is None else (result,))
    return results[0] if results else None


def refuse(code: str, message: str) -> NoReturn:
    raise kernel_error(code, message)


def require_gpu(major: int, what: str) -> None:
    if not cuda_capability_geq(1):
        refuse("unsupported", f"{what} is for NVIDIA's GPUs; under @gluon.jit, host arrays run on the simulator")
    if not cuda_capability_geq(major):
        refuse("unsupported-gpu", f"{what} needs a GPU of sm_{major}0 or later")


def integer(value: Any, name: str, low: int = 0, high: int = 2**31 - 1) -> int:
    """A constant within bounds."""
    if isinstance(value, tl.tensor):
        refuse("not-constexpr", f"{name} must be known at compile time")
    if not isinstance(value, int) or not low <= value <= high:
        refuse("invalid-argument", f"{name} must be an integer from {low} to {high}, not {value!r}")
    return value


def scalar(value: Any, name: str, dtype: tl.dtype = tl.int32) -> Any:
    """A run-time integer or condition."""
    if isinstance(value, int | tl.tensor):
        value = tl.to_tensor(value)
        if not value.shape and value.dtype.is_int():
            return value.to(dtype)
    refuse("invalid-argument", f"{name} must be an integer scalar, not {value!r}")


def require_tile(value: Any, name: str) -> None:
    if not isinstance(value, tl.tensor) or not value.shape:
        refuse("invalid-argument", f"{name} must be a tile in registers, not {value!r}")


def plain(value: Any) -> Any:
    """Without any `constexpr` around it or its items, and with lists for sequences."""
    if isinstance(value, tl.constexpr):
        value = value.value
    return [plain(item) for item in value] if isinstance(value, tuple | list) else value


def operation(fn: _Function) -> _Function:
    """Lets kernels call a Python function, which gets their constants as they are."""

    def unwrapped(value: Any) -> Any:
        return value.value if isinstance(value, tl.constexpr) else value

    @wraps(fn)
    def call(*args: Any, _semantic: Any = None, **kwargs: Any) -> Any:
        return fn(*map(unwrapped, args), **{name: unwrapped(value) for name, value in kwargs.items()})

    return cast(_Function, builtin(call))


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, tuple | list) else value


class _Interning(type):
    _known: ClassVar[weakref.WeakValueDictionary[Any, Any]] = weakref.WeakValueDictionary()

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        made = super().__call__(*map(plain, args), **{name: plain(value) for name, value in kwargs.items()})
        return cls._known.setdefault((cls, _frozen(made._fields())), made)


class Interned(metaclass=_Interning):
    """The base of dataclasses whose equal instances are one object, since the compiler tells objects by identity."""

    def _fields(self) -> list[Any]:
        return [getattr(self, field.name) for field in dataclasses.fields(cast(Any, self)) if field.init]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self._fields())
