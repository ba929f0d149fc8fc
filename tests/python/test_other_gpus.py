"""NVIDIA's other generations, on the simulator and through ptxas. TILEWORK_TEST_TARGETS runs all tests on them."""

import os
import re
import sys
from functools import partial

import ml_dtypes
import numpy as np
import pytest
from installation import ROOT, run
from random_kernels import comparison
from random_kernels.kernels import generate

import tilework
import tilework.language as tl

LIMITS = {"sm_75": 64, "sm_80": 163, "sm_86": 99, "sm_89": 99, "sm_100": 227, "sm_103": 227, "sm_120": 99}
FP8 = ml_dtypes.float8_e4m3fn


@pytest.fixture(params=LIMITS)
def gpu(request):
    with tilework.use_target(request.param):
        yield request.param


@tilework.jit
def matmul(a, b, c, K, M: tl.constexpr, N: tl.constexpr, BK: tl.constexpr, PRECISION: tl.constexpr):
    m, n = tl.arange(0, M)[:, None], tl.arange(0, N)[None, :]
    total = tl.zeros((M, N), c.dtype.element_ty)
    for done in range(0, K, BK):
        k = done + tl.arange(0, BK)
        left = tl.load(a + m * K + k[None, :], k[None, :] < K)
        total = tl.dot(left, tl.load(b + n * K + k[:, None], k[:, None] < K), total, PRECISION)
    tl.store(c + m * N + n, total)


def multiply(dtype, M=64, N=64, K=320, BK=64, precision=None, **options):
    random = np.random.default_rng(0)
    a, b = (random.integers(-4, 5, (rows, K)).astype(dtype) for rows in (M, N))
    c = np.ones((M, N), np.int32 if dtype == np.int8 else np.float32)
    compiled = matmul[(1,)](a, b, c, K, M, N, BK, precision, **options)
    np.testing.assert_array_equal(c, a.astype(np.float64) @ b.astype(np.float64).T)
    assert compiled.asm["cubin"] and compiled.shared <= LIMITS[compiled.target] << 10
    return compiled


@pytest.mark.parametrize(
    ("dtype", "on_turing", "before_ada", "later"),
    [
        (np.float16, "m16n8k8.*f16", "m16n8k16.*f16", "m16n8k16.*f16"),
        (ml_dtypes.bfloat16, None, "m16n8k16.*bf16", "m16n8k16.*bf16"),
        (np.float32, None, "m16n8k8.*tf32", "m16n8k8.*tf32"),
        (np.int8, "m8n8k16.*s8", "m16n8k32.*s8", "m16n8k32.*s8"),
        (FP8, "m16n8k8.*f16", "m16n8k16.*f16", "m16n8k32.*e4m3"),
    ],
)
def test_each_type_gets_the_chips_own_instruction_or_a_remark(gpu, dtype, on_turing, before_ada, later):
    compiled = multiply(dtype)
    wanted = on_turing if gpu == "sm_75" else before_ada if gpu in ("sm_80", "sm_86") else later
    used = set(re.findall(r"mma\S*", compiled.asm["ptx"]))
    assert len(used) == bool(wanted) and all(re.search(wanted, instruction) for instruction in used)
    is_emulated = not wanted or (dtype == FP8 and "f16" in wanted)
    assert any("emulated" in remark for remark in compiled.remarks) == is_emulated
    assert (
        any(("one trip ahead" if gpu == "sm_75" else "with cp.async") in remark for remark in compiled.remarks)
        or not wanted
    )


@pytest.mark.parametrize("stages", [1, 2, 5])
@pytest.mark.parametrize("K", [0, 16, 128, 464])
def test_a_pipeline_takes_any_number_of_trips(stages, K):
    with tilework.use_target("sm_80"):
        compiled = multiply(np.float16, K=K, num_stages=stages)
    assert (f"cp.async.wait_group {stages - 2};" in compiled.asm["ptx"]) == (stages > 1)
    assert any(remark.startswith("the last step of each trip") for remark in compiled.remarks) == (stages > 1)


def test_a_trip_starts_its_reads_before_its_copies():
    with tilework.use_target("sm_80"):
        trip = multiply(np.float16, num_stages=3).asm["ptx"].split("cp.async.wait_group 1;")[1]
    assert trip.index("ldmatrix") < trip.index("cp.async.cg") < trip.index("bra")


