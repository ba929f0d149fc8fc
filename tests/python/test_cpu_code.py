"""The CPU target's generated code, for each instruction set."""

import ctypes
import mmap
import re

import ml_dtypes
import numpy as np
import pytest
from launch_support import add, fails, fresh

import tilework
import tilework.language as tl


@pytest.fixture(params=["sse4.2", "avx2", "avx512", "avx512vnni"])
def isa(request, monkeypatch):
    """Kernels need `fresh`, since a compiled variant keeps its instruction set."""
    monkeypatch.setenv("TILEWORK_CPU_ISA", request.param)
    with tilework.use_target("cpu"):
        try:
            fresh(add)[(1,)](*np.zeros((3, 1), np.float32), 1)
        except tilework.KernelError as error:
            if error.code != "unsupported-cpu":
                raise
            pytest.skip(f"this processor lacks {request.param}")
        yield request.param


def scratch_bytes(compiled):
    return int(re.search(r"(\d+) bytes of scratch", compiled.remarks[0])[1])


def between_guard_pages(dtype):
    """One page of elements, with an unmapped page on either side."""
    pages = np.frombuffer(mmap.mmap(-1, 3 * mmap.PAGESIZE), np.uint8)
    for page in (0, 2):
        address = ctypes.c_void_p(pages.ctypes.data + page * mmap.PAGESIZE)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    return pages[mmap.PAGESIZE : 2 * mmap.PAGESIZE].view(dtype)


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.int64])
@pytest.mark.parametrize("stride", [1, -1, 3])
def test_masked_lanes_touch_no_memory(isa, dtype, stride):
    @tilework.jit
    def increment(x, out, n, STRIDE: tl.constexpr):
        at = (tl.arange(0, 16384) - 8187) * STRIDE
        inside = (at >= 0) & (at < n)
        tl.store(out + at, tl.load(x + at, inside) + 1, inside)

    x, out = between_guard_pages(dtype), between_guard_pages(dtype)
    x[:] = np.arange(len(x)) % 100
    increment[(1,)](x, out, len(x), stride)
    np.testing.assert_array_equal(out, np.where(np.arange(len(x)) % stride == 0, x + 1, 0))


