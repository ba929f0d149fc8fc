"""Kernels that choose their own layouts, shared memory, copies and warp roles, in Gluon's words."""

from collections.abc import Callable
from typing import Any, overload

from tilework.gluon import language, nvidia
from tilework.language.aggregates import aggregate
from tilework.language.constants import constexpr_function, must_use_result
from tilework.runtime.jit import JITFunction

__all__ = ["GluonJITFunction", "aggregate", "constexpr_function", "jit", "language", "must_use_result", "nvidia"]


class GluonJITFunction(JITFunction):
    """A kernel that is compiled as it is written. On host arrays it runs on the simulator."""

    _is_explicit = True


@overload
def jit(fn: Callable[..., Any], **options: Any) -> GluonJITFunction: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., Any]], GluonJITFunction]: ...
def jit(fn: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Makes a function an explicit kernel, or a helper of one. The options are those of `tilework.jit`."""
    if fn is None:
        return lambda function: GluonJITFunction(function, **options)
    return GluonJITFunction(fn, **options)
