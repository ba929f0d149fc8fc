"""Makes `import triton` mean Tilework.

The folder `site` goes first on the path. It has a package named triton, whose submodules are found here, and the
metadata that tells Triton's version. It also adds `tile` to the namespace `cuda`.
"""

import os
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import Any

from tilework import _core
from tilework.errors import SetupError
from tilework.language.tensors import helper

_SITE = os.path.join(os.path.dirname(__file__), "site")
_VERSION = "3.6.0"

# What `from triton import *` gives.
_EXPORTS = (
    "CompilationError Config InterpreterError JITFunction KernelInterface MockTensor OutOfResources TensorWrapper "
    "TritonError autotune cdiv compile constexpr_function heuristics jit language must_use_result next_power_of_2 "
    "reinterpret runtime set_allocator testing tools"
)

# Each of these is one of our modules under a second name.
_GLUON = (
    " .language .language.extra .language.nvidia .language.nvidia.ampere .language.nvidia.ampere.async_copy "
    ".language.nvidia.ampere.mbarrier .language.nvidia.blackwell .language.nvidia.hopper "
    ".language.nvidia.hopper.mbarrier .language.nvidia.hopper.tma .nvidia .nvidia.hopper"
)
_ALIASES = {
    **{f"experimental.gluon{path}": f"gluon{path}" for path in _GLUON.split(" ")},
    "language": "language",
    "language.core": "compat.core",
    "language.extra": "language.extra",
    "language.extra.cuda": "language.extra.cuda",
    "language.extra.cuda.libdevice": "language.extra.libdevice",
    "language.extra.hip": "language.extra.hip",
    "language.extra.hip.libdevice": "language.extra.libdevice",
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
    "_C": [],
    "_C.libtriton": ["compat.libtriton"],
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
    "experimental": [],
    "runtime": ["runtime", "compat.errors", "compat.wrappers"],
    "runtime.autotuner": ["runtime.autotuner", "compat.errors"],
    "runtime.interpreter": ["compat.accesses"],
    "runtime.errors": ["compat.errors"],
    "runtime.jit": ["runtime.jit", "language.constants", "compat.wrappers", "compat.signatures"],
    "tools": [],
}


def _exports(module: str, sources: Sequence[str]) -> list[str]:
    if module == "triton":
        return _EXPORTS.split()
    names = ["driver"] if module == "triton.runtime" else []
    for source in map(import_module, sources):
        ours = [
            name
            for name, value in vars(source).items()
            if str(getattr(value, "__module__", "")).startswith(("tilework", "triton"))
        ]
        names += getattr(source, "__all__", [name for name in ours if not name.startswith("_")])
    return sorted(set(names))


def _listing(namespace: dict[str, Any], sources: Sequence[str]) -> list[str]:
    paths = (f"triton.{path}".rpartition(".") for path in _ALIASES | _UNIONS)
    submodules = [name for package, _, name in paths if package == namespace["__name__"]]
    return sorted({*namespace, *submodules, *_exports(namespace["__name__"], sources)})


def find_attribute(module: str, sources: Sequence[str], name: str) -> Any:
    """`name` in one of Triton's modules: a submodule, or else an attribute of the first of `sources` that has it."""
    if (path := f"{module}.{name}".removeprefix("triton.")) in _ALIASES or path in _UNIONS:
        return import_module(f"{module}.{name}")
    if name == "__all__":
        return _exports(module, sources)
    for source in () if name.startswith("__") else map(import_module, sources):
        if hasattr(source, name):
            return getattr(source, name)
    raise AttributeError(f"Tilework has nothing for {module}.{name}")


def _forward(namespace: dict[str, Any], sources: Sequence[str]) -> None:
    def find_once(name: str) -> Any:
        """A search takes microseconds, and host code looks up the likes of `triton.cdiv` for every launch."""
        namespace[name] = find_attribute(namespace["__name__"], sources, name)
        return namespace[name]

    namespace["__getattr__"] = find_once
    namespace["__dir__"] = partial(_listing, namespace, sources)


def _claim_functions(module: ModuleType, name: str) -> None:
    """When Inductor copies a kernel's text, it finds the functions and classes used there by their modules."""
    for key, value in vars(module).items():
        if not isinstance(value, helper | FunctionType | type) or not value.__module__.startswith("tilework"):
            continue
        is_in_language = value.__module__.startswith("tilework.language.")
        if is_in_language and not isinstance(value, helper):
            value._is_native = True  # type: ignore[union-attr]  # The compiler knew it by its module.
        if is_in_language or hasattr(value, "_is_native") or value.__module__ == module.__name__:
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
            _forward(vars(module), [f"tilework.{source}" for source in _UNIONS[path]])


def become_triton(namespace: dict[str, Any]) -> None:
    """For the globals of the package that is named triton."""
    namespace["__version__"] = os.environ.get("TILEWORK_TRITON_VERSION") or _VERSION
    _forward(namespace, ["tilework"])
    sys.meta_path.insert(0, Finder)
    for name in "cdiv", "next_power_of_2":
        namespace["__getattr__"](name).__module__ = "triton"
    import_module("tilework.compat.tracing").open_heuristics_to_dynamo()
    include_inductors_workers()


def _front_of_path() -> list[str]:
    """Another version needs metadata of its own, which programs may read without importing anything of ours."""
    version = os.environ.get("TILEWORK_TRITON_VERSION") or _VERSION
    if version == _VERSION or not version.replace(".", "").replace("+", "").isalnum():
        return [_SITE]
    if not (code := os.fsdecode(_core.DiskCache.of_code().folder)):
        return [_SITE]
    folder = os.path.join(os.path.dirname(code), f"triton-{version}")
    metadata = os.path.join(folder, f"triton-{version}.dist-info", "METADATA")
    try:
        if not os.path.exists(metadata):
            for made in os.path.dirname(folder), folder, os.path.dirname(metadata):
                os.makedirs(made, 0o700, exist_ok=True)
            with open(draft := f"{metadata}.{os.getpid()}", "w") as file:
                file.write(f"Metadata-Version: 2.1\nName: triton\nVersion: {version}\n")
            os.replace(draft, metadata)
    except OSError:
        return [_SITE]
    return [folder, _SITE]


def environment() -> dict[str, str]:
    """The variables that do the same for a new process."""
    entries = dict.fromkeys(filter(None, [*_front_of_path(), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]))
    return {"PYTHONPATH": os.pathsep.join(entries)}


def include_inductors_workers() -> None:
    """Left alone, recent PyTorch starts its workers' path with its own folder, where they would find real Triton."""
    given = os.environ.get("TORCH_CUSTOM_PYTHONPATH", "").split(os.pathsep)
    entries = dict.fromkeys(filter(None, [*_front_of_path(), *given, *sys.path]))
    os.environ["TORCH_CUSTOM_PYTHONPATH"] = os.pathsep.join(entries)


def replace_triton() -> None:
    """From now on `import triton` gives Tilework, here and in child processes, whether or not Triton is installed."""
    loaded = sys.modules.get("triton")
    if loaded is not None and not str(getattr(loaded, "__file__", "")).startswith(_SITE):
        error = SetupError("Triton has been imported already; call replace_triton() before anything imports it")
        error.code, error.message = "triton-imported", str(error)
        raise error
    if sys.path[: len(front := _front_of_path())] != front:
        sys.path[:0] = front
    os.environ.update(environment())
    include_inductors_workers()
