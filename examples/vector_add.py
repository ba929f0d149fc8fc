"""The smallest kernel: adds two NumPy arrays."""

import numpy as np

import tilework
import tilework.language as tl


@tilework.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < n
    tl.store(out + at, tl.load(x + at, inside) + tl.load(y + at, inside), inside)


if __name__ == "__main__":
    x, y = np.random.default_rng(0).random((2, 10_000), np.float32)
    out = np.empty_like(x)
    compiled = add[(tilework.cdiv(x.size, 1024),)](x, y, out, x.size, BLOCK=1024)
    np.testing.assert_array_equal(out, x + y)
    print(f"add is right on {compiled.target}")
