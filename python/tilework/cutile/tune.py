"""Choosing among configurations by timing them."""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from tilework.cutile import kernels
from tilework.errors import Error

_T = TypeVar("_T")
_FEWEST_SAMPLES, _MOST_SAMPLES, _SECONDS_EACH = 3, 100, 0.05
_NORMAL_95 = 1.96


@dataclass(frozen=True, kw_only=True)
class Measurement(Generic[_T]):
    config: _T
    mean_us: float
    num_samples: int
    error_margin_us: float
    """Half the width of the mean's 95% confidence interval."""


@dataclass(frozen=True, kw_only=True)
class TuningResult(Generic[_T]):
    best: Measurement[_T]
    successes: Sequence[Measurement[_T]]
    failures: Sequence[tuple[_T, type[BaseException], str]]

    def summary(self, *, top_k: int = 10, bottom_k: int = 2) -> str:
        """The fastest and the slowest configurations, and the first failures."""
        ranked = sorted(self.successes, key=lambda result: result.mean_us)
        lines = [f"{len(ranked)} succeeded, {len(self.failures)} failed"]
        for result in ranked[:top_k] + ranked[max(top_k, len(ranked) - bottom_k) :]:
            lines.append(f"{result.mean_us:10.1f} ± {result.error_margin_us:.1f} us  {result.config}")
        lines += [f"{config}: {message.splitlines()[0]}" for config, _, message in self.failures[:top_k]]
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.summary()


@contextmanager
def compiler_timeout(timeout_sec: float) -> Iterator[None]:
    """Has no effect: the compiler's own limits already bound its time."""
    yield


def _measure(config: _T, stream: Any, grid: Any, kernel: Any, arguments: Callable[[], Any]) -> Measurement[_T]:
    from tilework.compat.driver import active

    kernels.launch(stream, grid, kernel, arguments())
    device, cache = active.get_device_interface(), active.get_empty_cache_for_benchmark()
    device.synchronize()
    times: list[float] = []
    deadline = time.perf_counter() + _SECONDS_EACH
    while len(times) < _FEWEST_SAMPLES or (len(times) < _MOST_SAMPLES and time.perf_counter() < deadline):
        given, first, last = arguments(), device.Event(enable_timing=True), device.Event(enable_timing=True)
        # The events go on the current stream, so the timed launches do too.
        active.clear_cache(cache)
        first.record()
        kernels.launch(None, grid, kernel, given)
        last.record()
        device.synchronize()
        times.append(1e3 * first.elapsed_time(last))
    margin = _NORMAL_95 * statistics.stdev(times) / math.sqrt(len(times))
    return Measurement(config=config, mean_us=statistics.mean(times), num_samples=len(times), error_margin_us=margin)


def exhaustive_search(
    search_space: Sequence[_T],
    stream: Any,
    grid_fn: Callable[[_T], Any],
    kernel: Any,
    args_fn: Callable[[_T], Any],
    hints_fn: Callable[[_T], dict[str, Any]] | None = None,
    *,
    quiet: bool = False,
) -> TuningResult[_T]:
    """Times each configuration. `kernel` may be a function that gives one; `args_fn` is asked for each launch."""
    successes, failures = [], []
    for config in search_space:
        chosen = kernel if isinstance(kernel, kernels.kernel) else kernel(config)
        chosen = chosen.replace_hints(**hints_fn(config)) if hints_fn else chosen
        try:
            successes.append(_measure(config, stream, grid_fn(config), chosen, lambda: args_fn(config)))  # noqa: B023
        except Error as error:
            failures.append((config, type(error), str(error)))
    if not successes:
        raise ValueError(f"no configuration works; the first gives: {failures[0][2]}" if failures else "nothing to try")
    best = min(successes, key=lambda result: result.mean_us)
    result = TuningResult(best=best, successes=tuple(successes), failures=tuple(failures))
    if not quiet:
        print(result)
    return result
