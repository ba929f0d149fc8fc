"""Kernels whose code grows with `N`, each in another way."""

import tilework
import tilework.language as tl


@tilework.jit
def arithmetic(x, out, n, N: tl.constexpr):
    at = tl.program_id(0) * 512 + tl.arange(0, 512)
    value = tl.load(x + at, at < n)
    for i in tl.static_range(N):
        value = tl.maximum(value * value + i, 0.5 * value)
    tl.store(out + at, value, at < n)


@tilework.jit
def loads(x, out, n, N: tl.constexpr):
    at = tl.arange(0, 512)
    total = tl.zeros([512], tl.float32)
    for i in tl.static_range(N):
        total += tl.load(x + i * n + at, at < n)
    tl.store(out + at, total, at < n)


@tilework.jit
def copies(x, out, n, N: tl.constexpr):
    at = tl.arange(0, 512)
    source, target = x + at, out + at
    for _ in tl.static_range(N):
        tl.store(target, tl.load(source, at < n) + tl.load(target, at < n), at < n)
        source += n
        target += n


@tilework.jit
def reductions(x, out, n, N: tl.constexpr):
    at = tl.arange(0, 512)
    value = tl.load(x + at, at < n)
    for _ in tl.static_range(N):
        value *= tl.rsqrt(tl.sum(value * value))
    tl.store(out + at, value, at < n)


@tilework.jit
def branches(x, out, n, N: tl.constexpr):
    at = tl.arange(0, 512)
    sums = tl.zeros([N], tl.float32)
    total = tl.zeros([512], tl.float32)
    for i in tl.static_range(N):
        if i < n:
            row = tl.load(x + i * n + at, at < n)
            sums = tl.where(tl.arange(0, N) == i, tl.sum(row), sums)
            total += row
            tl.store(out + i * n + at, total, at < n)
    tl.store(out + tl.arange(0, N), sums)


@tilework.jit
def loops(x, out, n, N: tl.constexpr):
    at = tl.arange(0, 128)
    total = tl.zeros([128], tl.float32)
    for i in tl.static_range(N):
        for done in range(i, n, 128):
            total += tl.load(x + done + at, done + at < n)
    tl.store(out + at, total)


@tilework.jit
def products(x, out, n, N: tl.constexpr):
    at = tl.arange(0, 64)[:, None] * n + tl.arange(0, 64)
    total = tl.zeros([64, 64], tl.float32)
    left = tl.load(x + at).to(tl.float16)
    for i in tl.static_range(N):
        total = tl.dot(left, tl.load(x + i * 64 + at).to(tl.float16), total)
    tl.store(out + at, total)


@tilework.jit
def sort(x, out, n, N: tl.constexpr):
    """Of `16 * N` elements."""
    at = tl.arange(0, 16 * N)
    tl.store(out + at, tl.sort(tl.load(x + at)))


KERNELS = [arithmetic, loads, copies, reductions, branches, loops, products, sort]
