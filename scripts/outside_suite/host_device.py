"""Lets suites that were written for a GPU run on host tensors, unedited.

Tensors that they ask for on "cuda" are made on the host. With the simulator as the target they are also told that the
device is a Hopper, so that they choose the cases, configs and branches that they would on one.
"""

import contextlib
import functools
import importlib
import linecache
import math
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

import tilework
from outside_suite.verdicts import PROCESS_GROUP, TOO_LARGE, Excluded
from tilework.compat import backends, driver

_MULTIPROCESSORS, _SHARED_BYTES = 3, 227 << 10
_FIRST_WITH_BF16 = (8, 0)
_FACTORIES = {torch.empty, torch.zeros, torch.ones, torch.full, torch.rand, torch.randn, torch.randint}


def _on_host(value: Any) -> Any:
    return "cpu" if isinstance(value, str | torch.device) and str(value).startswith("cuda") else value


def _is_asserted() -> bool:
    """Whether the caller's caller insists on a GPU, rather than chooses code for one."""
    frame = sys._getframe(2)
    line, following = (linecache.getline(frame.f_code.co_filename, frame.f_lineno + i).lstrip() for i in (0, 1))
    return line.startswith("assert ") or (line.startswith("if ") and following.startswith("raise "))


class _HostTensors(TorchFunctionMode):
    def __init__(self, largest: float) -> None:
        super().__init__()
        self.largest = largest

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = {name: _on_host(value) for name, value in (kwargs or {}).items()}
        if func is torch.device:
            return func(*args, **kwargs)
        if func is torch.Tensor.cuda:
            return args[0]
        if func == torch.Tensor.is_cuda.__get__ and _is_asserted():
            return True
        if func in _FACTORIES and self.largest < math.inf:
            self._check(func(*args, **kwargs | {"device": "meta", "pin_memory": False}))
        result = func(*map(_on_host, args), **kwargs)
        if func is torch.tensor:
            self._check(result)
        return result

    def _check(self, tensor: torch.Tensor) -> None:
        if tensor.numel() > self.largest:
            raise Excluded(TOO_LARGE)


class _SimulatedHopper(backends.CPUDriver):
    def get_current_target(self) -> backends.GPUTarget:
        return backends.GPUTarget("cuda", 90, 32)

    def get_device_properties(self, device: int | None = None) -> dict[str, int]:
        return {"max_shared_mem": _SHARED_BYTES, "multiprocessor_count": _MULTIPROCESSORS, "warpSize": 32}


def stand_in_for_gpu(largest: float | None) -> None:
    if torch.cuda.is_available():
        return
    is_simulated = tilework.current_target() == "sm_90a"
    major = 9 if is_simulated else 0
    properties = SimpleNamespace(
        name="simulated NVIDIA H100" if is_simulated else "host",
        major=major,
        minor=0,
        multi_processor_count=_MULTIPROCESSORS,
        total_memory=16 << 30,
        shared_memory_per_block=48 << 10,
        shared_memory_per_block_optin=_SHARED_BYTES,
    )
    answers = {
        "current_device": 0,
        "device_count": 1,
        "synchronize": None,
        "current_stream": SimpleNamespace(cuda_stream=0, synchronize=lambda: None),
        "mem_get_info": (properties.total_memory // 4, properties.total_memory),
        "get_device_capability": (major, 0),
        "get_device_name": properties.name,
        "get_device_properties": properties,
    }

    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
    torch.cuda.device = contextlib.nullcontext
    torch.cpu.get_device_properties = torch.cuda.get_device_properties
    if is_simulated:
        driver.set_active(_SimulatedHopper())
    _HostTensors(largest or math.inf).__enter__()


def _given_the_host(function: Any) -> Any:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*map(_on_host, args), **{name: _on_host(value) for name, value in kwargs.items()})

    return call


def _refuse_to_spawn(*_: Any, **__: Any) -> None:
    raise Excluded(PROCESS_GROUP)


def claim_gpu(project: Path) -> None:
    """Tells the project's own files, and not PyTorch, that there is a GPU. Some would skip most cases otherwise."""
    if torch.cuda.is_available():
        return
    torch.cuda.is_available = lambda: sys._getframe(1).f_code.co_filename.startswith(str(project))
    capability = max(torch.cuda.get_device_capability(), _FIRST_WITH_BF16)
    torch.cuda.get_device_capability = lambda *_, **__: capability
    torch.autocast.__init__ = _given_the_host(torch.autocast.__init__)
    torch.amp.custom_fwd, torch.amp.custom_bwd = map(_given_the_host, (torch.amp.custom_fwd, torch.amp.custom_bwd))
    torch.multiprocessing.spawn = _refuse_to_spawn
    # As on a GPU, what the project gives to torch.compile comes to Tilework.
    importlib.import_module("torch._inductor.config").cpu_backend = "triton"


def assemble_everything() -> None:
    """The simulator runs PTX that ptxas has not seen, and that it might refuse."""
    create = tilework.CompiledKernel.__init__

    def assembled(self: tilework.CompiledKernel, variant: Any) -> None:
        create(self, variant)
        self._init_handles()

    tilework.CompiledKernel.__init__ = assembled
