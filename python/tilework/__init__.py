"""Tilework: a tile language and compiler that runs Triton kernels unchanged."""

from typing import Any

from tilework import language
from tilework.errors import (
    AssemblerError,
    Error,
    InternalError,
    KernelError,
    OutOfResources,
    SetupError,
    StaticAssertionError,
)
from tilework.language.aggregates import aggregate
from tilework.language.constants import constexpr_function, must_use_result
from tilework.lazy import lazy_attributes
from tilework.runtime import Config, JITFunction, KernelInterface, autotune, heuristics
from tilework.runtime.compiled import CompiledKernel
from tilework.runtime.jit import jit
from tilework.runtime.targets import available_targets, current_target, use_target

__version__ = "0.1.0"

__all__ = [
    "AssemblerError",
    "CompiledKernel",
    "Config",
    "Error",
    "InternalError",
    "JITFunction",
    "KernelError",
    "KernelInterface",
    "OutOfResources",
    "SetupError",
    "StaticAssertionError",
    "aggregate",
    "autotune",
    "available_targets",
    "cdiv",
    "constexpr_function",
    "current_target",
    "heuristics",
    "jit",
    "language",
    "must_use_result",
    "next_power_of_2",
    "use_target",
]

__getattr__ = lazy_attributes(
    __name__,
    replace_triton="tilework.compat.replacement:replace_triton",
    check="tilework.checking.session:check",
    bench="tilework.measuring.bench:bench",
    bench_file="tilework.measuring.isolation:bench_file",
    compare="tilework.measuring.comparison:compare",
    profile="tilework.measuring.profiling:profile",
    explain="tilework.measuring.explaining:explain",
    trace="tilework.measuring.tracing:trace",
    doctor="tilework.measuring.doctor:doctor",
    Report="tilework.measuring.report:Report",
    testing="tilework.testing",
    tools="tilework.tools",
    backends="tilework.compat.backends",
    compiler="tilework.compat.compiler",
    compile="tilework.compat.compiler:compile",
    knobs="tilework.compat.knobs",
    set_allocator="tilework.compat.allocation:set_allocator",
    reinterpret="tilework.compat.wrappers:reinterpret",
    TensorWrapper="tilework.compat.wrappers:TensorWrapper",
    MockTensor="tilework.compat.wrappers:MockTensor",
    CompilationError="tilework.compat.errors:CompilationError",
    InterpreterError="tilework.compat.errors:InterpreterError",
    TritonError="tilework.compat.errors:TritonError",
)


def cdiv(x: Any, y: Any) -> Any:
    """`x / y` rounded up, for a positive `y`."""
    return (x + y - 1) // y


def next_power_of_2(n: int) -> int:
    """The smallest power of two that is at least `n`; as in Triton, 0 for 0."""
    return 1 << (int(n) - 1).bit_length() if n > 0 else 0
