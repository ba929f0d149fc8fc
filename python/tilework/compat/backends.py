"""The kinds of device, as Triton describes them."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace
from typing import Any

from tilework import _core
from tilework.runtime.arrays import FIRST_HIP_DEVICE, default_device, pytorch_stream, pytorch_uses_hip

# The driver's numbers for them.
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76
_PROPERTIES = {
    "max_shared_mem": 97,
    "max_num_regs": 12,
    "multiprocessor_count": 16,
    "warpSize": 10,
    "sm_clock_rate": 13,
    "mem_clock_rate": 36,
    "mem_bus_width": 37,
}
_HIP_PROPERTIES = dict(zip(_PROPERTIES, (74, 71, 63, 87, 5, 60, 59), strict=True))


@cache
def _finds_any(count_devices: Callable[[], int]) -> bool:
    """Looking for a driver that is not there takes as long as a hundred launches."""
    return count_devices() > 0


@dataclass(frozen=True)
class GPUTarget:
    backend: str
    """One of "cuda", "hip" and "cpu"."""
    arch: int | str
    warp_size: int

    def _tilework_name(self) -> str:
        """Of a target that compiles for this one and needs no driver."""
        if self.backend == "cpu":
            return _core.host_target()
        if self.backend != "cuda":
            return str(self.arch)
        return _core.nvidia_target(f"sm_{self.arch}{'a' * (int(self.arch) == 90)}")


class DriverBase:
    _kind: str

    @property
    def utils(self) -> "DriverBase":
        return self

    def get_current_device(self) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu") if self._kind == "cpu" else torch.device(self._kind, self.get_current_device())

    def get_benchmarker(self) -> Any:
        from tilework.testing import do_bench

        return do_bench


class CudaDriver(DriverBase):
    _kind = "cuda"

    @staticmethod
    def is_active() -> bool:
        return not pytorch_uses_hip() and _finds_any(_core.cuda_device_count)

    def get_current_device(self) -> int:
        return max(default_device(), 0) % FIRST_HIP_DEVICE

    def get_current_stream(self, device: int | None = None) -> int:
        return pytorch_stream(self.get_current_device() if device is None else device)

    def get_device_capability(self, device: int) -> tuple[int, int]:
        return _core.cuda_attribute(device, _CAPABILITY_MAJOR), _core.cuda_attribute(device, _CAPABILITY_MINOR)

    def get_current_target(self) -> GPUTarget:
        major, minor = self.get_device_capability(self.get_current_device())
        return GPUTarget("cuda", 10 * major + minor, 32)

    def get_device_properties(self, device: int) -> dict[str, int]:
        return {name: _core.cuda_attribute(device, number) for name, number in _PROPERTIES.items()}

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda

    def get_empty_cache_for_benchmark(self) -> Any:
        """A tensor that is larger than the L2 cache, for `clear_cache`."""
        import torch

        return torch.empty(256 << 20, dtype=torch.int8, device="cuda")

    def clear_cache(self, cache: Any) -> None:
        cache.zero_()


class HIPDriver(CudaDriver):
    """PyTorch calls AMD's GPUs "cuda" too."""

    @staticmethod
    def is_active() -> bool:
        return pytorch_uses_hip() and _finds_any(_core.hip_device_count)

    def get_device_capability(self, device: int) -> tuple[int, int]:
        name = _core.hip_architecture(device)
        return int(name[3:-2]), int(name[-2], 16)

    def get_current_target(self) -> GPUTarget:
        device = self.get_current_device()
        return GPUTarget(
            "hip", _core.hip_architecture(device), _core.hip_attribute(device, _HIP_PROPERTIES["warpSize"])
        )

    def get_device_properties(self, device: int) -> dict[str, Any]:
        numbers = {name: _core.hip_attribute(device, number) for name, number in _HIP_PROPERTIES.items()}
        return {**numbers, "arch": _core.hip_architecture(device)}


class _HostEvent:
    """Like a CUDA event, for launches that have finished when they return."""

    def __init__(self, enable_timing: bool = True) -> None:
        self._seconds = 0.0

    def record(self) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end: "_HostEvent") -> float:
        return 1e3 * (end._seconds - self._seconds)


class CPUDriver(DriverBase):
    _kind = "cpu"

    @staticmethod
    def is_active() -> bool:
        """Only without a GPU, since some projects insist on exactly one active driver."""
        return not CudaDriver.is_active() and not HIPDriver.is_active()

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cpu", os.uname().machine, 1)

    def get_device_properties(self, device: int | None = None) -> dict[str, int]:
        return {"max_shared_mem": 0, "multiprocessor_count": _core.cpu_thread_count(), "warpSize": 1}

    def get_device_interface(self) -> Any:
        return SimpleNamespace(Event=_HostEvent, synchronize=lambda: None, current_device=self.get_current_device)

    def get_empty_cache_for_benchmark(self) -> Any:
        """Kernels on the CPU are timed with warm caches."""
        return None

    def clear_cache(self, cache: Any) -> None:
        pass


backends = {
    "nvidia": SimpleNamespace(driver=CudaDriver),
    "amd": SimpleNamespace(driver=HIPDriver),
    "cpu": SimpleNamespace(driver=CPUDriver),
}
