"""Attributes of a module that are imported when they are first used."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_attributes(module: str, /, **places: str) -> Callable[[str], Any]:
    """A `__getattr__` for `module`. Each place is a module's name, or "module:attribute"."""

    def find(name: str) -> Any:
        if name not in places:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        home, _, attribute = places[name].partition(":")
        value = getattr(import_module(home), attribute) if attribute else import_module(home)
        setattr(import_module(module), name, value)
        return value

    return find
