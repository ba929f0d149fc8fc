"""Compiling a kernel from the types of its parameters."""

import hashlib
from collections.abc import Mapping
from dataclasses import astuple, dataclass, fields
from types import SimpleNamespace
from typing import Any

import tilework
from tilework import _core
from tilework.compat import driver, errors, hooks, inductor
from tilework.compat.backends import GPUTarget
from tilework.compat.cache import get_cache_manager, triton_key
from tilework.compat.errors import CompilationError
from tilework.compat.signatures import EXAMPLE, ASTSource
from tilework.errors import SetupError, kernel_error
from tilework.runtime.jit import JITFunction

__all__ = ["ASTSource", "CompilationError", "CompiledKernel", "compile", "errors", "make_backend", "triton_key"]

# Enough programs to fill the simulated GPU, which stands for the real one until the launch.
_LARGE_GRID = (128,)


class _AlsoOurs(type):
    def __instancecheck__(cls, value: object) -> bool:
        return type(value) is cls or isinstance(value, tilework.CompiledKernel)


class CompiledKernel(metaclass=_AlsoOurs):
    """What `compile` gives. It holds only plain data until it is launched, so that it can be pickled.

    If `asm` has a "cubin", that has Triton's calling convention: the entry `metadata.name` takes the parameters that
    are not constants, and runs on the grid as given, with `metadata.num_warps` warps and `metadata.shared` bytes.
    Launching through this object uses Tilework's own convention, and a variant that suits the arguments.
    """

    __slots__ = ("__dict__", "_typed")
    _typed: JITFunction
    module = function = None

    def __init__(self, src: ASTSource, target: GPUTarget, options: Mapping[str, Any], wants_binary: bool) -> None:
        self.src = src
        self._options = {name: value for name, value in options.items() if value is not None}
        self._constants = [(path[0], value) for path, value in src.constants.items() if len(path) == 1]
        self._typed, arguments = src._typed_kernel()
        arguments = self._options | arguments
        translation = self._typed._translate(target._tilework_name(), **arguments)
        is_gpu = target.backend == "cuda"
        generated = inductor.Generated.find(src)
        if generated is not None:
            # Only our launcher can start the fast schedules of products, or find the facts about a user's arguments.
            is_simple = not (translation.has_products() or generated.is_users or self._is_cooperative())
            wants_binary = generated.needs_binary or is_simple
            generated.protect_from_tuning(src, translation.written())
        plain = self._compile_plain(translation, generated) if is_gpu and wants_binary else None
        grid = None if translation.has_products() else _LARGE_GRID
        if grid and generated is None and not wants_binary:
            # The launch is to come from the disk cache, and a loop of loads has another variant for a small grid.
            self._describe(self._typed._compile((1,), target._tilework_name(), **arguments), target, False)
        self._describe(plain or self._typed._compile(grid, target._tilework_name(), **arguments), target, bool(plain))
        if plain and generated is not None and self.metadata.name == src.name:
            for stage in "ptx", "cubin":
                get_cache_manager(self.hash).put(self.asm[stage], f"{src.name}.{stage}")

    def _is_cooperative(self) -> bool:
        return bool(self._options.get("launch_cooperative_grid"))

    def _compile_plain(
        self, translation: _core.Translation, generated: inductor.Generated | None
    ) -> tilework.CompiledKernel | None:
        is_needed = generated is not None and generated.needs_binary
        if self.src._has_descriptors():
            if is_needed:
                raise kernel_error("bad-descriptor", "only Tilework can launch a kernel that takes a TensorDescriptor")
            return None
        warps = self._options.get("num_warps", 4)
        promises = generated.promises(self.src, warps) if generated else inductor.Promises()
        try:
            return translation.compile_plain(self.src._divisors(), *astuple(promises))
        except SetupError as error:
            if error.code != "no-assembler" or is_needed:
                raise
            return None

    def _describe(self, code: tilework.CompiledKernel, target: GPUTarget, is_plain: bool) -> None:
        self.name, self.target, self.threads, self.shared = code.name, code.target, code.threads, code.shared
        self.remarks = code.remarks
        try:
            self.n_regs, self.n_spills = code.n_regs, code.n_spills
        except SetupError as error:
            if error.code != "no-assembler":
                raise
            self.n_regs = self.n_spills = 0
        self.asm = {stage: code.asm[stage] for stage in code.asm if is_plain or stage != "cubin"}
        self.metadata = self.packed_metadata = SimpleNamespace(
            **vars(code.metadata) | {"target": target}, launch_cooperative_grid=self._is_cooperative()
        )
        if is_plain:
            self.metadata.name, self.metadata.num_warps = code._report["entry"], code.threads // 32
        self.hash = hashlib.sha256(self.asm["cubin"] + code.hash.encode()).hexdigest() if is_plain else code.hash

    def _init_handles(self) -> None:
        """Inductor calls this after it has blanked `run` for pickling."""
        vars(self).pop("run", None)

    def launch_metadata(self, grid: Any, stream: int, *args: Any) -> hooks.LazyDict:
        arguments = dict(zip(self.src.fn.arg_names, args, strict=False))
        return hooks.describe_launch(self.src.fn, self, grid, stream, arguments)

    def run(self, x: int, y: int, z: int, stream: int | None, function: Any, metadata: Any, *rest: Any) -> None:
        """`rest` is the hooks' argument, the hooks for before and after, and an argument for each parameter."""
        description, enter, leave, *args = rest
        if description is None and (enter or leave):
            description = self.launch_metadata((x, y, z), stream or 0, *args)
        if enter:
            enter(description)
        for position, value in self._constants:  # Inductor passes anything in their places.
            args[position] = value
        self._kernel()._launch_on((x, y, z), stream, *args, **self._keywords(len(args)))
        if leave:
            leave(description)

    def __getitem__(self, grid: Any) -> Any:
        def launch(*args: Any, stream: int | None = None) -> Any:
            if stream is None:
                return self._kernel()[grid](*args, **self._keywords(len(args)))
            x, y, z = (*grid, 1, 1)[:3]
            args += (None,) * (len(self.src.fn.arg_names) - len(args))
            return self.run(x, y, z, stream, None, None, None, hooks.launch_enter_hook, hooks.launch_exit_hook, *args)

        return launch

    def _kernel(self) -> JITFunction:
        if not hasattr(self, "_typed"):
            self._typed = self.src._typed_kernel()[0]
        return self._typed

    def _keywords(self, positional: int) -> dict[str, Any]:
        """The options and constants that `positional` arguments leave to be given."""
        known = vars(self).setdefault("_keywords_after", {})
        if positional not in known:
            names = self.src.fn.arg_names
            constants = {names[position]: value for position, value in self._constants}
            known[positional] = {k: v for k, v in (self._options | constants).items() if k not in names[:positional]}
        return known[positional]  # type: ignore[no-any-return]


