"""Tiles whose extents are no powers of two."""

import numpy as np
import pytest
from language_support import assert_same, compute, define, whole_numbers
from launch_support import fails
from numpy import float16, float32, int32

import tilework
import tilework.language as tl

pytestmark = pytest.mark.usefixtures("target")

# Nothing here is zero, so padding that leaks shows in every result.
X = whole_numbers((3, 6, 10), int32) - 5
F = X.astype(float32)

CASES = {
    "x + tl.arange(5, 15)": X + np.arange(5, 15, dtype=int32),
    "tl.sum(x + 1, 1)": (X + 1).sum(1, dtype=int32),
    "tl.sum(y + 1)": (F + 1).sum(),
    "tl.max(x, 2)": X.max(2),
    "tl.max(y, 0)": F.max(0),
    "tl.min(-y, 1)": (-F).min(1),
    "tl.min((-x).to(tl.uint32), 2)": (-X).min(2).astype(np.uint32),
    "tl.argmax(y, 2)": F.argmax(2).astype(int32),
    "tl.argmin(-x, None)": int32((-X).argmin()),
    "tl.cumsum(x + 1, 1)": (X + 1).cumsum(1, dtype=int32),
    "tl.cumsum(y + 1, 2, reverse=True)": (F + 1)[..., ::-1].cumsum(2)[..., ::-1],
    "tl.cumprod(x, 0, reverse=True)": X[::-1].cumprod(0, dtype=int32)[::-1],
    "x.permute(2, 0, 1)": X.transpose(2, 0, 1),
    "x.reshape(9, 20)": X.reshape(9, 20),
    "x.reshape(3, 3, 2, 10)": X.reshape(3, 3, 2, 10),
    "tl.split(x.reshape(18, 5, 2))[1]": X.reshape(18, 10)[:, 1::2],
    "tl.interleave(x, -x)": np.stack([X, -X], -1).reshape(3, 6, 20),
    "x[..., -2]": X[..., -2],
    "x[1, None, ..., 1:]": X[1, None, ..., 1:],
    "x[..., None]": X[..., None],
    "tl.max(x)[:, None]": X.max()[None],
    "tl.max(x)[None, :]": X.max()[None],
    "tl.flip(x, 1)": X[:, ::-1],
    "tl.dot(y[0] + 1, (y[1] + 1).T)": (F[0] + 1) @ (F[1] + 1).T,
    "tl.dot(y, y.trans())": F @ F.swapaxes(1, 2),
}


@pytest.mark.parametrize("expression", CASES)
def test_operation(expression):
    assert_same(compute(expression, X, F), CASES[expression])


def test_a_combiner_sees_only_real_elements_in_their_order():
    scope = define("""
        @jit
        def compose(a, b, c, d):
            return a * c, b * c + d
        @jit
        def recur(x):
            return tl.associative_scan((tl.full(x.shape, 2, tl.int32), x), 0, compose, reverse=True)[1]
    """)
    x = np.arange(1, 12, dtype=int32)
    assert_same(compute(scope["recur"], x), [(x[i:] << np.arange(11 - i)).sum() for i in range(11)], int32)


@tilework.jit
def multiply(a, b, c, depth, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    m, n, k = tl.program_id(0) * M + tl.arange(0, M), tl.arange(0, N), tl.arange(0, K)
    total = tl.zeros((M, N), tl.float32)
    for done in range(0, depth, K):
        total += tl.dot(tl.load(a + m[:, None] * depth + done + k), tl.load(b + (done + k[:, None]) * N + n))
    tl.store(c + m[:, None] * N + n, total)


def test_a_loop_of_products():
    a, b = whole_numbers((96, 72), float16), whole_numbers((72, 80), float16, seed=1)
    c = np.zeros((96, 80), float32)
    multiply[(2,)](a, b, c, 72, 48, 80, 24)
    assert_same(c, a.astype(float32) @ b)


@tilework.jit(debug=True)
def count(out, limit):
    at = tl.arange(0, 5)
    assert at < limit
    tl.atomic_add(out + at, 1)


def test_padding_has_no_effects():
    out = np.zeros(8, int32)
    count[(1,)](out, 5)
    assert out.tolist() == [1] * 5 + [0] * 3


@pytest.mark.targets("cpu", "interpreter")
def test_an_assertion_sees_the_last_element(target):
    with fails("assertion-failed"):
        count[(1,)](np.zeros(8, int32), 4)


@pytest.mark.parametrize("other", [0, 0.0, None])
def test_operands_of_an_odd_depth_go_straight_from_memory_to_the_tensor_cores(other):
    @tilework.jit
    def product(a, b, c, n, OTHER: tl.constexpr):
        i = tl.arange(0, 64)
        at = i[:, None] * 80 + tl.arange(0, 80)
        left, right = tl.load(a + at, i[:, None] < n, OTHER), tl.load(b + at, i[:, None] < n, OTHER)
        tl.store(c + i[:, None] * 64 + i, tl.dot(left, right.T))

    a, c = np.ones((64, 80), np.float16), np.zeros((64, 64), np.float32)
    with tilework.use_target("sm_90a"):
        ptx = product[(1,)](a, a, c, 64, other).asm["ptx"]
    assert (c == 80).all() and "wgmma" in ptx and "ldmatrix" not in ptx and "ld.shared" not in ptx
