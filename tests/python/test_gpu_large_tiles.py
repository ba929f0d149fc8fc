"""Tiles that outgrow the registers. Inputs are small integers, so results must match bit for bit."""

import numpy as np
import pytest
from gpu_support import overriding, says
from test_gpu_schedules import matmul, multiply, small

import tilework
import tilework.language as tl

pytestmark = pytest.mark.targets("sm_90a", "gfx942", "cuda")

SIDE = tl.constexpr(512)


@tilework.jit
def square():
    return tl.arange(0, SIDE)[:, None] * SIDE + tl.arange(0, SIDE)


@tilework.jit
def centre(x, out, totals, AXIS: tl.constexpr):
    tile = tl.load(x + square())
    total = tl.sum(tile, AXIS)
    tl.store(out + square(), tile - tl.expand_dims(total, AXIS))
    tl.store(totals + tl.arange(0, SIDE), total)


@pytest.mark.parametrize("axis", [0, 1])
def test_strips_cut_the_axis_that_is_not_reduced(target, axis):
    x, out, totals = small(512, 512, dtype=np.float32), np.zeros((512, 512), np.float32), np.zeros(512, np.float32)
    compiled = centre[(1,)](x, out, totals, axis)
    assert says(compiled, "strips") and compiled.n_spills == 0
    assert (totals == x.sum(axis)).all() and (out == x - x.sum(axis, keepdims=True)).all()


def test_strips_can_be_switched_off(target):
    x, out, totals = small(512, 512, dtype=np.float32), np.zeros((512, 512), np.float32), np.zeros(512, np.float32)
    with overriding(centre, disable="fit"):
        assert not says(centre[(1,)](x, out, totals, 1, num_warps=16), "strips")
    assert (totals == x.sum(1)).all()


def test_a_tile_that_is_reduced_both_ways_gets_more_warps(target):
    @tilework.jit
    def both(x, out):
        at = tl.arange(0, 128)[:, None] * 256 + tl.arange(0, 256)
        tile = tl.load(x + at)
        tl.store(out + at, tile - tl.sum(tile, 0, keep_dims=True) - tl.sum(tile, 1, keep_dims=True))

    x, out = small(128, 256, dtype=np.float32), np.zeros((128, 256), np.float32)
    compiled = both[(1,)](x, out, num_warps=1)
    assert says(compiled, "warps instead of 1") and not says(compiled, "strips")
    assert (out == x - x.sum(0) - x.sum(1, keepdims=True)).all()


def test_no_strip_overwrites_what_another_reads(target):
    @tilework.jit
    def flip(x, out):
        tl.store(out + square(), tl.load(x + (SIDE * SIDE - 1 - square())))

    x = np.arange(512 * 512, dtype=np.int32)
    out = np.zeros_like(x)
    assert says(flip[(1,)](x, out), "strips")
    assert not says(flip[(1,)](x, x), "strips")
    assert (x == out).all() and (out == np.arange(512 * 512)[::-1]).all()


def test_stores_keep_the_order_of_their_trips(target):
    @tilework.jit
    def smear(x, out, trips):
        tile = tl.load(x + square())
        for trip in range(trips):
            tl.store(out + trip * SIDE + square(), tile)

    x, out = np.arange(512 * 512, dtype=np.int32), np.zeros(513 * 512, np.int32)
    smear[(1,)](x, out, 2)
    assert (out[512:] == x).all() and (out[:512] == x[:512]).all()


def test_strips_stay_inside_a_loop_that_carries_no_tile(target):
    @tilework.jit
    def smear(x, out, trips):
        for trip in range(trips):
            tl.store(out + trip * SIDE + square(), tl.load(x + square()))

    x, out = np.arange(512 * 512, dtype=np.int32), np.zeros(513 * 512, np.int32)
    assert says(smear[(1,)](x, out, 2), "strips")
    assert (out[512:] == x).all() and (out[:512] == x[:512]).all()


def test_a_branch_sees_the_whole_tile(target):
    @tilework.jit
    def copy_if_any(x, out):
        tile = tl.load(x + square())
        if tl.max(tile) > 0:
            tl.store(out + square(), tile + 1)

    x, out = np.zeros((512, 512), np.int32), np.zeros((512, 512), np.int32)
    x[-1, -1] = 1
    copy_if_any[(1,)](x, out)
    assert (out == x + 1).all()


@pytest.mark.parametrize("tile", [(1024, 256, 32), (16, 16384, 16), (1024, 1024, 16)])
def test_products_of_any_size(target, tile):
    compiled = multiply(small(tile[0] - 8, 48), small(48, tile[1] - 8), tile)
    assert says(compiled, "strips")


@pytest.mark.targets("sm_90a", "cuda")
@pytest.mark.parametrize("limit", [32, 48, 64, 128])
def test_products_fit_a_low_limit_on_registers(target, limit):
    with overriding(matmul, disable="fit"):
        compiled = multiply(small(64, 64), small(64, 256), (64, 256, 32), maxnreg=limit)
    assert 0 < compiled.n_regs <= limit


def test_a_strip_promises_no_more_than_its_tile(target):
    @tilework.jit
    def windows(x, indices, out):
        starts = tl.max_contiguous(tl.load(indices + tl.arange(0, 8192)), 16)
        starts = tl.multiple_of(starts.reshape(512, 16), (1, 16))
        at = tl.arange(0, 8192 * 32).reshape(512, 16, 32)
        tl.store(out + at, tl.load(x + starts[:, :, None] + tl.arange(0, 32)))

    indices, out = np.arange(8192, dtype=np.int32), np.zeros((8192, 32), np.int32)
    assert says(windows[(1,)](np.arange(8192 + 32, dtype=np.int32), indices, out), "strips")
    assert (out == indices[:, None] + np.arange(32)).all()


@pytest.mark.parametrize("warps", [2, 4])
def test_sums_that_spill_still_get_every_register(warps):
    @tilework.jit
    def two_loops(doubles, singles, trips):
        first = tl.zeros([32, 256], tl.float64)
        for _ in range(trips):
            first += tl.dot(tl.full([32, 33], 1, tl.float64), tl.full([33, 256], 1, tl.float64))
        second = tl.zeros([128, 256], tl.float32)
        for _ in range(trips):
            second += tl.dot(tl.full([128, 32], 1, tl.float16), tl.full([32, 256], 1, tl.float16))
        tl.store(doubles + tl.arange(0, 32)[:, None] * 256 + tl.arange(0, 256), first)
        tl.store(singles + tl.arange(0, 128)[:, None] * 256 + tl.arange(0, 256), second)

    with overriding(two_loops, disable="fit"):
        assert two_loops.warmup(tl.float64, tl.float32, 5, num_warps=warps, target="sm_90a").n_regs == 255
