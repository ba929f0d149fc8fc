"""Triton's knobs: its hooks, and the environment variables that mean something to Tilework."""

import copy
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

from tilework.compat import hooks
from tilework.compat.hooks import HookChain as HookChain

propagate_env = True
"""Setting a knob always sets its variable."""


class _Variable(NamedTuple):
    key: str
    default: Any = None
    """A function gives it at each use."""


def _put(key: str, text: str | None) -> None:
    if text is None:
        os.environ.pop(key, None)
    else:
        os.environ[key] = text


class base_knobs:
    knob_descriptors: dict[str, _Variable]
    _hooks: tuple[str, ...]
    _replaced: dict[str, str | None]
    """What each variable held before a knob first set it."""

    def __init__(self, *hook_names: str, **variables: _Variable) -> None:
        vars(self).update(knob_descriptors=variables, _hooks=hook_names, _replaced={})

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_hooks", ()):
            return getattr(hooks, name)
        if name not in vars(self).get("knob_descriptors", ()):
            raise AttributeError(f"there is no knob named {name!r}")
        key, default = self.knob_descriptors[name]
        if key not in os.environ:
            return default() if callable(default) else default
        return os.environ[key] == "1" if isinstance(default, bool) else os.environ[key]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._hooks:
            return hooks.install(name, value)
        if name not in self.knob_descriptors:
            raise AttributeError(f"there is no knob named {name!r} to set")
        key = self.knob_descriptors[name].key
        self._replaced.setdefault(key, os.environ.get(key))
        _put(key, None if value is None else str(int(value) if isinstance(value, bool) else value))

    def __delattr__(self, name: str) -> None:
        if name in self.knob_descriptors and (key := self.knob_descriptors[name].key) in self._replaced:
            _put(key, self._replaced.pop(key))

    @property
    def knobs(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.knob_descriptors}

    def copy(self) -> Self:
        """The same knobs, with nothing for `reset` to undo."""
        twin = copy.copy(self)
        vars(twin)["_replaced"] = {}
        return twin

    def reset(self) -> Self:
        for name in self.knob_descriptors:
            delattr(self, name)
        return self

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Undoes the changes that are made within it."""
        variables = {key: os.environ.get(key) for key, _ in self.knob_descriptors.values()}
        installed = {name: getattr(hooks, name) for name in self._hooks}
        try:
            yield
        finally:
            for key, text in variables.items():
                _put(key, text)
            for name, hook in installed.items():
                hooks.install(name, hook)


autotuning = base_knobs(print=_Variable("TRITON_PRINT_AUTOTUNING", False))
cache: base_knobs = base_knobs(
    home_dir=_Variable("TRITON_HOME", lambda: os.path.expanduser("~")),
    dir=_Variable("TRITON_CACHE_DIR", lambda: os.path.join(cache.home_dir, ".triton", "cache")),
)
compilation = base_knobs(always_compile=_Variable("TRITON_ALWAYS_COMPILE", False))
language = base_knobs(
    fp32_default=_Variable("TRITON_F32_DEFAULT"), default_fp_fusion=_Variable("TRITON_DEFAULT_FP_FUSION", True)
)
nvidia = base_knobs(
    ptxas_path=_Variable("TRITON_PTXAS_PATH"),
    ptxas_options=_Variable("PTXAS_OPTIONS"),
    libdevice_path=_Variable("TRITON_LIBDEVICE_PATH"),
)
runtime = base_knobs(*hooks.NAMES, debug=_Variable("TRITON_DEBUG", False))
