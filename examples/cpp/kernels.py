"""Triton source that the programs beside it load or compile. kernels.hpp has the same kernels in C++."""

import triton
import triton.language as tl

LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def softmax(x, out, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + column
    row = tl.load(x + at, column < width, -float("inf")).to(tl.float32)
    shares = tl.exp(row - tl.max(row))
    tl.store(out + at, shares / tl.sum(shares), column < width)


@triton.autotune(
    [
        triton.Config({"BM": 128, "BN": 256, "BK": 64}, num_warps=8),
        *[triton.Config({"BM": size, "BN": size, "BK": 64}, num_stages=4) for size in (64, 128)],
    ],
    key=["M", "N", "K"],
)
@triton.jit
def matmul(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for done in range(0, K, BK):
        k = done + tl.arange(0, BK)
        left = tl.load(a + m * K + k[None, :], (m < M) & (k[None, :] < K))
        right = tl.load(b + k[:, None] * N + n, (k[:, None] < K) & (n < N))
        total = tl.dot(left, right, total)
    tl.store(c + m * N + n, total, (m < M) & (n < N))


@triton.jit
def attention(q, k, v, out, length, scale, DIM: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    """Causal. The tensors are indexed by head, token and feature, and the length is a multiple of BM and of BN."""
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    features = tl.program_id(1) * length * DIM + tl.arange(0, DIM)[None, :]
    queries = tl.load(q + features + m * DIM)
    peak = tl.full([BM], -float("inf"), tl.float32)
    weight = tl.zeros([BM], tl.float32)
    total = tl.zeros([BM, DIM], tl.float32)
    for done in range(0, (tl.program_id(0) + 1) * BM, BN):
        n = done + tl.arange(0, BN)
        at = features + n[:, None] * DIM
        scores = tl.dot(queries, tl.trans(tl.load(k + at))) * (scale * LOG2_E)
        scores = tl.where(n[None, :] <= m, scores, -float("inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        shrink = tl.exp2(peak - higher)
        shares = tl.exp2(scores - higher[:, None])
        weight = weight * shrink + tl.sum(shares, 1)
        total = tl.dot(shares.to(v.dtype.element_ty), tl.load(v + at), total * shrink[:, None])
        peak = higher
    tl.store(out + features + m * DIM, total / weight[:, None])
