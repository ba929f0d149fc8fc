"""Functions beyond the core of the language."""

from tilework.language.extra import cuda, hip, libdevice

__all__ = ["cuda", "hip", "libdevice"]
