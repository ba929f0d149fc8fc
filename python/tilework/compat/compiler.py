"""Compiling a kernel from the types of its parameters."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import tilework.language as tl
from tilework.compat import errors
from tilework.compat.backends import CudaDriver, GPUTarget
from tilework.compat.errors import CompilationError
from tilework.errors import kernel_error
from tilework.runtime.arrays import Placeholder
from tilework.runtime.compiled import CompiledKernel
from tilework.runtime.jit import JITFunction
from tilework.runtime.targets import current_target
from tilework.tools.tensor_descriptor import TensorDescriptor

__all__ = ["ASTSource", "CompilationError", "CompiledKernel", "compile", "errors"]


class ASTSource:
    """A kernel with a type for each parameter, such as "*fp32", "i64", "tensordesc<fp16[64, 64]>" or "constexpr".

    Keys are the parameters' names; those of `constexprs` and `attrs` may also be positions, each in a tuple.
    """

    def __init__(
        self,
        fn: JITFunction,
        signature: Mapping[str, Any],
        constexprs: Mapping[Any, Any] | None = None,
        attrs: Mapping[Any, Any] | None = None,
    ) -> None:
        self.fn = fn
        self.name = fn.__name__
        self.signature = dict(signature)
        self.constants = {self._path(key): value for key, value in (constexprs or {}).items()}
        self.attrs = {self._path(key): value for key, value in (attrs or {}).items()}

    def _path(self, key: Any) -> tuple[int, ...]:
        return (self.fn.arg_names.index(key),) if isinstance(key, str) else key if isinstance(key, tuple) else (key,)

    def _example(self, spelling: Any, path: tuple[int, ...]) -> Any:
        """An argument of that type."""
        if path in self.constants:
            return tl.constexpr(self.constants[path])
        if isinstance(spelling, tuple):
            items = [self._example(item, (*path, i)) for i, item in enumerate(spelling)]
            return getattr(spelling, "_make", tuple)(items)
        if spelling.startswith("tensordesc<"):
            element, _, extents = spelling.removeprefix("tensordesc<").partition("[")
            block = [int(extent) for extent in extents.partition("]")[0].split(",")]
            return TensorDescriptor(Placeholder(element), block, [16] * (len(block) - 1) + [1], block)
        dtype = tl.str_to_ty(spelling)
        if isinstance(dtype, tl.pointer_type):
            return Placeholder(dtype.element_ty)
        return 0.0 if dtype.is_floating() else True if dtype.is_bool() else 16 if self.attrs.get(path) else 3


def compile(
    src: ASTSource, target: GPUTarget | None = None, options: Mapping[str, Any] | None = None
) -> CompiledKernel:
    """Compiles for aligned arrays that do not overlap. Launching the result checks that, and compiles again if not."""
    if not isinstance(src, ASTSource):
        raise kernel_error("bad-kernel", f"compile takes an ASTSource, not {src!r}")
    kernel = JITFunction(src.fn.fn, debug=src.fn.debug)
    kernel.source = src.fn.source
    arguments = {}
    for param in kernel.params:
        spelling = src.signature.get(param.name, "constexpr")
        if (param.num,) in src.constants:
            param.annotation, param.is_constexpr = tl.constexpr, True
        elif spelling == "constexpr":
            continue
        elif isinstance(spelling, str) and not spelling.startswith(("*", "tensordesc")):
            param.annotation = spelling
        arguments[param.name] = src._example(spelling, (param.num,))
    if target is None:
        target = CudaDriver().get_current_target() if CudaDriver.is_active() else GPUTarget("cpu", "", 1)
    name = (
        current_target()
        if target.backend == "cpu"
        else f"sm_{target.arch}a"
        if target.backend == "cuda"
        else target.arch
    )
    compiled = copy(kernel._compile(None, str(name), **arguments, **options or {}))
    constants = {param.name: arguments[param.name] for param in kernel.params if (param.num,) in src.constants}
    compiled._origin = (lambda: kernel), constants | dict(options or {})
    return compiled
