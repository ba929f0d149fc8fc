"""The GPU's transformations of kernels that are bound by memory. Every result is exact."""

import numpy as np
import pytest
from gpu_support import chip_of, overriding, says

import tilework
import tilework.language as tl

pytestmark = pytest.mark.targets("sm_90a", "cuda")


def numbers(*shape, dtype):
    return np.random.default_rng(shape).integers(-9, 10, shape).astype(dtype)


@tilework.jit
def row_peaks(x, peaks, places, cols, BLOCK: tl.constexpr):
    best = tl.full([BLOCK], -1e9, tl.float32)
    best_at = tl.zeros([BLOCK], tl.int32)
    for first in range(0, cols, BLOCK):
        col = first + tl.arange(0, BLOCK)
        value = tl.load(x + tl.program_id(0) * cols + col, col < cols, -1e4).to(tl.float32)
        best_at = tl.where(value > best, col, best_at)
        best = tl.maximum(best, value)
    tl.store(peaks + tl.program_id(0), tl.sum(best))
    tl.store(places + tl.program_id(0), tl.max(tl.where(best == tl.max(best), best_at, -1)))


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
@pytest.mark.parametrize("cols", [99, 513, 1031])
def test_unaligned_rows_are_reduced_in_vectors(target, dtype, cols):
    x = np.random.default_rng(0).permutation(9 * cols).reshape(9, cols).astype(dtype)
    peaks, places = np.zeros(9, np.float32), np.zeros(9, np.int32)
    assert says(row_peaks[(9,)](x, peaks, places, cols, 256, num_warps=1), "rotated")
    padded = np.pad(x, ((0, 0), (0, -cols % 256)), constant_values=-10_000)
    np.testing.assert_array_equal(peaks, padded.reshape(9, -1, 256).max(1).sum(1))
    np.testing.assert_array_equal(places, x.argmax(1))


@tilework.jit
def centre_rows(x, bias, out, cols, stride, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at = tl.program_id(0) * stride + col
    row = tl.load(x + at, col < cols, 20)
    tl.store(out + at, row - tl.max(row) + tl.load(bias + col, col < cols), col < cols)


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32])
@pytest.mark.parametrize("cols, stride", [(0, 3), (1, 3), (5, 16), (301, 301), (509, 512), (511, 513), (512, 515)])
def test_stores_to_rows_of_any_alignment_leave_their_neighbours(target, dtype, cols, stride):
    x, bias, out = numbers(17, stride, dtype=dtype), numbers(512, dtype=dtype), np.full((17, stride), 77, dtype)
    compiled = centre_rows[(17,)](x, bias, out, cols, stride, 512, num_warps=1)
    expected = np.full_like(out, 77)
    expected[:, :cols] = x[:, :cols] - (x[:, :cols].max(1, keepdims=True) if cols == 512 else 20) + bias[:cols]
    np.testing.assert_array_equal(out, expected)
    assert says(compiled, "in vectors")
    assert "st.global.v4" in compiled.asm["ptx"]


@tilework.jit
def walk_twice(x, out, first, cols, BLOCK: tl.constexpr):
    x += tl.program_id(0) * cols
    total = tl.zeros([BLOCK], tl.float32)
    for left in range(first, cols, BLOCK):
        col = left + tl.arange(0, BLOCK)
        total += tl.load(x + col, col < cols, 0)
    for left in range(first, cols, BLOCK):
        col = left + tl.arange(0, BLOCK)
        value = tl.load(x + col, col < cols, 3).to(tl.float32)
        tl.store(out + tl.program_id(0) * cols + col, value + tl.sum(total) + tl.sum(value), col < cols)


@pytest.mark.parametrize("force", ["keep", "keep,lookahead"])
@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("first, cols", [(0, 16), (16, 16), (32, 3088), (0, 9008), (0, 9001)])
def test_a_row_that_is_read_twice(target, force, in_place, first, cols):
    x = numbers(3, cols, dtype=np.float32)
    walked = np.pad(x[:, first:], ((0, 0), (0, -(cols - first) % 1024)), constant_values=3)
    sums = walked.reshape(3, -1 if walked.size else 0, 1024).sum(2).repeat(1024, 1)
    expected = x.copy()
    expected[:, first:] += x[:, first:].sum(1, keepdims=True) + sums[:, : cols - first]
    out = x if in_place else x.copy()
    with overriding(walk_twice, force=force):
        compiled = walk_twice[(3,)](x, out, first, cols, 1024)
    np.testing.assert_array_equal(out, expected)
    assert says(compiled, "tiles are kept") == (cols % 4 == 0 and not in_place and chip_of(target) != "sm_75")


@tilework.jit
def sum_picked(table, picks, out, start, stop, step):
    total = tl.zeros([32], tl.int32)
    picks += tl.arange(0, 32)
    for _ in range(start, stop, step):
        total += tl.load(table + tl.load(picks))
        picks += 32
    tl.store(out + tl.arange(0, 32), total)


@pytest.mark.parametrize("start, stop", [(0, 0), (5, 2), (0, 1), (-9, 12), (2**31 - 20, 2**31 - 1)])
@pytest.mark.parametrize("step", [7, -7, tl.constexpr(7), tl.constexpr(-7)])
def test_loads_started_ahead_stop_with_the_loop(target, start, stop, step):
    start, stop = (start, stop) if step > 0 else (~start, ~stop)
    trips = len(range(start, stop, int(step)))
    table, picks = numbers(19, dtype=np.int32), numbers(max(trips, 1), 32, dtype=np.int32) + 9
    out = np.zeros(32, np.int32)
    with overriding(sum_picked, force="lookahead"):
        assert says(sum_picked[(1,)](table, picks, out, start, stop, step), "one trip ahead")
    np.testing.assert_array_equal(out, table[picks[:trips]].sum(0))


