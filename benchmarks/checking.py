"""Times launches on a million elements under the checker, the front end included."""

import time

import numpy as np

import tilework
import tilework.language as tl

ELEMENTS = 1 << 20
BLOCK = 1024


@tilework.jit
def add_in_place(x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


@tilework.jit
def softmax(x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(x + at, at < n, float("-inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(y + at, weights / tl.sum(weights), at < n)


@tilework.jit
def sum_under_lock(x, y, n, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * BLOCK + lanes)
    while tl.atomic_cas(y + BLOCK, 0.0, 1.0) == 1.0:
        pass
    tl.store(y + lanes, tl.load(y + lanes) + row)
    tl.atomic_xchg(y + BLOCK, 0.0)


@tilework.jit
def histogram(x, y, n, BLOCK: tl.constexpr):
    values = tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))
    tl.atomic_add(y + (values * 256).to(tl.int32), 1.0)


def main() -> None:
    x = np.random.default_rng(0).random(ELEMENTS, np.float32)
    totals = {add_in_place: x.sum(), softmax: ELEMENTS // BLOCK, sum_under_lock: x.sum(), histogram: ELEMENTS}
    for kernel, total in totals.items():
        y = np.zeros_like(x)
        start = time.process_time()
        with tilework.check():
            kernel[(ELEMENTS // BLOCK,)](x, y, ELEMENTS, BLOCK)
        seconds = time.process_time() - start
        np.testing.assert_allclose(y.sum(), total, rtol=1e-4)
        print(f"checking {kernel.__name__:16}{seconds:6.2f} s of CPU time")


if __name__ == "__main__":
    main()
