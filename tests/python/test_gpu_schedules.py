"""Products under each schedule that the GPU back end can choose.

Inputs are small integers, so every sum is exact and the results must match bit for bit.
"""

import ml_dtypes
import numpy as np
import pytest
from gpu_support import chip_of, is_hopper, overriding, says

import tilework
import tilework.language as tl
from tilework.tools.tensor_descriptor import TensorDescriptor

pytestmark = pytest.mark.targets("sm_90a", "cuda")

BF16 = ml_dtypes.bfloat16
TYPES = [np.float16, BF16, np.float32, np.int8, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
SUM_TYPES = {np.int8: np.int32, np.float64: np.float64}


def small(*shape, dtype=np.float16, seed=0):
    return np.random.default_rng([seed, *shape]).integers(-2, 3, shape).astype(np.float32).astype(dtype)


def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def strides(array):
    return [stride // array.itemsize for stride in array.strides]


@tilework.jit
def matmul(
    a,
    b,
    c,
    M,
    N,
    K,
    a_m,
    a_k,
    b_k,
    b_n,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    WRAP: tl.constexpr = False,
    ADD: tl.constexpr = False,
):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    cols = tl.program_id(1) * BN + tl.arange(0, BN)
    terms = tl.arange(0, BK)
    a += (rows % M if WRAP else rows)[:, None] * a_m + terms[None, :] * a_k
    b += terms[:, None] * b_k + (cols % N if WRAP else cols)[None, :] * b_n
    total = tl.zeros([BM, BN], c.dtype.element_ty)
    for first in range(0, K, BK):
        in_a, in_b = terms[None, :] < K - first, terms[:, None] < K - first
        if not WRAP:
            in_a &= rows[:, None] < M
            in_b &= cols[None, :] < N
        total = tl.dot(tl.load(a, in_a, 0.0), tl.load(b, in_b, 0.0), total, out_dtype=total.dtype)
        a += BK * a_k
        b += BK * b_k
    c += rows[:, None] * N + cols[None, :]
    inside = (rows[:, None] < M) & (cols[None, :] < N)
    if ADD:
        total += tl.load(c, inside)
    tl.store(c, total, inside)


def multiply(a, b, tile, c=None, **options):
    (m, k), n = a.shape, b.shape[1]
    before = 0 if c is None else c.astype(np.float64)
    c = np.full((m, n), 77, SUM_TYPES.get(a.dtype.type, np.float32)) if c is None else c
    grid = tilework.cdiv(m, tile[0]), tilework.cdiv(n, tile[1])
    compiled = matmul[grid](a, b, c, m, n, k, *strides(a), *strides(b), *tile, **options)
    np.testing.assert_array_equal(c, before + product(a, b))
    return compiled


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
@pytest.mark.parametrize("tile, instruction", [((64, 64, 32), "wgmma"), ((32, 32, 32), "mma.sync")])
def test_every_type_in_every_order(target, dtype, orders, tile, instruction):
    a, b = small(80, 112, dtype=dtype).copy(orders[0]), small(112, 96, dtype=dtype).copy(orders[1])
    compiled = multiply(a, b, tile)
    assert instruction in compiled.asm["ptx"] or not is_hopper(target)


@pytest.mark.parametrize("orders", ["CC", "FF"])
@pytest.mark.parametrize("tile", [(64, 64, 16), (16, 8, 4)])
def test_fp64_runs_on_the_tensor_cores(target, orders, tile):
    a, b = small(80, 44, dtype=np.float64).copy(orders[0]), small(44, 72, dtype=np.float64).copy(orders[1])
    compiled = multiply(a * (1 + 2.0**-40), b, tile)
    assert ("f64.f64.f64.f64" in compiled.asm["ptx"]) == (chip_of(target) != "sm_75")


@pytest.mark.hopper
@pytest.mark.parametrize("dtype, orders", [(np.float32, "CC"), (np.float32, "FC"), (np.int8, "CC")])
def test_an_operand_in_the_wrong_order_still_comes_by_tma(target, dtype, orders):
    a, b = small(128, 256, dtype=dtype).copy(orders[0]), small(256, 128, dtype=dtype).copy(orders[1])
    compiled = multiply(a, b, (128, 128, 128 // a.itemsize))
    assert not says(compiled, "without TMA") and "st.shared.b8" not in compiled.asm["ptx"]
    assert says(compiled, "swapped") == ((dtype, orders) == (np.float32, "CC"))


@pytest.mark.parametrize("warps", [1, 2, 4, 8, 16, 32])
@pytest.mark.parametrize("tile", [(16, 16, 16), (64, 32, 64), (128, 128, 32), (4, 8, 16), (256, 16, 128)])
def test_any_number_of_warps(target, warps, tile):
    multiply(small(136, 144), small(144, 40), tile, num_warps=warps)


@pytest.mark.hopper
def test_without_crowding_half_as_many_blocks_share_the_registers(target):
    for disabled, registers in [("", 64), ("crowd", 128)]:
        with overriding(matmul, disable=disabled):
            assert f".maxnreg {registers}\n" in multiply(small(64, 128), small(128, 64), (64, 64, 32)).asm["ptx"]


@pytest.mark.parametrize("depth", [0, 16, 64, 72, 512])
@pytest.mark.parametrize("stages", [1, 2, 5])
def test_fewer_and_more_trips_than_stages(target, depth, stages):
    a, b = small(300, 512)[:, :depth], small(512, 136)[:depth]
    multiply(a, b, (64, 64, 64), num_stages=stages)


@pytest.mark.hopper
@pytest.mark.parametrize(
    "depth, cols, wrap, remark",
    [
        (136, 200, False, "load pipelined with TMA"),
        (136, 200, True, "load pipelined with TMA"),
        (134, 198, False, "without TMA"),
        (133, 197, False, "without TMA"),
        (133, 197, True, "without TMA"),
    ],
)
def test_rows_of_any_alignment_are_pipelined(target, depth, cols, wrap, remark):
    assert says(multiply(small(150, depth), small(depth, cols), (128, 128, 64), WRAP=wrap, num_warps=8), remark)


def test_a_mask_that_cuts_a_vector_of_a_padded_row(target):
    multiply(small(70, 144)[:, :133], small(133, 80)[:, :75], (64, 64, 32))


def test_accumulating_in_place(target):
    compiled = multiply(small(200, 96), small(96, 136), (64, 64, 32), small(200, 136, dtype=np.float32), ADD=True)
    assert says(compiled, "load pipelined with TMA") == is_hopper(target)


def test_tiles_too_large_for_two_stages_still_run(target):
    assert says(multiply(small(128, 600), small(600, 128), (128, 128, 256), num_warps=8), "not pipelined")


@pytest.mark.hopper
@pytest.mark.parametrize(
    "name", ["tma", "tma-store", "pipeline", "producer", "persistence", "overlap", "wgmma", "deepen", "multicast"]
)
def test_each_transformation_can_be_switched_off(target, name):
    arguments = small(200, 160), small(160, 136), (128, 256, 64)
    with overriding(matmul, force="multicast,overlap"):
        usual = multiply(*arguments).asm["ptx"]
    with overriding(matmul, force="multicast,overlap", disable=name):
        assert multiply(*arguments).asm["ptx"] != usual


@pytest.mark.parametrize("rows", [8, 16])
def test_a_remark_names_a_product_off_the_tensor_cores(target, rows):
    compiled = multiply(small(rows, 32), small(32, 8), (rows, 8, 32))
    assert says(compiled, "off the tensor cores") == ("mma" not in compiled.asm["ptx"]) == (rows == 8)


def test_an_unknown_transformation_is_an_error(target):
    with overriding(matmul, disable="tmA"), pytest.raises(tilework.errors.SetupError, match="called 'tmA'"):
        multiply(small(64, 64), small(64, 64), (64, 64, 32))


@pytest.mark.hopper
@pytest.mark.parametrize("dtype", [np.float16, np.int8])
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
@pytest.mark.parametrize("tile, warps", [((64, 512, 32), 8), ((64, 64, 64), 4), ((16, 32, 32), 8), ((32, 16, 512), 1)])
def test_unaligned_rows_are_shifted_into_place(target, dtype, orders, tile, warps):
    a, b = small(67, 131, dtype=dtype).copy(orders[0]), small(131, 531, dtype=dtype).copy(orders[1])
    assert says(multiply(a, b[:, : tile[1] + 19], tile, num_warps=warps), "shifted in shared memory")


@pytest.mark.hopper
def test_what_lies_beside_an_unaligned_row_is_not_used(target):
    a, b = np.full((70, 141), np.nan, np.float16), np.full((135, 81), np.nan, np.float16)
    a[:, 3:136], b[1:134, 1:76] = small(70, 133), small(133, 75)
    assert says(multiply(a[:, 3:136], b[1:134, 1:76], (64, 64, 32), WRAP=True), "shifted in shared memory")


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("rows", [16, 32])
def test_skinny_products_are_swapped(target, dtype, rows):
    compiled = multiply(small(rows - 3, 192, dtype=dtype), small(192, 144, dtype=dtype), (rows, 64, 64))
    assert says(compiled, "operands swapped") == ("wgmma" in compiled.asm["ptx"]) == is_hopper(target)


@tilework.jit
def described(a, b, c, K, TOP, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    for tile in range(tl.program_id(0), 6, tl.num_programs(0)):
        total = tl.zeros([BM, BN], tl.float32)
        for first in range(0, K, BK):
            total = tl.dot(a.load([TOP + tile // 2 * BM, first]), b.load([tile % 2 * BN, first]).T, total)
        c.store([tile // 2 * BM, tile % 2 * BN], total.to(c.dtype))


@pytest.mark.hopper
def test_threads_finish_reading_a_slot_before_tma_refills_it(target):
    with overriding(matmul, force="tma,producer"):
        compiled = multiply(small(64, 512), small(512, 64), (32, 32, 32), num_warps=8)
    assert says(compiled, "with TMA") and "ldmatrix" in compiled.asm["ptx"]


@pytest.mark.hopper
@pytest.mark.parametrize("top", [0, -24])
def test_descriptors_use_tma_and_pad_with_zeros(target, top):
    a, b, c = small(150, 104), small(120, 104), np.full((150, 120), 77, np.float16)
    blocks = [64, 32], [64, 32], [64, 64]
    compiled = described[(2,)](*map(TensorDescriptor.from_tensor, (a, b, c), blocks), 104, top, 64, 64, 32)
    np.testing.assert_array_equal(c, product(np.pad(a, ((-top, 0), (0, 0)))[:150], b.T))
    assert says(compiled, "store through TMA")
    assert "ld.global" not in compiled.asm["ptx"]


@tilework.jit
def chained(q, k, v, out, counts, LENGTH: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, DIM: tl.constexpr):
    """Attention's shape with exact arithmetic: a row's running maximum rescales by a sign."""
    block = tl.program_id(0)
    dims = tl.arange(0, DIM)[None, :]
    rows = (block * BM + tl.arange(0, BM))[:, None] * DIM + dims
    query = tl.load(q + rows)
    total = tl.zeros([BM, DIM], tl.float32)
    trips = 3 if LENGTH == "even" else block if LENGTH == "causal" else tl.load(counts + block)
    for step in range(trips):
        keys = (step * BN + tl.arange(0, BN))[:, None] * DIM + dims
        scores = tl.dot(query, tl.load(k + keys).T)
        sign = tl.where(tl.max(scores, 1) > 30, -1.0, 1.0)
        total = tl.dot(scores.to(tl.float16), tl.load(v + keys), total * sign[:, None])
    tl.store(out + rows, total)


@pytest.mark.parametrize("staggers", [False, True])
@pytest.mark.parametrize("length", ["even", "causal", "loaded"])
@pytest.mark.parametrize("rows, warps", [(128, 8), (64, 4), (64, 8), (32, 2)])
def test_chained_products_of_any_length(target, staggers, length, rows, warps):
    blocks, step, dim = 7, 32, 64
    q, k, v = small(blocks, rows, dim), small(blocks, step, dim), small(blocks, step, dim, seed=1)
    counts = {"even": [3] * blocks, "causal": range(blocks), "loaded": [2, 0, 7, 1, 0, 0, 5]}[length]
    out = np.full(q.shape, 77, np.float32)
    with overriding(chained, **{"force" if staggers else "disable": "stagger"}):
        compiled = chained[(blocks,)](q, k, v, out, np.int32(counts), length, rows, step, dim, num_warps=warps)
    expected = np.zeros(q.shape)
    for block, count in enumerate(counts):
        for key, value in zip(k[:count], v[:count], strict=True):
            scores = product(q[block], key.T)
            expected[block] = expected[block] * np.where(scores.max(1) > 30, -1, 1)[:, None] + product(scores, value)
    np.testing.assert_array_equal(out, expected)
    assert says(compiled, "overlaps the next trip") == (staggers and rows >= 64 and is_hopper(target))


@tilework.jit
def gathered_dequantised(x, picks, weights, scales, out, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.load(picks + tl.program_id(0) * BM + tl.arange(0, BM))
    cols = tl.arange(0, BN)
    total = tl.zeros([BM, BN], tl.float32)
    for first in range(0, K, BK):
        terms = first + tl.arange(0, BK)
        left = tl.load(x + rows[:, None] * K + terms[None, :])
        scale = tl.load(scales + first // BK * BN + cols)
        total += tl.dot(left, tl.load(weights + terms[:, None] * BN + cols[None, :]).to(tl.float16) * scale[None, :])
    tl.store(out + (tl.program_id(0) * BM + tl.arange(0, BM))[:, None] * BN + cols[None, :], total)


@pytest.mark.parametrize("rows, warps", [(128, 8), (16, 4)])
def test_gathered_rows_and_dequantised_weights(target, rows, warps):
    x, weights, scales = small(50, 128), small(128, 64, dtype=np.int8), small(4, 64)
    picks = np.random.default_rng(0).integers(0, 50, 4 * rows).astype(np.int32)
    out = np.full((len(picks), 64), 77, np.float32)
    gathered_dequantised[(4,)](x, picks, weights, scales, out, 128, rows, 64, 32, num_warps=warps)
    np.testing.assert_array_equal(out, product(x[picks], weights * scales.repeat(32, 0)))


@tilework.jit
def powers(x, TRIPS: tl.constexpr, SIDE: tl.constexpr):
    at = tl.arange(0, SIDE)[:, None] * SIDE + tl.arange(0, SIDE)[None, :]
    for _ in range(TRIPS):
        tile = tl.load(x + at)
        tl.store(x + at, tl.dot(tile, tile.T).to(tl.int32) % 3)


@pytest.mark.hopper
def test_a_load_stays_behind_the_store_that_it_reads(target):
    x = small(64, 64)
    expected = x.astype(np.float64)
    for _ in range(4):
        expected = np.fmod(expected @ expected.T, 3)
    assert says(powers[(1,)](x, 4, 64), "must follow a store")
    np.testing.assert_array_equal(x, expected)


@tilework.jit
def fused_epilogue(a, b, bias, gate, out, sums, M, N, K, BM: tl.constexpr, BN: tl.constexpr, SUM: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    cols = tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros([BM, BN], tl.float32)
    for first in range(0, K, 32):
        terms = first + tl.arange(0, 32)
        left = tl.load(a + (rows % M)[:, None] * K + terms[None, :])
        total += tl.dot(left, tl.load(b + terms[:, None] * N + (cols % N)[None, :]))
    if SUM:
        tl.store(sums + tl.program_id(0) * N + cols, tl.sum(total, 0), cols < N)
    at = rows[:, None] * N + cols[None, :]
    inside = (rows[:, None] < M) & (cols[None, :] < N)
    tl.store(out + at, (total + tl.load(bias + cols, cols < N)[None, :]) * tl.load(gate + at, inside), inside)


@pytest.mark.hopper
@pytest.mark.parametrize("sums_rows", [False, True])
def test_wrapped_rows_become_zeros_only_if_nothing_sees_them(target, sums_rows):
    m, n, k = 200, 136, 96
    a, b, bias, gate = small(m, k), small(k, n), small(n), small(m, n)
    out, sums = np.full((m, n), 77, np.float16), np.zeros((2, n), np.float32)
    compiled = fused_epilogue[2, 2](a, b, bias, gate, out, sums, m, n, k, 128, 128, sums_rows, num_warps=8)
    np.testing.assert_array_equal(out, (product(a, b) + bias) * gate)
    assert says(compiled, "interior tiles") == sums_rows
    assert "ld.global" not in compiled.asm["ptx"]
    if sums_rows:
        np.testing.assert_array_equal(sums, product(a[np.arange(256) % m], b).reshape(2, 128, n).sum(1))


@tilework.jit
def clamped_rows(a, b, out, M, HOW: tl.constexpr, MASKS: tl.constexpr):
    rows, line = tl.program_id(0) * 64 + tl.arange(0, 64), tl.arange(0, 64)
    read = (tl.where(rows < M, rows, 0), tl.minimum(rows, M - 1), tl.minimum(tl.maximum(3, rows), M - 1))[HOW]
    total = tl.zeros([64, 64], tl.float32)
    for first in range(0, 128, 64):
        left = tl.load(a + read[:, None] * 128 + first + line[None, :])
        total += tl.dot(left, tl.load(b + (first + line[:, None]) * 64 + line[None, :]))
    tl.store(out + rows[:, None] * 64 + line[None, :], total, rows[:, None] < M if MASKS else None)


@pytest.mark.targets("cpu", "sm_90a", "cuda")
@pytest.mark.parametrize("masks", [False, True])
@pytest.mark.parametrize("how", range(3))
@pytest.mark.parametrize("height", [127, 128, 150])
def test_clamped_rows_are_like_wrapped_ones(target, masks, how, height):
    a, b, out, rows = small(height, 128), small(128, 64), np.zeros((192, 64), np.float32), np.arange(192)
    compiled = clamped_rows[(3,)](a, b, out, height, how, masks)
    read = (np.where(rows < height, rows, 0), np.minimum(rows, height - 1), rows.clip(3, height - 1))[how]
    np.testing.assert_array_equal(out, product(a[read], b) * (rows[:, None] < (height if masks else 192)))
    assert not says(compiled, "load pipelined without TMA")
    assert says(compiled, "interior tiles") == (is_hopper(target) and (how == 2 or not masks))


@tilework.jit
def scaled_extremes(x, out, scale):
    scaled = tl.load(x + tl.arange(0, 64)) * (scale * 2.0)
    tl.store(out, tl.max(scaled))
    tl.store(out + 1, tl.min(scaled))


@pytest.mark.parametrize("scale", [0.5, -0.5, 0.0])
def test_a_maximum_moves_before_a_scale_only_if_that_is_positive(target, scale):
    x, out = np.arange(-20, 44, dtype=np.float32), np.zeros(2, np.float32)
    scaled_extremes[(1,)](x, out, scale)
    assert list(out) == [(2 * scale * x).max(), (2 * scale * x).min()]


@pytest.mark.hopper
@pytest.mark.parametrize("rows, cols", [(1, 1), (3, 1), (2, 2), (3, 5), (4, 3)])
def test_neighbours_share_whichever_operand_they_can(target, rows, cols):
    with overriding(matmul, force="multicast"):
        assert says(multiply(small(64 * rows, 168), small(168, 128 * cols), (64, 128, 32)), "load multicast")


@pytest.mark.hopper
@pytest.mark.parametrize("cols, multicasts", [(256, False), (264, True)])
def test_rows_that_straddle_cache_lines_are_multicast(target, cols, multicasts):
    compiled = multiply(small(200, 128), small(128, cols), (128, 128, 64), num_warps=8)
    assert says(compiled, "load multicast") == multicasts
    assert says(compiled, "not expected to pay: multicast") != multicasts


@tilework.jit
def running_softmax(q, k, v, out, totals, length, top, BN: tl.constexpr):
    """Its weights are powers of two, and so are summed exactly."""
    rows, dims = tl.arange(0, 128), tl.arange(0, 64)
    query = tl.load(q + rows[:, None] * 64 + dims)
    acc, peak, total = tl.zeros([128, 64], tl.float32), tl.zeros([128], tl.float32), tl.full([128], 1, tl.float32)
    for first in range(0, length, BN):
        keys = first + tl.arange(0, BN)
        scores = tl.dot(query, tl.load(k + keys[:, None] * 64 + dims).T)
        scores = tl.where(keys[None, :] <= top + rows[:, None], scores, float("-inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - higher[:, None]), tl.exp2(peak - higher)
        acc = tl.dot(weights.to(tl.float16), tl.load(v + keys[:, None] * 64 + dims), acc * decay[:, None])
        peak, total = higher, total * decay + tl.sum(weights, 1)
    tl.store(out + rows[:, None] * 64 + dims, acc)
    tl.store(totals + rows, total)


@pytest.mark.parametrize("force", ["", "stagger"])
@pytest.mark.parametrize("length, top", [(0, 0), (320, -200), (320, 63), (320, 126), (320, 999), (320, 2**31 - 99)])
def test_a_running_softmax_masks_only_where_it_must(target, force, length, top):
    q, k, v = small(128, 64), small(320, 64), small(320, 64, seed=1)
    q[:, 3:], k[:] = 0, k.clip(-1, 1)
    out, totals = np.zeros((128, 64), np.float32), np.zeros(128, np.float32)
    with overriding(running_softmax, force=force):
        compiled = running_softmax[(1,)](q, k, v, out, totals, length, top, 64, num_warps=8)
    is_seen = np.arange(length) <= (top + np.arange(128)).astype(np.int32)[:, None]
    scores = np.where(is_seen, product(q, k[:length].T), -np.inf)
    peak = scores.max(1, initial=0)
    weights = np.exp2(scores - peak[:, None])
    np.testing.assert_array_equal(out, weights @ v[:length])
    np.testing.assert_array_equal(totals, weights.sum(1) + np.exp2(-peak))
    assert says(compiled, "trips that mask nothing")
    assert says(compiled, "finished across lanes after the loop")
    assert ("bra done" in compiled.asm["ptx"]) == is_hopper(target)


@tilework.jit
def first_program_adds(a, extra, b, c, K):
    rows, terms = tl.arange(0, 128), tl.arange(0, 64)
    total = tl.zeros([128, 128], tl.float32)
    for first in range(0, K, 64):
        at = (tl.program_id(0) * 128 + rows)[:, None] * K + first + terms[None, :]
        left = tl.load(a + at)
        if tl.program_id(0) == 0:
            left += tl.load(extra + at)
        total = tl.dot(left, tl.load(b + (first + terms)[:, None] * 128 + rows[None, :]), total)
    tl.store(c + (tl.program_id(0) * 128 + rows)[:, None] * 128 + rows[None, :], total)


@pytest.mark.hopper
def test_a_load_that_only_some_programs_make_is_not_multicast(target):
    a, extra, b, c = small(512, 640), small(512, 640, seed=1), small(640, 128), np.zeros((512, 128), np.float32)
    with overriding(first_program_adds, force="multicast"):
        assert says(first_program_adds[(4,)](a, extra, b, c, 640, num_warps=8), "load multicast")
    extra[128:] = 0
    np.testing.assert_array_equal(c, product(a + extra, b))


@tilework.jit
def weighted_steps(q, k, v, out, steps):
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    query, total = tl.load(q + at), tl.zeros([64, 64], tl.float32)
    for step in range(steps):
        weight = (step + 1).to(tl.float32)
        scores = tl.dot(query, tl.load(k + step * 4096 + at).T) * weight
        total = tl.dot(scores.to(tl.float16), tl.load(v + step * 4096 + at), total * weight)
    tl.store(out + at, total)


@pytest.mark.hopper
def test_both_parts_of_a_staggered_trip_see_their_own_scalars(target):
    q, k, v, out = small(64, 64), small(3, 64, 64), small(3, 64, 64, seed=1), np.zeros((64, 64), np.float32)
    with overriding(weighted_steps, force="stagger"):
        assert says(weighted_steps[(1,)](q, k, v, out, 3), "overlaps the next trip")
    expected = 0
    for step in range(3):
        expected = (step + 1) * (expected + product(product(q, k[step].T), v[step]))
    np.testing.assert_array_equal(out, expected)


@tilework.jit
def restarting_sums(x, out, steps, SWAPS: tl.constexpr):
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    first, second = tl.load(out + at), tl.load(out + 4096 + at)
    for step in range(steps):
        tile = tl.load(x + step * 4096 + at)
        first, second = -second if SWAPS else first, tl.dot(tile, tile, first)
    tl.store(out + at, first)
    tl.store(out + 4096 + at, second)


@pytest.mark.parametrize("swaps", [False, True])
def test_a_product_that_starts_from_another_tile(target, swaps):
    x, out = small(3, 64, 64), small(2, 64, 64, dtype=np.float32)
    first, second = out.copy()
    for tile in x:
        first, second = -second if swaps else first, first + product(tile, tile)
    with overriding(restarting_sums, force="overlap"):
        restarting_sums[(1,)](x, out, 3, swaps)
    np.testing.assert_array_equal(out, [first, second])


def test_the_producer_leaves_out_a_loop_that_only_a_product_ends(target):
    @tilework.jit
    def kernel(x, out, trips):
        square = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)
        total = tl.zeros((64, 64), tl.float32)
        for trip in range(trips):
            tile = tl.load(x + trip * 4096 + square)
            total = tl.dot(tile, tile, total)
        while tl.max(total) < 1000:
            total *= 2
        tl.store(out + square, total)

    x, out = small(3, 64, 64), np.zeros((64, 64), np.float32)
    kernel[(1,)](x, out, 3)
    expected = sum(product(tile, tile) for tile in x)
    np.testing.assert_array_equal(out, expected * 2 ** np.ceil(np.log2(1000 / expected.max())))


@tilework.jit
def resident_product(left, right, out, steps, ROWS: tl.constexpr):
    rows, depth, columns = tl.arange(0, ROWS)[:, None], tl.arange(0, 256), tl.arange(0, 16)
    kept = tl.load(left + rows * 256 + depth)
    total = tl.zeros((ROWS, 16), tl.float32)
    for step in range(tl.load(steps + tl.program_id(0))):
        total = tl.dot(kept, tl.load(right + (step * 256 + depth[:, None]) * 16 + columns), total)
    tl.store(out + rows * 16 + columns, total)


@tilework.jit
def either_product(a, b, right, out, steps):
    if tl.program_id(0) == 0:
        resident_product(a, right, out, steps, 256)
    else:
        resident_product(b, right, out + 256 * 16, steps, 256)


@pytest.mark.hopper
def test_the_two_sides_of_a_branch_share_their_rings_memory(target):
    """Each keeps 128 KB, as the two halves of an attention's backward kernel may."""
    a, b, right, out = small(256, 256), small(256, 256, seed=1), small(3, 256, 16), np.zeros((2, 256, 16), np.float32)
    compiled = either_product[(2,)](a, b, right, out, np.array([3, 2], np.int32), num_warps=8)
    np.testing.assert_array_equal(out, [product(a, right.sum(0)), product(b, right[:2].sum(0))])
    assert says(compiled, "load pipelined") and not says(compiled, "not pipelined")


@tilework.jit
def hinted_rows(a, b, c, M, K, SHIFT: tl.constexpr):
    """As in Inductor's template for products, when the sizes are not constants."""
    rows, terms = tl.program_id(0) * 64 + tl.arange(0, 64), tl.arange(0, 64)
    if M % 64 == 0:
        wrapped = tl.max_contiguous(tl.multiple_of(rows % M, 64), 64)
    else:
        wrapped = (rows + SHIFT) % M
    total = tl.zeros([64, 64], tl.float32)
    for first in range(0, K, 64):
        left = tl.load(a + wrapped[:, None] * K + first + terms)
        total = tl.dot(left, tl.load(b + (first + terms[:, None]) * 64 + terms), total)
    tl.store(c + rows[:, None] * 64 + terms, total, rows[:, None] < M)


@pytest.mark.hopper
@pytest.mark.parametrize("rows", [128, 100])
@pytest.mark.parametrize("shift", [0, 1])
def test_a_branch_that_only_gives_hints_keeps_tma(target, rows, shift):
    a, b, c = small(rows, 192), small(192, 64, seed=1), np.zeros((rows, 64), np.float32)
    compiled = hinted_rows[(2,)](a, b, c, rows, 192, shift)
    np.testing.assert_array_equal(c, product(np.roll(a, -shift if rows % 64 else 0, 0), b))
    assert says(compiled, "pipelined without TMA") == bool(shift)
