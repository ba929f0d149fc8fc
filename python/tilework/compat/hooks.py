"""Triton's hooks and PyTorch's profiler. The launcher comes here only while one of them is active."""

import sys
import weakref
from collections.abc import Callable
from itertools import takewhile
from types import SimpleNamespace
from typing import Any

from tilework import _core

Hook = Callable[..., object]


class HookChain:
    """Hooks that are called in the order in which they were added, or in the reverse."""

    def __init__(self, reversed: bool = False) -> None:
        self.calls: list[Hook] = []
        self.reversed = reversed

    def add(self, hook: Hook) -> None:
        if hook not in self.calls:
            self.calls.append(hook)
        _tell_launcher()

    def remove(self, hook: Hook) -> None:
        if hook in self.calls:
            self.calls.remove(hook)
        _tell_launcher()

    def __bool__(self) -> bool:
        return bool(self.calls)

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        for hook in self.calls[:: -1 if self.reversed else 1]:
            hook(*args, **kwargs)


NAMES = ("launch_enter_hook", "launch_exit_hook", "jit_post_compile_hook")
launch_enter_hook: Any = HookChain()
launch_exit_hook: Any = HookChain(reversed=True)
jit_post_compile_hook: Any = None
_hooked_functions: weakref.WeakSet[Any] = weakref.WeakSet()


def install(name: str, hook: Hook | None) -> None:
    globals()[name] = hook
    _tell_launcher()


def add_pre_run_hook(function: Any, hook: Hook) -> None:
    if function not in _hooked_functions:
        _hooked_functions.add(function)
        weakref.finalize(function, _tell_launcher)
    vars(function).setdefault("pre_run_hooks", []).append(hook)
    _tell_launcher()


def _call_pre_run_hooks(function: Any, named: dict[str, Any]) -> None:
    leading = [param.name for param in takewhile(lambda p: not (p.is_constexpr or p.is_keyword_only), function.params)]
    for hook in function.pre_run_hooks:
        hook(*(named[name] for name in leading), **{k: v for k, v in named.items() if k not in leading})


def _tell_launcher() -> None:
    _core.set_hooked(any(globals()[name] for name in NAMES) or any(True for _ in _hooked_functions))


class LazyDict:
    """What launch hooks are given. The kernel's own `launch_metadata` runs only if one of them calls `get`."""

    def __init__(self, data: dict[str, Any], more: Callable[[], dict[str, Any]] | None = None) -> None:
        self.data = data
        self._more = more

    def get(self) -> dict[str, Any]:
        if self._more is not None:
            self.data, self._more = self.data | self._more(), None
        return self.data


def describe_launch(function: Any, compiled: Any, grid: Any, stream: int, arguments: dict[str, Any]) -> LazyDict:
    describe = function.launch_metadata
    more = None if describe is None else lambda: describe(grid, compiled.metadata, arguments)
    return LazyDict({"name": compiled.name, "function": compiled.hash, "stream": stream}, more)


def _jit_function(kernel: Any) -> Any:
    while kernel._stage != "kernel":
        kernel = kernel.fn
    return kernel


class Observation:
    """Lasts for one launch."""

    def __init__(
        self, kernel: Any, compiled: Any, grid: Any, stream: int, named: dict[str, Any], is_profiling: bool
    ) -> None:
        if _hooked_functions and (function := _jit_function(kernel)) in _hooked_functions:
            _call_pre_run_hooks(function, named)
        self._leave = launch_exit_hook
        if launch_enter_hook or self._leave:
            arguments = {name: named[name] for name in kernel.arg_names}
            self._description = describe_launch(_jit_function(kernel), compiled, grid, stream, arguments)
        if launch_enter_hook:
            launch_enter_hook(self._description)
        self._record = sys.modules["torch"]._C._profiler._RecordFunctionFast(compiled.name) if is_profiling else None
        if self._record is not None:
            self._record.__enter__()

    def finish(self) -> None:
        if self._record is not None:
            self._record.__exit__(None, None, None)
        if self._leave:
            self._leave(self._description)


def report_compilation(kernel: Any, compiled: Any, named: dict[str, Any], is_warmup: bool) -> None:
    """For a variant that this process launches, or warms up, for the first time."""
    if not jit_post_compile_hook:
        return
    from tilework.compat.signatures import signature_of

    function = _jit_function(kernel)
    signature = signature_of(function, named)
    constants = {(i,): named[name] for i, name in enumerate(signature) if signature[name] == "constexpr"}
    options = {name: getattr(compiled.metadata, name) for name in ("num_warps", "num_ctas", "num_stages")}
    listed = [
        ", ".join(f"{k}{sign}{v}" for k, v in items.items()) for sign, items in (("=", options), (": ", signature))
    ]
    jit_post_compile_hook(
        key=compiled.hash,
        repr=f"{function.__qualname__}[{listed[0]}]({listed[1]})",
        fn=SimpleNamespace(module=function.__module__, name=function.__qualname__, jit_function=function),
        compile={"key": compiled.hash, "signature": signature, "constants": constants, "is_warmup": is_warmup}
        | options,
        is_manual_warmup=is_warmup,
        already_compiled=False,
    )
