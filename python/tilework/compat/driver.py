"""`runtime.driver`. It only answers questions: a launch's arrays pick its device, whatever is active."""

import sys
from typing import Any

from tilework.compat.backends import CPUDriver, CudaDriver, DriverBase, HIPDriver

driver = sys.modules[__name__]
"""Triton has both a module and an object of this name."""

_CUDA, _HIP, _CPU = CudaDriver(), HIPDriver(), CPUDriver()
_chosen: DriverBase | None = None


def __getattr__(name: str) -> Any:
    # Looking for a GPU starts its driver, which a process that will fork must not do by importing.
    if name not in ("active", "default"):
        raise AttributeError(f"the driver has no attribute {name!r}")
    if name == "active" and _chosen is not None:
        return _chosen
    return _CUDA if CudaDriver.is_active() else _HIP if HIPDriver.is_active() else _CPU


def set_active(chosen: DriverBase | None) -> None:
    global _chosen
    _chosen = chosen


def reset_active() -> None:
    set_active(None)
