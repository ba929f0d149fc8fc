"""cuTile's products and attention get the schedules that Triton's do on Hopper."""

import math

import numpy as np
import pytest
from cutile_support import launch
from gpu_support import overriding, says

import tilework.cutile as ct

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float16)


@ct.kernel
def product(a, b, c, rows: ct.Constant[int]):
    across = ct.num_tiles(c, 1, (rows, 128))
    row, column = divmod(ct.bid(0), across)
    total = ct.zeros((rows, 128), ct.float32)
    for k in range(ct.num_tiles(a, 1, (rows, 64))):
        left = ct.load(a, (row, k), (rows, 64), padding_mode=ct.PaddingMode.ZERO)
        total = ct.mma(left, ct.load(b, (k, column), (64, 128), padding_mode=ct.PaddingMode.ZERO), total)
    ct.store(c, (row, column), total.astype(c.dtype))


@ct.kernel
def attend(q, k, v, out, shift, first_masked):
    """Query i sees the keys up to i + shift, and the caller says which block of keys first needs a mask."""
    head, block = ct.bid(1), ct.bid(0)
    queries = ct.load(q, (head, block, 0), (1, 128, 64)).reshape((128, 64))
    peak, weight = ct.full((128, 1), -math.inf, ct.float32), ct.zeros((128, 1), ct.float32)
    total = ct.zeros((128, 64), ct.float32)
    for step in range(ct.num_tiles(k, 1, (1, 64, 64))):
        keys = ct.load(k, (head, 0, step), (1, 64, 64), order=(0, 2, 1)).reshape((64, 64))
        scores = ct.mma(queries, keys, ct.zeros((128, 64), ct.float32))
        if step >= first_masked + 2 * block:
            last_seen = ct.arange(128, dtype=ct.int32, start=block * 128 + shift)[:, None]
            scores = ct.where(ct.arange(64, dtype=ct.int32, start=step * 64) <= last_seen, scores, -math.inf)
        higher = max(peak, ct.max(scores, 1, keepdims=True))
        shares, shrink = ct.exp2(scores - higher), ct.exp2(peak - higher)
        weight, peak = weight * shrink + ct.sum(shares, 1, keepdims=True), higher
        values = ct.load(v, (head, step, 0), (1, 64, 64)).reshape((64, 64))
        total = ct.mma(shares.astype(v.dtype), values, total * shrink)
    ct.store(out, (head, block, 0), (total / weight).astype(out.dtype)[None])


def test_product(target):
    a, b, c = normal(200, 136), normal(136, 264), normal(200, 264)
    compiled = launch(product, a, b, c, 128, grid=(6,))
    np.testing.assert_allclose(c, a.astype(np.float32) @ b.astype(np.float32), rtol=1e-3, atol=1e-3)
    if compiled.target == "sm_90a":
        assert sum("load pipelined with TMA" in remark for remark in compiled.remarks) == 2
        assert says(compiled, "persistent") and says(compiled, "store through TMA") and "wgmma" in compiled.asm["ptx"]


# The branch is taken always, from some trip on, too late to be right for all of the mask, and never.
@pytest.mark.parametrize(("shift", "first_masked"), [(0, -5), (64, 1), (0, 1), (0, 9)])
def test_attention(target, shift, first_masked):
    q, k, v, out = (normal(2, 256, 64) / 2 for _ in range(4))
    with overriding(attend, force="stagger"):
        compiled = launch(attend, q, k, v, out, shift, first_masked, grid=(2, 2))
    row, column = np.ogrid[:256, :256]
    seen = (column <= row + shift) | (column // 64 < first_masked + row // 128 * 2)
    shares = np.where(seen, np.exp2(q.astype(np.float64) @ k.astype(np.float64).swapaxes(1, 2)), 0)
    np.testing.assert_allclose(out, shares @ v / shares.sum(2, keepdims=True), atol=2e-3)
    if compiled.target == "sm_90a":
        assert sum("load pipelined with TMA" in remark for remark in compiled.remarks) == 3
        for remark in ("trips that mask nothing", "finished across lanes", "overlaps the next trip", "persistent"):
            assert says(compiled, remark)


@pytest.mark.parametrize(
    ("rows", "hint", "warps"), [(64, None, 4), (128, None, 8), (128, 4, 4), (64, ct.ByTarget(sm_90=8, default=4), 8)]
)
def test_warps_suit_the_tile_unless_a_hint_says(rows, hint, warps):
    arrays = [normal(128, 128) for _ in range(3)]
    compiled = product.replace_hints(num_worker_warps=hint).warmup(*arrays, rows, grid=(1,), target="sm_90a")
    assert compiled.metadata.num_warps == warps
