"""The three ways in which Python defines a function that takes run-time values."""

from __future__ import annotations

from collections.abc import Callable
from functools import update_wrapper
from typing import Any, TypeVar, cast

from tilework import _core
from tilework.language.constants import constexpr

_Function = TypeVar("_Function", bound=Callable[..., Any])

Tile = Any
"""A `tensor`, or a number where one is expected."""


def native(declaration: _Function) -> _Function:
    """Gives a signature and a docstring to the compiler's function of the same name."""

    def call(*args: Any, _semantic: Any = None, _generator: Any = None, **kwargs: Any) -> Any:
        return _core.call_in_kernel(call, *args, **kwargs)

    call._is_native = True  # type: ignore[attr-defined]
    return cast(_Function, update_wrapper(call, declaration))


class helper:
    """A function of ours that is written in the language. Unlike a jit function, it cannot be launched."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        update_wrapper(self, fn)
        self.fn = fn
        self.source = _core.Source(fn)

    def __call__(self, *args: Any, _semantic: Any = None, **kwargs: Any) -> Any:
        return _core.call_in_kernel(self, *args, **kwargs)


def builtin(fn: _Function) -> _Function:
    """Lets kernels call a Python function with run-time values. It gets numbers, strings and None as `constexpr`s."""
    fn.__triton_builtin__ = True  # type: ignore[attr-defined]
    return fn


def as_builtin(fn: Callable[..., Any]) -> Callable[..., Any]:
    """How the compiler calls what `builtin` has marked. The context that Triton's builtins take is a dummy."""
    import inspect

    def wrapped(value: Any) -> Any:
        return constexpr(value) if value is None or isinstance(value, int | float | str) else value

    def call(*args: Any, **kwargs: Any) -> Any:
        context = {name: call for name in ("_semantic", "_generator", "_builder") if name in parameters}
        return fn(*map(wrapped, args), **{name: wrapped(value) for name, value in kwargs.items()}, **context)

    parameters = inspect.signature(fn).parameters
    return call
