"""Causal attention and its gradients, without ever storing the scores. Heads have 80 features, which needs no mask."""

import device
import numpy as np

import tilework
import tilework.language as tl


@tilework.jit
def block(array, tokens, length, DIM: tl.constexpr):
    """The pointers to some tokens of this program's head, and which of them exist."""
    rows = tl.program_id(1) * length + tokens[:, None]
    return array + rows * DIM + tl.arange(0, DIM), tokens[:, None] < length


@tilework.jit
def read(array, tokens, length, DIM: tl.constexpr):
    return tl.load(*block(array, tokens, length, DIM), other=0)


@tilework.jit
def write(array, tokens, length, tile):
    pointers, exists = block(array, tokens, length, tile.shape[1])
    tl.store(pointers, tile, exists)


@tilework.jit
def scores(queries, keys, m, n, scale):
    return tl.where(m[:, None] >= n, tl.dot(queries, keys.T) * scale, -float("inf"))


@tilework.jit
def forward(q, k, v, out, log_sums, length, scale, DIM: tl.constexpr, BLOCK: tl.constexpr):
    m = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    queries = read(q, m, length, DIM)
    peak = tl.full([BLOCK], -float("inf"), tl.float32)
    weight = tl.zeros([BLOCK], tl.float32)
    total = tl.zeros([BLOCK, DIM], tl.float32)
    for done in range(0, (tl.program_id(0) + 1) * BLOCK, BLOCK):
        n = done + tl.arange(0, BLOCK)
        logits = scores(queries, read(k, n, length, DIM), m, n, scale)
        higher = tl.maximum(peak, tl.max(logits, 1))
        shrink, shares = tl.exp(peak - higher), tl.exp(logits - higher[:, None])
        total = tl.dot(shares.to(tl.float16), read(v, n, length, DIM), total * shrink[:, None])
        peak, weight = higher, weight * shrink + tl.sum(shares, 1)
    write(out, m, length, total / weight[:, None])
    write(log_sums, m, length, (peak + tl.log(weight))[:, None])


@tilework.jit
def backward(q, k, v, out, log_sums, d_out, d_q, d_k, d_v, length, scale, DIM: tl.constexpr, BLOCK: tl.constexpr):
    """Each program owns a block of keys, and adds its part to the gradients of the queries that see them."""
    n = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    keys, values = read(k, n, length, DIM), read(v, n, length, DIM)
    d_keys = d_values = tl.zeros([BLOCK, DIM], tl.float32)
    for done in range(tl.program_id(0) * BLOCK, length, BLOCK):
        m = done + tl.arange(0, BLOCK)
        queries, d_outs = read(q, m, length, DIM), read(d_out, m, length, DIM)
        shares = tl.exp(scores(queries, keys, m, n, scale) - read(log_sums, m, length, 1))
        mean = tl.sum(d_outs.to(tl.float32) * read(out, m, length, DIM), 1, keep_dims=True)
        d_logits = (shares * (tl.dot(d_outs, values.T) - mean) * scale).to(tl.float16)
        d_values = tl.dot(shares.to(tl.float16).T, d_outs, d_values)
        d_keys = tl.dot(d_logits.T, queries, d_keys)
        pointers, exists = block(d_q, m, length, DIM)
        tl.atomic_add(pointers, tl.dot(d_logits, keys), exists, sem="relaxed")
    write(d_k, n, length, d_keys)
    write(d_v, n, length, d_values)


def reference(q, k, v, d_out, scale):
    logits = np.where(np.tri(q.shape[1], dtype=bool), q @ k.swapaxes(1, 2) * scale, -np.inf)
    shares = np.exp(logits - logits.max(2, keepdims=True))
    shares /= shares.sum(2, keepdims=True)
    d_shares = d_out @ v.swapaxes(1, 2)
    d_logits = shares * (d_shares - (shares * d_shares).sum(2, keepdims=True)) * scale
    return shares @ v, d_logits @ k, d_logits.swapaxes(1, 2) @ q, shares.swapaxes(1, 2) @ d_out


if __name__ == "__main__":
    heads, length, dim = *device.choose(gpu=(16, 1000), cpu=(4, 500), otherwise=(2, 100)), 80
    q, k, v, d_out, out = (device.random(heads, length, dim, dtype=np.float16) for _ in range(5))
    d_q, d_k, d_v = (0 * device.random(heads, length, dim) for _ in range(3))
    log_sums, scale, grid = device.random(heads, length), dim**-0.5, (tilework.cdiv(length, 64), heads)

    forward[grid](q, k, v, out, log_sums, length, scale, dim, BLOCK=64)
    backward[grid](q, k, v, out, log_sums, d_out, d_q, d_k, d_v, length, scale, dim, BLOCK=64, num_warps=8)

    expected = reference(*map(device.to_numpy, (q, k, v, d_out)), scale)
    for result, wanted in zip((out, d_q, d_k, d_v), expected, strict=True):
        np.testing.assert_allclose(device.to_numpy(result), wanted, atol=1e-2)
    print(f"attention and its gradients are right on {device.NAME}")
