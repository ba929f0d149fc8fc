"""A matrix product whose tile size is chosen by timing."""

import device
import numpy as np

import tilework
import tilework.language as tl


@tilework.autotune(
    [
        tilework.Config({"BM": 128, "BN": 256, "BK": 64}, num_warps=8),
        tilework.Config({"BM": 128, "BN": 128, "BK": 64}, num_stages=4),
        tilework.Config({"BM": 64, "BN": 64, "BK": 32}),
    ],
    key=["M", "N", "K"],
)
@tilework.jit
def matmul(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for done in range(0, K, BK):
        k = done + tl.arange(0, BK)
        left = tl.load(a + m * K + k[None, :], mask=(m < M) & (k[None, :] < K), other=0.0)
        right = tl.load(b + k[:, None] * N + n, mask=(k[:, None] < K) & (n < N), other=0.0)
        total = tl.dot(left, right, total)
    tl.store(c + m * N + n, total, mask=(m < M) & (n < N))


def multiply(a, b, c):
    (M, K), N = a.shape, b.shape[1]
    matmul[lambda meta: (tilework.cdiv(M, meta["BM"]), tilework.cdiv(N, meta["BN"]))](a, b, c, M, N, K)


if __name__ == "__main__":
    size = device.choose(gpu=4096, cpu=1024, otherwise=128)
    dtype = device.choose(gpu=np.float16, cpu=np.float32, otherwise=np.float16)
    a, b, c = (device.random(size, size, dtype=dtype) for _ in range(3))
    multiply(a, b, c)

    np.testing.assert_allclose(device.to_numpy(c), device.to_numpy(a) @ device.to_numpy(b), rtol=1e-3, atol=1e-2)
    rate = 2 * size**3 / device.seconds(lambda: multiply(a, b, c)) / 1e9
    print(f"{dtype.__name__} product of {size} x {size} on {device.NAME}: right, {rate:,.2f} GFLOP/s")
