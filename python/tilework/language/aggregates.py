"""Classes whose instances hold a kernel's values."""

from __future__ import annotations

from collections.abc import Iterable
from types import FunctionType, MethodType
from typing import Any, ClassVar, Self

from tilework.language.constants import ConstexprFunction, constexpr
from tilework.language.tensors import as_builtin, builtin


def _with_constants(value: Any) -> Any:
    """The numbers in a tuple stay constants."""
    if not isinstance(value, tuple):
        return value
    items = (constexpr(item) if isinstance(item, int | float) else _with_constants(item) for item in value)
    return getattr(value, "_make", tuple)(items)


class Aggregate:
    """The base of what `aggregate` makes. An instance cannot change once its `__init__` has returned."""

    __triton_builtin__ = True
    _fields: ClassVar[tuple[str, ...]] = ()
    _constants: ClassVar[frozenset[str]] = frozenset()
    _is_frozen = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if len(args) > len(self._fields):
            raise TypeError(f"{type(self).__name__} has {len(self._fields)} fields, not {len(args)}")
        for name, value in dict(**dict(zip(self._fields, args, strict=False)), **kwargs).items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_frozen:
            raise AttributeError(f"cannot assign to field '{name}' on immutable aggregate {type(self).__name__}")
        if name not in self._fields:
            raise TypeError(f"{type(self).__name__} has no field '{name}'")
        vars(self)[name] = constexpr(value) if name in self._constants else _with_constants(value)

    def _values(self) -> list[Any]:
        return [getattr(self, name) for name in self._fields]

    def _freeze(self) -> None:
        for name, value in zip(self._fields, self._values(), strict=True):
            setattr(self, name, value)
        vars(self)["_is_frozen"] = True

    @classmethod
    def _make(cls, values: Iterable[Any]) -> Self:
        made = object.__new__(cls)
        Aggregate.__init__(made, *values)
        made._freeze()
        return made


class _AggregateClass(type):
    def __call__(cls, *args: Any, _semantic: Any = None, _generator: Any = None, **kwargs: Any) -> Any:
        made: Any = object.__new__(cls)  # type: ignore[arg-type]
        (as_builtin(made.__init__) if _semantic else made.__init__)(*args, **kwargs)
        made._freeze()
        return made


class _JitMethod:
    def __init__(self, function: Any) -> None:
        self._function = function

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self._function if instance is None else MethodType(self._function, instance)


def aggregate(cls: type) -> Any:
    """Makes a class whose annotated fields may hold run-time values, and which kernels can construct and pass around.

    Its methods are jit functions, or plain Python that runs while the kernel compiles.
    """
    if any(base is not object and not issubclass(base, Aggregate) for base in cls.__bases__):
        raise TypeError("Aggregates can only inherit from other aggregates")
    fields: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if base not in (object, Aggregate):
            fields |= base.__annotations__
    members: dict[str, Any] = {
        "__module__": cls.__module__,
        "__qualname__": cls.__qualname__,
        "__doc__": cls.__doc__,
        "_fields": tuple(fields),
        "_constants": frozenset(name for name, annotation in fields.items() if "constexpr" in str(annotation)),
    }
    for name, member in vars(cls).items():
        if isinstance(plain := getattr(member, "__func__", member), FunctionType | ConstexprFunction):
            builtin(plain)
        elif hasattr(member, "source"):
            members[name] = _JitMethod(member)
    return _AggregateClass(cls.__name__, (cls,) if issubclass(cls, Aggregate) else (cls, Aggregate), members)


@builtin
def aggregate_replace(instance: Any, /, **changes: Any) -> Any:
    """A copy of an aggregate with some fields changed."""
    if not isinstance(instance, Aggregate):
        raise TypeError(f"aggregate_replace expects an aggregate instance, not {instance!r}")
    made = object.__new__(type(instance))
    Aggregate.__init__(made, **dict(zip(instance._fields, instance._values(), strict=True)) | changes)
    made._freeze()
    return made
