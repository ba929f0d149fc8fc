"""Timing and comparing kernels, as `triton.testing` does."""

import csv
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from tilework.compat import driver

_SUMMARIES: dict[str, Callable[[list[float]], Any]] = {
    "min": min,
    "max": max,
    "mean": statistics.fmean,
    "median": statistics.median,
    "all": list,
}


def _summarize_statistics(times: list[float], quantiles: Sequence[float] | None, return_mode: str) -> Any:
    if quantiles is None:
        return _SUMMARIES[return_mode](times)
    import numpy as np

    found = np.quantile(times, quantiles).tolist()
    return found if len(found) > 1 else found[0]


def _time_each(fn: Callable[[], object], count: int, before: Callable[[], object]) -> list[float]:
    device = driver.active.get_device_interface()
    events = [(device.Event(enable_timing=True), device.Event(enable_timing=True)) for _ in range(count)]
    for first, last in events:
        before()
        first.record()
        fn()
        last.record()
    device.synchronize()
    return [first.elapsed_time(last) for first, last in events]


def _drop_gradients(tensors: Iterable[Any] | None) -> None:
    for tensor in tensors or ():
        tensor.grad = None


def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Sequence[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """Milliseconds that `fn` takes, over about `rep` milliseconds of calls after `warmup` more.

    With a GPU it is the time on PyTorch's current stream, after flushing the L2 cache. The result is the `quantiles`
    if any are given, and otherwise the "min", "max", "mean", "median" or "all".
    """
    if return_mode not in _SUMMARIES:
        raise ValueError(f"return_mode must be one of {', '.join(_SUMMARIES)}, not {return_mode!r}")
    cache = driver.active.get_empty_cache_for_benchmark()

    def prepare() -> None:
        _drop_gradients(grad_to_none)
        driver.active.clear_cache(cache)

    _time_each(fn, 1, prepare)
    start = time.perf_counter()
    _time_each(fn, 5, prepare)
    each = 1e3 * (time.perf_counter() - start) / 5
    _time_each(fn, int(warmup / each), prepare)
    return _summarize_statistics(_time_each(fn, max(1, int(rep / each)), prepare), quantiles, return_mode)


def do_bench_cudagraph(
    fn: Callable[[], object],
    rep: float = 20,
    grad_to_none: Sequence[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """Like `do_bench`, but replays `rep` milliseconds of calls from a CUDA graph, with warm caches and no host time."""
    cuda = driver.active.get_device_interface()
    with cuda.stream(cuda.Stream()):
        fn()
        each = statistics.fmean(_time_each(fn, 5, lambda: _drop_gradients(grad_to_none)))
        count = max(1, int(rep / max(each, 1e-3)))
        graph = cuda.CUDAGraph()
        with cuda.graph(graph):
            for _ in range(count):
                _drop_gradients(grad_to_none)
                fn()
        times = _time_each(graph.replay, 10, lambda: None)
    return _summarize_statistics([total / count for total in times], quantiles, return_mode)


def get_dram_gbps(device: int | None = None) -> float:
    """A GPU's peak memory bandwidth. A CPU does not tell its own, so that is measured, once."""
    properties = driver.active.utils.get_device_properties(device or driver.active.get_current_device())
    if "mem_clock_rate" not in properties:
        from tilework.measuring.ceilings import Ceilings
        from tilework.measuring.device import Host

        return Ceilings(Host()).bytes_per_second / 1e9
    return float(2 * properties["mem_clock_rate"] * properties["mem_bus_width"] / 8e6)


def nvsmi(attrs: Iterable[str]) -> list[int]:
    """What `nvidia-smi` reports of the first GPU for each of `attrs`, such as "clocks.max.sm"."""
    command = ["nvidia-smi", "-i", "0", f"--query-gpu={','.join(attrs)}", "--format=csv,noheader,nounits"]
    return [int(number) for number in subprocess.check_output(command, text=True).split(",")]


def _tflops(rates: dict[int, int], dtype: Any, clock_rate: float, device: int | None) -> float:
    """`rates` are the operations in a cycle of a quarter of a multiprocessor, by the bits of an element."""
    bits = getattr(dtype, "primitive_bitwidth", None) or 8 * dtype.itemsize
    if bits not in rates:
        raise ValueError(f"there is no peak rate for {dtype}")
    properties = driver.active.utils.get_device_properties(device or driver.active.get_current_device())
    return float(4 * properties["multiprocessor_count"] * clock_rate * rates[bits] / 1e9)


def get_max_tensorcore_tflops(dtype: Any, clock_rate: float, device: int | None = None) -> float:
    """For a clock in kHz. As in Triton, whose callers' thresholds rest on it, the rate is Ampere's."""
    return _tflops({32: 256, 16: 512, 8: 1024}, dtype, clock_rate, device)


def get_max_simd_tflops(dtype: Any, clock_rate: float, device: int | None = None) -> float:
    """The same without the tensor cores."""
    return _tflops({32: 32, 16: 64}, dtype, clock_rate, device)


def assert_close(x: Any, y: Any, atol: Any = None, rtol: Any = None, err_msg: str = "") -> None:
    """Compares arrays or tensors, by default to within 0.01. A tolerance may be a function of the dtype."""
    import numpy as np

    def plain(array: Any) -> Any:
        return array.detach().cpu().double().numpy() if hasattr(array, "detach") else np.asarray(array, np.float64)

    def tolerance(given: Any, default: float) -> Any:
        return default if given is None else given(x.dtype) if callable(given) else given

    np.testing.assert_allclose(plain(x), plain(y), tolerance(rtol, 0), tolerance(atol, 1e-2), err_msg=err_msg)


@dataclass
class Benchmark:
    """A table for `perf_report`: a row for each of `x_vals`, and a column for each of `line_vals`."""

    x_names: Sequence[str]
    x_vals: Sequence[Any]
    line_arg: str
    line_vals: Sequence[Any]
    line_names: Sequence[str]
    plot_name: str
    args: dict[str, Any]
    xlabel: str = ""
    ylabel: str = ""
    x_log: bool = False
    y_log: bool = False
    styles: Sequence[tuple[str, str]] | None = None


class Mark:
    """A function that measures, with the tables to fill."""

    def __init__(self, fn: Callable[..., Any], benchmarks: Benchmark | Sequence[Benchmark]) -> None:
        self.fn = fn
        self.benchmarks = benchmarks

    def run(
        self,
        show_plots: bool = False,
        print_data: bool = False,
        save_path: str = "",
        return_df: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Measures every cell. Plots need matplotlib, and `return_df` pandas."""
        digits = kwargs.pop("save_precision", 6)
        tables = []
        for benchmark in [self.benchmarks] if isinstance(self.benchmarks, Benchmark) else self.benchmarks:
            header = [*benchmark.x_names, *benchmark.line_names]
            rows = [self._measure(benchmark, x, kwargs) for x in benchmark.x_vals]
            cells = [header] + [[f"{v:.{digits}f}" if isinstance(v, float) else str(v) for v in row] for row in rows]
            if print_data:
                widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
                print(f"{benchmark.plot_name}:", *("  ".join(map(str.rjust, row, widths)) for row in cells), sep="\n")
            if save_path:
                os.makedirs(save_path, exist_ok=True)
                with open(os.path.join(save_path, f"{benchmark.plot_name}.csv"), "w", newline="") as file:
                    csv.writer(file).writerows(cells)
            if (show_plots or save_path) and find_spec("matplotlib"):
                _plot(benchmark, rows, show_plots, save_path)
            if return_df:
                tables.append(import_module("pandas").DataFrame(rows, columns=header))
        return None if not return_df else tables[0] if isinstance(self.benchmarks, Benchmark) else tables

    def _measure(self, benchmark: Benchmark, x: Any, extra: dict[str, Any]) -> list[Any]:
        row = list(x) if isinstance(x, list | tuple) else [x] * len(benchmark.x_names)
        arguments = dict(zip(benchmark.x_names, row, strict=True)) | benchmark.args | extra
        for line in benchmark.line_vals:
            result = self.fn(**arguments, **{benchmark.line_arg: line})
            row.append(result[0] if isinstance(result, list | tuple) else result)
        return row


def _plot(benchmark: Benchmark, rows: list[list[Any]], show: bool, folder: str) -> None:
    pyplot = import_module("matplotlib.pyplot")
    figure, axes = pyplot.subplots()
    for line, name in enumerate(benchmark.line_names):
        colour, dashes = benchmark.styles[line] if benchmark.styles else (None, None)
        values = [row[len(benchmark.x_names) + line] for row in rows]
        axes.plot([row[0] for row in rows], values, label=name, color=colour, linestyle=dashes)
    axes.set(xlabel=benchmark.xlabel or benchmark.x_names[0], ylabel=benchmark.ylabel)
    axes.set(xscale="log" if benchmark.x_log else "linear", yscale="log" if benchmark.y_log else "linear")
    axes.legend()
    if folder:
        figure.savefig(os.path.join(folder, f"{benchmark.plot_name}.png"))
    if show:
        pyplot.show()
    pyplot.close(figure)


def perf_report(benchmarks: Benchmark | Sequence[Benchmark]) -> Callable[[Callable[..., Any]], Mark]:
    """Decorates a function that gives a cell's value, or a tuple that starts with it."""
    return lambda fn: Mark(fn, benchmarks)
