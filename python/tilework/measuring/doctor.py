"""What this machine has, found by using it, and how to get what it lacks."""

import os
import secrets
import warnings
from collections.abc import Callable
from importlib import metadata
from typing import Any

import numpy as np

import tilework
import tilework.language as tl
from tilework import _core
from tilework.language.extra.cuda import call_device
from tilework.measuring.device import processor_name
from tilework.measuring.report import Report

_COMPUTE_CAPABILITY, _MULTIPROCESSORS = (75, 76), 16


class _Lacking(Exception):
    pass


def _kernel() -> Any:
    """A new one each time, which reads the settings afresh."""

    @tilework.jit
    def put(out: Any, VALUE: tl.constexpr, CUDA: tl.constexpr) -> None:
        tl.store(out, call_device(CUDA, "same", (VALUE,), tl.int32) if CUDA else VALUE)

    return put


def _cpu() -> str:
    # A new value each time, so that the disk cache cannot answer for a tool that is gone.
    out, value = np.zeros(1, np.int32), secrets.randbits(30)
    with warnings.catch_warnings(record=True) as caught, tilework.use_target("cpu"):
        warnings.simplefilter("always")
        compiled = _kernel()[(1,)](out, value, None)
    if "llvm" not in compiled.asm or out[0] != value:
        raise _Lacking(str(caught[0].message) if caught else "kernels run in the interpreter")
    return f"{processor_name()}, {_core.cpu_thread_count()} threads, {compiled.remarks[0].split()[0]}"


def _llvm() -> str:
    _cpu()
    if setting := os.environ.get("TILEWORK_LLVM"):
        return f"{setting}, from TILEWORK_LLVM"
    try:
        from tilework.runtime.llvm import binding  # type: ignore[attr-defined]
    except ImportError:
        return "the system's libLLVM"
    return f"LLVM {'.'.join(map(str, binding.llvm_version_info))}, from llvmlite"


def _gpus() -> str:
    found = [f"hip:{index} is {_core.hip_architecture(index)}" for index in range(_core.hip_device_count())]
    # With no GPU at all, asking about the first says why.
    for index in range(max(0 if found else 1, _core.cuda_device_count())):
        major, minor = (_core.cuda_attribute(index, which) for which in _COMPUTE_CAPABILITY)
        found.append(
            f"cuda:{index} is sm_{major}{minor} with {_core.cuda_attribute(index, _MULTIPROCESSORS)} multiprocessors"
        )
    return "; ".join(found)


def _assembler() -> str:
    return str(_kernel().warmup(tl.int32, secrets.randbits(30), None, target="sm_90a").assembler)


def _nvrtc() -> str:
    _kernel().warmup(tl.int32, 1, "__device__ int same(int x) { return x; }", target="sm_90a")
    return "it compiles CUDA C++"


def _cache() -> str:
    cache = _core.DiskCache.of_code()
    cache.store("doctor", "was here")
    if cache.find("doctor") is None:
        raise _Lacking(f"nothing can be kept in {os.fsdecode(cache.folder) or 'any folder'}")
    return f"{os.fsdecode(cache.folder)}, {sum(cache.sizes()) / 2**20:.1f} of {cache.capacity / 2**20:.0f} MB used"


def _pytorch() -> str:
    try:
        return metadata.version("torch")
    except metadata.PackageNotFoundError:
        raise _Lacking("it is not installed") from None


_CHECKS: dict[str, tuple[Callable[[], str], str]] = {
    "cpu": (_cpu, "Native code needs LLVM; see below."),
    "llvm": (_llvm, "Run `pip install llvmlite`, or install libLLVM 16 or later. Check any TILEWORK_LLVM."),
    "gpu": (
        _gpus,
        "Install NVIDIA's driver for CUDA 12 or later, or ROCm; pass the GPU into any container. The CPU needs none.",
    ),
    "assembler": (
        _assembler,
        "Run `pip install tilework[cuda]`. Without it the driver assembles, one kernel at a time.",
    ),
    "nvrtc": (_nvrtc, "Run `pip install tilework[nvrtc]`, if kernels are to call CUDA C++."),
    "cache": (_cache, "Set TILEWORK_CACHE_DIR to a folder of your own, and TILEWORK_CACHE_MB to more than 0."),
    "pytorch": (_pytorch, "Run `pip install torch`, if you want to use its tensors, or to measure on a GPU."),
}


def doctor() -> Report:
    """Its status is "failed" only if kernels can run natively on neither the CPU nor a GPU."""
    checks = {}
    for name, (check, remedy) in _CHECKS.items():
        try:
            checks[name] = {"works": True, "found": check(), "remedy": None}
        except (tilework.Error, _Lacking) as error:
            checks[name] = {"works": False, "found": getattr(error, "message", str(error)), "remedy": remedy}
    status = "passed" if checks["cpu"]["works"] or checks["gpu"]["works"] else "failed"
    return Report.of("doctor", status=status, tilework=tilework.__version__, checks=checks)
