"""The most that the device is seen to do, and where a kernel stands below that."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import tilework
import tilework.language as tl
from tilework import _core
from tilework.measuring.device import Contention, Host
from tilework.measuring.launches import Launch, intercepting
from tilework.measuring.work import Work

_TYPES = {
    "i8": "int8",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f16": "float16",
    "bf16": "bfloat16",
    "tf32": "float32",
    "f32": "float32",
    "f64": "float64",
}


@tilework.jit
def _nothing(x: Any) -> None:
    pass


@tilework.jit
def _stream(x: Any, y: Any, out: Any, WRITES: tl.constexpr, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    both = tl.load(x + at) + tl.load(y + at)
    if WRITES:
        tl.store(out + at, both)
    else:
        tl.store(out + tl.program_id(0), tl.sum(both))


@tilework.jit
def _multiply_add(x: Any, trips: Any, BLOCK: tl.constexpr) -> None:
    at = x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(at)
    for _ in range(trips):
        for _step in tl.static_range(16):
            values = tl.fma(values, 0.5, 0.25)
    tl.store(at, values)


@tilework.jit
def _product(
    a: Any, b: Any, c: Any, size: Any, b_strides: Any, PRECISION: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
) -> None:
    m = (tl.program_id(0) * 128 + tl.arange(0, 128))[:, None]
    n = (tl.program_id(1) * BN + tl.arange(0, BN))[None, :]
    total = tl.dot(tl.zeros((128, BK), a.dtype.element_ty), tl.zeros((BK, BN), a.dtype.element_ty))
    for done in range(0, size, BK):
        k = done + tl.arange(0, BK)
        right = tl.load(b + k[:, None] * b_strides[0] + n * b_strides[1])
        total = tl.dot(tl.load(a + m * size + k[None, :]), right, total, PRECISION)
    tl.store(c + m * size + n, total)


class Ceilings:
    """Each is measured when it is first needed, and kept in the disk cache unless the machine was busy."""

    def __init__(self, device: Host) -> None:
        self._device = device
        self.known: dict[str, Any] = {"operations_per_second": {}}

    def _recall(self, name: str, measure: Callable[[], float]) -> float:
        cache = _core.DiskCache.of_code()
        key = f"ceiling {name} by {tilework.__version__} on {json.dumps(self._device.describe())}"
        if (found := cache.find(key)) is None:
            contention = Contention()
            with intercepting(Launch.start):
                found = repr(measure())
            if not contention.is_busy:
                cache.store(key, found)
        return float(found)

    def _fastest(self, run: Callable[[], object], evicted: Sequence[Any] = (), trials: int = 9) -> float:
        times = []
        for _ in range(trials):
            self._device.evict(evicted)
            times.append(self._device.seconds(run))
        return min(times)

    def _measure_launch(self) -> float:
        return self._fastest(partial(_nothing[(1,)], self._device.normal(1, "float32")), trials=50)

    def _measure_bandwidth(self) -> float:
        count = 1 << (26 if self._device.is_gpu else 24)
        x, y, out = (self._device.normal(count, "float32") for _ in range(3))
        launch = _stream[(count // 4096,)]
        return max(
            (2 + writes) * 4 * count / self._fastest(partial(launch, x, y, out, writes, 4096, num_warps=8), [x, y, out])
            for writes in (False, True)
        )

    def _measure_other(self) -> float:
        """A CPU multiplies matrices with the same instructions, and keeps more of them in flight."""
        if not self._device.is_gpu:
            return self.operations_per_second("f32")
        count, trips = 1 << 22, 256
        run = partial(_multiply_add[(count // 2048,)], self._device.normal(count, "float32"), trips, 2048, num_warps=8)
        return 2 * 16 * trips * count / self._fastest(run)

    def _measure_product(self, element: str) -> float:
        size = 4096 if self._device.is_gpu else 1024
        a, b, c = (self._device.normal(size * size, _TYPES[element]) for _ in range(3))
        precision = {"tf32": "tf32", "f32": "ieee"}.get(element)
        tiles = [(128, 64)] + [(256, 128 // a.itemsize)] * (element not in ("f32", "f64") or not self._device.is_gpu)
        # Tensor cores want both operands contiguous along the depth, and vectors want B contiguous along its rows.
        operands = (a, b, c, size, (1, size) if self._device.is_gpu else (size, 1), precision)
        runs = [
            partial(_product[size // 128, size // n], *operands, n, min(k, 256 // a.itemsize), num_warps=8)
            for n, k in tiles
        ]
        return 2 * size**3 / min(map(self._fastest, runs))

    @property
    def launch_seconds(self) -> float:
        return self._kept(self.known, "launch_seconds", self._measure_launch)

    @property
    def bytes_per_second(self) -> float:
        return self._kept(self.known, "bytes_per_second", self._measure_bandwidth)

    def operations_per_second(self, element: str) -> float:
        """Of products of that type, or of "other" arithmetic."""
        if element == "tf32" and not self._device.is_gpu:
            element = "f32"
        measure = self._measure_other if element == "other" else partial(self._measure_product, element)
        return self._kept(self.known["operations_per_second"], element, measure)

    def _kept(self, table: dict[str, float], name: str, measure: Callable[[], float]) -> float:
        if name not in table:
            table[name] = self._recall(name, measure)
        return table[name]

    def least_seconds(self, work: Work) -> dict[str, float]:
        """What each limit alone would take."""
        products = sum(count / self.operations_per_second(element) for element, count in work.products.items())
        return {
            "memory": work.least_bytes / self.bytes_per_second,
            "compute": max(products, work.other_operations / self.operations_per_second("other")),
            "launch": work.launches * self.launch_seconds,
        }

    def place(self, work: Work, seconds: float) -> dict[str, Any]:
        least = self.least_seconds(work)
        bound = max(least, key=least.__getitem__)
        return {
            "bytes_per_second": work.least_bytes / seconds,
            "operations_per_second": work.operations / seconds,
            "bound": bound,
            "least_seconds": least[bound],
            "share_of_roofline": least[bound] / seconds,
        }