def compile(
    src: ASTSource, target: GPUTarget | None = None, options: Mapping[str, Any] | None = None
) -> CompiledKernel:
    """Compiles without arguments, and for a GPU without touching one."""
    if not isinstance(src, ASTSource):
        raise kernel_error("bad-kernel", f"compile takes an ASTSource, not {src!r}")
    inductor.check_version()
    return CompiledKernel(src, target or driver.active.get_current_target(), options or {}, wants_binary=True)


@dataclass(frozen=True)
class CUDAOptions:
    """The launch options, which are the same on every target."""

    num_warps: int = 4
    num_stages: int = 3
    num_ctas: int = 1
    maxnreg: int | None = None
    enable_fp_fusion: bool | None = None
    debug: bool = False
    launch_cooperative_grid: bool = False
    ptx_options: str | None = None
    arch: str | None = None
    extern_libs: dict[str, str] | None = None
    launch_pdl: bool = False
    sanitize_overflow: bool = True
    enable_reflect_ftz: bool = True


def min_dot_size(target: GPUTarget) -> Any:
    """A function of the operands' types that gives the least M, N and K for the tensor cores. Smaller ones work too."""
    return lambda lhs, rhs: (1, 1, 32 if lhs.scalar.primitive_bitwidth == 8 else 16)


class BaseBackend:
    """Has no dialects, modules or code of its own to add."""

    def __init__(self, target: GPUTarget) -> None:
        self.target = target

    def hash(self) -> str:
        return hashlib.sha256(repr(self.target).encode()).hexdigest()

    def parse_options(self, options: Mapping[str, Any]) -> CUDAOptions:
        return CUDAOptions(
            **{field.name: options[field.name] for field in fields(CUDAOptions) if field.name in options}
        )

    @staticmethod
    def parse_attr(text: str) -> list[list[Any]]:
        """Takes "D" for a multiple of 16, or "=" and an integer's likely value."""
        if text.startswith("=") and text[1:].removeprefix("-").isdigit():
            return [[EXAMPLE, int(text[1:])]]
        return [["tt.divisibility", 16]] if "D" in text else []

    def load_dialects(self, context: Any) -> None:
        pass

    def get_codegen_implementation(self, options: Any) -> dict[str, Any]:
        return {}

    def get_module_map(self) -> dict[str, Any]:
        return {}


make_backend = BaseBackend
