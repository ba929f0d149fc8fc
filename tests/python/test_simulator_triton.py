"""Real Triton's PTX is known to work on hardware, so it shows that the simulator reads the manual rightly."""

import re

import ml_dtypes
import numpy as np
import pytest

import tilework

triton = pytest.importorskip("triton")
tl = triton.language

from triton_ptx import Descriptor, run  # noqa: E402


@triton.jit
def product(a, b, c, depth, a_row, a_k, b_k, b_column, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    rows, columns, k = tl.arange(0, M)[:, None], tl.arange(0, N)[None, :], tl.arange(0, K)
    total = tl.zeros([M, N], c.dtype.element_ty)
    for start in range(0, depth, K):
        left = tl.load(a + rows * a_row + (start + k)[None, :] * a_k, mask=start + k[None, :] < depth, other=0.0)
        right = tl.load(b + (start + k)[:, None] * b_k + columns * b_column, mask=start + k[:, None] < depth, other=0.0)
        total = tl.dot(left, right, total, out_dtype=total.dtype)
    tl.store(c + rows * N + columns, total)


@triton.jit
def described_product(a, b, c, depth, SIDE: tl.constexpr, K: tl.constexpr):
    top = tl.program_id(0) * SIDE
    total = tl.zeros([SIDE, SIDE], tl.float32)
    for start in range(0, depth, K):
        total = tl.dot(a.load([top, start]), b.load([start, 0]), total)
    c.store([top, 0], total)


@triton.jit
def attend(q, k, v, out, length, SIDE: tl.constexpr):
    tile = tl.arange(0, SIDE)[:, None] * SIDE + tl.arange(0, SIDE)[None, :]
    queries = tl.load(q + tile)
    weighted = tl.zeros([SIDE, SIDE], tl.float32)
    norm = tl.zeros([SIDE], tl.float32)
    for start in range(0, length, SIDE):
        weights = tl.exp2(tl.dot(queries, tl.load(k + start * SIDE + tile).T))
        weighted = tl.dot(weights.to(tl.float16), tl.load(v + start * SIDE + tile), weighted)
        norm += tl.sum(weights, 1)
    tl.store(out + tile, weighted / norm[:, None])


def small_integers(shape, dtype, order="C"):
    """Exact in every type, as are the sums of their products."""
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(np.float32).astype(dtype, order=order)


def check_product(dtype, orders, m, n, k, result=np.float32, **options):
    depth = 4 * k + 16
    a, b = small_integers((m, depth), dtype, orders[0]), small_integers((depth, n), dtype, orders[1])
    c = np.zeros((m, n), result)
    strides = [stride // a.itemsize for stride in a.strides + b.strides]
    run(product, (1,), a, b, c, depth, *strides, m, n, k, **options)
    np.testing.assert_array_equal(c, a.astype(np.float64) @ b.astype(np.float64))


def check_described_product(k=64, **options):
    a, b = small_integers((100, 296), np.float16), small_integers((296, 56), np.float16)
    c = np.zeros((100, 56), np.float32)
    descriptors = Descriptor(a, [64, k]), Descriptor(b, [k, 64]), Descriptor(c, [64, 64])
    run(described_product, (2,), *descriptors, 296, 64, k, **options)
    np.testing.assert_array_equal(c, a.astype(np.float64) @ b.astype(np.float64))


def check_attention(**options):
    rng = np.random.default_rng(0)
    q, k, v = (rng.normal(0, 0.4, (rows, 64)).astype(np.float16) for rows in (64, 256, 256))
    out = np.zeros((64, 64), np.float32)
    run(attend, (1,), q, k, v, out, 256, 64, **options)
    weights = np.exp2(q.astype(np.float64) @ k.astype(np.float64).T)
    # Each weight is rounded to 11 bits, and the result is a weighted mean of v.
    np.testing.assert_allclose(out, weights @ v / weights.sum(1, keepdims=True), rtol=0, atol=2**-11 * abs(v).max())


def containing(text):
    def check(ptx):
        assert text in ptx
        return ptx

    return check


@pytest.mark.parametrize(
    ("dtype", "result", "orders", "m", "n", "k", "instruction"),
    [
        (ml_dtypes.bfloat16, np.float32, "CC", 64, 128, 64, "m64n128k16.f32.bf16.bf16"),
        (ml_dtypes.bfloat16, np.float32, "FF", 64, 32, 32, "m64n32k16.f32.bf16.bf16"),
        (np.float16, np.float32, "CC", 64, 32, 16, "m64n32k16.f32.f16.f16"),
        (np.float16, np.float16, "CC", 64, 16, 32, "m64n16k16.f16.f16.f16"),
        (np.float32, np.float32, "CF", 64, 32, 16, "m64n32k8.f32.tf32.tf32"),
        (ml_dtypes.float8_e4m3fn, np.float32, "CF", 64, 32, 64, "m64n32k32.f32.e4m3.e4m3"),
        (ml_dtypes.float8_e5m2, np.float32, "CF", 64, 32, 32, "m64n32k32.f32.e5m2.e5m2"),
        (np.int8, np.int32, "CF", 64, 32, 128, "m64n32k32.s32.s8.s8"),
        (ml_dtypes.bfloat16, np.float32, "CC", 32, 32, 32, "m16n8k16.row.col.f32.bf16"),
        (np.float16, np.float16, "FF", 32, 32, 32, "m16n8k16.row.col.f16.f16"),
        (np.float32, np.float32, "CC", 16, 32, 16, "m16n8k8.row.col.f32.tf32"),
        (np.int8, np.int32, "CF", 32, 32, 32, "m16n8k32.row.col.satfinite.s32.s8"),
    ],
)
def test_product(dtype, result, orders, m, n, k, instruction):
    check_product(dtype, orders, m, n, k, result, edit=containing(instruction))


@pytest.mark.parametrize("k", [16, 32, 64])
def test_descriptors_with_each_swizzle_and_ragged_edges(k):
    check_described_product(k, edit=containing("cp.async.bulk.tensor.2d.global"))


def test_chained_products():
    check_attention(edit=containing("}, {%r"))


def check_copied_product(**options):
    check_product(ml_dtypes.bfloat16, "CC", 64, 128, 64, **options)


@pytest.mark.parametrize(
    ("check", "pattern", "replacement", "code"),
    [
        (check_copied_product, r"(cp\.async\.wait_group\s+2;\s+)bar\.sync\s+0;", r"\1", "sim-in-flight"),
        (check_copied_product, r"cp\.async\.wait_group\s+\d;", "", "sim-in-flight"),
        (check_copied_product, r"cp\.async\.wait_group\s+2;", "cp.async.wait_group 4;", "sim-in-flight"),
        (check_copied_product, r"wait_group\.sync\.aligned 1;", "wait_group.sync.aligned 2;", "sim-in-flight"),
        (check_copied_product, r"wgmma\.wait_group\.sync\.aligned 0;", "", "sim-register-in-flight"),
        (check_copied_product, r"wgmma\.fence\.sync\.aligned;", "", "sim-missing-wgmma-fence"),
        (check_described_product, r"fence\.proxy\.async\S*;", "", "sim-missing-proxy-fence"),
        (check_described_product, r"mbarrier\.try_wait\S* complete.*;", "mov.pred complete, 1;", "sim-in-flight"),
        (check_described_product, r"cp\.async\.bulk\.wait_group\S*\s+0;", "", "sim-in-flight"),
        (check_described_product, r"(expect_tx.*), 16384;", r"\1, 16400;", "sim-deadlock"),
        (check_described_product, r"bar\.sync\s+0;", "", "sim-shared-race"),
        (check_attention, r"fence\.proxy\.async\S*;", "", "sim-missing-proxy-fence"),
    ],
)
def test_damaged_synchronisation_is_caught(check, pattern, replacement, code):
    def damage(ptx):
        damaged, count = re.subn(pattern, replacement, ptx)
        assert count > 0
        return damaged

    with pytest.raises(tilework.Error) as caught:
        check(edit=damage)
    assert caught.value.code == code, str(caught.value)
    assert caught.value.file == __file__
