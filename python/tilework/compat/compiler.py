"""Compiling a kernel from the types of its parameters."""

import hashlib
import os
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import tilework
import tilework.language as tl
from tilework import _core
from tilework.compat import driver, errors
from tilework.compat.backends import GPUTarget
from tilework.compat.errors import CompilationError
from tilework.compat.pytorch import Graph
from tilework.errors import kernel_error
from tilework.runtime.arrays import Placeholder
from tilework.runtime.jit import JITFunction
from tilework.tools.tensor_descriptor import TensorDescriptor

__all__ = ["ASTSource", "CompilationError", "CompiledKernel", "compile", "errors", "make_backend", "triton_key"]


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

    def _typed_kernel(self) -> tuple[JITFunction, dict[str, Any]]:
        """The kernel with the signature for its annotations, and arguments for it."""
        kernel = JITFunction(self.fn.__wrapped__, debug=self.fn.debug)
        kernel.source = self.fn.source
        arguments = {}
        for param in kernel.params:
            spelling = self.signature.get(param.name, "constexpr")
            if (param.num,) in self.constants:
                param.annotation, param.is_constexpr = tl.constexpr, True
            elif spelling == "constexpr":
                continue
            elif isinstance(spelling, str) and not spelling.startswith("tensordesc"):
                param.annotation = tl.str_to_ty(spelling)
            arguments[param.name] = self._example(spelling, (param.num,))
        return kernel, arguments

    def make_ir(self, target: GPUTarget, options: Any, codegen_fns: Any, module_map: Any, context: Any) -> Graph:
        """For PyTorch, which asks only what the kernel writes. It passes scalars as constants, whatever they are."""
        kinds = [self.signature[name] for name in self.fn.arg_names]
        is_scalar = [isinstance(kind, str) and not kind.startswith(("*", "tensordesc", "const")) for kind in kinds]
        constants = {path: value for path, value in self.constants.items() if not is_scalar[path[0]]}
        written = compile(ASTSource(self.fn, self.signature, constants), target)._variant.written()
        return Graph(self.name, self.signature, written)


class _AlsoOurs(type):
    def __instancecheck__(cls, value: object) -> bool:
        return type(value) is cls or isinstance(value, tilework.CompiledKernel)


class CompiledKernel(metaclass=_AlsoOurs):
    """What `compile` gives. It has the attributes of a `tilework.CompiledKernel`, and compiles again after pickling."""

    __slots__ = ("__dict__", "_live")
    _live: tuple[JITFunction, tilework.CompiledKernel]
    function = launch_metadata = None

    def __init__(self, src: ASTSource, target: GPUTarget, options: Mapping[str, Any]) -> None:
        self.src = src
        self._target = target
        self._options = dict(options)
        self._init_handles()
        self.metadata = self.packed_metadata = self._live[1].metadata
        self.hash = self._live[1].hash

    def _init_handles(self) -> None:
        if not hasattr(self, "_live"):
            kernel, arguments = self.src._typed_kernel()
            backend, arch = self._target.backend, self._target.arch
            name = tilework.current_target() if backend == "cpu" else f"sm_{arch}a" if backend == "cuda" else str(arch)
            self._live = kernel, kernel._compile(None, name, **self._options | arguments)
        kernel, options = self._live[0], self._named(self.src.fn.arg_names)

        def run(x: int, y: int, z: int, *rest: Any) -> None:
            """Takes a stream, which is the current one, and five of Triton's handles before the arguments."""
            kernel[x, y, z](*rest[6:], **options)

        self.run = run

    def _named(self, given: list[str]) -> dict[str, Any]:
        names = self.src.fn.arg_names
        constants = {names[path[0]]: value for path, value in self.src.constants.items() if len(path) == 1}
        return {name: value for name, value in (self._options | constants).items() if name not in given}

    @property
    def asm(self) -> Mapping[str, Any]:
        """With no "cubin": the code has a calling convention of its own, so only Tilework can launch it."""
        stages = self._live[1].asm
        return {stage: stages[stage] for stage in stages if stage != "cubin"}

    def __getitem__(self, grid: Any) -> Any:
        return lambda *args: self._live[0][grid](*args, **self._named(self.src.fn.arg_names[: len(args)]))

    def __getattr__(self, name: str) -> Any:
        if name == "_live" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._live[1], name)


def compile(
    src: ASTSource, target: GPUTarget | None = None, options: Mapping[str, Any] | None = None
) -> CompiledKernel:
    """Compiles for aligned arrays that do not overlap. Launching the result checks that, and compiles again if not."""
    if not isinstance(src, ASTSource):
        raise kernel_error("bad-kernel", f"compile takes an ASTSource, not {src!r}")
    return CompiledKernel(src, target or driver.active.get_current_target(), options or {})


def triton_key() -> str:
    """Changes whenever the compiler does."""
    built = os.stat(_core.__file__)
    return f"tilework-{tilework.__version__}-{built.st_size}-{built.st_mtime_ns}"


class BaseBackend:
    """Has no dialects, modules or code of its own to add."""

    def __init__(self, target: GPUTarget) -> None:
        self.target = target

    def hash(self) -> str:
        return hashlib.sha256(repr(self.target).encode()).hexdigest()

    def parse_options(self, options: Mapping[str, Any]) -> SimpleNamespace:
        usual = {"num_warps": 4, "num_stages": 3, "num_ctas": 1, "maxnreg": None, "enable_fp_fusion": True}
        return SimpleNamespace(**usual | {"debug": False, "launch_pdl": False} | dict(options))

    def load_dialects(self, context: Any) -> None:
        pass

    def get_codegen_implementation(self, options: Any) -> dict[str, Any]:
        return {}

    def get_module_map(self) -> dict[str, Any]:
        return {}


make_backend = BaseBackend
