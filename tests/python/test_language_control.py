"""Branches, loops, returns and calls.

Most tests run a function both as a kernel and as plain Python, over inputs that take each of its paths.
"""

import numpy as np
import pytest
from language_support import assert_same, compute, define

import tilework
import tilework.language as tl

pytestmark = pytest.mark.usefixtures("target")


def branches(n):
    total = 1
    if n > 5:
        total += 10
        both = n
    elif n:
        both = 2 * n
        if n == 3:
            total = 7
    else:
        both = -1
    return total * 100 + both


def conditional_expressions(n):
    low, high = (n, 9) if n < 4 else (0, n)
    return low * 10 + high + (100 if n == 2 else 200 if n == 5 else n)


def early_returns(n):
    if n == 0:
        return 50
    step = n + 1
    if n < 6:
        if n < 3:
            if n == 1:
                return step
            step += 10
        else:
            extra = step * 2
            if n == 4:
                return extra
            step = extra + 1
        step *= 3
    if n != 7:
        late = step + 1000
    else:
        return -step
    return late


def returns_in_both_branches(n):
    if n > 3:
        return n * 2
    else:
        return 0


def return_from_an_unrolled_loop(n):
    seen = 0
    for limit in (2, 4, 7):
        if n < limit:
            return limit * 100 + seen
        seen += limit
    return seen


def counted_loops(n):
    total = 0
    for i in range(n):
        for j in range(i, -2, -2):
            total = total * 3 % 1000 + (j + 2)
    for i in range(9, n):
        total += i
    for i in range(20, 0, -1 - n):
        total += i
    return total


def bounds_are_read_once(n):
    trips = 0
    for i in range(n):
        n += 1
        i += 5
        trips += 1
    return trips * 100 + n


def carried_values_swap(n):
    a, b = 0, 1
    pair = (n, 1)
    for _ in range(n):
        a, b = b, a + b
        pair = (pair[1], pair[0] + 1)
    return a * 1000 + pair[0] * 10 + pair[1]


def while_loops(n):
    steps = 0
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        inner = n
        while inner > 20:
            inner -= 20
            steps += 100
        steps += 1
    else:
        steps += 1
    return steps


def inner_loop_reuses_a_name(n):
    total = 0
    k = n
    for _ in range(k):
        for k in range(3):
            total += k
    return total


def unpacking(n):
    (a, b), *rest = (n, n + 1), 2, 3, n
    rest[1] = a = a * b
    for first, *others in ((n, 1, 2), (5,)):
        a += first + len(others)
    return a + rest[0] * rest[1] + rest[-1] + len(rest)


@pytest.mark.parametrize(
    "function",
    [
        branches,
        conditional_expressions,
        early_returns,
        returns_in_both_branches,
        return_from_an_unrolled_loop,
        counted_loops,
        bounds_are_read_once,
        carried_values_swap,
        while_loops,
        inner_loop_reuses_a_name,
        unpacking,
    ],
)
def test_agrees_with_python(function):
    @tilework.jit
    def kernel(out, helper: tl.constexpr):
        tl.store(out + tl.program_id(0), helper(tl.program_id(0)))

    out = np.zeros(12, np.int32)
    kernel[(12,)](out, tilework.jit(function))
    assert out.tolist() == [function(n) for n in range(12)]


def test_unpacking_drops_surplus_values_as_triton_does():
    @tilework.jit
    def kernel(out):
        column, row = tl.program_id(0), tl.program_id(1), tl.program_id(2)
        tl.store(out + 3 * row + column, 10 * row + column)

    out = np.zeros((2, 3), np.int32)
    kernel[(3, 2)](out)
    assert out.tolist() == [[0, 1, 2], [10, 11, 12]]


def test_a_kernel_returns_early():
    @tilework.jit
    def kernel(out, SKIP_LAST: tl.constexpr):
        row = tl.program_id(0)
        if row == 0:
            return
        tl.store(out + row * 4, 1)
        if row > 1:
            tl.store(out + row * 4 + 1, 2)
            if row == 2:
                return
            tl.store(out + row * 4 + 2, 3)
        if SKIP_LAST:
            return
        tl.store(out + row * 4 + 3, 4)

    for skip, last in [(False, 4), (True, 0)]:
        out = np.zeros((4, 4), np.int32)
        kernel[(4,)](out, skip)
        assert out.tolist() == [[0, 0, 0, 0], [1, 0, 0, last], [1, 2, 0, 0], [1, 2, 3, last]]


