"""Work is counted from the IR and the launch."""

import numpy as np
import pytest
from measuring_support import add, line_of, matmul, work_of

import tilework
import tilework.language as tl


def untouched(*shape, dtype=np.float32):
    """Counting reads no data, so these may be large."""
    return np.empty(shape, dtype)


@pytest.mark.parametrize("n", [1000, (1 << 26) + 16])
def test_masked_elements_move_no_bytes(target, n):
    x, y, out = untouched(3, n)
    work = work_of(lambda: add[(tilework.cdiv(n, 256),)](x, y, out, n))
    assert work.least_bytes == pytest.approx(12 * n, 1e-4) == work.bytes_requested
    assert work.operations == tilework.cdiv(n, 256) * 256
    assert (list(work.reads), list(work.writes)) == ([0, 1], [2])


@pytest.mark.parametrize(("M", "N", "K"), [(4096, 4096, 4096), (100, 200, 128), (5000, 3000, 1024)])
def test_rereads_are_told_from_the_least_traffic(M, N, K):
    a, b, c = untouched(M, K, dtype=np.float16), untouched(K, N, dtype=np.float16), untouched(M, N)
    rows, columns = tilework.cdiv(M, 64), tilework.cdiv(N, 64)
    work = work_of(lambda: matmul[rows, columns](a, b, c, M, N, K))
    assert work.products == {"f16": 2 * rows * 64 * columns * 64 * K}
    assert work.least_bytes == pytest.approx(a.nbytes + b.nbytes + c.nbytes, 0.02)
    assert work.bytes_requested == pytest.approx(columns * a.nbytes + rows * b.nbytes + c.nbytes, 0.02)
    assert work.lines[matmul.fn.__code__.co_filename, line_of("product", matmul), "operations"] == work.operations


def test_programs_of_different_lengths_are_summed():
    @tilework.jit
    def triangle(x, out):
        total = tl.zeros((128,), tl.float32)
        for i in range(tl.program_id(0) + 1):
            if i % 2 == 0:
                total = tl.fma(total, total, tl.load(x + i * 128 + tl.arange(0, 128)))
        tl.store(out + tl.program_id(0), tl.sum(total))

    work = work_of(lambda: triangle[(4000,)](untouched(4000, 128), untouched(4000)))
    trips = sum(i // 2 + 1 for i in range(4000))
    assert work.operations == pytest.approx(256 * trips + 128 * 4000, 0.02)
    assert work.bytes_requested == pytest.approx(512 * trips, 0.02)


def test_loops_and_addresses_may_follow_the_data():
    @tilework.jit
    def bags(table, ids, offsets, out):
        total = tl.zeros((64,), tl.float32)
        for i in range(tl.load(offsets + tl.program_id(0)), tl.load(offsets + tl.program_id(0) + 1)):
            total += tl.load(table + tl.load(ids + i) * 64 + tl.arange(0, 64))
        tl.store(out + tl.program_id(0) * 64 + tl.arange(0, 64), total)

    ids, offsets = np.array([3, 900, 50, 7, 400], np.int32), np.array([0, 1, 1, 5], np.int32)
    work = work_of(lambda: bags[(3,)](untouched(1000, 64), ids, offsets, untouched(3, 64)))
    assert (work.reads, work.writes, work.is_complete) == ({0: 5 * 256, 1: 20, 2: 16}, {3: 3 * 256}, True)


def test_work_that_follows_from_a_sample_of_the_data_is_marked():
    @tilework.jit
    def segments(lengths, out):
        for i in range(tl.load(lengths + tl.program_id(0))):
            tl.store(out + i, 1.0)

    lengths, out = np.ones(1 << 20, np.int32), untouched(1)
    few, many = (work_of(lambda n=n: segments[(n,)](lengths, out)).to_json() for n in (8, 1 << 20))
    assert [(work["is_sampled"], work["is_complete"]) for work in (few, many)] == [(False, True), (True, False)]


def test_a_view_that_is_read_again_counts_its_own_elements():
    @tilework.jit
    def again(x, out, stride):
        tl.store(out + tl.program_id(0), tl.sum(tl.load(x + tl.arange(0, 32)[:, None] * stride + tl.arange(0, 16))))

    assert work_of(lambda: again[(50,)](untouched(32, 48)[:, 16:32], untouched(50), 48)).reads == {0: 32 * 16 * 4}


def test_work_that_follows_from_atomics_is_marked_and_nothing_is_written():
    @tilework.jit
    def steal(counter, out):
        while (i := tl.atomic_add(counter, 1)) < 100:
            tl.store(out + i, 1.0)

    counter, out = np.zeros(1, np.int32), np.zeros(100, np.float32)
    assert not work_of(lambda: steal[(4,)](counter, out)).is_complete
    assert not counter.any() and not out.any()
    assert work_of(lambda: steal[(0,)](counter, out)).bytes_requested == 0
