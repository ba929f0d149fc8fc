"""The clock of the device under test."""

import platform
import re
import sys
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

import tilework
from tilework import _core
from tilework.measuring import arrays


def processor_name() -> str:
    found = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else platform.machine()


class Contention:
    """Notices whether this thread has had to wait for a core, which makes times meaningless."""

    def __init__(self) -> None:
        self._start = self._read()

    @staticmethod
    def _read() -> list[int]:
        try:
            return [int(word) for word in Path("/proc/thread-self/schedstat").read_text().split()[:2]]
        except OSError:
            return [0, 0]

    @property
    def is_busy(self) -> bool:
        running, waiting = (now - then for now, then in zip(self._read(), self._start, strict=True))
        return waiting > running / 10


class Host:
    is_gpu = False

    def describe(self) -> dict[str, Any]:
        return {"device": processor_name(), "target": _core.host_target(), "threads": _core.cpu_thread_count()}

    def normal(self, count: int, dtype: str) -> Any:
        values = np.random.default_rng(0).standard_normal(min(count, 1 << 16), np.float32)
        return np.resize(values.astype(getattr(ml_dtypes, dtype, dtype)), count)

    def wait(self) -> None:
        pass

    def evict(self, held: Sequence[Any]) -> None:
        """Takes at least these arrays out of all caches."""
        for array in held:
            _core.evict(*arrays.span_of(array))

    def seconds(self, run: Callable[[], object]) -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start


class Gpu(Host):
    is_gpu = True

    def __init__(self, index: int) -> None:
        self._torch, self._index = import_module("torch"), index

    def describe(self) -> dict[str, Any]:
        properties = self._torch.cuda.get_device_properties(self._index)
        return {"device": properties.name, "target": "cuda", "multiprocessors": properties.multi_processor_count}

    def normal(self, count: int, dtype: str) -> Any:
        generator = self._torch.Generator(f"cuda:{self._index}").manual_seed(0)
        return self._torch.randn(count, device=self._index, generator=generator).to(getattr(self._torch, dtype))

    def wait(self) -> None:
        self._torch.cuda.synchronize(self._index)

    @cached_property
    def _larger_than_cache(self) -> Any:
        return self._torch.zeros(
            2 * self._torch.cuda.get_device_properties(self._index).L2_cache_size, device=self._index
        )

    def evict(self, held: Sequence[Any]) -> None:
        self._larger_than_cache.max()  # Writing would leave dirty lines, which the next call would pay for.

    def seconds(self, run: Callable[[], object]) -> float:
        """The device's time alone: it spins for a millisecond first, while the host queues the work."""
        cuda = self._torch.cuda
        with cuda.device(self._index):
            events = [cuda.Event(enable_timing=True) for _ in range(2)]
            cuda._sleep(2_000_000)
            events[0].record()
            run()
            events[1].record()
            events[1].synchronize()
        return float(events[0].elapsed_time(events[1]) / 1e3)


def device_of(value: Any) -> Host:
    on_gpu = [array for array in arrays.arrays_in(value) if getattr(array, "is_cuda", False)]
    return Gpu(on_gpu[0].device.index) if on_gpu else Host()


def describe_machine(device: Host, contention: Contention) -> dict[str, Any]:
    versions = {"python": platform.python_version(), "tilework": tilework.__version__, "numpy": np.__version__}
    if "torch" in sys.modules:
        versions["torch"] = str(sys.modules["torch"].__version__)
    if "triton" in sys.modules and sys.modules["triton"].jit is not tilework.jit:
        versions["triton"] = metadata.version("triton")
    if device.is_gpu:
        versions["cuda"] = sys.modules["torch"].version.cuda
    return device.describe() | {"versions": versions, "was_busy": contention.is_busy and not device.is_gpu}
