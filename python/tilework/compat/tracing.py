"""Lets Dynamo trace a launch through `heuristics`. It knows the other decorators by their classes, and follows this
one's Python code, which launches do not otherwise run."""

import sys
from typing import Any

from tilework.runtime.autotuner import Heuristics
from tilework.runtime.interface import KernelInterface


def _is_traced() -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and bool(torch.compiler.is_dynamo_compiling())


def _run(self: Heuristics, /, *args: Any, grid: Any, warmup: bool = False, **kwargs: Any) -> Any:
    if not _is_traced():
        return KernelInterface.run(self, *args, grid=grid, warmup=warmup, **kwargs)
    positional = dict(zip(self.arg_names, args, strict=False))
    for name, heuristic in self.values.items():
        kwargs[name] = heuristic({**positional, **kwargs})
    return self.fn.run(*args, grid=grid, warmup=warmup, **kwargs)


def _with_grid(self: Heuristics, grid: Any, /) -> Any:
    if not _is_traced():
        return KernelInterface.__getitem__(self, grid)
    return lambda *args, **kwargs: self.run(*args, grid=grid, warmup=False, **kwargs)


def open_heuristics_to_dynamo() -> None:
    Heuristics.run, Heuristics.__getitem__ = _run, _with_grid  # type: ignore[method-assign,assignment]
