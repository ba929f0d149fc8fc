"""Launching and tuning kernels."""

from tilework.lazy import lazy_attributes
from tilework.runtime.autotuner import Autotuner, Config, Heuristics, autotune, heuristics
from tilework.runtime.interface import KernelInterface
from tilework.runtime.jit import JITFunction

__all__ = ["Autotuner", "Config", "Heuristics", "JITFunction", "KernelInterface", "autotune", "heuristics"]

__getattr__ = lazy_attributes(__name__, driver="tilework.compat.driver", errors="tilework.compat.errors")
