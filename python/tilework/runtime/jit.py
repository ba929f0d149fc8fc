"""The `jit` decorator."""

import weakref
from collections.abc import Callable, Iterable
from functools import cached_property, update_wrapper
from importlib import import_module
from operator import attrgetter
from types import FunctionType
from typing import Any, overload

from tilework import _core
from tilework.errors import kernel_error
from tilework.runtime.arrays import without_memory
from tilework.runtime.interface import KernelInterface

_TAKES_STAR_ARGUMENTS = 0x04 | 0x08  # inspect's CO_VARARGS and CO_VARKEYWORDS; that module is slow to import


def _precompiling() -> Any:
    return import_module("tilework.compat.precompiling")


class KernelParam:
    """One parameter of a jit function."""

    def __init__(self, kernel: "JITFunction", num: int, name: str) -> None:
        fn = kernel.__wrapped__
        positional = fn.__code__.co_varnames[: fn.__code__.co_argcount]
        defaults = dict(zip(reversed(positional), reversed(fn.__defaults__ or ()), strict=False))
        defaults.update(fn.__kwdefaults__ or {})
        self.num = num
        self.name = name
        self.annotation = fn.__annotations__.get(name)
        self.is_constexpr = "constexpr" in str(self.annotation)
        self.is_const = "const" in str(self.annotation) and not self.is_constexpr
        self.is_keyword_only = name not in positional
        self.has_default = name in defaults
        self.default = defaults.get(name)
        self.do_not_specialize = not {num, name}.isdisjoint(kernel.do_not_specialize)
        self.do_not_specialize_on_alignment = not {num, name}.isdisjoint(kernel.do_not_specialize_on_alignment)


class JITFunction(KernelInterface):
    """A kernel, or a helper that kernels call."""

    _stage = "kernel"
    _arrays_have_shapes = False
    _is_explicit = False
    __name__: str
    __qualname__: str
    __wrapped__: Any
    used_global_vals: Any = None

    def __init__(
        self,
        fn: Callable[..., Any],
        *,
        do_not_specialize: Iterable[int | str] | None = None,
        do_not_specialize_on_alignment: Iterable[int | str] | None = None,
        debug: bool | None = None,
        noinline: bool | None = None,
        version: Any = None,
        repr: Any = None,
        launch_metadata: Any = None,
    ) -> None:
        """`repr` names the compiled kernel, given an object with its `constants` and `signature` by parameter.

        Helpers are always inlined, so `noinline` has no effect; nor has `version`.
        """
        super().__init__()
        if not isinstance(fn, FunctionType):
            raise kernel_error("bad-kernel", f"jit takes a plain function, not {fn!r}; is it the innermost decorator?")
        update_wrapper(self, fn, updated=())
        code = fn.__code__
        self.fn = fn
        self.__globals__ = fn.__globals__
        self.source = _core.Source(fn)
        self.arg_names = list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
        self.do_not_specialize = list(do_not_specialize or ())
        self.do_not_specialize_on_alignment = list(do_not_specialize_on_alignment or ())
        self.debug = debug
        self.noinline = noinline
        self.launch_metadata = launch_metadata
        self.repr = repr or attrgetter("__name__")
        self._has_repr = repr is not None
        self._is_variadic = bool(code.co_flags & _TAKES_STAR_ARGUMENTS)

    @cached_property
    def params(self) -> list[KernelParam]:
        return [KernelParam(self, num, name) for num, name in enumerate(self.arg_names)]

    @cached_property
    def signature(self) -> Any:
        return import_module("inspect").signature(self.__wrapped__)

    def add_pre_run_hook(self, hook: Callable[..., object]) -> None:
        """Before each launch, `hook` gets the arguments: by position up to the first constexpr, and then by name."""
        import_module("tilework.compat.hooks").add_pre_run_hook(self, hook)

    def _summarize(self, named: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """What the compiled kernels of one signature keep of the call that made it."""
        constants = self._constexpr_names()
        return weakref.ref(self), {k: v if k in constants else without_memory(v) for k, v in named.items()}

    @property
    def src(self) -> str:
        return self.source.text

    def _unsafe_update_src(self, text: str) -> None:
        """Triton's way to give a kernel another body, which test suites use."""
        self.source = _core.Source(self.fn, text)
        self.clear_cache()

    @property
    def constexprs(self) -> list[int]:
        return [param.num for param in self.params if param.is_constexpr]

    @property
    def cache_key(self) -> str:
        return str(_precompiling().cache_key(self))

    @cached_property
    def device_caches(self) -> Any:
        return _precompiling().DeviceCaches(self)

    @property
    def ASTSource(self) -> Any:
        return _precompiling().ASTSource

    @property
    def compile(self) -> Any:
        return _precompiling().precompile

    def clear_cache(self) -> None:
        """Forgets what this process has compiled of the kernel, so that changed settings take effect."""
        self._forget()

    def _constexpr_names(self) -> set[str]:
        return {param.name for param in self.params if param.is_constexpr}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if _core.is_compiling():
            return _core.call_in_kernel(self, *args, **kwargs)
        name = self.__name__
        raise kernel_error("missing-grid", f"{name} is a jit function: launch it as {name}[grid](...)")

    def __reduce__(self) -> Any:
        if self.fn is not None:
            return self.__qualname__
        from tilework.compat.inductor import DetachedKernel

        return object.__new__, (DetachedKernel,), vars(DetachedKernel(self))

    def __repr__(self) -> str:
        return f"JITFunction({self.__module__}:{self.__qualname__})"


@overload
def jit(fn: Callable[..., Any], **options: Any) -> JITFunction: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., Any]], JITFunction]: ...
def jit(fn: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Makes a function a kernel. The options are those of `JITFunction`."""
    if fn is None:
        return lambda function: JITFunction(function, **options)
    return JITFunction(fn, **options)
