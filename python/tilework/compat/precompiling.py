"""The parts of Triton's jit functions through which Helion compiles in child processes, to fill the disk cache."""

import hashlib
from collections.abc import Mapping
from typing import Any

from tilework.compat import driver
from tilework.compat.backends import CPUDriver, GPUTarget
from tilework.compat.compiler import BaseBackend, CompiledKernel
from tilework.compat.signatures import ASTSource, mangle_type
from tilework.errors import kernel_error
from tilework.language.constants import constexpr
from tilework.runtime.jit import JITFunction


def _attribute(value: Any) -> Any:
    """With the integers themselves, the variant that is compiled is the one that the launch will pick."""
    if isinstance(value, tuple):
        return tuple(map(_attribute, value))
    return f"={value}" if type(value) is int else None


class DeviceCaches(dict[Any, tuple[Any, ...]]):
    """For each device: kernels by key, a dictionary for the caller's keys, the target, the backend and the binder."""

    def __init__(self, kernel: JITFunction) -> None:
        self._kernel = kernel

    def __missing__(self, device: Any) -> tuple[Any, ...]:
        target = (CPUDriver() if str(device) == "cpu" else driver.active).get_current_target()
        return self.setdefault(device, ({}, {}, target, BaseBackend(target), self._bind))

    def clear(self) -> None:
        super().clear()
        self._kernel.clear_cache()

    def _bind(self, /, *args: Any, **kwargs: Any) -> tuple[dict[str, Any], list[tuple[Any, Any]], dict[str, Any]]:
        """The arguments by name, a type and an attribute for each, and the launch options."""
        given = dict(zip(self._kernel.arg_names, args, strict=False)) | kwargs
        bound, kinds = {}, []
        for param in self._kernel.params:
            if param.name not in given and not param.has_default:
                raise kernel_error("missing-argument", f"{self._kernel.__name__} needs a value for '{param.name}'")
            value = bound[param.name] = given.pop(param.name, param.default)
            kind = "constexpr" if param.is_constexpr else mangle_type(value)
            kinds.append((kind, value if kind == "constexpr" else _attribute(value)))
        return bound, kinds, given


def precompile(src: ASTSource, target: GPUTarget, options: Mapping[str, Any]) -> CompiledKernel:
    return CompiledKernel(src, target, options, wants_binary=False)


def cache_key(kernel: JITFunction) -> str:
    """Changes with the text of the kernel and of the jit functions that it names, and with their constant globals."""
    found, parts = [kernel], []
    for function in found:
        parts.append(function.src)
        for name in function.__wrapped__.__code__.co_names:
            value = function.__wrapped__.__globals__.get(name)
            if isinstance(value, JITFunction) and value not in found:
                found.append(value)
            elif isinstance(value, constexpr | int | float | str):
                parts.append(f"{name} = {value!r}")
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()
