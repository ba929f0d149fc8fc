"""The private modules that cuTile's tests import.

What the tests use to choose cases and to work out expected types is answered here. Any other private name can be
imported, and excludes the case that uses it.
"""

import enum
import importlib.util
import sys
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

import pytest
import torch

import tilework.cutile as ct
from outside_suite.verdicts import Excluded
from tilework.cutile import dtypes

INTERNALS = "it uses cuTile's compiler, or its export of kernels"
_HOPPER = (9, 0)


class _Private(type):
    def __getattr__(cls, name: str) -> Any:
        if name.startswith("__") or name == "pytestmark":
            raise AttributeError(name)
        return _private(name)

    def __call__(cls, *_: Any, **__: Any) -> Any:
        if _Finder.is_testing:
            raise Excluded(INTERNALS)
        return cls


def _private(name: str) -> Any:
    return _Private(name, (), {})


class _Version(enum.IntEnum):
    V_13_1, V_13_2, V_13_3, V_13_4 = 1, 2, 3, 4

    def major(self) -> int:
        return 13

    def minor(self) -> int:
        return self.value

    def as_string(self) -> str:
        return f"13.{self.value}"


@dataclass
class _MissingType:
    name: str


def _converts(source: ct.DType, target: ct.DType) -> bool:
    return dtypes.find_common(source, target) is target


_ANSWERS = {
    "BytecodeVersion": _Version,
    "_SUPPORTED_VERSIONS": list(_Version),
    "_get_max_supported_bytecode_version": lambda *_, **__: _Version.V_13_4,
    "_find_compiler_bin": lambda: SimpleNamespace(path="Tilework"),
    "dev_features_enabled": lambda: False,
    "cconv_v3_enabled": lambda: False,
    "get_compute_capability": lambda *_: _HOPPER,
    "get_sm_arch": lambda *_: "sm_90",
    "to_dtype": dtypes.as_dtype,
    "_is_implicit_cast_ok": _converts,
    "is_boolean": lambda dtype: dtype is ct.bool_,
    "is_integral": lambda dtype: dtype.category == dtypes.Category.INTEGER,
    "is_float": lambda dtype: dtype.is_float,
    "is_signed": lambda dtype: dtype.is_signed,
    "TypeCheckingError": ct.TileTypeError,
}


class _Finder:
    is_testing = False

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, cls, is_package=True) if name.startswith("cuda.tile.") else None

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        vars(module)["__getattr__"] = _attribute


def _attribute(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return _ANSWERS.get(name) or getattr(ct, name, None) or _private(name)


def _not_on_gpu(*_: Any, **__: Any) -> NoReturn:
    raise Excluded("it needs a real GPU")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests() -> None:
    importlib.import_module("cuda.tile")
    sys.meta_path.insert(0, _Finder)
    for name in ("_cext", "_datatype", "compilation"):
        setattr(ct, name, importlib.import_module(f"cuda.tile.{name}"))
    # The cases that use these fail, and the rest of their files still run.
    for name in ("float4_e2m1fn", "float8_e5m3fnu", "float8_e8m0fnu"):
        setattr(ct, name, _MissingType(name))
    ct.kernel._pyfunc = property(lambda _: _private("_pyfunc")())
    if not torch.cuda.is_available():
        torch.cuda.Stream = torch.cuda.CUDAGraph = _not_on_gpu


class _BenchmarkHooks:
    """Their conftest has hooks for pytest-benchmark, which the tests do not need."""

    @pytest.hookspec
    def pytest_benchmark_update_machine_info(self, config: Any, machine_info: Any) -> None: ...

    @pytest.hookspec
    def pytest_benchmark_update_json(self, config: Any, benchmarks: Any, output_json: Any) -> None: ...


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    if not importlib.util.find_spec("pytest_benchmark"):
        pluginmanager.add_hookspecs(_BenchmarkHooks)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Any:
    _Finder.is_testing = True
    try:
        return (yield)
    finally:
        _Finder.is_testing = False
