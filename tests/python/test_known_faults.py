"""Kinds of miscompilation that tile compilers are known for, each as a small kernel with its right result."""

import os
import subprocess
import sys

import numpy as np
import pytest
from language_support import assert_same, bf16, compute, define, e4m3, e5m2, normal, whole_numbers
from numpy import float16, float32, float64, int32

import tilework
import tilework.language as tl

pytestmark = pytest.mark.usefixtures("target")

any_warps = pytest.mark.parametrize("num_warps", [1, 4, 8])
any_stages = pytest.mark.parametrize("num_stages", [1, 2, 3, 4])


@tilework.jit
def block(base, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return base + tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]


# What the compiler believes about addresses.


@any_warps
def test_a_remainder_by_a_varying_divisor_is_not_aligned(num_warps):
    @tilework.jit
    def kernel(x, out):
        start = (tl.arange(0, 64) * 16 + 48) % (tl.arange(0, 64) + 3)
        tl.store(block(out, 64, 8), tl.load(x + start[:, None] + tl.arange(0, 8)[None, :]))

    x, out, row = normal(128), np.zeros((64, 8), float32), np.arange(64)
    kernel[(1,)](x, out, num_warps=num_warps)
    assert_same(out, x[((row * 16 + 48) % (row + 3))[:, None] + np.arange(8)])