@pytest.mark.parametrize("trips", [0, 3])
def test_operands_that_registers_cannot_hold_stay_in_shared_memory(trips):
    @tilework.jit
    def chains(q, k, out, trips):
        m, n, d = tl.arange(0, 128)[:, None], tl.arange(0, 32)[:, None], tl.arange(0, 128)[None, :]
        for part in tl.static_range(2):
            first, second = tl.load(q + (part * 256 + m) * 128 + d), tl.load(q + (part * 256 + 128 + m) * 128 + d)
            total = tl.zeros((128, 128), tl.float32)
            for trip in range(trips):
                keys = tl.load(k + (trip * 32 + n) * 128 + d)
                scores = tl.dot(first, keys.T) - tl.dot(keys, second.T).T
                total = tl.dot(scores.to(tl.float16), keys, total)
            tl.store(out + (part * 128 + m) * 128 + d, total)

    q, k = (np.random.default_rng(rows).integers(-1, 2, (rows, 128)).astype(np.float16) for rows in (512, 96))
    out = np.ones((2, 128, 128), np.float32)
    with tilework.use_target("sm_80"):
        compiled = chains[(1,)](q, k, out, trips)
    first, second = q.astype(np.float64).reshape(2, 2, 128, 128).swapaxes(0, 1)
    np.testing.assert_array_equal(out, (first - second) @ k[: trips * 32].T @ k[: trips * 32])
    assert any("kept in shared memory" in remark for remark in compiled.remarks)


def test_a_loop_around_a_staged_one_keeps_its_order():
    @tilework.jit
    def squared_sums(x, out, tiles, trips):
        at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
        for tile in range(tiles):
            total = tl.zeros((32, 32), tl.float32)
            for trip in range(trips):
                factor = tl.load(x + (tile * trips + trip) * 1024 + at)
                total = tl.dot(factor, factor, total)
            tl.store(out + tile * 1024 + at, tl.dot(total.to(tl.float16), total.to(tl.float16)))

    x, out = np.random.default_rng(0).integers(-1, 2, (2, 3, 32, 32)).astype(np.float16), np.ones((2, 32, 32), "f")
    with tilework.use_target("sm_80"):
        squared_sums[(1,)](x, out, 2, 3, num_stages=2)
    totals = (x @ x).sum(1, np.float32)
    np.testing.assert_array_equal(out, totals @ totals)


def test_copies_that_need_scratch_memory_stay_between_their_barriers():
    @tilework.jit
    def filled(x, order, spare, out, columns, trips):
        rows, n = tl.arange(0, 32)[:, None], tl.arange(0, 64)[None, :]
        total = tl.zeros((64, 64), tl.float32)
        for trip in range(trips):
            filler = tl.load(x + (trip * 32 + rows) * 68 + n)
            tl.store(spare + rows * 64 + n, tl.load(x + tl.load(order + trip) + rows * 65 + n, n < columns, filler))
            total += tl.dot(tl.full((64, 32), 1, filler.dtype), tl.load(spare + rows * 64 + n))
        tl.store(out + tl.arange(0, 64)[:, None] * 64 + n, total)

    x, order = np.random.default_rng(0).integers(-3, 4, 128 * 68).astype(FP8), np.array([5, 0, 700, 31])
    out = np.ones((64, 64), np.float32)
    with tilework.use_target("sm_80"):
        filled[(1,)](x, order, np.zeros(32 * 64, FP8), out, 9, 4)
    tiles = x.astype(np.float32).reshape(4, 32, 68)[..., :64]
    tiles[..., :9] = x[order[:, None, None] + np.arange(32)[:, None] * 65 + np.arange(9)]
    np.testing.assert_array_equal(out, np.tile(tiles.sum((0, 1)), (64, 1)))


def test_a_config_that_is_too_large_gives_up_stages_and_then_splits():
    with tilework.use_target("sm_86"):
        assert "uses 2 stages instead of 4" in multiply(np.float16, 128, 256, num_warps=8, num_stages=4).remarks
    with tilework.use_target("sm_75"):
        remarks = multiply(np.float32, 64, 64, 256, 256, "ieee", num_warps=8).remarks
        assert any(remark.startswith("each product is split") for remark in remarks)


@pytest.mark.parametrize("warps", [8, 16])
@pytest.mark.parametrize("gpu", ["sm_75", "sm_86", "sm_90a"], indirect=True)
def test_a_tile_larger_than_shared_memory_changes_its_layout_in_pieces(gpu, warps):
    @tilework.jit
    def add_product(a, b, c, K):
        m, n = tl.arange(0, 256)[:, None], tl.arange(0, 128)[None, :]
        total = tl.zeros((256, 128), tl.float32)
        for done in range(0, K, 32):
            k = done + tl.arange(0, 32)
            total = tl.dot(tl.load(a + m * K + k[None, :]), tl.load(b + k[:, None] * 128 + n), total)
        tl.atomic_add(c + m * 128 + n, total, sem="relaxed")

    a, b = (np.random.default_rng(0).integers(-4, 5, shape).astype(np.float16) for shape in [(256, 96), (96, 128)])
    c = np.ones((256, 128), np.float32)
    compiled = add_product[(1,)](a, b, c, 96, num_warps=warps)
    np.testing.assert_array_equal(c, a.astype(np.float32) @ b + 1)
    assert compiled.asm["cubin"] and not any("not pipelined" in remark for remark in compiled.remarks)


