"""Attention for Hopper, scheduled by hand. Two warp groups take turns: one multiplies while the other does softmax."""

import math

import device
import numpy as np
from explicit_ring import Ring, make_barriers

import tilework
from tilework import gluon
from tilework.gluon import language as gl
from tilework.gluon.language.nvidia.hopper import (
    fence_async_shared,
    mbarrier,
    tma,
    warpgroup_mma,
    warpgroup_mma_init,
    warpgroup_mma_wait,
)
from tilework.gluon.nvidia.hopper import TensorDescriptor

BM, BN, DIM = 128, 128, 128
SUMS = gl.constexpr(gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 128, 16]))


@gluon.aggregate
class Stream:
    """The blocks of one array, on their way through shared memory."""

    array: tma.tensor_descriptor
    buffers: gl.shared_memory_descriptor
    ring: Ring

    @gluon.jit
    def make(array, slots: gl.constexpr):
        buffers = gl.allocate_shared_memory(array.dtype, [slots, *array.block_shape], array.layout)
        return Stream(array, buffers, Ring.make(slots, readers=2))

    @gluon.jit
    def fetch(self, use, head, token):
        landed = self.ring.refill(use, self.array.block_type.nbytes)
        tma.async_copy_global_to_shared(self.array, [head, token, 0], landed, self.ring.slot(self.buffers, use))

    @gluon.jit
    def take(self, use):
        self.ring.acquire(use)
        return self.ring.slot(self.buffers, use).index(0)


@gluon.jit
def work_of(array):
    """This block's share of the pairs of a head and a block of queries."""
    return range(gl.program_id(0), array.shape[0] * gl.cdiv(array.shape[1], BM), gl.num_programs(0))


@gluon.jit
def place_of(array, work):
    blocks = gl.cdiv(array.shape[1], BM)
    return work // blocks, work % blocks * BM


@gluon.jit
def load(q, k, v):
    done, use = 0, 0
    for work in work_of(q.array):
        head, first = place_of(q.array, work)
        q.fetch(done, head, first)
        done = done + 1
        # Keys run a block ahead, so that waiting for a slot of values never holds them up.
        last = (k.array.shape[1] - 1) // BN * BN
        k.fetch(use, head, last)
        for token in range(last, -1, -BN):
            if token > 0:
                k.fetch(use + 1, head, token - BN)
            v.fetch(use, head, token)
            use += 1


@gluon.jit
def softmax(logits, peak, scale):
    """The peak may lag by a factor of 256, so it soon stays, and a rescaling by 1 is skipped."""
    highest = gl.max(logits, 1) * scale
    higher = gl.where(highest > peak + 8, highest, peak)
    return gl.exp2(logits * scale - higher[:, None]), gl.exp2(peak - higher)[:, None], higher


@gluon.jit
def own_sums(shares):
    """Four for each row: what each of its threads can add up alone."""
    return gl.sum(gl.sum(shares.reshape([shares.shape[0], BN // 8, 4, 2]), 1), 2)


@gluon.jit
def compute(q, k, v, out, scale, turns, half: gl.constexpr):
    rows: gl.constexpr = BM // 2
    outgoing = gl.allocate_shared_memory(out.dtype, out.block_shape, out.layout)
    zeros = gl.zeros([rows, BN], gl.float32, SUMS)
    length = k.array.shape[1]
    done, use, turn = 0, 0, 0
    for work in work_of(q.array):
        # The keys come last block first, so that only this first product needs a mask.
        queries = q.take(done).slice(half * rows, rows)
        logits = warpgroup_mma(queries, k.take(use).permute([1, 0]), zeros, use_acc=False)
        k.ring.release(use)
        exists = gl.arange(0, BN, gl.SliceLayout(0, SUMS)) <= (length - 1) % BN
        peak = gl.full([rows], -float("inf"), gl.float32, gl.SliceLayout(1, SUMS))
        shares, shrink, peak = softmax(gl.where(exists, logits, -float("inf")), peak, scale)
        weights = own_sums(shares)
        pending = warpgroup_mma_init(gl.zeros([rows, DIM], gl.float32, SUMS))
        for block in range(1, gl.cdiv(length, BN)):
            # At the end of a trip, the assembler would lift this wait above the softmax.
            total = warpgroup_mma_wait(0, [pending])
            keys = k.take(use + 1).permute([1, 0])
            mbarrier.wait(turns.index(half), (turn + 1 - half) % 2)
            logits = warpgroup_mma(queries, keys, zeros, use_acc=False, is_async=True)
            total = total * shrink
            pending = warpgroup_mma(shares.to(out.dtype), v.take(use), total, is_async=True)
            # Signals that stand together share one meeting of the warps.
            mbarrier.arrive(turns.index(1 - half))
            v.ring.release(use - 1, pred=block > 1)
            logits = warpgroup_mma_wait(1, [logits])
            k.ring.release(use + 1)
            shares, shrink, peak = softmax(logits, peak, scale)
            weights = weights * gl.convert_layout(shrink, weights.type.layout) + own_sums(shares)
            use, turn = use + 1, turn + 1
        total = warpgroup_mma_wait(0, [pending]) * shrink
        v.ring.release(use - 1, pred=length > BN)
        q.ring.release(done)
        total = warpgroup_mma(shares.to(out.dtype), v.take(use), total)
        v.ring.release(use)
        done, use = done + 1, use + 1

        weight = gl.convert_layout(gl.sum(weights, 1), peak.type.layout)
        head, first = place_of(q.array, work)
        tma.store_wait(0)
        outgoing.index(0).store((total * (1 / weight)[:, None]).to(out.dtype))
        fence_async_shared()
        tma.async_copy_shared_to_global(out, [head, first + half * rows, 0], outgoing)
    tma.store_wait(pendings=0)


@gluon.jit
def attention(q, k, v, out, scale):
    streams = Stream.make(q, 1), Stream.make(k, 2), Stream.make(v, 3)
    shared = *streams, out, scale, make_barriers(2, 1)
    gl.warp_specialize([(compute, (*shared, 0)), (compute, (*shared, 1)), (load, streams)], [4, 1], [240, 24])


def attend(q, k, v, out):
    """Each array is [heads, tokens, DIM]."""
    layout = gl.NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=16, rank=3)
    blocks = zip((q, k, v, out), (BM, BN, BN, BM // 2), strict=True)
    descriptors = (TensorDescriptor.from_tensor(array, [1, tokens, DIM], layout) for array, tokens in blocks)
    programs = min(q.shape[0] * tilework.cdiv(q.shape[1], BM), device.multiprocessors())
    return attention[(programs,)](*descriptors, math.log2(math.e) / math.sqrt(DIM))


if __name__ == "__main__":
    heads, length = device.choose(gpu=(16, 2000), cpu=(2, 300), otherwise=(2, 300))
    q, k, v, out = (device.random(heads, length, DIM, dtype=np.float16) for _ in range(4))
    compiled = attend(q, k, v, out)

    q, k, v = map(device.to_numpy, (q, k, v))
    shares = np.exp(q @ k.swapaxes(1, 2) / math.sqrt(DIM))
    np.testing.assert_allclose(device.to_numpy(out), shares / shares.sum(2, keepdims=True) @ v, atol=2e-3)
    print(f"explicit attention is right on {compiled.target}")