@any_warps
@pytest.mark.parametrize("start", [-64, 0])
def test_dividing_a_negative_run_gives_more_than_one_value(start, num_warps):
    @tilework.jit
    def kernel(x, out, start):
        at = tl.arange(0, 1024)
        run = start * 16 + at
        tl.store(out + at, tl.load(x + 64 + run // 32))
        tl.store(out + 1024 + at, tl.load(x + 64 + run % 32))
        tl.store(out + 2048 + at, tl.load(x + at % 128, mask=run // 32 < -31, other=99))

    out, run = np.zeros((3, 1024), int32), start * 16 + np.arange(1024)
    kernel[(1,)](np.arange(-64, 64, dtype=int32), out, start, num_warps=num_warps)
    quotient = np.trunc(run / 32)
    assert_same(out, [quotient, np.fmod(run, 32), np.where(quotient < -31, run % 128 - 64, 99)], int32)


@any_warps
@pytest.mark.parametrize("grouped", [False, True])
def test_a_loaded_offset_is_not_consecutive(grouped, num_warps):
    @tilework.jit
    def kernel(shifts, out, GROUPED: tl.constexpr):
        at = tl.arange(0, 512)
        shift = tl.load(shifts + at)
        tl.store(out + (at + shift * 512) if GROUPED else out + at + shift * 512, at)

    shifts, out, expected = whole_numbers(512, np.uint8, limit=2), *np.zeros((2, 3, 512), int32)
    kernel[(1,)](shifts.astype(int32), out, grouped, num_warps=num_warps)
    expected[shifts, np.arange(512)] = np.arange(512)
    assert_same(out, expected)


@any_warps
def test_a_uniform_mask_does_not_make_the_fill_uniform(num_warps):
    @tilework.jit
    def kernel(x, out, n):
        at = tl.arange(0, 512)
        index = tl.load(x + at // 16, mask=at < n, other=at * 7 % 512)
        tl.store(out + at, tl.load(x + index))

    x, out, at = np.arange(512, dtype=int32)[::-1].copy(), np.zeros(512, int32), np.arange(512)
    kernel[(1,)](x, out, 256, num_warps=num_warps)
    assert_same(out, x[np.where(at < 256, x[at // 16], at * 7 % 512)])


@any_warps
@pytest.mark.parametrize("size", [16, 128, 1024])
def test_a_roll_wraps_in_the_middle_of_a_vector(size, num_warps):
    @tilework.jit
    def kernel(x, out, n, shift, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + at, tl.load(x + (at + n - shift) % n, at < n), at < n)

    x = normal(1200)
    for shift in (3, 16):
        out = np.zeros_like(x)
        kernel[(tilework.cdiv(1200, size),)](x, out, 1200, shift, size, num_warps=num_warps)
        assert_same(out, np.roll(x, shift))


# The order of one program's memory accesses.


@any_warps
def test_every_warp_reads_a_scalar_before_it_is_overwritten(num_warps):
    @tilework.jit
    def kernel(state, out):
        for trip in range(3):
            old = tl.load(state)
            tl.store(state, old + 100)
            tl.store(out + trip * 1024 + tl.arange(0, 1024), old)

    state, out = np.array([5], int32), np.zeros((3, 1024), int32)
    kernel[(1,)](state, out, num_warps=num_warps)
    assert_same(out, np.repeat([[5], [105], [205]], 1024, axis=1), int32)


@any_warps
@pytest.mark.parametrize("num_stages", [1, 3])
def test_a_second_loop_sees_what_other_warps_stored_in_the_first(num_warps, num_stages):
    @tilework.jit
    def kernel(x, scratch, out, n):
        at = tl.arange(0, 256)
        for first in range(0, n, 256):
            tl.store(scratch + first + at, tl.load(x + first + at) * 2)
        for first in range(0, n, 256):
            tl.store(out + first + at, tl.load(scratch + n - 1 - first - at))

    x, scratch, out = normal(1024), np.full(1024, np.nan, float32), np.zeros(1024, float32)
    kernel[(1,)](x, scratch, out, 1024, num_warps=num_warps, num_stages=num_stages)
    assert_same(out, 2 * x[::-1])


@any_stages
@pytest.mark.parametrize("num_warps", [2, 4])
def test_a_prefetch_does_not_pass_the_store_that_feeds_it(num_warps, num_stages):
    @tilework.jit
    def kernel(states, shuffle, rounds, steps):
        for outer in tl.range(rounds, flatten=True):
            for inner in tl.range(steps, loop_unroll_factor=2):
                here = states + (outer * steps + inner) * 4096
                following = tl.dot(tl.load(block(shuffle, 64, 64)), tl.load(block(here, 64, 64))) + 1
                tl.store(block(here + 4096, 64, 64), following)

    states = np.full((7, 64, 64), np.nan, float16)
    states[0] = whole_numbers((64, 64), float16)
    kernel[(1,)](states, np.roll(np.eye(64, dtype=float16), 9, 0), 2, 3, num_warps=num_warps, num_stages=num_stages)
    assert_same(states, [np.roll(states[0], 9 * step, 0) + step for step in range(7)])


# Pipelining.


@any_stages
def test_a_prefetched_index_survives_until_its_branch(num_stages):
    @tilework.jit
    def kernel(indices, out, n, STAGES: tl.constexpr):
        for i in tl.range(n, num_stages=STAGES):
            index = tl.load(indices + i * 128 + tl.arange(0, 128))
            if i != n + 1:
                tl.store(out + index, index // 128 + 1)

    out = np.zeros((17, 128), int32)
    kernel[(1,)](np.arange(out.size, dtype=int32), out, 17, num_stages)
    assert_same(out, np.repeat(np.arange(1, 18)[:, None], 128, axis=1), int32)


@any_stages
@pytest.mark.parametrize("num_warps", [2, 4, 8])
def test_one_load_feeds_two_products(num_warps, num_stages):
    @tilework.jit
    def kernel(queries, keys, out, trips):
        query = tl.load(block(queries, 64, 32))
        total = tl.zeros((64, 32), tl.float32)
        for trip in range(trips):
            key = tl.load(block(keys + trip * 2048, 64, 32))
            total = tl.dot(tl.dot(query, key.T).to(tl.float16), key, total)
        tl.store(block(out, 64, 32), total)

    queries, keys, out = (
        whole_numbers((64, 32), float16),
        whole_numbers((6, 64, 32), float16, 2, 1),
        np.zeros((64, 32), float32),
    )
    kernel[(1,)](queries, keys, out, 6, num_warps=num_warps, num_stages=num_stages)
    assert_same(out, sum(queries @ key.T @ key for key in keys.astype(float32)))


@any_stages
@pytest.mark.parametrize("num_warps", [4, 8])
def test_a_computed_operand_is_not_overwritten_while_a_product_reads_it(num_warps, num_stages):
    @tilework.jit
    def kernel(x, y, out, trips):
        total = tl.zeros((64, 64), tl.float32)
        for trip in range(trips):
            right = (tl.load(block(y + trip * 2048, 32, 64)) + trip).to(tl.float16)
            total = tl.dot(tl.load(block(x + trip * 2048, 64, 32)), right, total)
        tl.store(block(out, 64, 64), total)

    x, y, out = whole_numbers((5, 64, 32), float16), whole_numbers((5, 32, 64), np.int8), np.zeros((64, 64), float32)
    kernel[(1,)](x, y, out, 5, num_warps=num_warps, num_stages=num_stages)
    assert_same(out, sum(x[trip].astype(float32) @ (y[trip] + trip) for trip in range(5)))


# Loop bounds.


@tilework.jit
def strided_sum(x, out, start, stop, step):
    total = 0
    for i in range(start, stop, step):
        total += tl.load(x + i)
    tl.store(out, total)


def test_a_negative_step_may_be_known_only_at_run_time():
    out = np.zeros(1, int32)
    strided_sum[(1,)](np.arange(1, 100, dtype=int32), out, 88, -1, -8)
    assert out[0] == 540


@pytest.mark.targets("interpreter", "cpu", "sm_90a", "gfx942")
def test_a_step_of_zero_is_an_error():
    with pytest.raises(tilework.KernelError, match="step is zero"):
        strided_sum[(1,)](np.ones(4, int32), np.zeros(1, int32), 0, 4, 0)


@pytest.mark.targets("cuda")
def test_a_step_of_zero_stops_a_gpu():
    """In a process of its own, since the fault ends every later use of the device."""
    script = "from test_known_faults import *; import torch; x = torch.ones(4, dtype=torch.int32, device='cuda');"
    script += "strided_sum[(1,)](x, x, 0, 4, 0); torch.cuda.synchronize()"
    settings = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run([sys.executable, "-c", script], env=settings, capture_output=True, text=True, timeout=300)
    assert result.returncode != 0 and "step is zero" in result.stdout + result.stderr


@any_stages
def test_nothing_is_loaded_for_a_loop_with_no_trips(num_stages):
    @tilework.jit
    def kernel(x, out, far, rounds):
        total = tl.zeros((64, 64), tl.float32)
        for _ in tl.range(rounds, flatten=True):
            for _ in range(tl.load(x + far).to(tl.int32)):
                tile = tl.load(block(x + far, 64, 64))
                total = tl.dot(tile, tile, total)
        tl.store(block(out, 64, 64), total + 1)

    out = np.zeros((64, 64), float32)
    kernel[(1,)](np.ones(16, float16), out, 2**40, 0, num_stages=num_stages)
    assert_same(out, np.ones_like(out))


def test_an_assumption_holds_only_in_its_branch():
    @tilework.jit
    def kernel(out, which, rounds, steps):
        if which == 1:
            tl.assume(steps > 0)
            tl.store(out, -1)
        else:
            for _ in tl.range(rounds, flatten=True):
                for _ in range(steps):
                    tl.atomic_add(out, 1)

    out = np.zeros(1, int32)
    kernel[(1,)](out, 0, 3, 0)
    assert out[0] == 0


def test_two_carried_variables_may_receive_one_value():
    @tilework.jit
    def f(rounds, steps):
        a, b = 0, 5
        for _ in tl.range(rounds, flatten=True):
            for _ in range(steps):
                a += 1
                b = a
        return a, b

    assert compute(f, int32(3), int32(3)) == (9, 9)
    assert compute(f, int32(3), int32(0)) == (0, 5)


# Values that several threads hold.


@any_warps
def test_an_atomic_runs_once_for_each_element(num_warps):
    @tilework.jit
    def kernel(locks, counts, seen):
        at = tl.arange(0, 2)
        old = tl.atomic_cas(locks + at, 0, 7) + tl.atomic_add(counts + at, 1) + tl.atomic_cas(locks + 2, 0, 7)
        tl.store(block(seen, 512, 2), old[None, :])

    locks, counts, seen = np.zeros(3, int32), np.array([10, 20], int32), np.zeros((512, 2), int32)
    kernel[(1,)](locks, counts, seen, num_warps=num_warps)
    assert (locks.tolist(), counts.tolist()) == ([7, 7, 7], [11, 21])
    assert_same(seen, [[10, 20]] * 512, int32)


@any_warps
def test_all_threads_agree_on_a_reduction_that_rounds_unevenly(num_warps):
    @tilework.jit
    def merge(mean, squares, count, other_mean, other_squares, other_count):
        gap, share = other_mean - mean, other_count / (count + other_count)
        return mean + gap * share, squares + other_squares + gap * gap * count * share, count + other_count

    @tilework.jit
    def f(x):
        mean, squares, _ = tl.reduce((x, x * 0, x * 0 + 1), 0, merge)
        return mean.broadcast_to(x.shape), squares.broadcast_to(x.shape)

    x = normal(1024) + 3
    means, squares = compute(f, x, num_warps=num_warps)
    assert len(set(means)) == len(set(squares)) == 1
    np.testing.assert_allclose([means[0], squares[0]], [x.mean(dtype=float64), x.var(dtype=float64) * 1024], rtol=1e-5)


# Reductions and scans.


@any_warps
def test_a_running_total_can_be_read_inside_its_loop(num_warps):
    @tilework.jit
    def kernel(x, snapshots, trips):
        total = tl.zeros([4], tl.float32)
        for trip in range(trips):
            tl.store(snapshots + trip * 4 + tl.arange(0, 4), total)
            total += tl.sum(tl.load(block(x + trip * 1024, 4, 256)), 1)

    snapshots = np.full((4, 4), -1, float32)
    kernel[(1,)](np.ones(4096, float32), snapshots, 4, num_warps=num_warps)
    assert snapshots.T.tolist() == [[0, 256, 512, 768]] * 4


@any_warps
@pytest.mark.parametrize("shape", [(16, 1), (1, 16), (2, 2, 32), (2, 32, 2), (64, 2, 4)], ids=str)
def test_successive_reductions_of_awkward_shapes(shape, num_warps):
    x = whole_numbers(shape, float32, limit=99)
    results = compute("x.max(0), x.sum(1), x.sum(0).sum(0), x.sum(-1).max(0)", x, num_warps=num_warps)
    for actual, expected in zip(results, (x.max(0), x.sum(1), x.sum(0).sum(0), x.sum(-1).max(0)), strict=True):
        assert_same(actual, expected)


@any_warps
@pytest.mark.parametrize("value", [1.0, np.nan])
def test_argmax_of_equal_values_is_one_index(value, num_warps):
    chosen = compute("tl.arange(0, 256) == tl.argmax(x, 0)", np.full(256, value, float32), num_warps=num_warps)
    assert np.flatnonzero(chosen).tolist() == [0]


@any_warps
def test_a_short_scan_in_a_loop(num_warps):
    @tilework.jit
    def f(x, trips):
        for _ in range(trips):
            x = tl.cumsum(x)
        return x

    assert compute(f, np.ones(8, int32), int32(1), num_warps=num_warps).tolist() == [1, 2, 3, 4, 5, 6, 7, 8]
    assert compute(f, np.ones(8, int32), int32(2), num_warps=num_warps).tolist() == [1, 3, 6, 10, 15, 21, 28, 36]


@any_warps
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(("shape", "axis"), [((2048,), 0), ((64, 16), 0), ((8, 128), 1), ((4, 8, 4), 1)], ids=str)
def test_a_scan_keeps_the_order_of_a_pair_of_tiles(shape, axis, reverse, num_warps):
    @tilework.jit
    def compose(scale, shift, later_scale, later_shift):
        return scale * later_scale, shift * later_scale + later_shift

    @tilework.jit
    def f(scales, shifts):
        return tl.associative_scan((scales, shifts), axis, compose, reverse)[1]

    scales, shifts = whole_numbers(shape, int32) * 2 + 1, whole_numbers(shape, int32, seed=1)
    expected, state = np.zeros(shape, int32), 0
    for i in range(shape[axis])[:: -1 if reverse else 1]:
        at = (slice(None),) * axis + (slice(i, i + 1),)
        expected[at] = state = state * scales[at] + shifts[at]
    assert_same(compute(f, scales, shifts, num_warps=num_warps), expected)


# Matrix products.


@pytest.mark.parametrize("num_stages", [1, 3])
@pytest.mark.parametrize(("rows", "num_warps"), [(32, 2), (64, 4), (128, 4), (128, 8)])
def test_two_products_share_an_accumulator(rows, num_warps, num_stages):
    @tilework.jit
    def kernel(x, y, out, trips, ROWS: tl.constexpr):
        total = tl.zeros((ROWS, 32), tl.float32)
        for i in range(0, 2 * trips, 2):
            total = tl.dot(tl.load(block(x + i * ROWS * 32, ROWS, 32)), tl.load(block(y + i * 1024, 32, 32)), total)
            j = i + 1
            total = tl.dot(tl.load(block(x + j * ROWS * 32, ROWS, 32)), tl.load(block(y + j * 1024, 32, 32)), total)
        tl.store(block(out, ROWS, 32), total)

    x, y, out = (
        whole_numbers((8, rows, 32), bf16),
        whole_numbers((8, 32, 32), bf16, seed=1),
        np.zeros((rows, 32), float32),
    )
    kernel[(1,)](x, y, out, 4, rows, num_warps=num_warps, num_stages=num_stages)
    assert_same(out, (x.astype(float32) @ y.astype(float32)).sum(0))


def test_a_product_written_out_keeps_full_precision():
    x, y = normal((2, 32, 32))
    actual = compute("tl.sum(x[:, :, None] * y[None, :, :], 1)", x, y)
    np.testing.assert_allclose(actual, x.astype(float64) @ y, atol=1e-5, rtol=0)


@any_warps
def test_a_product_feeds_both_sides_of_a_product_of_another_type(num_warps):
    @tilework.jit
    def f(x, y):
        first = tl.dot(x, y).to(tl.float16)
        return tl.dot(first, first.T)

    x, y = whole_numbers((2, 64, 64), np.int8, limit=2)
    first = x.astype(float32) @ y
    assert_same(compute(f, x, y, num_warps=num_warps), first @ first.T)


# Conversions and arithmetic.


@pytest.mark.parametrize("wide", [(tl.float16, float16), (tl.bfloat16, bf16), (tl.float32, float32)], ids=str)
@pytest.mark.parametrize("narrow", [e4m3, e5m2])
def test_widening_fp8_keeps_every_value(narrow, wide):
    x = np.arange(256, dtype=np.uint8).view(narrow)
    assert_same(compute(f"x.to({wide[0]!r})", x), x.astype(float32), wide[1])


def test_fp64_rounds_once_on_its_way_to_fp8():
    x = np.array([17 + 2**-40, 17, 19 - 2**-40, -1e300])
    assert_same(compute("x.to(tl.float8e4nv)", x), [18, 16, 18, -448], e4m3)


def test_a_constant_remainder_whose_sign_differs_at_run_time_warns():
    with pytest.warns(UserWarning, match="sign of the divisor"):
        assert compute("-5.0 % 3.0, x % 3.0", float32(-5)) == (1, -2)


def test_cdiv_of_a_negative_number_is_tritons_in_a_kernel_and_the_ceiling_on_the_host():
    assert (compute("tl.cdiv(x, 5)", int32(-36)), tilework.cdiv(-36, 5)) == (-6, -7)


# The cache and arguments.


def test_an_edited_constexpr_global_never_meets_the_old_code_from_disk(target, tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWORK_CACHE_DIR", str(tmp_path))
    scope = define("def kernel(out):\n    tl.store(out, SCALE * 2)\n")
    results = []
    for scale in (3, 4, 3):
        scope["SCALE"], out = tl.constexpr(scale), np.zeros(1, int32)
        # A new jit function has only the disk to remember by, as in a new process.
        results.append((tilework.jit(scope["kernel"])[(1,)](out).from_disk_cache, out[0]))
    is_stored = not target.startswith(("interpreter", "gfx"))  # These run the IR itself.
    assert results == [(False, 6), (False, 8), (is_stored, 6)]


def test_a_kernel_compiled_ahead_of_its_launch_gets_floats_in_their_type(target):
    @tilework.jit
    def kernel(out, single, half, double):
        tl.store(out, single)
        tl.store(out + 1, half)
        tl.store(out + 2, double)

    signature = {"out": "*fp64", "single": "fp32", "half": "fp16", "double": "fp64"}
    out = pytest.importorskip("torch").zeros(3, device="cuda").double() if target == "cuda" else np.zeros(3)
    tilework.compile(tilework.compiler.ASTSource(kernel, signature))[(1,)](out, 0.125, 42.0, 0.1)
    assert out.tolist() == [0.125, 42, 0.1]


def test_an_argument_equal_to_one_keeps_its_type():
    @tilework.jit
    def kernel(out, stride):
        tl.store(out, stride.to(tl.int64) * 2**40 + -7 // (stride + 1))

    for stride, quotient in [(1, -3), (2, -2)]:
        out = np.zeros(1, np.int64)
        kernel[(1,)](out, stride)
        assert out[0] == stride * 2**40 + quotient


def test_annotated_scalars_arrive_in_their_type():
    @tilework.jit
    def kernel(out, a: tl.float16, b: "tl.bfloat16", c: float, d: tl.float64, e: tl.uint8):
        tl.static_assert((a.dtype, b.dtype, c.dtype, e.dtype) == (tl.float16, tl.bfloat16, tl.float32, tl.uint8))
        values = (a, b, c, d, e)
        for i in tl.static_range(5):
            tl.store(out + i, values[i])

    out = np.zeros(5)
    kernel[(1,)](out, 42.0, 42.0, 0.125, 0.1, 200)
    assert out.tolist() == [42, 42, 0.125, 0.1, 200]
