"""Triton asks its users for scratch memory when a kernel makes a descriptor. Tilework needs none, and never asks."""

from contextvars import ContextVar
from typing import Any


class NullAllocator:
    """Stands for no allocator."""


_allocator: ContextVar[Any] = ContextVar("allocator", default=NullAllocator())  # noqa: B039


def set_allocator(allocator: Any) -> None:
    _allocator.set(allocator)
