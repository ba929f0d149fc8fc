"""The name under which kernels for AMD's GPUs look for `libdevice`."""

from tilework.language.extra import libdevice

__all__ = ["libdevice"]

__path__: list[str] = []  # In Triton this is a package, from which `libdevice` is imported as a module.
