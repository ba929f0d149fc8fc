"""The forward pass of attention. Tensors are indexed by batch, head, token and feature; keys have fewer heads."""

import tilework
import tilework.language as tl


@tilework.jit
def _absorb(scores, values, peak, weight, total):
    """One step of the running softmax, in base 2."""
    higher = tl.maximum(peak, tl.max(scores, 1))
    shrink = tl.exp2(peak - higher)
    shares = tl.exp2(scores - higher[:, None])
    total = tl.dot(shares.to(values.dtype), values, total * shrink[:, None])
    return higher, weight * shrink + tl.sum(shares, 1), total


@tilework.jit
def masked(
    q, k, v, out, q_b, q_h, q_t, q_d, k_b, k_h, k_t, k_d, length, group, scale,
    CAUSAL: tl.constexpr, DIM: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr,
):  # fmt: skip
    """Takes any length and any strides, and so masks everything."""
    batch, head = tl.program_id(2), tl.program_id(1)
    m = tl.program_id(0) * BM + tl.arange(0, BM)
    d = tl.arange(0, DIM)
    rows = batch * q_b + head * q_h + m[:, None] * q_t + d[None, :] * q_d
    shared = batch * k_b + head // group * k_h
    queries = tl.load(q + rows, mask=m[:, None] < length, other=0.0)
    peak = tl.full([BM], -float("inf"), tl.float32)
    weight = tl.zeros([BM], tl.float32)
    total = tl.zeros([BM, DIM], tl.float32)
    end = tl.minimum((tl.program_id(0) + 1) * BM, length) if CAUSAL else length
    for done in range(0, end, BN):
        n = done + tl.arange(0, BN)
        keys = tl.load(k + shared + n[None, :] * k_t + d[:, None] * k_d, mask=n[None, :] < length, other=0.0)
        values = tl.load(v + shared + n[:, None] * k_t + d[None, :] * k_d, mask=n[:, None] < length, other=0.0)
        seen = n[None, :] < length
        if CAUSAL:
            seen = seen & (n[None, :] <= m[:, None])
        scores = tl.where(seen, tl.dot(queries, keys) * scale, -float("inf"))
        peak, weight, total = _absorb(scores, values, peak, weight, total)
    tl.store(out + rows, total / weight[:, None], mask=m[:, None] < length)


@tilework.jit
def block_pointers(
    q, k, v, out, q_b, q_h, q_t, q_d, k_b, k_h, k_t, k_d, length, group, scale,
    CAUSAL: tl.constexpr, DIM: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr,
):  # fmt: skip
    """The length is a multiple of BM, and BM of BN. Only the blocks on the diagonal are masked."""
    batch, head, top = tl.program_id(2).to(tl.int64), tl.program_id(1).to(tl.int64), tl.program_id(0) * BM
    own = batch * q_b + head * q_h
    shared = batch * k_b + head // group * k_h
    queries = tl.load(tl.make_block_ptr(q + own, (length, DIM), (q_t, q_d), (top, 0), (BM, DIM), (1, 0)))
    keys = tl.make_block_ptr(k + shared, (DIM, length), (k_d, k_t), (0, 0), (DIM, BN), (0, 1))
    values = tl.make_block_ptr(v + shared, (length, DIM), (k_t, k_d), (0, 0), (BN, DIM), (1, 0))
    peak = tl.full([BM], -float("inf"), tl.float32)
    weight = tl.zeros([BM], tl.float32)
    total = tl.zeros([BM, DIM], tl.float32)
    for _ in range(0, top if CAUSAL else length, BN):
        peak, weight, total = _absorb(tl.dot(queries, tl.load(keys)) * scale, tl.load(values), peak, weight, total)
        keys, values = tl.advance(keys, (0, BN)), tl.advance(values, (BN, 0))
    if CAUSAL:
        for done in range(0, BM, BN):
            seen = done + tl.arange(0, BN)[None, :] <= tl.arange(0, BM)[:, None]
            scores = tl.where(seen, tl.dot(queries, tl.load(keys)) * scale, -float("inf"))
            peak, weight, total = _absorb(scores, tl.load(values), peak, weight, total)
            keys, values = tl.advance(keys, (0, BN)), tl.advance(values, (BN, 0))
    result = (total / weight[:, None]).to(out.dtype.element_ty)
    tl.store(tl.make_block_ptr(out + own, (length, DIM), (q_t, q_d), (top, 0), (BM, DIM), (1, 0)), result)
