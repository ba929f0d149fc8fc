"""Text that stands for a kernel and its constants in stored tuning results, in every process and every release."""

import enum
import zlib
from collections.abc import Iterable
from types import CodeType, FunctionType, ModuleType
from typing import Any

from tilework import language
from tilework.runtime.jit import JITFunction

_OPTIONS = ("num_warps", "num_stages", "maxnreg", "schedule")


class _Unstable(Exception):
    """A value whose text says nothing to another process."""


def _names_in(code: CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for item in code.co_consts if isinstance(item, CodeType) for name in _names_in(item)),
    ]


def _helpers_of(fn: FunctionType) -> Iterable[JITFunction]:
    """Those that it names directly or through a module, less the language's own."""
    names = _names_in(fn.__code__)
    values = [fn.__globals__.get(name) for name in names]
    for cell in fn.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:
            continue
    modules = [value for value in values if isinstance(value, ModuleType)]
    values += [vars(module).get(name) for module in modules for name in names]
    ours = language.__name__
    return (value for value in values if isinstance(value, JITFunction) and not str(value.__module__).startswith(ours))


def _source_digest(kernel: JITFunction) -> str:
    found, pending = {kernel}, [kernel]
    while pending:
        helpers = set(_helpers_of(pending.pop().__wrapped__)) - found
        found |= helpers
        pending += helpers
    text = "\n".join(sorted(function.src for function in found)).encode()
    return f"{len(text)}-{zlib.crc32(text):08x}"


def _text(value: Any) -> str:
    if isinstance(value, language.constexpr):
        return _text(value.value)
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, str):
        return repr(value)
    if isinstance(value, tuple | list):
        return f"({', '.join(map(_text, value))})"
    if isinstance(value, JITFunction):
        return f"{value.__name__} {_source_digest(value)}"
    is_plain = value is None or isinstance(value, int | float | language.dtype)
    if (
        is_plain
        or type(value).__name__ == "dtype"
        or (type(value).__module__ == "numpy" and not getattr(value, "ndim", 1))
    ):
        return str(value)
    raise _Unstable


def identity_of(kernel: JITFunction, key: tuple[Any, ...], constants: list[dict[str, Any]]) -> str:
    """Empty if the key or a config holds an arbitrary object."""
    try:
        _text([list(values.values()) for values in constants])
        return f"source {_source_digest(kernel)}\nkey {_text(key)}"
    except _Unstable:
        return ""


def describe(config: Any) -> str:
    options = {name: value for name in _OPTIONS if (value := getattr(config, name, None)) is not None}
    parts = []
    for name, value in (dict(config.kwargs) | options).items():
        try:
            parts.append(f"{name}: {_text(value)}")
        except _Unstable:
            parts.append(f"{name}: {value}")
    return ", ".join(parts)
