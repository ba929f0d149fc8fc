"""The functions that reductions, scans and `map_elementwise` apply may loop, assert and reach memory."""

import numpy as np
import pytest
from language_support import assert_same, compute, define, whole_numbers
from launch_support import fails
from numpy import int32

import tilework
import tilework.language as tl

pytestmark = pytest.mark.usefixtures("target")


@tilework.jit
def gcd(a, b):
    while b != 0:
        a, b = b, a % b
    return a


@tilework.jit
def compose(a, b, c, d):
    """Of `a * x + b` and then `c * x + d`, in a roundabout way."""
    for _ in range(c):
        d += b
    return tl.minimum(a * c, 1), d


@tilework.jit
def checked_add(a, b):
    if a > 0:
        tl.device_assert(b <= 100 - a, "too large")
    return a + b


@tilework.jit
def first(a, b):
    tl.device_assert(a < b)
    return a


HELPERS = {helper.__name__: helper for helper in (gcd, compose, checked_add, first)}


def function(expression):
    return define(f"@jit\ndef f(x):\n    return {expression}", **HELPERS)["f"]


@pytest.mark.parametrize("shape", [(4, 64), (5, 11), (1, 1)])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_combiner_that_loops(shape, axis):
    x = int32(6) * int32([1, 35, 70, 105, 385])[whole_numbers(shape, np.uint8)]
    total, running = compute(function(f"tl.reduce(x, {axis}, gcd), tl.associative_scan(x, {axis}, gcd)"), x)
    assert_same(total, np.gcd.reduce(x, axis), int32)
    assert_same(running, np.gcd.accumulate(x, axis), int32)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_keeps_its_order(reverse):
    """Each zero starts the sum afresh."""
    x, expected, total = whole_numbers(37, np.uint8).astype(int32), [], 0
    for value in x[::-1] if reverse else x:
        expected.append(total := total + value if value else 0)
    result = compute(function(f"tl.associative_scan((tl.minimum(x, 1), x), 0, compose, {reverse})[1]"), x)
    assert_same(result, expected[::-1] if reverse else expected, int32)


def test_only_real_pairs_are_checked():
    x = np.arange(11, dtype=int32)
    combine = function("tl.reduce(x, 0, first), tl.associative_scan(x, 0, first), tl.reduce(x, None, checked_add)")
    assert [result.tolist() for result in compute(combine, x, debug=True)] == [0, [0] * 11, 55]


@pytest.mark.targets("cpu", "interpreter")
@pytest.mark.parametrize("expression", ["tl.reduce(x, 0, checked_add)", "tl.associative_scan(x, 0, checked_add)"])
def test_a_combiner_that_asserts(target, expression):
    assert compute(function(expression), int32([-50, 0, 0, 130]), debug=True).max() == 80
    with fails("assertion-failed", "too large"):
        compute(function(expression), int32([50, 0, 51, 0]), debug=True)


def test_each_element_makes_its_own_trips():
    @tilework.jit
    def count(start, stop, step):
        trips, last = 0, 0
        for i in range(start, stop, step):
            trips, last = trips + 1, i
            if trips == 6:
                break
        return trips, last

    @tilework.jit
    def total(start, stop, step):
        result = 0
        for i in range(start, stop, step):
            result += i % 7
        return result

    top = 2**31 - 1
    ranges = [(0, 9, 2), (9, 0, -3), (5, 5, 1), (5, 2, 1), (top - 9, top, 4), (-top, top, top), (top, -top, -top - 1)]
    scope = define(
        "@jit\ndef f(x, y, z):\n return tl.map_elementwise(count, x, y, z) + (tl.map_elementwise(total, x, y, z),)",
        count=count,
        total=total,
    )
    trips, last, totals = compute(scope["f"], *int32([*ranges, (0, 50, 1)]).T)
    assert trips.tolist() == [*(len(range(*bounds)) for bounds in ranges), 6]
    assert last.tolist() == [*([0, *range(*bounds)][-1] for bounds in ranges), 5]
    assert totals.tolist()[:-1] == [np.fmod([*range(*bounds)], 7).sum() for bounds in ranges]


def test_a_mapped_function_follows_a_list_through_memory():
    @tilework.jit
    def follow(node, links, visits):
        length = 0
        while node >= 0:
            tl.atomic_add(visits + node, 1)
            node = tl.load(links + node)
            length += 1
        return length

    @tilework.jit
    def kernel(links, visits, lengths):
        at = tl.arange(0, 5)
        tl.store(lengths + at, tl.map_elementwise(follow, at, links, visits))

    visits, lengths = np.zeros((2, 5), int32)
    kernel[(1,)](int32([3, -1, 0, 1, -1]), visits, lengths)
    assert (lengths.tolist(), visits.tolist()) == ([3, 1, 4, 2, 1], [2, 4, 1, 3, 1])


def test_a_combiner_in_ptx():
    @tilework.jit
    def larger(a, b):
        return tl.inline_asm_elementwise("max.s32 $0, $1, $2;", "=r,r,r", [a, b], tl.int32, is_pure=True, pack=1)

    x = whole_numbers((3, 40), int32, limit=99)
    assert_same(compute(define("@jit\ndef f(x):\n return tl.reduce(x, 1, larger)", larger=larger)["f"], x), x.max(1))
