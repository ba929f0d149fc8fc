"""A matrix product for Hopper, scheduled by hand: one warp loads, and two warp groups each compute half of a tile."""

import device
import numpy as np
from explicit_ring import Ring

import tilework
from tilework import gluon
from tilework.gluon import language as gl
from tilework.gluon.language.nvidia.hopper import fence_async_shared, tma, warpgroup_mma, warpgroup_mma_wait
from tilework.gluon.nvidia.hopper import TensorDescriptor

BM, BN, BK = 128, 256, 64
STAGES = 4
BAND = 16
SUMS = gl.constexpr(gl.NVMMADistributedLayout([3, 0], [4, 1], [16, BN, 16]))


@gluon.jit
def tile_count(c):
    return gl.cdiv(c.shape[0], BM) * gl.cdiv(c.shape[1], BN)


@gluon.jit
def corner(c, tile):
    """Walks down bands of a few rows of tiles, so that the operands in use stay in the L2 cache."""
    in_band = BAND * gl.cdiv(c.shape[1], BN)
    first = tile // in_band * BAND
    rows = min(gl.cdiv(c.shape[0], BM) - first, BAND)
    return (first + tile % in_band % rows) * BM, tile % in_band // rows * BN


@gluon.jit
def load(a, b, c, ring, lefts, rights):
    use = 0
    for tile in range(gl.program_id(0), tile_count(c), gl.num_programs(0)):
        m, n = corner(c, tile)
        for k in range(0, a.shape[1], BK):
            landed = ring.refill(use, a.block_type.nbytes + b.block_type.nbytes)
            tma.async_copy_global_to_shared(a, [m, k], landed, ring.slot(lefts, use))
            tma.async_copy_global_to_shared(b, [k, n], landed, ring.slot(rights, use))
            use += 1


@gluon.jit
def compute(depth, c, ring, lefts, rights, half: gl.constexpr):
    rows: gl.constexpr = BM // 2
    outgoing = gl.allocate_shared_memory(c.dtype, c.block_shape, c.layout)
    total = gl.zeros([rows, BN], gl.float32, SUMS)
    use = 0
    for tile in range(gl.program_id(0), tile_count(c), gl.num_programs(0)):
        for k in range(0, depth, BK):
            ring.acquire(use)
            left = ring.slot(lefts, use).slice(half * rows, rows)
            total = warpgroup_mma(left, ring.slot(rights, use), total, use_acc=k > 0, is_async=True)
            total = warpgroup_mma_wait(1, [total])
            ring.release(use - 1, pred=k > 0)
            use += 1
        total = warpgroup_mma_wait(0, [total])
        ring.release(use - 1)

        m, n = corner(c, tile)
        parts = total.to(c.dtype).reshape(rows, 2, BN // 2).permute(0, 2, 1).split()
        for part in gl.static_range(2):
            tma.store_wait(0)
            outgoing.store(parts[part])
            fence_async_shared()
            tma.async_copy_shared_to_global(c, [m + half * rows, n + part * BN // 2], outgoing)
    tma.store_wait(pendings=0)


@gluon.jit
def matmul(a, b, c):
    lefts = gl.allocate_shared_memory(a.dtype, [STAGES, BM, BK], a.layout)
    rights = gl.allocate_shared_memory(b.dtype, [STAGES, BK, BN], b.layout)
    ring = Ring.make(STAGES, readers=2)
    shared = a.shape[1], c, ring, lefts, rights
    gl.warp_specialize(
        [(compute, (*shared, 0)), (compute, (*shared, 1)), (load, (a, b, c, ring, lefts, rights))], [4, 1], [232, 40]
    )


def multiply(a, b, c):
    layout = gl.NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=16)
    blocks = zip((a, b, c), ([BM, BK], [BK, BN], [BM // 2, BN // 2]), strict=True)
    tiles = tilework.cdiv(c.shape[0], BM) * tilework.cdiv(c.shape[1], BN)
    return matmul[(min(tiles, device.multiprocessors()),)](
        *(TensorDescriptor.from_tensor(*each, layout) for each in blocks)
    )


if __name__ == "__main__":
    rows, columns, depth = device.choose(gpu=(4096, 4096, 4096), cpu=(200, 264, 328), otherwise=(200, 264, 328))
    a, b, c = (device.random(*shape, dtype=np.float16) for shape in ((rows, depth), (depth, columns), (rows, columns)))
    compiled = multiply(a, b, c)

    np.testing.assert_allclose(device.to_numpy(c), device.to_numpy(a) @ device.to_numpy(b), rtol=1e-3, atol=1e-2)
    print(f"the explicit product is right on {compiled.target}")
