"""Values and functions that exist at compile time."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Iterator
from functools import update_wrapper
from types import MethodType
from typing import TYPE_CHECKING, Any, TypeVar, cast

from tilework import _core

_Function = TypeVar("_Function", bound=Callable[..., Any])

# To a type checker, a constexpr is good wherever its value would be.
if TYPE_CHECKING:
    _Anything = Any
else:
    _Anything = object


class constexpr(_Anything):  # type: ignore[misc]
    """As an annotation, marks a parameter or a local as known at compile time. Called, it wraps a global constant."""

    __slots__ = ("value",)
    _is_native = True

    def __init__(self, value: Any) -> None:
        self.value: Any = _unwrap(value)

    @property
    def type(self) -> constexpr_type:
        return constexpr_type(self.value)

    def logical_and(self, other: Any) -> constexpr:
        return constexpr(self.value and other)

    def logical_or(self, other: Any) -> constexpr:
        return constexpr(self.value or other)

    def __repr__(self) -> str:
        return f"constexpr[{self.value!r}]"

    def __hash__(self) -> int:
        return hash(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __index__(self) -> int:
        return operator.index(self.value)

    def __float__(self) -> float:
        return float(self.value)

    def __iter__(self) -> Iterator[Any]:
        yield from self.value

    def __len__(self) -> int:
        return len(self.value)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.value(*args, **kwargs)


def _unwrap(value: Any) -> Any:
    return value.value if isinstance(value, constexpr) else value


def _forward(name: str, reflected: bool = False) -> None:
    """Gives `constexpr` one of the operators of its value."""
    function = getattr(operator, f"__{name}__")

    def method(*operands: Any) -> constexpr:
        return constexpr(function(*map(_unwrap, reversed(operands) if reflected else operands)))

    setattr(constexpr, f"__r{name}__" if reflected else f"__{name}__", method)


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"):
    _forward(_name)
    _forward(_name, reflected=True)
for _name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "invert", "getitem"):
    _forward(_name)


class constexpr_type:
    """The `.type` of a constant."""

    def __init__(self, value: Any) -> None:
        self.value = _unwrap(value)

    def mangle(self) -> str:
        return f"c{self.value!r}"

    def __repr__(self) -> str:
        return f"constexpr_type[{self.value!r}]"

    def __eq__(self, other: object) -> bool:
        if isinstance(self.value, tuple) and hasattr(other, "types"):  # A tuple of constants is a constant too.
            return list(map(constexpr_type, self.value)) == other.types  # type: ignore[no-any-return]
        return isinstance(other, constexpr_type) and self.value == other.value

    def __hash__(self) -> int:
        return hash(self.value)


class ConstexprFunction:
    """Marks a Python function that kernels call at compile time, as any function that takes only constants can be."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        update_wrapper(self, fn)
        self.fn = fn

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.fn(*args, **kwargs)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    @property
    def src(self) -> str:
        return _core.Source(self.fn).text


def constexpr_function(fn: _Function) -> _Function:
    """See `ConstexprFunction`."""
    return cast(_Function, ConstexprFunction(fn))


def must_use_result(fn: Any, advice: str | bool = True) -> Any:
    """Makes it an error for a kernel to call a function and drop the result. With a string, gives such a decorator."""
    if isinstance(fn, str):
        return lambda function: must_use_result(function, fn)
    fn._must_use_result = advice
    return fn


class PropagateNan(enum.IntEnum):
    """Whether `minimum`, `maximum` and `clamp` give NaN when an operand is NaN."""

    NONE = 0
    ALL = 0xFFFF
