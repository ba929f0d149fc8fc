"""`break`, `continue` and `return` in loops. Each function runs as a kernel and as plain Python."""

import inspect

import numpy as np
import pytest
from language_support import assert_same, compute, define

import tilework
import tilework.language as tl

pytestmark = pytest.mark.usefixtures("target")


def breaks(n):
    total = 0
    for i in range(10):
        total += i
        if total > 3 * n:
            total += 100
            break
        total += 1
    return total


def continues(n):
    total = 0
    for i in range(9, 0, -1):
        if i % 3 == n % 3:
            total += 1000
            continue
        elif i > n:
            step = i
        else:
            step = 2
        total += step
    return total


def returns(n):
    for i in range(5):
        for j in range(4):
            if i * j == n:
                return 10 * i + j
    return -1


def all_three(n):
    total = 0
    for i in range(8):
        if i < n:
            if i % 2 == 1:
                continue
            total += 10
        elif i == 6:
            break
        elif total == 20:
            return i
        total += 1
    return total + 500


def otherwise(n):
    total = 0
    for i in range(4):
        for j in range(3):
            if i + j == n:
                break
            if n == 8:
                return j
            total += 1
        else:
            total += 100
            if total > 300:
                break
            continue
        total += 10
    else:
        total = -total
    return total


def forever(n):
    steps = 0
    while True:
        if n <= 1:
            break
        steps += 1
        if n % 2 == 0:
            n //= 2
            continue
        n = 3 * n + 1
    return steps


def unconditional(n):
    for i in range(n):
        n += i + 5
        break
    while n > 8:
        return n * 2
    return n


@tilework.jit
def each(out, function: tl.constexpr):
    tl.store(out + tl.program_id(0), function(tl.program_id(0)))


@pytest.mark.parametrize("loop", ["range", "tl.static_range"])
@pytest.mark.parametrize("function", [breaks, continues, returns, all_three, otherwise, forever, unconditional])
def test_like_python(function, loop):
    source = inspect.getsource(function).replace("range(n)", "tl.range(n)").replace(" range(", f" {loop}(")
    out = np.zeros(13, np.int32)
    each[(13,)](out, define(f"@jit\n{source}")[function.__name__])
    assert out.tolist() == [function(n) for n in range(13)]


def test_an_unrolled_loop_keeps_its_counter_and_folds_constant_jumps():
    scope = define("""
        @jit
        def f(x):
            for i in tl.static_range(8):
                if i == 1:
                    continue
                if i == 3:
                    break
            for j in tl.static_range(8):
                if j == x:
                    break
            return tl.arange(0, i), j
    """)
    line, stopped = compute(scope["f"], np.int32(5))
    assert (line.tolist(), stopped) == ([0, 1, 2], 5)


def test_tiles_leave_a_loop():
    scope = define("""
        @jit
        def f(x):
            for i in range(2**31 - 10, 2**31 - 1, 4):
                y = x + 1
                if tl.max(y) < 0:
                    continue
                y = y.to(tl.float32)
                if tl.sum(y) > 2200:
                    return y
                x += 1
            return x * 0.0
    """)
    assert_same(compute(scope["f"], np.arange(64, dtype=np.int32)), np.arange(3, 67), np.float32)
    assert_same(compute(scope["f"], np.zeros(64, np.int32)), np.zeros(64), np.float32)
