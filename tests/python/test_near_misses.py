"""Kernels that almost meet the conditions of a transformation. Random kernels come this close too seldom."""

import itertools

import numpy as np
import pytest
from language_support import NUMPY_TYPES, assert_same, compute, whole_numbers

import tilework
import tilework.language as tl

pytestmark = pytest.mark.usefixtures("target")

INTEGERS = (tl.int8, tl.uint8, tl.int16, tl.uint16, tl.int32, tl.uint32, tl.int64, tl.uint64)


@pytest.mark.parametrize("first", INTEGERS, ids=str)
def test_two_casts_in_a_row(first):
    pairs = tuple(itertools.product(INTEGERS, repeat=2))

    @tilework.jit
    def kernel(x, out):
        at = tl.arange(0, 4)
        value = tl.load(x + at)
        for i in tl.static_range(len(pairs)):
            tl.store(out + 4 * i + at, value.to(pairs[i][0]).to(pairs[i][1]))

    x = np.array([-1, 1, 0x7081_8283_8485_8687, -0x7081_8283_8485_8687]).astype(NUMPY_TYPES[first])
    out = np.zeros((len(pairs), 4), np.int64)
    kernel[(1,)](x, out)
    assert_same(out, [x.astype(NUMPY_TYPES[a]).astype(NUMPY_TYPES[b]).astype(np.int64) for a, b in pairs])


@pytest.mark.parametrize("start", [-3, -64, 5])
def test_a_product_whose_rows_wrap_from_below_zero(start):
    @tilework.jit
    def kernel(a, b, out, start, size, depth):
        i = tl.arange(0, 64)
        rows = ((start + i).to(tl.uint32) % size.to(tl.uint32)).to(tl.int32)
        total = tl.zeros([64, 64], tl.float32)
        for k in range(0, depth, 64):
            left = tl.load(a + rows[:, None] * depth + k + i[None, :])
            total = tl.dot(left, tl.load(b + (k + i[:, None]) * 64 + i[None, :]), total)
        tl.store(out + i[:, None] * 64 + i[None, :], total)

    for dtype in np.float16, np.float32:
        a, b = whole_numbers((164, 256), dtype)[64:], whole_numbers((256, 64), dtype, seed=1)
        out = np.zeros((64, 64), np.float32)
        kernel[(1,)](a, b, out, start, 100, 256)
        assert_same(out, a[(start + np.arange(64)) % 2**32 % 100].astype(np.float32) @ b)


@pytest.mark.parametrize("side", [0, 1])
def test_a_pointer_from_a_branch_may_be_either_argument(side):
    @tilework.jit
    def kernel(pair, out, choice, SIDE: tl.constexpr):
        at = tl.arange(0, 512)
        if tl.load(choice) == 0:
            chosen = pair[0]
            tl.store(choice, 2)
        else:
            chosen = pair[1]
        tl.store(chosen + at, at)
        tl.store(out + at, tl.load(pair[SIDE] + 511 - at))

    first, second, out = (np.zeros(512, np.int32) for _ in range(3))
    kernel[(1,)]((first, second), out, np.array([side], np.int32), side)
    assert_same(out, np.arange(512)[::-1], np.int32)


@pytest.mark.parametrize("dtype", [NUMPY_TYPES[dtype] for dtype in INTEGERS])
def test_a_reduction_of_nothing_but_a_types_extremes(dtype):
    limits = np.iinfo(dtype)
    x = np.repeat(np.array([limits.min, limits.max], dtype)[:, None], 256, 1)
    for result in compute("tl.min(x, 1), tl.max(x, 1), tl.min(x.T, 0), tl.max(x.T, 0)", x):
        assert result.tolist() == [limits.min, limits.max]


def test_a_reverse_scan_reads_a_tile_that_could_be_overwritten_from_the_front():
    @tilework.jit
    def kernel(x, out):
        at = tl.arange(0, 256)
        sums = tl.cumsum(tl.load(x + at))
        squares = sums * sums
        backwards = tl.cumsum(sums, reverse=True)
        tl.store(out + at, squares + backwards - tl.max(squares))

    x, out = whole_numbers(256, np.int32), np.zeros(256, np.int32)
    kernel[(1,)](x, out)
    sums = x.cumsum()
    assert_same(out, sums**2 + sums[::-1].cumsum()[::-1] - (sums**2).max(), np.int32)


@pytest.mark.parametrize("step", [128, 511, 512, -128])
def test_trips_that_update_overlapping_windows(step):
    @tilework.jit
    def kernel(x, trips, STEP: tl.constexpr):
        for trip in range(trips):
            window = x + trip * STEP + tl.arange(0, 512)
            tl.store(window, tl.load(window) * 2 + 1)

    x = np.zeros(4096, np.int32)
    expected = x.copy()
    for trip in range(4):
        window = expected[1024 + trip * step :][:512]
        window += window + 1
    kernel[(1,)](x[1024:], 4, step, num_warps=16)
    assert_same(x, expected)


@pytest.mark.parametrize("rows", [1, 8])
def test_words_that_are_read_back_as_bytes_through_the_same_pointers(rows):
    @tilework.jit
    def kernel(x, out, ROWS: tl.constexpr):
        at = tl.arange(0, ROWS)[:, None] * (128 // ROWS) + tl.arange(0, 128 // ROWS)[None, :]
        places = x + 2 + at
        tl.store(places.to(tl.pointer_type(tl.int32)), 0x04030201, at % 4 == 2)
        tl.store(out + at, tl.load(places))

    out = np.ones(128, np.int8)
    kernel[(1,)](np.zeros(256, np.int8), out, rows)
    assert out.tolist() == [0, 0] + ([1, 2, 3, 4] * 32)[:126]


@pytest.mark.parametrize(("stride", "is_apart"), [(2048, True), (1536, True), (1532, False), (1024, False)])
def test_trips_whose_rows_run_into_the_next(stride, is_apart):
    @tilework.jit
    def kernel(x, STRIDE: tl.constexpr):
        for column in range(0, 1536, 512):
            window = x + column + tl.arange(0, 2)[:, None] * STRIDE + tl.arange(0, 512)[None, :]
            tl.store(window, tl.load(window) * 2 + 1)

    x, visits = np.zeros((2, 4096), np.int32)
    for row in 0, stride:
        visits[row : row + 1536] += 1
    compiled = kernel[(1,)](x, stride, num_warps=8)
    assert_same(x, 2**visits - 1)
    assert "ptx" not in compiled.asm or ("bar.sync" not in compiled.asm["ptx"]) == is_apart


@pytest.mark.parametrize("loads", [False, True])
@pytest.mark.parametrize("divisor_first", [False, True])
def test_a_hinted_divisor_speaks_only_of_the_starts_of_runs(loads, divisor_first):
    @tilework.jit
    def below_diagonal(indices, masked, chosen, count):
        columns = tl.arange(0, 64)
        rows = tl.load(indices + columns) if loads else (tl.program_id(0) * 64 + columns) % count
        if divisor_first:
            rows = tl.max_contiguous(tl.multiple_of(rows, 64), 64)
        else:
            rows = tl.multiple_of(tl.max_contiguous(rows, 64), 64)
        at = columns[:, None] * 64 + columns
        tl.store(masked + at, 1.0, columns < rows[:, None])
        tl.store(chosen + at, tl.where(columns < rows[:, None], 1.0, 0.0))

    masked, chosen = np.zeros((2, 64, 64), np.float32)
    below_diagonal[(1,)](np.arange(64, dtype=np.int32), masked, chosen, 64)
    assert (masked == np.tri(64, k=-1)).all() and (chosen == masked).all()