@tilework.jit
def product(a, b, c, a_m, a_k, b_k, b_n, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    m, n, k = tl.arange(0, M)[:, None], tl.arange(0, N)[None, :], tl.arange(0, K)
    left, right = tl.load(a + m * a_m + k[None, :] * a_k), tl.load(b + k[:, None] * b_k + n * b_n)
    tl.store(c + m * N + n, tl.dot(left, right, tl.load(c + m * N + n), out_dtype=c.dtype.element_ty))


def multiply(a, b, c):
    strides = [stride // x.itemsize for x in (a, b) for stride in x.strides]
    fresh(product)[(1,)](a, b, c, *strides, *c.shape, len(b))


@pytest.mark.parametrize(
    ("factors", "sums", "shape", "orders"),
    [
        (np.float32, np.float32, (128, 64, 32), "CC"),
        (np.float32, np.float32, (4, 128, 16), "FF"),
        (np.float64, np.float64, (16, 16, 16), "CF"),
        (np.float16, np.float16, (32, 16, 16), "FC"),
        (ml_dtypes.bfloat16, np.float32, (64, 32, 16), "CF"),
        (ml_dtypes.float8_e4m3fn, np.float32, (16, 32, 32), "CF"),
        (ml_dtypes.float8_e5m2, np.float32, (16, 8, 32), "CC"),
    ],
)
def test_dot_of_floats(isa, factors, sums, shape, orders):
    (m, n, k), rng = shape, np.random.default_rng(0)
    a, b, c = (rng.integers(-4, 5, size).astype(np.float32) for size in ((m, k), (k, n), (m, n)))
    out = c.astype(sums)
    multiply(a.astype(factors, order=orders[0]), b.astype(factors, order=orders[1]), out)
    np.testing.assert_array_equal(out, a @ b + c)


@pytest.mark.parametrize(("depth", "order"), [(32, "C"), (1024, "F"), (4096, "C")])
def test_dot_of_integers_is_exact_at_any_depth(isa, depth, order):
    rng = np.random.default_rng(0)
    a, b = rng.integers(-128, -120, (16, depth)), rng.integers(-128, -120, (depth, 32))
    a[1::2] = -1 - a[1::2]
    out = np.full((16, 32), 2**29 + 1, np.int32)
    multiply(a.astype(np.int8), b.astype(np.int8, order=order), out)
    np.testing.assert_array_equal(out, a @ b + 2**29 + 1)


@pytest.mark.parametrize("columns", [4, 8, 64])
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_a_loop_of_integer_products_takes_every_byte_in_any_order(isa, orders, columns):
    @tilework.jit
    def sums(a, b, c, K, a_m, a_k, b_k, b_n, N: tl.constexpr):
        m, n = tl.arange(0, 32)[:, None], tl.arange(0, N)[None, :]
        total = tl.zeros([32, N], tl.int32)
        for done in range(0, K, 64):
            k = done + tl.arange(0, 64)
            left = tl.load(a + m * a_m + k[None, :] * a_k, k[None, :] < K, 0)
            total += tl.dot(left, tl.load(b + k[:, None] * b_k + n * b_n, k[:, None] < K, 0))
        tl.store(c + m * N + n, total)

    rng, c = np.random.default_rng(0), np.ones((32, columns), np.int32)
    a = rng.integers(-128, 128, (32, 151)).astype(np.int8, orders[0])
    b = rng.integers(-128, 128, (151, columns)).astype(np.int8, orders[1])
    compiled = sums[(1,)](a, b, c, 151, *a.strides, *b.strides, columns)
    np.testing.assert_array_equal(c, a.astype(int) @ b.astype(int))
    assert ("vpdpbusd" in compiled.asm["llvm"]) == (isa == "avx512vnni")


@pytest.mark.parametrize("other", [0.0, 2.0])
def test_dot_skips_padding_only_where_it_is_zero(isa, other):
    @tilework.jit
    def padded(a, b, c, depth, OTHER: tl.constexpr):
        down, across = tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :]
        left = tl.load(a + down * 32 + across, across < depth, OTHER)
        tl.store(c + down * 32 + across, tl.dot(left, tl.load(b + down * 32 + across, down < depth, OTHER)))

    a, b, c = np.random.default_rng(0).integers(-4, 5, (3, 32, 32)).astype(np.float32)
    for depth in (0, 2, 13, 32, 99):
        padded[(1,)](a, b, c, depth, other)
        np.testing.assert_array_equal(c, a[:, :depth] @ b[:depth] + max(32 - depth, 0) * other**2)


def test_reductions_count_their_padding(isa):
    @tilework.jit
    def moments(x, out, n):
        at = tl.arange(0, 256)
        shifted = tl.load(x + at, at < n, 3) - 1
        tl.store(out + at, shifted + tl.sum(shifted) + tl.sum(tl.where(at < n, shifted * shifted, 5)))

    x, out = np.arange(256, dtype=np.int32), np.zeros(256, np.int32)
    for n in (0, 7, 48, 250, 256):
        moments[(1,)](x, out, n)
        shifted = np.where(x < n, x, 3) - 1
        np.testing.assert_array_equal(out, shifted + shifted.sum() + np.where(x < n, shifted**2, 5).sum())


def test_dot_keeps_every_bit_of_f32(isa):
    a, out = np.random.default_rng(0).standard_normal((16, 16), np.float32), np.zeros((16, 16), np.float32)
    multiply(a, np.eye(16, dtype=np.float32), out)
    np.testing.assert_array_equal(out, a)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_extremes_order_zeros_and_nans_as_the_interpreter_does(isa, dtype):
    @tilework.jit
    def strict_maximum(a, b):
        return tl.maximum(a, b, propagate_nan=tl.PropagateNan.ALL)

    @tilework.jit
    def strict_minimum(a, b):
        return tl.minimum(a, b, propagate_nan=tl.PropagateNan.ALL)

    @tilework.jit
    def extremes(x, out):
        row = tl.load(x + tl.program_id(0) * 32 + tl.arange(0, 32))
        out += tl.program_id(0) * 4
        tl.store(out, tl.max(row))
        tl.store(out + 1, tl.min(row))
        tl.store(out + 2, tl.reduce(row, 0, strict_maximum))
        tl.store(out + 3, tl.reduce(row, 0, strict_minimum))

    special = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1.5, -1.5, 1e-42]
    x = np.array([[a] * 21 + [b] + [a] * 10 for a in special for b in special], dtype)
    got, want = np.zeros((2, len(x), 4), dtype)
    extremes[(len(x),)](x, got)
    with tilework.use_target("interpreter"):
        extremes[(len(x),)](x, want)
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got[~np.isnan(got)]), np.signbit(want[~np.isnan(want)]))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integer_division_never_traps(isa, dtype):
    @tilework.jit
    def divide(a, b, out):
        at = tl.arange(0, 4)
        tl.store(out + at, tl.load(a + at) // tl.load(b + at) + tl.load(a + at) % tl.load(b + at))
        tl.store(out + 4, tl.load(a) // tl.load(b) + tl.load(a + 1) % tl.load(b + 1))

    lowest, out = np.iinfo(dtype).min, np.zeros(5, dtype)
    divide[(1,)](np.array([7, lowest, -7, 9], dtype), np.array([0, -1, 2, 4], dtype), out)
    assert list(out[1:4]) == [lowest, -4, 3]


def test_a_chain_fuses_and_needs_no_tile_in_scratch_or_gather(isa):
    @tilework.jit
    def chain(x, bias, out, rows, columns):
        r, c = tl.arange(0, 32)[:, None], tl.arange(0, 256)[None, :]
        inside = (r < rows) & (c < columns)
        value = tl.load(x + r * columns + c, inside) + tl.load(bias + r * columns + c, inside)
        tl.store(out + r * columns + c, value * tl.sigmoid(value), inside)

    x, bias, out = (np.random.default_rng(seed).standard_normal((30, 201), np.float32) for seed in range(3))
    compiled = chain[(1,)](x, bias, out, *x.shape)
    np.testing.assert_allclose(out, (x + bias) / (1 + np.exp(-x - bias)), rtol=1e-6)
    assert scratch_bytes(compiled) < x[0].nbytes
    assert "gather" not in compiled.asm["llvm"] and "scatter" not in compiled.asm["llvm"]


@pytest.mark.parametrize(("dtype", "rows"), [(np.float32, 1), (np.float16, 1), (np.float64, 4)])
def test_stores_that_bypass_the_cache(isa, dtype, rows):
    @tilework.jit
    def double(x, out, n, ROWS: tl.constexpr):
        at = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * 1008 + tl.arange(0, 1024)[None, :]
        inside = (at < n) & (tl.arange(0, 1024) < 1008)[None, :]
        tl.store(out + at, 2 * tl.load(x + at, inside), inside)

    # The idle programs make the launch look larger than any cache.
    x = (np.arange(99_999) % 1000).astype(dtype)
    for shift in (0, 1, 4, 8):
        out = np.zeros(100_000 + shift, dtype)[shift:]
        compiled = double[(2**19 // rows,)](x, out, len(x), rows)
        assert ("nontemporal" in compiled.asm["llvm"]) == (out.ctypes.data % 16 == 0)
        np.testing.assert_array_equal(out, [*(2 * x), 0])


def test_a_tile_larger_than_any_stack():
    @tilework.jit
    def centre(x, N: tl.constexpr):
        row = tl.load(x + tl.arange(0, N))
        tl.store(x + tl.arange(0, N), row - tl.max(row) + tl.cumsum(row))

    x = np.arange(1 << 20)
    want = x - x.max() + x.cumsum()
    with tilework.use_target("cpu"):
        centre[(1,)](x, len(x))
    np.testing.assert_array_equal(x, want)


def test_an_unknown_instruction_set(monkeypatch):
    monkeypatch.setenv("TILEWORK_CPU_ISA", "mmx")
    with tilework.use_target("cpu"), fails("unknown-isa", "avx2"):
        fresh(add)[(1,)](*np.zeros((3, 1), np.float32), 1)


def test_sigmoid_stays_within_its_bound(isa):
    @tilework.jit
    def sigmoid(x, out):
        at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
        tl.store(out + at, tl.sigmoid(tl.load(x + at)))

    for dtype, limit in [(np.float32, 87), (np.float64, 700)]:
        x = (np.linspace(-1, 1, 65536) ** 3 * limit).astype(dtype)
        x[:3], out = [np.inf, -np.inf, np.nan], np.zeros_like(x)
        sigmoid[(64,)](x, out)
        np.testing.assert_array_equal(out[:3], [1, 0, np.nan])
        exact = 1 / (1 + np.exp(-x[3:].astype(np.longdouble)))
        assert (abs(out[3:] - exact) / np.spacing(exact.astype(dtype))).max() <= 3


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exponentials_from_underflow_to_overflow(isa, dtype):
    @tilework.jit
    def powers(x, out, n):
        at = tl.program_id(0) * 128 + tl.arange(0, 128)
        tl.store(out + at, tl.exp2(tl.load(x + at)))
        tl.store(out + n + at, tl.exp(tl.load(x + n + at)))

    info = np.finfo(dtype)
    exponents = np.linspace(info.minexp - info.nmant - 9, info.maxexp + 9, 8192)
    exponents[[5, 4000, 8000]] = np.inf, np.nan, -np.inf
    x, out = np.array([exponents, exponents * np.log(2)], dtype), np.zeros((2, 8192), dtype)
    powers[(64,)](x, out, 8192)
    with np.errstate(over="ignore"):
        exact = np.array([np.exp2(x[0].astype(np.longdouble)), np.exp(x[1].astype(np.longdouble))])
        rounded = exact.astype(dtype)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(out[~finite], rounded[~finite])
    assert (abs(out[finite] - exact[finite]) / np.spacing(rounded[finite])).max() <= 1.5


@pytest.mark.parametrize(("axis", "width"), [(0, 32), (0, 256), (1, 256)])
def test_a_loop_that_accumulates_for_a_reduction_reduces_early(isa, axis, width):
    @tilework.jit
    def summarise(x, sums, peaks, rows, columns, AXIS: tl.constexpr, WIDTH: tl.constexpr):
        total, peak = tl.zeros([8, WIDTH], tl.float32), tl.full([8, WIDTH], -50.0, tl.float32)
        for top in range(0, rows, 8):
            r, c = top + tl.arange(0, 8)[:, None], tl.arange(0, WIDTH)[None, :]
            total += tl.load(x + r * WIDTH + c, (r < rows) & (c < columns), 0.0)
            peak = tl.maximum(peak, tl.load(x + r * WIDTH + c, (r < rows) & (c < columns), -60.0))
        at = tl.arange(0, 8 if AXIS else WIDTH)
        tl.store(sums + at, tl.sum(total, AXIS))
        tl.store(peaks + at, tl.max(peak, AXIS))

    x = np.random.default_rng(0).integers(-99, 0, (24, width)).astype(np.float32)
    sums, peaks = np.ones((2, 8 if axis else width), np.float32)
    for rows, columns in [(0, width), (3, width), (21, width - 3), (24, width)]:
        compiled = summarise[(1,)](x, sums, peaks, rows, columns, axis, width)
        inside = (np.arange(24)[:, None] < rows) & (np.arange(width) < columns)
        want = np.where(inside, x, 0).reshape(3, 8, width).sum((0, 1 + axis))
        np.testing.assert_array_equal(sums.view(np.int32), want.view(np.int32))
        np.testing.assert_array_equal(
            peaks, np.where(inside, x, -60).reshape(3, 8, width).max((0, 1 + axis), initial=-50)
        )
    assert scratch_bytes(compiled) < x[:8].nbytes


@pytest.mark.parametrize(("rows", "width", "first"), [(1, 128, 3), (8, 128, 3), (8, 16, 0), (1, 512, 0), (8, 512, 3)])
def test_indices_are_read_ahead_only_within_their_page(isa, rows, width, first):
    @tilework.jit
    def gather(table, ids, out, count, ROWS: tl.constexpr, WIDTH: tl.constexpr):
        row, column = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, WIDTH)[None, :]
        values = tl.load(table + tl.load(ids + row, row < count) * WIDTH + column, row < count, -1)
        tl.store(out + row * WIDTH + column, values)

    ids, table = between_guard_pages(np.int64)[first:], np.arange(50 * width, dtype=np.int32).reshape(50, width)
    ids[:] = np.arange(len(ids)) * 7 % 50
    out = np.zeros((len(ids) + 64 + first, width), np.int32)
    assert "llvm.prefetch" in gather[(len(out) // rows,)](table, ids, out, len(ids), rows, width).asm["llvm"]
    np.testing.assert_array_equal(out, np.concatenate([table[ids], np.full((64 + first, width), -1)]))


@pytest.mark.parametrize("order", ["CC", "CF", "FC", "FF"])
@pytest.mark.parametrize("reads_padding", [False, True])
def test_rows_and_columns_are_skipped_only_if_discarded(isa, order, reads_padding):
    @tilework.jit
    def edge(a, b, c, M, N, a_m, a_k, b_k, b_n, READS_PADDING: tl.constexpr):
        m, n = tl.arange(0, 32)[:, None], tl.arange(0, 128)[None, :]
        total = tl.zeros([32, 128], tl.float32)
        for done in range(0, 128, 32):
            k = done + tl.arange(0, 32)
            total += tl.dot(tl.load(a + m * a_m + k[None, :] * a_k), tl.load(b + k[:, None] * b_k + n * b_n))
        total -= tl.max(total, 1)[:, None] if READS_PADDING else 1
        tl.store(c + m * 128 + n, total, (m < M) & (n < N))

    rng = np.random.default_rng(0)
    for rows, columns in [(32, 128), (1, 97), (13, 16), (27, 1), (0, 50)]:
        a, b = (
            rng.integers(-4, 5, size).astype(np.float32, o)
            for size, o in zip([(32, 128), (128, 128)], order, strict=True)
        )
        c, want = np.zeros((2, 32, 128), np.float32)
        edge[(1,)](a, b, c, rows, columns, *(stride // 4 for stride in a.strides + b.strides), reads_padding)
        want[:rows, :columns] = (a @ b - ((a @ b).max(1, keepdims=True) if reads_padding else 1))[:rows, :columns]
        np.testing.assert_array_equal(c, want)


def test_a_loop_like_that_of_attention_runs_flipped(isa):
    @tilework.jit
    def attend(q, k, v, bias, out, length):
        m, d = tl.arange(0, 16)[:, None], tl.arange(0, 64)[None, :]
        queries, total, peak = tl.load(q + m * 64 + d), tl.zeros([16, 64], tl.float32), tl.zeros([16], tl.float32)
        for done in range(0, length, 32):
            n = done + tl.arange(0, 32)
            scores = tl.dot(queries, tl.load(k + n[:, None] * 64 + d).T) + tl.load(bias + n)[None, :]
            scores = tl.where(n[None, :] > 3 * m, scores, 0)
            peak = tl.maximum(peak, tl.max(scores, 1))
            total = tl.dot(scores - peak[:, None], tl.load(v + n[:, None] * 64 + d), total * 2)
        tl.store(out + m * 64 + d, total + peak[:, None])

    rng = np.random.default_rng(0)
    inputs = [rng.integers(-2, 3, size).astype(np.float32) for size in [(16, 64), (128, 64), (128, 64), 128]]
    got, want = np.zeros((2, 16, 64), np.float32)
    text = attend[(1,)](*inputs, got, 128).asm["llvm"]
    with tilework.use_target("interpreter"):
        attend[(1,)](*inputs, want, 128)
    np.testing.assert_array_equal(got, want)
    assert "transpose_f32_16x64" in text and "transpose_f32_32x64" not in text


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.int64])
@pytest.mark.parametrize(("times", "over"), [(2, 1), (3, 1), (4, 1), (1, 2), (1, 8), (1, 16)])
def test_spaced_and_repeated_elements_are_read_within_their_array(isa, dtype, times, over):
    @tilework.jit
    def resample(x, out, first, n, TIMES: tl.constexpr, OVER: tl.constexpr):
        at = first + tl.program_id(0) * 1024 + tl.arange(0, 1024)
        source = at * TIMES // OVER
        tl.store(out + at, tl.load(x + source, source < n), source < n)

    page = between_guard_pages(dtype)
    page[:] = np.arange(len(page)) % 127
    x = page[-(127 * times + 1) :]
    want = x[np.arange(128 * over) * times // over]
    for first in (0, 3):
        out = np.zeros(8192, dtype)
        resample[(5,)](x, out, first, len(x), times, over)
        np.testing.assert_array_equal(out, np.pad(want[first:], (first, len(out) - len(want))))


@pytest.mark.parametrize("shift", [0, 1, 4])
def test_float_atomics_on_neighbours_give_each_old_value_once(isa, shift):
    @tilework.jit
    def take_tickets(counters, tickets, n):
        at = tl.arange(0, 32)
        tl.store(tickets + tl.program_id(0) * 32 + at, tl.atomic_add(counters + at, 1.0, at < n))

    counters, tickets = np.zeros(40, np.float32)[shift:], np.ones((3000, 32), np.float32)
    take_tickets[(3000,)](counters, tickets, 22)
    np.testing.assert_array_equal(counters, 3000 * (np.arange(len(counters)) < 22))
    np.testing.assert_array_equal(np.sort(tickets, 0), np.arange(3000)[:, None] * (np.arange(32) < 22))


@pytest.mark.parametrize("overwrites", [False, True])
def test_a_left_factor_is_read_in_place_only_if_whole_and_unchanged(isa, overwrites):
    @tilework.jit
    def multiply_rows(a, b, c, first, rows, OVERWRITES: tl.constexpr):
        m, k = first + tl.arange(0, 16)[:, None], tl.arange(0, 32)[None, :]
        inside = (m >= 0) & (m < rows)
        left = tl.load(a + m * 32 + k, inside, 1.0)
        if OVERWRITES:
            tl.store(a + m * 32 + k, 0.0, inside)
        tl.store(c + (m - first) * 32 + k, tl.dot(left, tl.load(b + tl.arange(0, 32)[:, None] * 32 + k)))

    rng, a = np.random.default_rng(0), between_guard_pages(np.float32).reshape(-1, 32)
    b, c = rng.integers(-4, 5, (2, 32, 32)).astype(np.float32)
    for first in (-1, 0, len(a) - 16, len(a) - 15):
        a[:] = rng.integers(-4, 5, a.shape)
        want = np.pad(a, ((1, 1), (0, 0)), constant_values=1)[first + 1 : first + 17] @ b
        multiply_rows[(1,)](a, b, c, first, len(a), overwrites)
        np.testing.assert_array_equal(c[:16], want)
