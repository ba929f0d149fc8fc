"""The shapes of a launch's arrays, which ordinary launches never read."""

from collections.abc import Iterator
from typing import Any

Layout = tuple[str, list[int], list[int], int]


def layouts_of(arguments: dict[str, Any]) -> list[Layout]:
    """For each array: its name in the IR, its shape, its strides in bytes and the bytes of an element."""
    return [layout for name, value in arguments.items() for layout in _find(name, value)]


def _find(name: str, value: Any) -> Iterator[Layout]:
    if isinstance(value, tuple | list):
        for index, item in enumerate(value):
            yield from _find(f"{name}.{index}", item)
    elif isinstance(value, type):
        return
    elif hasattr(value, "itemsize") and isinstance(getattr(value, "strides", None), tuple):
        yield name, list(value.shape), list(value.strides), value.itemsize
    elif hasattr(value, "untyped_storage") and hasattr(value, "element_size") and hasattr(value, "stride"):
        size = value.element_size()
        yield name, list(value.shape), [stride * size for stride in value.stride()], size
    elif hasattr(value, "block_shape") or hasattr(value, "data_ptr"):
        # Descriptors, and wrappers that give a tensor another element type.
        yield from _find(name, getattr(value, "base", None))
