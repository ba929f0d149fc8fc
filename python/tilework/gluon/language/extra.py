"""Functions from outside the language."""

from tilework.language.extra import libdevice

__all__ = ["libdevice"]
