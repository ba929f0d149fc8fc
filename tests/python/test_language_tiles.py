"""Shapes, reductions, scans and the matrix product."""

import numpy as np
import pytest
from language_support import assert_same, bf16, compute, e4m3, e5m2, normal, whole_numbers
from numpy import float16, float32, float64, int8, int16, int32, int64, nan, uint8, uint32

import tilework
import tilework.language as tl

pytestmark = pytest.mark.usefixtures("target")

X = np.arange(4 * 8 * 16, dtype=int32).reshape(4, 8, 16)
ROW = np.arange(16, dtype=int32) * 1000

REARRANGEMENTS = {
    "tl.arange(8, 24)": np.arange(8, 24, dtype=int32),
    "x + y": X + ROW,
    "y[:, None] - y[None, :]": ROW[:, None] - ROW,
    "y[None, :, None, :]": ROW[None, :, None],
    "tl.expand_dims(y, (0, -1))": ROW[None, :, None],
    "y.broadcast_to(4, 16)": np.broadcast_to(ROW, (4, 16)),
    "tl.broadcast(y, x)[0]": np.broadcast_to(ROW, X.shape),
    "tl.zeros_like(x)": X * 0,
    "tl.reshape(x, (32, 16))": X.reshape(32, 16),
    "x.reshape(2, 256) + 1": X.reshape(2, 256) + 1,
    "tl.view(x, 16, 32)": X.reshape(16, 32),
    "x.ravel()": X.ravel(),
    "tl.sum(y, keep_dims=True).item()": ROW.sum(dtype=int32),
    "tl.trans(x)": X.swapaxes(1, 2),
    "x.reshape(32, 16).T": X.reshape(32, 16).T,
    "tl.trans(x, 1, 0, 2)": X.transpose(1, 0, 2),
    "x.permute((2, 0, 1))": X.transpose(2, 0, 1),
    "tl.join(x, y)": np.stack(np.broadcast_arrays(X, ROW), axis=-1),
    "tl.join(1, 2)": np.array([1, 2], int32),
    "tl.split(x.reshape(256, 2))[1]": X.ravel()[1::2],
    "tl.split(tl.arange(4, 6))[1]": int32(5),
    "tl.interleave(x, -x)": np.stack([X, -X], axis=-1).reshape(4, 8, 32),
    "tl.flip(x)": X[..., ::-1],
    "tl.flip(x, 0)": X[::-1],
    "x.to(tl.float16).flip(-2)": X[:, ::-1].astype(float16),
    "tl.flip(y % 3 == 0)": ROW[::-1] % 3 == 0,
    "tl.max_contiguous(tl.multiple_of(x, (1, 1, 16)), (1, 1, 16))": X,
    "tl.max_constancy(x // 4, [1, 1, 4])": X // 4,
}


@pytest.mark.parametrize("expression", REARRANGEMENTS)
def test_rearrangement(expression):
    assert_same(compute(expression, X, ROW), REARRANGEMENTS[expression])


def test_swizzle2d_walks_bands_column_by_column():
    rows, columns = compute("tl.swizzle2d(x // 4, x % 4, 4, 4, 3)", np.arange(16, dtype=int32))
    expected = [(row, column) for band in ([0, 1, 2], [3]) for column in range(4) for row in band]
    assert list(zip(rows, columns, strict=True)) == expected


@pytest.mark.parametrize("keep_dims", [False, True])
@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_reductions(axis, keep_dims):
    x = whole_numbers((4, 16, 32), int32, limit=50)
    references = {"sum": np.sum, "min": np.min, "max": np.max, "argmin": np.argmin, "argmax": np.argmax}
    references |= {"xor_sum": np.bitwise_xor.reduce, "reduce_or": np.bitwise_or.reduce}
    for name, reference in references.items():
        actual = compute(f"tl.{name}(x, {axis}, keep_dims={keep_dims})", x)
        assert_same(actual, reference(x, axis=axis, keepdims=keep_dims), int32)


@pytest.mark.parametrize(
    ("dtype", "total", "extreme", "indexed", "running", "product"),
    [
        (np.bool_, uint32, int32, np.bool_, uint32, np.bool_),
        (int8, int32, int32, int8, int32, int8),
        (uint8, uint32, int32, uint8, uint32, uint8),
        (int64, int64, int64, int64, int64, int64),
        (float16, float16, float32, float16, float16, float16),
        (bf16, bf16, float32, float32, float32, float32),
        (float64, float64, float64, float64, float64, float64),
    ],
)
def test_result_types(dtype, total, extreme, indexed, running, product):
    x = np.array([1, 2, 1, 3, 1, 1, 3, 1]).astype(dtype)
    wide = x.astype(int64)
    assert_same(compute("tl.sum(x)", x), wide.sum(), total)
    assert_same(compute("tl.max(x)", x), wide.max(), extreme)
    value, index = compute("tl.max(x, 0, return_indices=True)", x)
    assert_same(value, wide.max(), indexed)
    assert_same(index, wide.argmax(), int32)
    assert_same(compute("tl.cumsum(x)", x), wide.cumsum(), running)
    assert_same(compute("tl.cumprod(x)", x), wide.cumprod(), product)