def test_tiles_and_pointers_pass_through_branches_and_returns():
    @tilework.jit
    def pick(first, second, which):
        if which == 0:
            return first + tl.arange(0, 64), 1.0
        return second + 63 - tl.arange(0, 64), 2.0

    @tilework.jit
    def kernel(first, second, out):
        which = tl.program_id(0)
        pointers, scale = pick(first, second, which)
        tile = tl.load(pointers) * scale
        if which == 2:
            tile -= tl.max(tile)
        tl.store(out + which * 64 + tl.arange(0, 64), tile)

    first, second = np.arange(128, dtype=np.float32).reshape(2, 64)
    out = np.zeros((3, 64), np.float32)
    kernel[(3,)](first, second, out)
    assert_same(out, [first, second[::-1] * 2, second[::-1] * 2 - 254])


def test_an_untaken_side_is_not_run():
    @tilework.jit
    def kernel(counter, out):
        tl.store(out + tl.program_id(0), tl.atomic_add(counter, 1) if tl.program_id(0) == 1 else -1)

    counter, out = np.array([5], np.int32), np.zeros(3, np.int32)
    kernel[(3,)](counter, out)
    assert (counter.tolist(), out.tolist()) == ([6], [-1, 5, -1])


def test_an_untaken_constant_branch_may_hold_anything():
    scope = define("""
        @jit
        def f(x, FAST=True):
            if FAST: kept = x + 1;
            else:
                import os
                with open("a") as file, undefined:
                    del x
                try:
                    table = {key: lambda a, b=1: a for key in [1j, ...]}
                except (KeyError, OSError) as error:
                    raise ValueError(f"{x!r:>{4}} {{}}") from error
                else:
                    print(*x, **table)
                match x:
                    case [1, 2]: pass
                @decorator
                def inner(): yield (y := 1)
                while True:
                    break
            return kept
    """)
    assert compute(scope["f"], np.int32(1)) == 2


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.uint32, np.int64])
def test_the_counter_has_the_bounds_type(dtype):
    @tilework.jit
    def f(start, stop, step):
        total = tl.zeros((), tl.int64)
        for i in range(start, stop, step):
            tl.static_assert(i.dtype == start.dtype)
            total += i.to(tl.int64) - start
        return total

    top = np.iinfo(dtype).max
    assert compute(f, dtype(top - 10), dtype(top), dtype(4)) == 0 + 4 + 8


def test_static_range_gives_constants_and_keeps_its_names():
    @tilework.jit
    def f(x):
        for power in tl.static_range(3, 0, -1):
            size: tl.constexpr = 1 << power
            x += tl.sum(tl.arange(0, size))
        return x, tl.arange(0, size * power)

    total, last = compute(f, np.int32(0))
    assert (total, last.tolist()) == (28 + 6 + 1, [0, 1])


def test_a_literal_argument_may_change_in_a_loop():
    @tilework.jit
    def accumulate(total, n):
        while total < 100:
            total += n
        return total

    @tilework.jit
    def f(n):
        return accumulate(0, n)

    assert compute(f, np.int32(7)) == 105


def test_calls_bind_as_in_python():
    @tilework.jit
    def digits(a, b=2, *rest, c=3):
        total = a * 10 + b
        for digit in rest:
            total = total * 10 + digit
        return total * 10 + c

    @tilework.jit
    def power(x, N: tl.constexpr):
        return x if N == 1 else x * power(x, N - 1)

    @tilework.jit
    def f(x):
        return digits(x), digits(c=x, a=4), digits(x, *(5, 6), 7), power(x + 1, 10)

    assert compute(f, np.int32(1)) == (123, 421, 15673, 1024)


@pytest.mark.targets("interpreter", "cpu", "sm_90a", "gfx942")
def test_assertions_exist_only_in_debug_mode():
    @tilework.jit
    def f(x):
        assert tl.sum(x) > 0, "the sum is not positive"
        tl.device_assert(x < 5, "an element is too large", mask=x != 7)
        tl.assume(x.numel > 0)
        return x

    assert compute(f, np.array([-9, 6])).tolist() == [-9, 6]
    assert compute(f, np.array([1, 7]), debug=True).tolist() == [1, 7]
    with pytest.raises(tilework.KernelError, match="the sum is not positive"):
        compute(f, np.array([-9, 1]), debug=True)
    with pytest.raises(tilework.KernelError, match="an element is too large"):
        compute(f, np.array([1, 6]), debug=True)


def test_pythons_range_ignores_the_hints_of_tritons():
    @tilework.jit
    def f(n):
        total = 0
        for i in range(n, num_stages=2, warp_specialize=True):
            total += i
        return total

    assert compute(f, np.int32(5)) == 10
