"""Matrix products, written in the ways that people write them."""

import tilework
import tilework.language as tl


@tilework.jit
def _tile(M, N, BM: tl.constexpr, BN: tl.constexpr, GROUP: tl.constexpr = 8):
    """The first row and column of this program's tile. Tiles that run together share operands."""
    group, rank = tl.program_id(0) // (GROUP * tl.cdiv(N, BN)), tl.program_id(0) % (GROUP * tl.cdiv(N, BN))
    rows = tl.minimum(tl.cdiv(M, BM) - group * GROUP, GROUP)
    return (group * GROUP + rank % rows) * BM, rank // rows * BN


@tilework.jit
def wrapped(a, b, c, M, N, K, a_m, a_k, b_k, b_n, c_m, c_n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """Rows and columns past the edge wrap around, and only the depth is masked."""
    top, left = _tile(M, N, BM, BN)
    m, n, k = top + tl.arange(0, BM), left + tl.arange(0, BN), tl.arange(0, BK)
    a_tile = a + (m % M)[:, None] * a_m + k[None, :] * a_k
    b_tile = b + k[:, None] * b_k + (n % N)[None, :] * b_n
    total = tl.zeros((BM, BN), dtype=tl.float32)
    for step in range(tl.cdiv(K, BK)):
        inside = k < K - step * BK
        total += tl.dot(tl.load(a_tile, inside[None, :], 0.0), tl.load(b_tile, inside[:, None], 0.0))
        a_tile += BK * a_k
        b_tile += BK * b_k
    tl.store(c + m[:, None] * c_m + n[None, :] * c_n, total, mask=(m < M)[:, None] & (n < N)[None, :])


@tilework.jit
def block_pointers(
    a, b, c, M, N, K, a_m, a_k, b_k, b_n, c_m, c_n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    top, left = _tile(M, N, BM, BN)
    a_block = tl.make_block_ptr(a, (M, K), (a_m, a_k), (top, 0), (BM, BK), (1, 0))
    b_block = tl.make_block_ptr(b, (K, N), (b_k, b_n), (0, left), (BK, BN), (1, 0))
    total = tl.zeros((BM, BN), dtype=tl.float32)
    for _ in range(0, K, BK):
        x = tl.load(a_block, boundary_check=(0, 1), padding_option="zero")
        y = tl.load(b_block, boundary_check=(0, 1), padding_option="zero")
        total = tl.dot(x, y, total)
        a_block = tl.advance(a_block, (0, BK))
        b_block = tl.advance(b_block, (BK, 0))
    c_block = tl.make_block_ptr(c, (M, N), (c_m, c_n), (top, left), (BM, BN), (1, 0))
    tl.store(c_block, total.to(c.dtype.element_ty), boundary_check=(0, 1))


@tilework.jit
def accumulating(a, b, c, M, N, K, a_m, a_k, b_k, b_n, c_m, c_n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """C += A @ B, with the addresses computed afresh in each step."""
    top, left = _tile(M, N, BM, BN)
    m, n = top + tl.arange(0, BM)[:, None], left + tl.arange(0, BN)[None, :]
    total = tl.load(c + m * c_m + n * c_n, mask=(m < M) & (n < N)).to(tl.float32)
    for done in range(0, K, BK):
        k = done + tl.arange(0, BK)
        x = tl.load(a + m * a_m + k[None, :] * a_k, mask=(m < M) & (k[None, :] < K), other=0.0)
        y = tl.load(b + k[:, None] * b_k + n * b_n, mask=(k[:, None] < K) & (n < N), other=0.0)
        total = tl.dot(x, y, total)
    tl.store(c + m * c_m + n * c_n, total, mask=(m < M) & (n < N))


@tilework.jit
def split(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """C += A @ B, where the programs along the grid's second axis share the depth and add their parts atomically."""
    top, left = _tile(M, N, BM, BN)
    m, n = top + tl.arange(0, BM)[:, None], left + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), dtype=tl.float32)
    for done in range(tl.program_id(1) * BK, K, tl.num_programs(1) * BK):
        k = done + tl.arange(0, BK)
        x = tl.load(a + m * K + k[None, :], mask=(m < M) & (k[None, :] < K), other=0.0)
        total = tl.dot(x, tl.load(b + k[:, None] * N + n, mask=(k[:, None] < K) & (n < N), other=0.0), total)
    tl.atomic_add(c + m * N + n, total, mask=(m < M) & (n < N))


@tilework.jit
def batched(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """A @ B.T for each batch, on a grid of three axes. The sizes are multiples of the tile's."""
    batch = tl.program_id(2).to(tl.int64)
    m = tl.program_id(1) * BM + tl.arange(0, BM)
    n = tl.program_id(0) * BN + tl.arange(0, BN)
    a += batch * M * K + m[:, None] * K + tl.arange(0, BK)
    b += batch * N * K + n[:, None] * K + tl.arange(0, BK)
    total = tl.zeros((BM, BN), dtype=tl.float32)
    for done in range(0, K, BK):
        total += tl.dot(tl.load(a + done), tl.trans(tl.load(b + done)))
    tl.store(c + batch * M * N + m[:, None] * N + n, total)


@tilework.jit
def gathered(a, rows, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """A[rows] @ B.T, as an expert of a mixture computes it."""
    top, left = _tile(M, N, BM, BN)
    m, n, k = top + tl.arange(0, BM), left + tl.arange(0, BN), tl.arange(0, BK)
    a += tl.load(rows + m, mask=m < M, other=0)[:, None] * K + k[None, :]
    b += n[None, :] * K + k[:, None]
    total = tl.zeros((BM, BN), dtype=tl.float32)
    for done in range(0, K, BK):
        x = tl.load(a, mask=(m[:, None] < M) & (k[None, :] < K - done), other=0.0)
        y = tl.load(b, mask=(n[None, :] < N) & (k[:, None] < K - done), other=0.0)
        total = tl.dot(x, y, total)
        a += BK
        b += BK
    tl.store(c + m[:, None] * N + n[None, :], total, mask=(m[:, None] < M) & (n[None, :] < N))


@tilework.jit
def experts(a, counts, b, c, N, K, EXPERTS: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """Each expert multiplies its run of A's rows by its own B.T. A program finds its expert from the runs' lengths."""
    numbers = tl.arange(0, EXPERTS)
    lengths = tl.load(counts + numbers)
    is_before = tl.cumsum(tl.cdiv(lengths, BM), 0) <= tl.program_id(1)
    expert = tl.sum(is_before.to(tl.int32))
    if expert == EXPERTS:
        return
    first, end = tl.sum(tl.where(is_before, lengths, 0)), tl.sum(tl.where(numbers <= expert, lengths, 0))
    tile = tl.program_id(1) - tl.sum(tl.where(is_before, tl.cdiv(lengths, BM), 0))
    m, n = first + tile * BM + tl.arange(0, BM)[:, None], tl.program_id(0) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), dtype=tl.float32)
    for done in range(0, K, BK):
        k = done + tl.arange(0, BK)
        x = tl.load(a + m * K + k[None, :], mask=m < end, other=0.0)
        total = tl.dot(x, tl.load(b + (expert * N + n) * K + k[:, None]), total)
    tl.store(c + m * N + n, total, mask=m < end)


@tilework.jit
def dequantising(
    a, packed, scales, c, M, N, K, GROUP: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    """Each byte holds two rows of four-bit weights, and GROUP rows share their scales. BK divides GROUP and K."""
    top, left = _tile(M, N, BM, BN)
    m, n = top + tl.arange(0, BM)[:, None], left + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), dtype=tl.float32)
    for done in range(0, K, BK):
        k = done + tl.arange(0, BK)
        x = tl.load(a + m * K + k[None, :], mask=m < M, other=0.0)
        pairs = tl.load(packed + k[:, None] // 2 * N + n, mask=n < N, other=0)
        levels = ((pairs >> (k[:, None] % 2 * 4)) & 15) - 8
        weights = levels.to(x.dtype) * tl.load(scales + done // GROUP * N + n, mask=n < N, other=0.0)
        total = tl.dot(x, weights, total)
    tl.store(c + m * N + n, total, mask=(m < M) & (n < N))
