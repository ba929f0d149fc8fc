"""The checker reports nothing on correct kernels that come close to a mistake, and they give their usual results."""

import copy

import numpy as np
import pytest
from check_support import findings_of, floats, ints, kernel_of, zeros

import tilework


def case(name, body, grid=5, **arguments):
    return pytest.param(body, grid, arguments, id=name)


COPY = """
r, c = tl.arange(0, 4)[:, None], i[None, :]
inside = (r < 3) & (c < 5)
tl.store(out + r * out_r + c * out_c, tl.load(x + r * x_r + c * x_c, inside), inside)
"""


def copying(name, x, out):
    strides = dict(zip(["x_r", "x_c", "out_r", "out_c"], np.array(x.strides + out.strides) // 4, strict=True))
    return pytest.param(COPY, 1, {"x": x, "out": out, **strides}, id=name)


# fmt: off
CORRECT = [
    case("in place", "tl.store(x + at, tl.load(x + at, at < n) * 2, at < n)", x=floats(37), n=37),
    case("where over masked-off values", """
        v = tl.load(x + at, at < n)
        tl.store(out + pid, tl.sum(tl.where(at < n, tl.exp(-v) / v, 0)))""", x=floats(37), out=zeros(5), n=37),
    case("multiplying by the mask", """
        tl.store(out + pid, tl.sum(tl.load(x + at, at < n) * (at < n)))""", x=floats(37), out=zeros(5), n=37),
    case("flip", """
        tl.store(out + i - 3, tl.flip(tl.load(x + i, i < 5)), i >= 3)""", 1, x=floats(5), out=zeros(5)),
    case("masked-off rows that are flipped and sorted", """
        square, inside = i[:, None] * 8 + i[None, :], i[:, None] < 5
        v = tl.load(x + square, inside)
        tl.store(out + square, tl.flip(v, 1) + tl.sort(v, 1) + tl.sort(v.T, 0).T + tl.topk(v, 1) + tl.bitonic_merge(v),
                 inside)""", 1, x=floats(5, 8), out=zeros(5, 8)),
    case("packed inline PTX", """
        v = tl.load(x + i, i < 5).to(tl.float16)
        tl.store(out + i, tl.inline_asm_elementwise("add.f16x2 $0, $1, $1;", "=r,r", [v], v.dtype, True, 2), i < 5)""",
        1, x=floats(5), out=zeros(5)),
    case("narrow offsets that fit, are unsigned, or were packed", """
        packed = tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [(-i).to(tl.int8)], tl.int8, True, 4)
        v = tl.load(x + 128 + (i * -18).to(tl.int8)) + tl.load(x + (i * 99).to(tl.uint8)) + tl.load(x + 8 + packed)
        tl.store(out + i, v)""", 1, x=floats(256), out=zeros(8)),
    case("forward scan", "tl.store(x + at, tl.cumsum(tl.load(x + at, at < n)), at < n)", x=floats(37), n=37),
    case("masked-off rows of a reduction", """
        rows = tl.load(x + i[:, None] * 8 + i[None, :], i[:, None] < 5)
        tl.store(out + i, tl.argmax(rows.T, 0), i < 5)""", 1, x=floats(5, 8), out=zeros(5)),
    case("masked-off rows of a product, and a depth that one side zeroes", """
        k = tl.arange(0, 16)
        square, inside = k[:, None] * 13 + k[None, :], (k[:, None] < 13) & (k[None, :] < 13)
        tl.store(out + square, tl.dot(tl.load(x + square, inside), tl.load(x + square, inside, 0)), inside)""",
        1, x=floats(13, 13), out=zeros(13, 13)),
    case("masked-off index behind the same mask", """
        index = tl.load(indices + at, at < 3)
        assert (index < 3) | (at >= 3)
        tl.assume(index + at > 0)
        tl.store(out + at, tl.load(x + index, (at < 3) & (index >= 0), 0), at < 40)""",
        indices=ints(2, 1, 0), x=floats(3), out=zeros(40)),
    case("odd sizes", """
        k = tl.arange(0, 5)
        v = tl.load(x + k[:, None] * 5 + k[None, :], k[:, None] < n)
        tl.store(out + k, tl.sum(tl.dot(v, v), 0) + tl.max(v) + tl.cumsum(tl.sum(v, 1), reverse=True))""",
        1, x=floats(5, 5), out=zeros(5), n=5),
    case("block pointer", """
        block = tl.make_block_ptr(x, (n,), (1,), (pid * 8,), (8,), (0,))
        tl.store(out + pid, tl.sum(tl.load(block, boundary_check=(0,))))""", x=floats(37), out=zeros(5), n=37),
    case("guarded division", """
        d = tl.load(x + at, at < 3, 0)
        tl.store(out + at, tl.where(d != 0, 12 // d, -1) + tl.load(x + 2 % d, d != 0, 0))""",
        x=ints(1, 0, 3), out=zeros(40)),
    case("hash that wraps", """
        hashed = (at + n) * 1640531527
        tl.store(out + at, tl.load(x + (hashed & 7)) + tl.load(x + (hashed >> 29) + 4) + hashed, hashed != 5)
        tl.store(out + 40 + at, tl.load(x + hashed.to(tl.uint32) % 8) + tl.rand(n, at))""",
        x=floats(8), out=zeros(80), n=77),
    case("sum that wraps and comes back", "tl.store(out + (at + n - n), 1)", out=zeros(40), n=2**31 - 1),
    case("unsigned byte as an index", """
        tl.store(out + (tl.load(x + pid) + 100), 1)""", x=np.arange(50, 55, dtype=np.uint8), out=zeros(256)),
    case("true hints", """
        p = tl.max_contiguous(tl.multiple_of(x + at, 16), 8)
        rows = tl.multiple_of(x + tl.arange(0, 2)[:, None] * 8 + i[None, :], [16, 16])
        tl.assume(n > 0)
        group = tl.max_constancy(at // 4, 4) + tl.multiple_of(n, 8)
        tl.store(out + at, tl.load(p) + tl.sum(tl.load(rows), 0) + tl.load(x + group))""",
        x=floats(40), out=zeros(40), n=16),
    case("hint that fails only where the result is masked off", """
        row = tl.max_contiguous(tl.multiple_of(tl.where(at < n, at, 0), 8), 8)
        tl.store(out + at, tl.load(x + row), at < n)""", x=floats(37), out=zeros(37), n=37),
    case("all store one value", "tl.store(out + i, i + 1)\ntl.store(out + 8 + at, tl.load(out + i))", out=zeros(48)),
    case("clamped scatter", "tl.store(out + tl.minimum(at, 20), tl.minimum(at, 20) + 1)", out=zeros(21)),
    case("neighbouring bytes", "tl.store(out + i * 5 + pid, pid + 1)", out=zeros(40, dtype=np.int8)),
    case("atomics", """
        tl.atomic_add(out + at % 3, 1, sem="relaxed")
        tl.atomic_max(out + 3, at.to(tl.float32).sum())
        tl.atomic_max(halves, pid.to(tl.float16))""", out=zeros(4), halves=zeros(1, dtype=np.float16)),
    case("lock", """
        while tl.atomic_cas(lock + pid % 2, 0, 1) == 1:
            pass
        tl.store(total + pid % 2 * 8 + i, tl.load(total + pid % 2 * 8 + i) + at)
        tl.atomic_xchg(lock + pid % 2, 0)""", lock=ints(0, 0), total=zeros(16)),
    case("last program sums, and resets the counter", """
        tl.store(parts + pid, pid + 1)
        if tl.atomic_add(count, 1) == tl.num_programs(0) - 1:
            tl.store(out, tl.sum(tl.load(parts + i, i < 5, 0)))
            tl.store(count, 0)""", parts=zeros(5), count=ints(0), out=zeros(1)),
    case("relaxed ticket, and a reset", """
        if tl.atomic_add(count, 1, sem="relaxed") == 4:
            tl.store(count, 0)""", count=ints(0)),
    case("barrier across the grid", """
        tl.store(parts + pid, pid + 1)
        tl.atomic_add(count, 1, sem="release")
        while tl.atomic_add(count, 0, sem="acquire") < 5:
            pass
        tl.store(out + pid, tl.load(parts + 4 - pid))""", parts=zeros(5), count=ints(0), out=zeros(5)),
    case("chain in which order passes through others", """
        if pid < 4:
            while tl.load(flags + pid + 1, volatile=True) == 0:
                pass
        tl.store(out + pid, tl.sum(tl.load(out + i, (i > pid) & (i < 5), 0)) + 1)
        tl.atomic_xchg(flags + pid, 1)""", flags=ints(0, 0, 0, 0, 0), out=zeros(5)),
    case("NaN that is discarded, and NaN that is meant", """
        v = tl.load(x + at, at < n, 0)
        tl.store(out + at, tl.where(at < n, v / v, float("nan")))
        tl.store(out + 40 + pid, tl.max(v / v))""", x=floats(37), out=zeros(45), n=37),
    case("neighbours of a view that are read and discarded", """
        tl.store(out + at, tl.where(i < 5, tl.load(x + at), 0))""", x=floats(5, 8)[:, :5], out=zeros(40)),
    copying("slices", floats(9, 9)[2:5, 3:8], zeros(7, 12)[1:4, 2:12:2]),
    copying("transposed and reversed", floats(6, 4)[1:, 1:].T, zeros(4, 6)[2::-1, :0:-1]),
    copying("broadcast", np.broadcast_to(floats(9)[2:7], (3, 5)), zeros(3, 5)),
    copying("sliding windows", np.lib.stride_tricks.sliding_window_view(floats(20)[:14:2], 5), zeros(3, 5)),
]
# fmt: on


@pytest.mark.parametrize(("body", "grid", "arguments"), CORRECT)
def test_a_correct_kernel_has_no_finding(body, grid, arguments):
    arrays = [value for value in arguments.values() if isinstance(value, np.ndarray) and value.flags.writeable]
    before = copy.deepcopy(arrays)
    with tilework.use_target("interpreter"):
        kernel_of(body, **arguments)[grid](**arguments)
    expected = copy.deepcopy(arrays)
    for array, values in zip(arrays, before, strict=True):
        array[...] = values
    assert findings_of(body, grid, nan=True, **arguments) == []
    np.testing.assert_equal(arrays, expected)


def test_pointers_from_a_table_may_reach_arrays_that_are_no_arguments():
    rows = [zeros(8), zeros(8)]
    table = np.array([row.ctypes.data for row in rows])
    assert findings_of("tl.store(tl.load(table + pid).to(tl.pointer_type(tl.float32)) + i, at)", table=table) == []
    assert np.concatenate(rows).tolist() == list(range(16))


def test_offsets_into_a_huge_array_do_not_overflow():
    huge = zeros(2**31 + 64, dtype=np.int8)
    assert findings_of("tl.store(x + pid * 2 * stride + i, 1)", x=huge, stride=2**30) == []
    assert huge[2**31 + 7] == 1
