"""Dropout that stores no mask: the backward pass draws the same random numbers again from the seed."""

import device
import numpy as np

import tilework
import tilework.language as tl


@tilework.jit
def dropout(x, out, n, rate, seed, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    kept = tl.rand(seed, at) >= rate
    tl.store(out + at, tl.load(x + at, kept & (at < n), other=0) / (1 - rate), at < n)


if __name__ == "__main__":
    n, rate, seed = 50_000, 0.25, 7
    x, out, d_out, d_x = (device.random(n) for _ in range(4))
    dropout[(tilework.cdiv(n, 1024),)](x, out, n, rate, seed, BLOCK=1024)
    dropout[(tilework.cdiv(n, 512),)](d_out, d_x, n, rate, seed, BLOCK=512)

    x, out, d_out, d_x = map(device.to_numpy, (x, out, d_out, d_x))
    kept = (out != 0) | (d_x != 0)
    assert abs(kept.mean() - (1 - rate)) < 0.01
    np.testing.assert_allclose(out, x * kept / (1 - rate), rtol=1e-6)
    np.testing.assert_allclose(d_x, d_out * kept / (1 - rate), rtol=1e-6)
    print(f"dropout and its gradient are right on {device.NAME}, and kept {kept.mean():.1%}")
