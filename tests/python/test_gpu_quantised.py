"""Packed weights: how they are loaded, and how they become floats."""

import numpy as np
import pytest
from gpu_support import is_hopper, overriding, says
from language_support import assert_same, bf16, compute, define, e4m3
from test_gpu_schedules import product, small

import tilework
import tilework.language as tl

pytestmark = pytest.mark.targets("sm_90a", "cuda")


@tilework.jit
def four_bits(x, words, out, K, N, FIRST: tl.constexpr, AXIS: tl.constexpr, BM: tl.constexpr):
    """A word holds eight weights along AXIS, and the first of all is its number FIRST."""
    rows, cols = tl.arange(0, BM)[:, None], tl.arange(0, 64)[None, :]
    total = tl.zeros([BM, 64], tl.float32)
    for done in range(0, K, 64):
        terms = done + tl.arange(0, 64)
        packed = FIRST + (cols if AXIS else terms[:, None])
        at = terms[:, None] * (N // 8) + packed // 8 if AXIS else packed // 8 * N + cols
        weights = (tl.load(words + at, terms[:, None] < K, 0) >> packed % 8 * 4 & 15) - 8
        total += tl.dot(tl.load(x + rows * K + terms[None, :], terms[None, :] < K, 0), weights.to(tl.float16))
    tl.store(out + rows * 64 + cols, total)


def multiply_packed(depth, first, axis, rows):
    x, out = small(rows, depth), np.full((rows, 64), 77, np.float32)
    levels = np.random.default_rng(0).integers(0, 16, (256, 128), np.uint32)
    eights = np.moveaxis(levels, axis, -1).reshape(levels.shape[1 - axis], -1, 8)
    words = np.moveaxis((eights << 4 * np.arange(8, dtype=np.uint32)).sum(-1, np.uint32), -1, axis).view(np.int32)
    compiled = four_bits[(1,)](x, words.copy(), out, depth, 128, first, axis, rows)
    np.testing.assert_array_equal(out, product(x, np.roll(levels, -first, axis)[:depth, :64] - 8.0))
    return compiled


@pytest.mark.parametrize("rows", [16, 128])
@pytest.mark.parametrize(
    "depth, first, axis, repeats", [(208, 0, 0, 8), (208, 0, 1, 8), (208, 2, 0, 2), (208, 3, 1, 1), (201, 0, 0, 1)]
)
def test_a_word_is_loaded_once_for_the_elements_that_surely_share_it(target, rows, depth, first, axis, repeats):
    remarks = [remark for remark in multiply_packed(depth, first, axis, rows).remarks if "share an address" in remark]
    assert [f"each {repeats} elements" in remark for remark in remarks] == [True] * (repeats > 1)


def test_that_can_be_switched_off(target):
    with overriding(four_bits, disable="compact"):
        assert not says(multiply_packed(208, 0, 0, 64), "share an address")


@tilework.jit
def half_length(x, bytes, out, K):
    line, terms = tl.arange(0, 64), tl.arange(0, 32)
    total = tl.zeros([64, 64], tl.float32)
    for done in range(0, K // 2, 32):
        at = line[:, None] * (K // 2) + done + terms[None, :]
        total += tl.dot(tl.load(x + at), tl.load(bytes + at).to(tl.float16).T)
    tl.store(out + line[:, None] * 64 + line[None, :], total)


@pytest.mark.hopper
def test_a_stride_that_is_a_fraction_of_an_argument_is_known_to_be_aligned(target):
    x, weights, out = small(64, 96), small(64, 96, dtype=np.int8), np.zeros((64, 64), np.float32)
    ptx = half_length[(1,)](x, weights, out, 192).asm["ptx"]
    assert "cp.async.bulk" in ptx and "cp.async.ca" not in ptx and "ld.global" not in ptx
    np.testing.assert_array_equal(out, product(x, weights.T))


@tilework.jit
def scaled_blocks(a, b, a_scales, b_scales, out, M, K, group):
    rows, line = (tl.program_id(0) * 128 + tl.arange(0, 128)) % M, tl.arange(0, 128)
    a_scales += rows * (K // 128)
    b_scales += line // group * (K // 128)
    total = tl.zeros([128, 128], tl.float32)
    for block in range(K // 128):
        terms = block * 128 + line[None, :]
        sums = tl.dot(tl.load(a + rows[:, None] * K + terms), tl.load(b + line[:, None] * K + terms).T)
        total += sums * tl.load(a_scales + block)[:, None] * tl.load(b_scales + block)[None, :]
    tl.store(out + (tl.program_id(0) * 128 + line[:, None]) * 128 + line[None, :], total)


@pytest.mark.hopper
@pytest.mark.parametrize("blocks", [0, 1, 3])
def test_scales_cost_a_trip_neither_barriers_nor_divisions(target, blocks):
    depth = 128 * blocks
    a, b, out = small(500, 384, dtype=e4m3), small(128, 384, dtype=e4m3), np.full((512, 128), 77, np.float32)
    a_scales, b_scales = small(500, 3, dtype=np.float32), small(2, 3, dtype=np.float32)
    compiled = scaled_blocks[(4,)](a, b, a_scales, b_scales, out, 500, depth, 64, num_warps=8)

    def scaled(matrix, scales, rows):
        factors = scales.flat[: len(scales) * blocks].reshape(len(scales), blocks).repeat(128, 1).repeat(rows, 0)
        return matrix.flat[: factors.size].reshape(factors.shape).astype(np.float64) * factors

    np.testing.assert_array_equal(out, product(scaled(a, a_scales, 1), scaled(b, b_scales, 64).T)[np.arange(512) % 500])
    ptx = compiled.asm["ptx"]
    trip = ptx[ptx.index("wgmma.fence") : ptx.rindex("ld.global")]
    assert says(compiled, "take turns") and trip and "mul.hi" not in trip and "bar.sync 1," not in ptx


@pytest.mark.parametrize("narrow", [np.float16, bf16])
@pytest.mark.parametrize(
    "dtype, integers",
    [
        (np.int8, "x"),
        (np.uint8, "x"),
        (np.int8, "x >> 4"),
        (np.int32, "(x & 15) - (x >> 4 & 15)"),
        *[(np.int32, f"(x & {mask}) - {less}") for mask in (127, 255, 1023, 2047) for less in (-1, 0, 100, mask)],
        (np.uint32, "(x & 15) - 8"),
    ],
)
def test_small_integers_become_floats_exactly(target, narrow, dtype, integers):
    x = np.arange(4096).astype(dtype)
    scales = np.resize([0.3, -7, 0, 1e-3], 4096).astype(narrow)
    with np.errstate(all="ignore"):
        floats = eval(integers).astype(np.float64).astype(narrow)
        expected = floats, (floats - scales) * scales
    source = f"@jit\ndef f(x, y):\n    floats = ({integers}).to(y.dtype)\n    return floats, (floats - y) * y"
    for actual, wanted in zip(compute(define(source)["f"], x, scales), expected, strict=True):
        assert_same(actual, wanted)


def test_they_need_no_conversion_instruction(target):
    ptx = multiply_packed(208, 0, 0, 64).asm["ptx"]
    assert "cvt.rn.f16.s32" not in ptx and "sub.rn.f16x2" in ptx and ("wgmma" in ptx) == is_hopper(target)
