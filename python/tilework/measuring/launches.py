"""Takes launches over for a while, so that a tool can look into them and start them."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from tilework import _core


class Launch(NamedTuple):
    kernel: Any
    native: _core.Launch
    named: dict[str, Any]
    """The arguments, with those that a config or a heuristic has added."""
    is_warmup: bool
    preparing: float
    """Seconds spent in translating and tuning."""
    compiling: float

    @property
    def is_tuned(self) -> bool:
        return any(stage._stage == "autotune" and len(stage.configs) > 1 for stage in self._stages())

    @property
    def function(self) -> Any:
        """The jit function inside the decorators."""
        return self._stages()[-1]

    def _stages(self) -> list[Any]:
        stages = [self.kernel]
        while stages[-1]._stage != "kernel":
            stages.append(stages[-1].fn)
        return stages

    def start(self) -> None:
        if not self.is_warmup:
            self.native.start()

    def on(self, target: str) -> _core.Launch:
        """The same launch for a target of host arrays."""
        launch: _core.Launch = self.function._prepare(tuple(self.native.grid), target, **self.named)
        return launch


_receivers: list[Callable[[Launch], None]] = []
_lock = threading.Lock()


def _receive(*fields: Any) -> None:
    # Another thread may just have left the last block.
    (_receivers[-1:] or [Launch.start])[0](Launch(*fields))


@contextmanager
def intercepting(receiver: Callable[[Launch], None]) -> Iterator[None]:
    """Within the block, every thread's launches go to `receiver`, which must start them. The innermost block counts."""
    with _lock:
        _receivers.append(receiver)
        _core.set_interceptor(_receive)
    try:
        yield
    finally:
        with _lock:
            _receivers.remove(receiver)
            if not _receivers:
                _core.set_interceptor(None)
