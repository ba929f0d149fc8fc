"""Triton's knobs, as far as they stand for an environment variable."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class _Knobs:
    def __init__(self, **variables: tuple[str, Any]) -> None:
        """Takes each knob's variable and default."""
        vars(self)["_variables"] = variables

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_variables", ()):
            raise AttributeError(f"there is no knob named {name!r}")
        variable, default = self._variables[name]
        if variable not in os.environ:
            return default
        return os.environ[variable] == "1" if isinstance(default, bool) else os.environ[variable]

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._variables:
            raise AttributeError(f"there is no knob named {name!r} to set")
        variable = self._variables[name][0]
        if value is None:
            os.environ.pop(variable, None)
        else:
            os.environ[variable] = str(int(value) if isinstance(value, bool) else value)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Undoes the changes that are made within it."""
        before = {name: os.environ.get(variable) for name, (variable, _) in self._variables.items()}
        try:
            yield
        finally:
            for name, value in before.items():
                setattr(self, name, value)


class _RuntimeKnobs(_Knobs):
    # PyTorch reads these. They cannot be set.
    launch_enter_hook = launch_exit_hook = None


autotuning = _Knobs(print=("TRITON_PRINT_AUTOTUNING", False))
cache = _Knobs(dir=("TRITON_CACHE_DIR", os.path.expanduser("~/.cache")))
language = _Knobs(fp32_default=("TRITON_F32_DEFAULT", None))
nvidia = _Knobs(ptxas_path=("TRITON_PTXAS_PATH", None), libdevice_path=("TRITON_LIBDEVICE_PATH", None))
runtime = _RuntimeKnobs(debug=("TRITON_DEBUG", False))