def test_sum_converts_before_adding():
    assert_same(compute("tl.sum(x, dtype=tl.float32)", np.full(64, 2048, float16)), 131072, float32)
    assert_same(compute("tl.sum(x, dtype=tl.int16)", np.full(64, 1.5, float32)), 64, int16)


def test_extremes_skip_nan():
    x = normal(256)
    x[::3] = nan
    assert compute("x.max(), x.min(), x.argmax(0), x.argmin(0)", x) == (
        np.nanmax(x),
        np.nanmin(x),
        np.nanargmax(x),
        np.nanargmin(x),
    )


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("axis", [0, 1])
def test_cumsum(axis, reverse):
    x = whole_numbers((32, 64), float32)
    expected = np.flip(np.flip(x, axis).cumsum(axis), axis) if reverse else x.cumsum(axis)
    assert_same(compute(f"x.cumsum({axis}, {reverse})", x), expected)


def test_softmax():
    x = normal((16, 32))
    for expression, axis in [("tl.softmax(x)", 0), ("x.softmax(1, keep_dims=True)", 1)]:
        np.testing.assert_allclose(compute(expression, x), np.exp(x) / np.exp(x).sum(axis, keepdims=True), rtol=1e-5)


def test_a_combiner_may_branch_and_call():
    @tilework.jit
    def is_better(value, other):
        return tl.abs(value) > tl.abs(other)

    @tilework.jit
    def larger_magnitude(value, tag, other_value, other_tag):
        if is_better(value, other_value):
            return value, tag
        return other_value, other_tag

    @tilework.jit
    def f(x, tags):
        return tl.reduce((x, tags), 1, larger_magnitude)

    x, tags = normal((8, 64)), whole_numbers((8, 64), int8, limit=100)
    best = (np.arange(8), np.abs(x).argmax(1))
    for actual, source in zip(compute(f, x, tags), (x, tags), strict=True):
        assert_same(actual, source[best])


@pytest.mark.parametrize("shape", [(16, 16, 32), (64, 128, 64), (1, 4, 32), (8, 8, 4)], ids=str)
@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        (float16, float16, float32),
        (bf16, bf16, float32),
        (float32, float32, float32),
        (float64, float64, float64),
        (int8, int8, int32),
        (e4m3, e4m3, float32),
        (e4m3, e5m2, float32),
    ],
)
def test_dot(left, right, result, shape):
    m, n, k = shape
    x, y, z = whole_numbers((m, k), left), whole_numbers((k, n), right, seed=1), whole_numbers((m, n), result, 99) + 1
    assert_same(compute("tl.dot(x, y, z)", x, y, z), x.astype(float64) @ y.astype(float64) + z, result)


def test_dot_in_half_precision():
    x, y = whole_numbers((2, 32, 32), float16)
    expected = x.astype(float32) @ y + 1
    assert_same(compute("tl.dot(x, y, out_dtype=tl.float16) + 1", x, y), expected, float16)
    assert_same(compute("tl.dot(x, y, z)", x, y, np.ones((32, 32), float16)), expected, float16)


@pytest.mark.parametrize(
    ("option", "tolerance"),
    [("", 3e-2), ("allow_tf32=False", 1e-5), ("input_precision='ieee'", 1e-5), ("input_precision='tf32x3'", 5e-5)],
)
def test_dot_precision(option, tolerance):
    x, y = normal((2, 32, 32))
    np.testing.assert_allclose(compute(f"tl.dot(x, y, {option})", x, y), x.astype(float64) @ y, atol=tolerance, rtol=0)


@pytest.mark.parametrize("batch", [(1,), (4,), (2, 2)], ids=str)
def test_batched_dot(batch):
    x, y = whole_numbers((*batch, 16, 32), float16), whole_numbers((*batch, 32, 16), float16, seed=1)
    z = whole_numbers((*batch, 16, 16), float32, seed=2) + 9
    assert_same(compute("tl.dot(x, y, z)", x, y, z), x.astype(float32) @ y + z)


@pytest.mark.targets("cpu", "sm_90a", "gfx942", "cuda")
@pytest.mark.parametrize("length", [65536, 50_001, 4099])
def test_a_long_sum_keeps_its_small_terms(target, length):
    @tilework.jit
    def kernel(x, out, n):
        at = tl.arange(0, 65536)
        row = tl.load(x + at, at < n, other=5e-8)
        tl.store(out, tl.max(row))
        tl.store(out + 1, tl.sum(row))

    x, out = np.full(length, 5e-8, np.float32), np.zeros(2, np.float32)
    x[0] = 1
    kernel[(1,)](x, out, length, num_warps=32)
    np.testing.assert_allclose(out, [1, 1 + 65535 * 5e-8], rtol=1e-5)