@tilework.jit
def divide(x, quotients, remainders, divisor, offset):
    at = tl.arange(0, 64)
    value = tl.load(x + at)
    by = (divisor + offset).to(value.dtype)
    tl.store(quotients + at, value // by)
    tl.store(remainders + at, value % by)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
def test_division_by_an_argument_needs_no_divide(target, dtype):
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    for divisor in [1, 2, 3, 7, 641, 2**16, high // 2, high // 2 + 2, high, *([-2, -7, low] if low else [])]:
        x = np.random.default_rng(0).integers(low, high, 64, dtype, endpoint=True)
        x[:7] = [0, 1, high, high - 1, low, divisor, high - high % abs(divisor) - 1 if divisor != low else 5]
        quotients, remainders = np.zeros_like(x), np.zeros_like(x)
        compiled = divide[(1,)](x, quotients, remainders, divisor, 0)
        expected = [abs(n) // abs(divisor) * (-1 if (n < 0) != (divisor < 0) else 1) for n in x.tolist()]
        assert quotients.tolist() == expected
        assert remainders.tolist() == [n - q * divisor for n, q in zip(x.tolist(), expected, strict=True)]
        assert " div." not in compiled.asm["ptx"]


@pytest.mark.parametrize("programs, starts_ahead", [(1, True), (5000, False)])
def test_only_a_small_grid_starts_its_loads_ahead(programs, starts_ahead):
    table, picks, out = np.zeros(1, np.int32), np.zeros(32, np.int32), np.zeros(32, np.int32)
    compiled = sum_picked.warmup(table, picks, out, 0, 1, 7, grid=(programs,), target="sm_90a")
    assert says(compiled, "one trip ahead") == starts_ahead


@tilework.jit
def scale_down(x, divisor):
    at = x + tl.arange(0, 512)
    tl.store(at, tl.load(at) / tl.load(divisor))


@pytest.mark.parametrize("exponent", [-140, -126, 0, 126, 127])
def test_dividing_a_tile_by_one_number_of_any_size(target, exponent):
    quotients = numbers(512, dtype=np.float32) / 8
    x = np.ldexp(quotients, exponent)
    scale_down[(1,)](x, np.ldexp(np.float32([1]), exponent), num_warps=1)
    np.testing.assert_array_equal(x, quotients)


@tilework.jit
def scatter_sums(x, y, rows, sums, out, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.load(x + at) + tl.load(y + at)
    tl.store(out + at, total)
    tl.atomic_add(sums + tl.load(rows + tl.program_id(0)) * BLOCK + tl.arange(0, BLOCK), total, sem="relaxed")


def test_a_scalar_atomic_leaves_the_other_accesses_their_vectors(target):
    x, out, sums = numbers(3, 2048, dtype=np.float16), np.zeros((3, 2048), np.float16), np.zeros((2, 2048), np.int32)
    ptx = scatter_sums[(3,)](x, x, np.array([1, 0, 1]), sums, out, 2048, num_warps=8).asm["ptx"]
    np.testing.assert_array_equal(out, 2 * x)
    np.testing.assert_array_equal(sums, [out[1], out[0] + out[2]])
    assert ptx.count("ld.global.nc.v4") == 2 and ptx.count("st.global.v4") == 1


@tilework.jit
def transpose_tile(x, out, SIDE: tl.constexpr):
    rows, columns = tl.arange(0, 32)[:, None], tl.arange(0, 32)
    tl.store(out + rows * SIDE + columns, tl.load(x + rows + columns * SIDE))


def test_a_small_transposition_writes_whole_sectors(target):
    x, out = numbers(64, 64, dtype=np.float16), np.zeros((64, 64), np.float16)
    ptx = transpose_tile[(1,)](x, out, 64).asm["ptx"]
    np.testing.assert_array_equal(out[:32, :32], x[:32, :32].T)
    assert (ptx.count("ld.global"), ptx.count("st.global")) == (1, 1)


@tilework.jit
def scale_rows(x, weights, rows):
    at = tl.arange(0, 512)
    for row in range(rows):
        tl.store(x + row * 512 + at, tl.load(x + row * 512 + at) * tl.load(weights + row * 512 + at))


def test_no_load_starts_early_beside_one_that_cannot(target):
    x, weights = numbers(3, 512, dtype=np.float32), numbers(3, 512, dtype=np.float32)
    expected = x * weights
    assert says(scale_rows[(1,)](x, weights, 3), "not expected to pay: lookahead")
    np.testing.assert_array_equal(x, expected)


def test_a_loop_keeps_its_vectors_beside_a_wider_type_after_it(target):
    @tilework.jit
    def column_sums(x, out, rows):
        at = tl.arange(0, 1024)
        total = tl.zeros([1024], tl.float32)
        for row in range(rows):
            values = tl.load(x + row * 1024 + at).to(tl.float32)
            total += values * tl.max(values)
        tl.store(out + at, total)

    x, out = np.random.default_rng(0).integers(-9, 9, (5, 1024)).astype(np.float16), np.zeros(1024, np.float32)
    compiled = column_sums[(1,)](x, out, 5)
    np.testing.assert_array_equal(out, x.max(1) @ x)
    loads = [line for line in compiled.asm["ptx"].splitlines() if "ld.global" in line]
    assert loads and all(".v4.b32" in line for line in loads)
