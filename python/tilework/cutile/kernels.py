"""Defining and launching kernels."""

from __future__ import annotations

import re
from functools import cached_property, partial
from types import FunctionType
from typing import Any, Generic, TypeVar, get_type_hints

from tilework.cutile.annotations import Kind
from tilework.cutile.errors import as_tile_error
from tilework.cutile.functions import source_of
from tilework.errors import Error
from tilework.runtime.compiled import CompiledKernel
from tilework.runtime.jit import JITFunction, KernelParam

_T = TypeVar("_T")
_HINTS = {"num_ctas": (1, 2, 4, 8, 16), "occupancy": range(1, 33), "opt_level": range(4), "num_worker_warps": (4, 8)}


class ByTarget(Generic[_T]):
    """A hint's value for each of some GPUs, named as in `sm_90=2`, and for the others."""

    def __init__(self, *, default: _T | None = None, **value_by_target: _T) -> None:
        for name in value_by_target:
            if not re.fullmatch(r"sm_\d+", name):
                raise ValueError(f"a target is named like sm_90, not {name}")
        self._values = {**value_by_target, "default": default}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ByTarget) and self._values == other._values

    def __repr__(self) -> str:
        return f"ByTarget({', '.join(f'{k}={v!r}' for k, v in self._values.items() if v is not None)})"


def _by_target(hint: Any) -> dict[str, Any]:
    return hint._values if isinstance(hint, ByTarget) else {"default": hint}


class kernel(JITFunction):
    """Makes a function a kernel, for `launch`.

    The hints are `num_worker_warps`, which sets the warps that compute, and `num_ctas`, `occupancy` and `opt_level`,
    which the compiler decides by itself. Each may be a `ByTarget`.
    """

    _arrays_have_shapes = True

    def __new__(cls, function: Any = None, /, **hints: Any) -> Any:
        return partial(cls, **hints) if function is None else super().__new__(cls)

    def __init__(self, function: Any = None, /, **hints: Any) -> None:
        if not isinstance(function, FunctionType):
            raise TypeError(f"kernel takes a plain function, not {function!r}")
        for name, hint in hints.items():
            if name not in _HINTS:
                raise TypeError(f"the hints are {', '.join(_HINTS)}, not {name}")
            if any(value is not None and value not in _HINTS[name] for value in _by_target(hint).values()):
                raise ValueError(f"{name} must be in {_HINTS[name]}, not {hint}")
        super().__init__(function, debug=True)
        self.source = source_of(function)
        self._hints = hints

    def replace_hints(self, **hints: Any) -> kernel:
        """A new kernel of the same function."""
        made = kernel(self.fn, **self._hints | hints)
        made.source = self.source
        return made

    @cached_property
    def _kinds(self) -> list[Kind]:
        notes = get_type_hints(self.fn, include_extras=True)
        return [Kind.of(notes.get(name)) for name in self.arg_names]

    @cached_property
    def _has_constant_parts(self) -> bool:
        return any(kind.has_constant_parts for kind in self._kinds)

    @cached_property
    def params(self) -> list[KernelParam]:
        params = [KernelParam(self, num, name) for num, name in enumerate(self.arg_names)]
        for param, kind in zip(params, self._kinds, strict=True):
            param.annotation = "constexpr" if kind.is_constant else None
            param.is_constexpr, param.is_const = kind.is_constant, False
        return params

    def _warps_on(self, architecture: str) -> int | None:
        values: dict[str, int | None] = _by_target(self._hints.get("num_worker_warps"))
        return values.get(architecture.rstrip("af"), values["default"])

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError(f"{self.__name__} is a kernel: start it with launch(stream, grid, {self.__name__}, arguments)")


def _handle_of(stream: Any) -> int | None:
    if stream is None or isinstance(stream, int):
        return stream
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    if hasattr(stream, "ptr"):
        return int(stream.ptr)
    raise TypeError(f"a stream is PyTorch's, CuPy's, an address or None, not a {type(stream).__name__}")


_KERNEL = kernel


def launch(
    stream: Any, grid: Any, kernel: kernel, kernel_args: Any, /, *, programmatic_dependent_launch: bool = False
) -> CompiledKernel:
    """Runs a kernel once for each block of the grid, on the device where its arrays are.

    `stream` may be None, for the current stream of the arrays' library, and means nothing to host arrays.
    """
    if not isinstance(kernel, _KERNEL):
        raise TypeError(f"launch takes a function that is decorated with @ct.kernel, not {kernel!r}")
    handle = getattr(stream, "cuda_stream", None)
    try:
        if kernel._has_constant_parts and len(kernel_args) == len(kernel._kinds):
            kernel_args = map(Kind.sent, kernel._kinds, kernel_args)
        return kernel._launch_on(
            1 if grid == () else grid, _handle_of(stream) if handle is None else handle, *kernel_args
        )
    except Error as error:
        raise as_tile_error(error) from None
