"""What a jit function and the decorators around it have in common."""

import weakref
from functools import partial
from typing import Any

from tilework import _core
from tilework.runtime.arrays import stand_in
from tilework.runtime.compiled import CompiledKernel


class KernelInterface(_core.Launchable):
    """`kernel[grid](*args, **kwargs)` launches, in C++, and returns the `CompiledKernel`."""

    _stage: str
    """Which part of the C++ launcher serves this class."""
    arg_names: list[str]

    def __init_subclass__(cls) -> None:
        if "run" in vars(cls) and "__getitem__" not in vars(cls):
            cls.__getitem__ = KernelInterface._through_run  # type: ignore[method-assign,assignment]

    def _through_run(self, grid: Any, /) -> "partial[CompiledKernel]":
        return partial(self.run, grid=grid, warmup=False)

    def run(self, /, *args: Any, grid: Any, warmup: bool = False, **kwargs: Any) -> CompiledKernel:
        """Launches, or with `warmup` only compiles. A subclass that overrides this sees every launch."""
        if warmup:
            return self._compile(grid, None, *args, **kwargs)
        return self._launch(grid, *args, **kwargs)

    def warmup(self, /, *args: Any, grid: Any = None, **kwargs: Any) -> Any:
        """Compiles without launching, and returns the `CompiledKernel`.

        A dtype may stand for an array. `target="sm_90a"` compiles for that target wherever the arrays are, and
        needs no GPU; the keyword goes to the kernel instead if it has such a parameter.
        """
        target = None if "target" in self.arg_names else kwargs.pop("target", None)
        constants = self._constexpr_names()

        def adapt(name: str | None, value: Any) -> Any:
            return value if name in constants else stand_in(value)

        names = self.arg_names + [None] * len(args)
        positional = [adapt(name, value) for name, value in zip(names, args, strict=False)]
        keywords = {name: adapt(name, value) for name, value in kwargs.items()}
        compiled = self._compile(grid, target, *positional, **keywords)
        compiled._origin = weakref.ref(self), {k: v for k, v in kwargs.items() if k in constants or k not in names}
        return compiled

    def _constexpr_names(self) -> set[str]:
        raise NotImplementedError
