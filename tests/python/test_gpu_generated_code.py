"""Forms that torch.compile generates, whose GPU code must be right and also short."""

import numpy as np
import pytest

import tilework
import tilework.language as tl

pytestmark = pytest.mark.targets("sm_90a", "cuda")


@pytest.mark.parametrize(("channels", "loads"), [(64, 1), (512, 1), (1024, 2), (96, 2)])
def test_a_thread_loads_a_repeated_address_once(target, channels, loads):
    @tilework.jit
    def repeat(bias, out, CHANNELS: tl.constexpr):
        at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
        tl.store(out + at, tl.load(bias + at % CHANNELS))

    bias, out = np.arange(channels, dtype=np.float32), np.zeros(3072, np.float32)
    compiled = repeat[(3,)](bias, out, channels)
    np.testing.assert_array_equal(out, np.resize(bias, 3072))
    assert compiled.asm["ptx"].count("ld.global") == loads


@pytest.mark.parametrize(("first", "divisor", "divisions"), [(0, 56, 2), (0, 6, 4), (0, 7, 8), (2, 56, 4), (1, 56, 8)])
def test_neighbours_share_a_quotient_only_if_it_is_equal(target, first, divisor, divisions):
    @tilework.jit
    def rows(out, FIRST: tl.constexpr, DIVISOR: tl.constexpr):
        at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
        tl.store(out + at, (at + FIRST) // DIVISOR)

    out = np.zeros(3072, np.int32)
    compiled = rows[(3,)](out, first, divisor)
    np.testing.assert_array_equal(out, (np.arange(3072) + first) // divisor)
    assert compiled.asm["ptx"].count("mul.hi") == divisions


def test_truth_values_are_compared_by_logic(target):
    @tilework.jit
    def compare(x, out):
        at = tl.arange(0, 4)
        a, b = tl.load(x + at) > 0, tl.load(x + 4 + at) > 0
        results = a == b, a != b, a < b, a <= b, a > b, a >= b
        for i in tl.static_range(6):
            tl.store(out + 4 * i + at, tl.where(results[i], 1.0, 0.0))

    x, out = np.array([[0, 0, 1, 1], [0, 1, 0, 1]], np.float32), np.zeros((6, 4), np.float32)
    compiled = compare[(1,)](x, out)
    a, b = x
    np.testing.assert_array_equal(out, [a == b, a != b, a < b, a <= b, a > b, a >= b])
    assert "selp.b32" not in compiled.asm["ptx"]


def test_a_failed_assertion_is_known_not_to_return(target):
    @tilework.jit(debug=True)
    def total(x, out):
        values = tl.load(x + tl.arange(0, 32))
        tl.device_assert(values >= 0)
        tl.store(out, tl.sum(values))

    out = np.zeros(1, np.float32)
    compiled = total[(1,)](np.ones(32, np.float32), out)
    assert out[0] == 32 and ".noreturn" in compiled.asm["ptx"] and compiled.asm["cubin"]


def test_rows_in_one_thread_share_their_shuffles(target):
    @tilework.jit
    def sums(x, out):
        rows = tl.arange(0, 8)
        tl.store(out + rows, tl.sum(tl.load(x + rows[:, None] * 128 + tl.arange(0, 128)[None, :]), 1))

    x, out = np.arange(1024, dtype=np.float32), np.zeros(8, np.float32)
    compiled = sums[(1,)](x, out, num_warps=1)
    np.testing.assert_array_equal(out, x.reshape(8, 128).sum(1))
    assert compiled.asm["ptx"].count("shfl") == (4 + 2 + 1 + 1 + 1) + 8


def test_a_scan_across_rows_stays_mostly_within_threads(target):
    @tilework.jit
    def running(x):
        at = x + tl.arange(0, 256)[:, None] * 128 + tl.arange(0, 128)[None, :]
        tl.store(at, tl.cumsum(tl.load(at), 0))

    x = np.arange(256 * 128, dtype=np.int32).reshape(256, 128)
    expected = x.cumsum(0)
    compiled = running[(1,)](x, num_warps=8)
    np.testing.assert_array_equal(x, expected)
    assert compiled.asm["ptx"].count("st.shared") == 1


@pytest.mark.parametrize("dtype", [np.int8, np.uint32, np.int64])
@pytest.mark.parametrize("count, bins, warps", [(1024, 256, 4), (16, 2048, 8), (1000, 37, 2), (64, 1, 4)])
def test_a_histogram_counts_in_shared_memory(target, dtype, count, bins, warps):
    @tilework.jit
    def histogram(x, out, COUNT: tl.constexpr, BINS: tl.constexpr):
        counts = tl.zeros([BINS], tl.int32)
        for first in range(0, 3 * COUNT, COUNT):
            counts += tl.histogram(tl.load(x + first + tl.arange(0, COUNT)), BINS)
        tl.store(out + tl.arange(0, BINS), counts)

    random = np.random.default_rng(0)
    x = (random.integers(-3, bins + 3, 3 * count) + (random.integers(0, 2, 3 * count) << 32)).astype(dtype)
    out = np.zeros(bins, np.int32)
    assert "red.relaxed.cta.shared" in histogram[(1,)](x, out, count, bins, num_warps=warps).asm["ptx"]
    np.testing.assert_array_equal(out, np.bincount(x[(x >= 0) & (x.astype(np.int64) < bins)], minlength=bins))


@tilework.jit
def fill_tiles(out, WIDTH: tl.constexpr, IS_PERSISTENT: tl.constexpr):
    """Covers 4096 rows. Each mask also tests for a negative row, as a descriptor's does."""
    for tile in range(tl.program_id(0), 16384, 16384) if IS_PERSISTENT else (tl.program_id(0),):
        rows = (tile % 128 * 32).to(tl.int64) + tl.arange(0, 32)[:, None]
        tl.store(out + tile % 128 * 32 * WIDTH + tile // 128 * 32 + tl.arange(0, 32)[None, :] + 0 * rows, 1, rows >= 0)


@pytest.mark.parametrize("is_persistent", [False, True])
def test_a_flat_grid_over_a_small_matrix_needs_no_variant_of_its_own(is_persistent):
    def variant(programs, width):
        return fill_tiles.warmup(tl.int8, width, is_persistent, grid=(programs,), target="sm_90a")

    assert variant(16384, 4096) is variant(1, 4096)
    assert variant(16384, 2**20) is not variant(1, 2**20)
