"""What a launch returns."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from tilework import _core
from tilework.errors import kernel_error

_Call = tuple[Callable[[], Any], dict[str, Any]]
"""A weak reference to a kernel, and arguments and options by name."""
_BINARIES = {"ptx": "cubin", "llir": "hsaco"}


class CompiledKernel:
    """One variant of a kernel.

    For a simulated GPU, ptxas or LLVM runs when one of the assembler's results is first read. Targets other than GPUs
    have zeros and empty text there.
    """

    _first_call: _Call = (lambda: None, {})
    """Of the jit function, with placeholders for the arrays."""
    function = None
    """Only for passing to `run`: the driver's handle is of no use without Tilework's launcher."""

    def __init__(self, variant: _core.Variant) -> None:
        self._variant = variant
        self._report = report = variant.report()
        self.name: str = report["name"]
        self.target: str = report["target"]
        self.threads: int = report["threads"]
        """In a block, which may be more than `num_warps` asks for."""
        self.shared: int = report["shared"]
        """Bytes of shared memory in a block."""
        self.remarks: list[str] = report["remarks"]
        """Why each transformation did or did not apply."""
        self.from_disk_cache: bool = report["from_disk_cache"]

    @cached_property
    def metadata(self) -> SimpleNamespace:
        backends, report = import_module("tilework.compat.backends"), self._report
        if report["architecture"].startswith("sm_"):
            target = backends.GPUTarget("cuda", int(report["architecture"][3:].rstrip("af")), 32)
        else:
            target = backends.CPUDriver().get_current_target()
        fields = {key: report[key] for key in ("name", "shared", "num_warps", "num_stages")}
        return SimpleNamespace(**fields, num_ctas=1, target=target)

    @property
    def packed_metadata(self) -> tuple[int, int, int]:
        return self.metadata.num_warps, 1, self.shared

    @property
    def n_max_threads(self) -> int:
        """The code works only with its own number of threads."""
        return self.threads

    @cached_property
    def src(self) -> Any:
        """An `ASTSource` with the types and the constants that this was compiled for."""
        signatures, function, named = import_module("tilework.compat.signatures"), *self._alive(self._first_call)
        signature = signatures.signature_of(function, named)
        return signatures.ASTSource(
            function, signature, {k: named[k] for k in signature if signature[k] == "constexpr"}
        )

    @cached_property
    def _origin(self) -> _Call:
        """The kernel to launch, and its constants and options by name. `warmup` puts its own here."""
        function, named = self._alive(self._first_call)
        arguments = set(function.arg_names) - function._constexpr_names()
        return self._first_call[0], {name: value for name, value in named.items() if name not in arguments}

    def _alive(self, call: _Call) -> tuple[Any, dict[str, Any]]:
        if (kernel := call[0]()) is None:
            raise kernel_error("bad-kernel", f"the jit function of this compiled {self.name} no longer exists")
        return kernel, call[1]

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        """Launches with the same constants and options. Other arguments may pick another variant."""
        kernel, named = self._alive(self._origin)

        def launch(*args: Any, stream: int | None = None) -> Any:
            given = kernel.arg_names[: len(args)]
            start = kernel[grid] if stream is None else partial(kernel._launch_on, grid, stream)
            return start(*args, **{name: value for name, value in named.items() if name not in given})

        return launch

    def launch_metadata(self, grid: Any, stream: int, *args: Any) -> Any:
        function = self._alive(self._first_call)[0]
        arguments = dict(zip(function.arg_names, args, strict=False))
        return import_module("tilework.compat.hooks").describe_launch(function, self, grid, stream, arguments)

    def run(self, x: int, y: int, z: int, stream: int | None, function: Any, metadata: Any, *rest: Any) -> None:
        """Triton's bare launch. `rest` is the hooks' argument, the hooks for before and after, and the arguments."""
        description, enter, leave, *args = rest
        if enter:
            enter(description)
        self[x, y, z](*args, stream=stream)
        if leave:
            leave(description)

    def _init_handles(self) -> None:
        """Assembles and loads now. Triton needs this before `n_regs` can be read."""
        _ = self._assembly

    @cached_property
    def hash(self) -> str:
        """Equal for equal code on one target."""
        import hashlib

        return hashlib.sha256(f"{self.target} {self.metadata} {self.asm['tile']}".encode()).hexdigest()

    @cached_property
    def _assembly(self) -> dict[str, Any]:
        return self._variant.assembly()

    @property
    def asm(self) -> Mapping[str, Any]:
        """The code by stage: "tile" everywhere, "ptx" and "cubin" for NVIDIA's GPUs, "llir" and "hsaco" for AMD's.

        "sass" is not listed, since it needs nvdisasm.
        """
        return _Stages(self)

    @property
    def n_regs(self) -> int:
        """Registers of each thread."""
        return int(self._assembly["registers"])

    @property
    def n_spills(self) -> int:
        """32-bit words that each thread spills."""
        return int(self._assembly["spill_bytes"]) // 4

    @property
    def assembler(self) -> str:
        """Which assembler ran."""
        return str(self._assembly["assembler"])

    @property
    def assembler_log(self) -> str:
        return str(self._assembly["log"])

    @property
    def assembler_warnings(self) -> list[str]:
        """The log's warnings and C75xx lines."""
        return list(self._assembly["warnings"])

    @property
    def times(self) -> dict[str, float]:
        """Seconds spent in "frontend", "passes" and "assembler"."""
        return {
            "frontend": self._report["frontend_seconds"],
            "passes": self._report["pass_seconds"],
            "assembler": self._assembly["seconds"],
        }

    def __repr__(self) -> str:
        return f"<CompiledKernel {self.name} for {self.target}>"


class _Stages(Mapping[str, Any]):
    def __init__(self, kernel: CompiledKernel) -> None:
        self._kernel = kernel
        self._listings = dict(kernel._report["listings"])
        self._names = ["tile", *self._listings, *(_BINARIES[name] for name in self._listings if name in _BINARIES)]

    def __getitem__(self, stage: str) -> Any:
        if stage == "tile":
            return self._kernel._variant.tile_ir()
        if stage == "sass" and "cubin" in self:
            return import_module("tilework.runtime.disassembly").sass_of(self["cubin"])
        if stage in _BINARIES.values() and stage in self:
            return self._kernel._assembly["cubin"]
        return self._listings[stage]

    def __contains__(self, stage: object) -> bool:
        return stage in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
