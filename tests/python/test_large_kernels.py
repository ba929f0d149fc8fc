"""Long unrolled kernels are right, although their code is cut up so that it compiles in linear time."""

import re

import numpy as np
import pytest
from language_support import whole_numbers

import tilework
import tilework.language as tl


@tilework.jit
def running_totals(x, out, n, rows, TRIPS: tl.constexpr):
    at = tl.arange(0, 64)
    for _ in range(rows):
        source, target = x + at, out + at
        total, count = tl.zeros([64], tl.int32), 0
        for _ in tl.static_range(TRIPS):
            row = tl.load(source, at < n)
            tl.device_assert(row < 100, "too large")
            if tl.sum(row) > 0:
                total, count = total + row, count + 1
            tl.store(target, tl.load(target, at < n) + total + count, at < n)
            source += n
            target += n


@pytest.mark.targets("cpu", "sm_90a", "gfx942", "cuda")
def test_values_and_assertions_cross_the_cuts(target):
    x = whole_numbers((24, 50), np.int32)
    out = np.zeros_like(x)
    compiled = running_totals[(1,)](x, out, 50, 2, len(x), debug=True)
    counted = x.sum(1, keepdims=True) > 0
    np.testing.assert_array_equal(out, 2 * np.cumsum((x + 1) * counted, 0))
    if target == "cpu":
        assert len(re.findall(r"define internal .* @tilework_program\.", compiled.asm["llvm"])) > 3
    if target != "cuda":
        x[-2, 3] = 100
        with pytest.raises(tilework.Error, match="too large"):
            running_totals[(1,)](x, out, 50, 2, len(x), debug=True)


@pytest.mark.targets("cpu", "sm_90a", "gfx942", "cuda")
def test_one_long_chain_of_vectors(target):
    @tilework.jit
    def kernel(x, out):
        at = tl.arange(0, 64)
        first = value = tl.load(x + at)
        for i in tl.static_range(1500):
            value = tl.where(first > i % 5, value * 3 + i, value ^ first)
        tl.store(out + at, value)

    x = expected = whole_numbers(64, np.int32)
    out = np.zeros_like(x)
    kernel[(1,)](x, out)
    for i in range(1500):
        expected = np.where(x > i % 5, expected * 3 + i, expected ^ x)
    np.testing.assert_array_equal(out, expected)


def test_the_code_for_a_moving_pointer_grows_linearly():
    sizes = [
        len(running_totals.warmup(tl.int32, tl.int32, 50, 2, trips, target="cpu").asm["llvm"]) for trips in (4, 16)
    ]
    assert sizes[1] < 4.4 * sizes[0]


def test_many_products_in_a_row(target):
    @tilework.jit
    def kernel(x, out):
        at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)
        total = tl.zeros([64, 64], tl.float32)
        for i in tl.static_range(20):
            total = tl.dot(tl.load(x + at).to(tl.float16), tl.load(x + i * 4096 + at).to(tl.float16), total)
        tl.store(out + at, total)

    x, out = whole_numbers((20, 64, 64), np.float32), np.zeros((64, 64), np.float32)
    compiled = kernel[(1,)](x, out)
    np.testing.assert_array_equal(out, x[0] @ x.sum(0))
    assert compiled.assembler_warnings == []
