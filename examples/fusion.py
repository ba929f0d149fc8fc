"""Profiles a product and three elementwise kernels, predicts the gain from fusing those, and then measures it."""

import statistics

import device

import tilework
import tilework.language as tl

BLOCK = 1024


@tilework.jit
def product(a, b, c, N, K: tl.constexpr):
    m = tl.program_id(1) * 128 + tl.arange(0, 128)[:, None]
    n = tl.program_id(0) * 128 + tl.arange(0, 128)[None, :]
    k = tl.arange(0, K)
    tl.store(c + m * N + n, tl.dot(tl.load(a + m * K + k[None, :]), tl.load(b + k[:, None] * N + n)))


@tilework.jit
def places(BLOCK: tl.constexpr):
    return tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)


@tilework.jit
def add(x, y, out, BLOCK: tl.constexpr):
    tl.store(out + places(BLOCK), tl.load(x + places(BLOCK)) + tl.load(y + places(BLOCK)))


@tilework.jit
def rectify(x, out, BLOCK: tl.constexpr):
    tl.store(out + places(BLOCK), tl.maximum(tl.load(x + places(BLOCK)), 0.0))


@tilework.jit
def multiply(x, y, out, BLOCK: tl.constexpr):
    tl.store(out + places(BLOCK), tl.load(x + places(BLOCK)) * tl.load(y + places(BLOCK)))


@tilework.jit
def all_three(x, residual, gate, out, BLOCK: tl.constexpr):
    at = places(BLOCK)
    tl.store(out + at, tl.maximum(tl.load(x + at) + tl.load(residual + at), 0.0) * tl.load(gate + at))


if __name__ == "__main__":
    size, depth = device.choose(gpu=8192, cpu=4096, otherwise=128), 64
    a, b = device.random(size, depth), device.random(depth, size)
    c, residual, gate, summed, rectified, out, fused_out = (device.random(size, size) for _ in range(7))
    grid = (size * size // BLOCK,)

    def apart():
        product[size // 128, size // 128](a, b, c, size, depth)
        add[grid](c, residual, summed, BLOCK)
        rectify[grid](summed, rectified, BLOCK)
        multiply[grid](rectified, gate, out, BLOCK)

    def fused():
        product[size // 128, size // 128](a, b, c, size, depth)
        all_three[grid](c, residual, gate, fused_out, BLOCK)

    apart(), fused()
    assert (fused_out == out).all()
    if device.choose(gpu=True, cpu=True, otherwise=False):
        with tilework.profile() as report:
            for _ in range(10):
                apart()
        print(report)
        measured = statistics.median(device.seconds(apart) / device.seconds(fused) for _ in range(5))
        predicted = max((fusion["gain"] for fusion in report["fusions"]), default=1)
        print(f"\npredicted gain {predicted:.2f}x, measured {measured:.2f}x")
    print(f"fusion on {device.NAME}: right")
