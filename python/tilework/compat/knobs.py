"""Those of Triton's knobs that stand for an environment variable which Tilework reads."""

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
        getattr(self, name)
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


autotuning = _Knobs(print=("TRITON_PRINT_AUTOTUNING", False))
cache = _Knobs(dir=("TRITON_CACHE_DIR", os.path.expanduser("~/.cache")))
language = _Knobs(fp32_default=("TRITON_F32_DEFAULT", None))
runtime = _Knobs(debug=("TRITON_DEBUG", False))
