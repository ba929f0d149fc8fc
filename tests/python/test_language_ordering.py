"""Sorting, gathering, slicing and counting."""

import numpy as np
import pytest
from language_support import assert_same, bf16, compute, e5m2, normal, whole_numbers
from numpy import float16, float32, float64, inf, int8, int32, int64, nan, uint32, uint64

pytestmark = pytest.mark.usefixtures("target")

X = np.random.default_rng(0).permutation(4 * 8 * 16).astype(int32).reshape(4, 8, 16) - 200

REARRANGEMENTS = {
    "tl.sort(x)": np.sort(X),
    "x.sort(1, descending=True)": np.sort(X, 1)[:, ::-1],
    "tl.sort(x.ravel())": np.sort(X.ravel()),
    "tl.sort(x[:, :, :11])": np.sort(X[..., :11]),
    "tl.sort(x[:, :, :1])": X[..., :1],
    "tl.topk(x, 4)": np.sort(X)[..., :-5:-1],
    "tl.topk(x, 1, 0)": X.max(0, keepdims=True),
    "tl.topk(x[:3, :, :13], 3, descending=False)": np.sort(X[:3, :, :13])[..., :3],
    "tl.bitonic_merge(tl.cat(tl.sort(x), tl.sort(-x, descending=True), dim=2))": np.sort(np.concatenate([X, -X], 2)),
    "tl.gather(x, x & 7, 1)": np.take_along_axis(X, X & 7, 1),
    "x.gather((x[:, :, :4] & 15).to(tl.int64), -1)": np.take_along_axis(X, X[..., :4] & 15, 2),
    "tl.gather(x[:2], x & 1, 0)": np.take_along_axis(X[:2], X & 1, 0),
    "tl.gather(x > 0, x & 3, 0)": np.take_along_axis(X > 0, X & 3, 0),
    "tl.gather(x.to(tl.int8), x & 3, 0)": np.take_along_axis(X.astype(int8), X & 3, 0),
    "tl.gather(x.to(tl.float64), x, 2)": np.take_along_axis(X, np.minimum(X.view(uint32), 15), 2).astype(float64),
    "tl.gather(tl.arange(0, 16) * 3, x.ravel() & 15, 0)": (X.ravel() & 15) * 3,
    "x[2]": X[2],
    "x[-1, 3, 5]": X[-1, 3, 5],
    "x[:, 4:8]": X[:, 4:8],
    "x[1, None, ::-1, 3:12:2]": X[1, None, ::-1, 3:12:2],
    "tl.cat(x, -x)": np.concatenate([X, -X]),
    "tl.cat(x[:, :3], x, dim=1)": np.concatenate([X[:, :3], X], 1),
    "x.unsqueeze(2).squeeze(-2)": X,
    "tl.histogram(x.ravel(), 64)": np.bincount(X[(X >= 0) & (X < 64)], minlength=64).astype(int32),
    "(x & 7).histogram(5, x > 0)": np.bincount((X & 7)[X > 0])[:5].astype(int32),
}


@pytest.mark.parametrize("expression", REARRANGEMENTS)
def test_rearrangement(expression):
    assert_same(compute(expression, X), REARRANGEMENTS[expression])


@pytest.mark.parametrize("dtype", [int8, uint32, int64, uint64, np.bool_])
def test_sorting_integers_keeps_their_sign(dtype):
    x = (whole_numbers(64, int64, 2**62) >> np.arange(64)).astype(dtype)
    assert_same(compute("tl.sort(x)", x), np.sort(x))


@pytest.mark.parametrize("dtype", [e5m2, float16, bf16, float32, float64])
def test_nan_sorts_last(dtype):
    x = np.concatenate([normal(26), [inf, -inf, nan, -nan, 0, 1]]).astype(dtype)
    assert_same(compute("tl.sort(x)", x), np.sort(x.astype(float64)).astype(dtype))


def test_a_long_row_sorts():
    x = normal(4096)
    assert_same(compute("tl.sort(x)", x, num_warps=8), np.sort(x))
