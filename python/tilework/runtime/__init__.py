"""Launching and tuning kernels."""

from tilework.runtime.autotuner import Autotuner, Config, Heuristics, autotune, heuristics
from tilework.runtime.interface import KernelInterface
from tilework.runtime.jit import JITFunction

__all__ = ["Autotuner", "Config", "Heuristics", "JITFunction", "KernelInterface", "autotune", "heuristics"]