@pytest.mark.parametrize("gpu", ["sm_75", "sm_80"], indirect=True)
@pytest.mark.parametrize("narrow", [ml_dtypes.bfloat16, FP8, ml_dtypes.float8_e5m2])
def test_emulated_floats_have_the_bits_of_hoppers_instructions(gpu, narrow):
    @tilework.jit
    def convert(codes, wide, widened, narrowed, COUNT: tl.constexpr):
        at = tl.program_id(0) * 512 + tl.arange(0, 512)
        x, code = tl.load(wide + at), tl.load(codes + at)
        tl.store(widened + at, code)
        tl.store(narrowed + at, x)
        tl.store(narrowed + COUNT + at, x.to(tl.float32))
        tl.store(narrowed + 2 * COUNT + at, x.to(tl.float32).to(code.dtype, fp_downcast_rounding="rtz"))
        if code.dtype == tl.bfloat16:
            tl.store(narrowed + 3 * COUNT + at, x.to(tl.int64))
            tl.store(narrowed + 4 * COUNT + at, tl.fma(code, code, x.to(tl.bfloat16)) - code)

    # Every code, and what lies at or just beside the middle between it and the next.
    count = 1 << 16
    codes = np.arange(count).astype(f"u{np.dtype(narrow).itemsize}").view(narrow)
    with np.errstate(all="ignore"):
        middles = (codes.astype(np.float64) + np.roll(codes, -1).astype(np.float64)) / 2
        wide = middles * np.random.default_rng(0).choice([1, 1 + 2**-40, 1 - 2**-40, 1 + 2**-20], count)
    results = []
    for target in gpu, "sm_90a":
        widened, narrowed = np.zeros(count, np.float32), np.zeros(5 * count, narrow)
        with tilework.use_target(target), np.errstate(all="ignore"):
            convert[(count // 512,)](codes, wide, widened, narrowed, count)
            results.append(np.concatenate([widened, narrowed.astype(np.float32)]))
    np.testing.assert_array_equal(*results)
    assert (np.signbit(results[0]) == np.signbit(results[1]))[~np.isnan(results[1])].all()


@pytest.mark.parametrize(("sem", "fences"), [("relaxed", 0), ("acquire", 1), ("release", 1), (None, 2)])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
@pytest.mark.parametrize("gpu", ["sm_75", "sm_90a"], indirect=True)
def test_atomic_sums_are_as_wide_as_the_chip_allows_and_share_their_fences(gpu, dtype, sem, fences):
    @tilework.jit
    def add(total, x, old, n, SEM: tl.constexpr):
        at = tl.arange(0, 4096)
        tl.store(old + at, tl.atomic_add(total + at, tl.load(x + at), at < n, sem=SEM), at < n)

    before, x = np.random.default_rng(0).integers(-50, 50, (2, 4096)).astype(dtype)
    total, old = before.copy(), np.zeros_like(x)
    compiled = add[(1,)](total, x, old, 4000, sem)
    np.testing.assert_array_equal(total, np.concatenate([(before + x)[:4000], before[4000:]]))
    np.testing.assert_array_equal(old[:4000], before[:4000])
    width = 16 // x.itemsize if gpu == "sm_90a" else 2 if dtype == np.float16 else 1
    ptx = compiled.asm["ptx"]
    assert compiled.asm["cubin"] and ptx.count("atom.") == ptx.count("atom.relaxed") == 32 // width
    assert ptx.count("fence.acq_rel.gpu") == fences


def test_atomic_sums_of_bf16_lose_nothing(gpu):
    @tilework.jit
    def count(total, old):
        at = tl.program_id(0) * 64 + tl.arange(0, 64)
        tl.store(old + at, tl.atomic_add(total + at % 2, tl.full((64,), 1, tl.bfloat16), at != 5))

    total, old = np.array([0, 3], ml_dtypes.bfloat16), np.zeros(256, np.float32)
    assert count[(4,)](total, old).asm["cubin"]
    assert total.tolist() == [128, 130] and sorted(old[::2]) == list(range(128))


@pytest.mark.parametrize(
    ("gpu", "first"), [("sm_75", 1000), ("sm_80", 1030), ("sm_89", 1060), ("sm_120", 1090)], indirect=["gpu"]
)
def test_random_kernels_agree_with_the_interpreter_and_assemble(gpu, first):
    for seed in range(first, first + 30):
        failure = comparison.check(generate(seed), gpu, partial(comparison.run, assemble=True))
        assert not failure or failure.kind == "too-large", f"seed {seed}\n{failure.report}"


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_random_nests_of_staged_loops_agree_with_the_interpreter(first):
    for seed in range(first, first + 50):
        failure = comparison.check(generate(seed, family="nest"), "sm_80")
        assert not failure, f"seed {seed}\n{failure.report}"


@pytest.mark.parametrize(("name", "family"), [("sm_75", "^matmul_(wr|ra)"), ("sm_86", "^matmul|^attention")])
def test_the_benchmarks_kernels_are_right(name, family):
    options = ["--device", "cpu", "--scale", "tiny", "--rounds", "0", "--no-triton"]
    settings = os.environ | {"TILEWORK_TARGET": name, "PYTHONPATH": str(ROOT / "python")}
    assert (
        "first launch" in run(sys.executable, ROOT / "benchmarks/throughput.py", family, *options, env=settings).stdout
    )
