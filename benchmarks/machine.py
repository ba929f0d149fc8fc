"""Arrays and clocks for the device under test, from PyTorch if it is installed and otherwise from NumPy."""

import ctypes
import importlib.util
import platform
import re
import time
import types
from functools import cached_property
from pathlib import Path

import ml_dtypes
import numpy as np

if importlib.util.find_spec("torch"):
    import torch
else:
    torch = None


def best_device():
    return "cuda" if torch and torch.cuda.is_available() else "cpu"


def processor_name():
    found = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else platform.machine()


def reuse_freed_pages():
    """By default glibc unmaps large blocks, so each of PyTorch's temporaries would be timed with its page faults."""
    settings = {"M_TRIM_THRESHOLD": (-1, 2**31 - 1), "M_MMAP_MAX": (-4, 0)}
    for parameter, value in settings.values():
        ctypes.CDLL(None).mallopt(parameter, value)


class Machine:
    """`scale` is "gpu", "cpu" or "tiny". Only "cpu" computes in float32, and the others in bfloat16."""

    def __init__(self, device, scale):
        self.device, self.scale = device, scale
        self.xp = torch or np
        self.real = "float32" if scale == "cpu" else "bfloat16"
        self.random = np.random.default_rng(0)
        if torch:
            torch.manual_seed(0)
        if device == "cpu":
            reuse_freed_pages()

    def __str__(self):
        if self.device == "cuda":
            return torch.cuda.get_device_name()
        return processor_name() + (f", {torch.get_num_threads()} threads" if torch else "")

    def sizes(self, **by_scale):
        return by_scale[self.scale]

    def cast(self, array, dtype):
        if torch:
            return torch.as_tensor(array, device=self.device).to(getattr(torch, dtype))
        return array.astype(getattr(ml_dtypes, dtype, dtype))

    def exact(self, array):
        return self.cast(array, "float64")

    def normal(self, *shape, dtype=None):
        values = torch.randn(shape, device=self.device) if torch else self.random.standard_normal(shape, np.float32)
        return self.cast(values, dtype or self.real)

    def integers(self, limit, *shape, dtype="int32"):
        return self.cast(self.random.integers(limit, size=shape), dtype)

    def strides(self, array):
        return array.stride() if torch else tuple(stride // array.itemsize for stride in array.strides)

    def wait(self):
        if self.device == "cuda":
            torch.cuda.synchronize()

    @cached_property
    def _larger_than_l2(self):
        return torch.zeros(1 << 26, device="cuda")

    def seconds(self, run):
        """Of one call. On a GPU it starts with an empty L2 and leaves out the host's time."""
        if self.device == "cpu":
            start = time.perf_counter()
            run()
            return time.perf_counter() - start
        events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
        for _ in range(8):  # Keeps the device busy until everything is queued.
            self._larger_than_l2.max()
        events[0].record()
        run()
        events[1].record()
        events[1].synchronize()
        return events[0].elapsed_time(events[1]) / 1e3


def load_kernels(compiler):
    """The files of kernels/, with `compiler` imported in place of tilework."""
    modules = {}
    for path in (Path(__file__).parent / "kernels").glob("*.py"):
        source = path.read_text().replace("import tilework\n", f"import {compiler} as tilework\n")
        module = modules[path.stem] = types.ModuleType(f"{compiler}_{path.stem}")
        exec(compile(source.replace("import tilework.", f"import {compiler}."), path, "exec"), vars(module))
    return types.SimpleNamespace(**modules)
