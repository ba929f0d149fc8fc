"""Functions beyond the core of the language."""

from tilework.language.extra import cuda, libdevice

__all__ = ["cuda", "libdevice"]
