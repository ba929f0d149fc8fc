"""The helpers of Triton's tests, which Triton keeps in its package."""

import functools
import importlib.util
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import pytest

from outside_suite.verdicts import COMPILER_TEXT, CPU_PRINTING, Excluded
from tilework.compat import knobs
from tilework.compat.libtriton import CublasLt

_FILES = {"triton._internal_testing": "_internal_testing.py", "triton.tools.mxfp": "tools/mxfp.py"}


def run_parser(kernel: Any, args: tuple[Any, ...] = ()) -> None:
    kernel.warmup(*args, grid=(1,))


def run_filecheck_test(kernel: Any) -> None:
    """The kernel must compile, but there is no MLIR to match its comments against."""
    run_parser(kernel)
    raise Excluded(COMPILER_TEXT)


def filecheck_test(kernel: Any) -> Callable[[], None]:
    return functools.wraps(kernel.fn)(lambda: run_filecheck_test(kernel))


def run_filecheck(*_: Any) -> None:
    raise Excluded(COMPILER_TEXT)


def prepare(item: pytest.Function, monkeypatch: pytest.MonkeyPatch) -> None:
    if getattr(item.module, "cublas", True) is None:
        monkeypatch.setattr(item.module, "cublas", CublasLt())
    if item.path.name == "test_subprocess.py":
        _prepare_child_processes(item, monkeypatch)


def _prepare_child_processes(item: pytest.Item, monkeypatch: pytest.MonkeyPatch) -> None:
    """The tests of printing run a script, which needs the stand-in for a GPU as well."""
    if item.config.getoption("device") == "cpu":
        raise Excluded(CPU_PRINTING)
    run = subprocess.run
    monkeypatch.setattr(
        subprocess, "run", lambda command, **options: run([command[0], "-m", __package__, *command[1:]], **options)
    )


def install(package: Path) -> None:
    # The helpers ask this only to learn whether descriptors work, which they do on every target.
    vars(knobs.nvidia).setdefault("ptxas", SimpleNamespace(version="12.8"))
    for name, file in _FILES.items():
        spec = importlib.util.spec_from_file_location(name, package / file)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    filecheck = sys.modules["triton._filecheck"] = ModuleType("triton._filecheck")
    vars(filecheck).update({f.__name__: f for f in (run_parser, run_filecheck, run_filecheck_test, filecheck_test)})
