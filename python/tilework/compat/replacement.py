"""Makes `import triton` mean Tilework.

The folder `site` goes first on the path. It has a package named triton, whose submodules are found here, and the
metadata that tells Triton's version. It also adds `tile` to the namespace `cuda`.
"""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import Any

from tilework.errors import SetupError
from tilework.language.tensors import helper

_SITE = os.path.join(os.path.dirname(__file__), "site")

# Each of these is one of our modules under a second name.
_ALIASES = {
    "language": "language",
    "language.core": "compat.core",
    "language.extra": "language.extra",
    "language.extra.cuda": "language.extra.cuda",
    "language.extra.cuda.libdevice": "language.extra.libdevice",
    "language.extra.libdevice": "language.extra.libdevice",
    "language.math": "language.math",
    "language.random": "language.random",
    "language.standard": "compat.core",
    "language.target_info": "language.target_info",
    "knobs": "compat.knobs",
    "runtime._allocation": "compat.allocation",
    "runtime.cache": "compat.cache",
    "runtime.driver": "compat.driver",
    "testing": "testing",
    "tools.tensor_descriptor": "tools.tensor_descriptor",
}

# Each of these has the attributes of several.
_UNIONS = {
    "_C": ["compat.accesses"],
    "_utils": ["compat.signatures"],
    "backends": ["compat.backends", "compat.compiler"],
    "backends.compiler": ["compat.backends", "compat.compiler"],
    "backends.driver": ["compat.backends"],
    "backends.nvidia": [],
    "backends.nvidia.compiler": ["compat.compiler"],
    "backends.nvidia.driver": ["compat.backends"],
    "compiler": ["compat.compiler"],
    "compiler.compiler": ["compat.compiler"],
    "compiler.errors": ["compat.errors"],
    "errors": ["compat.errors"],
    "runtime": ["runtime", "compat.errors", "compat.wrappers"],
    "runtime.autotuner": ["runtime.autotuner", "compat.errors"],
    "runtime.interpreter": ["compat.accesses"],
    "runtime.errors": ["compat.errors"],
    "runtime.jit": ["runtime.jit", "language.constants", "compat.wrappers", "compat.signatures"],
    "tools": [],
}


def find_attribute(module: str, sources: Sequence[str], name: str) -> Any:
    """`name` in one of Triton's modules: a submodule, or else an attribute of the first of `sources` that has it."""
    if (path := f"{module}.{name}".removeprefix("triton.")) in _ALIASES or path in _UNIONS:
        return import_module(f"{module}.{name}")
    for source in () if name.startswith("__") else map(import_module, sources):
        if hasattr(source, name):
            return getattr(source, name)
    raise AttributeError(f"Tilework has nothing for {module}.{name}")


def _claim_functions(module: ModuleType, name: str) -> None:
    """When Inductor copies a kernel's text, it finds the functions and classes used there by their modules."""
    for key, value in vars(module).items():
        is_function = isinstance(value, helper) or (
            isinstance(value, FunctionType | type) and hasattr(value, "_is_native")
        )
        if is_function and value.__module__.startswith("tilework"):
            value.__module__, value.__name__ = name, key


class Finder:
    """Imports the submodules of `triton`."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        if package == "triton" and (rest in _ALIASES or rest in _UNIONS):
            return ModuleSpec(name, cls, is_package=True)  # type: ignore[arg-type]
        return None

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        path = module.__name__.removeprefix("triton.")
        if path == "compiler.compiler":  # Every version of Inductor imports this early.
            import_module("tilework.compat.inductor").check_version()
        if path in _ALIASES:
            ours = sys.modules[module.__name__] = import_module(f"tilework.{_ALIASES[path]}")
            if path == "language":
                ours.dtype._home = module.__name__  # Inductor runs a dtype's repr where it has imported only triton.
            if path.startswith("language"):
                _claim_functions(ours, module.__name__)
        else:
            sources = [f"tilework.{source}" for source in _UNIONS[path]]
            vars(module)["__getattr__"] = lambda name: find_attribute(module.__name__, sources, name)


def environment() -> dict[str, str]:
    """The variables that do the same for a new process."""
    others = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry not in ("", _SITE)]
    return {"PYTHONPATH": os.pathsep.join([_SITE, *others])}


def include_inductors_workers() -> None:
    """Left alone, recent PyTorch starts its workers' path with its own folder, where they would find real Triton."""
    given = os.environ.get("TORCH_CUSTOM_PYTHONPATH", "").split(os.pathsep)
    entries = dict.fromkeys(filter(None, [_SITE, *given, *sys.path]))
    os.environ["TORCH_CUSTOM_PYTHONPATH"] = os.pathsep.join(entries)


def replace_triton() -> None:
    """From now on `import triton` gives Tilework, here and in child processes, whether or not Triton is installed."""
    loaded = sys.modules.get("triton")
    if loaded is not None and not str(getattr(loaded, "__file__", "")).startswith(_SITE):
        error = SetupError("Triton has been imported already; call replace_triton() before anything imports it")
        error.code, error.message = "triton-imported", str(error)
        raise error
    if sys.path[:1] != [_SITE]:
        sys.path.insert(0, _SITE)
    os.environ.update(environment())
    include_inductors_workers()
