"""Where kernels on host arrays run."""

from collections.abc import Iterator
from contextlib import contextmanager

from tilework import _core


def available_targets() -> list[str]:
    """The targets for host arrays; the first is the default."""
    return _core.host_targets()


def current_target() -> str:
    return _core.host_target()


@contextmanager
def use_target(name: str) -> Iterator[None]:
    """Runs kernels on host arrays on this target within a `with` block, in every thread."""
    previous = _core.host_target()
    _core.select_host_target(name)
    try:
        yield
    finally:
        _core.select_host_target(previous)
