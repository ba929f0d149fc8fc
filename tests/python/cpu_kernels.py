"""Kernels for the tests of the CPU's threads, which also run in processes of their own."""

import numpy as np

import tilework
import tilework.language as tl


@tilework.jit
def meet(arrived, seen, expected):
    """A barrier over the grid, twice."""
    for phase in range(2):
        tl.atomic_add(arrived + phase, 1)
        while tl.atomic_add(arrived + phase, 0) < expected:
            pass
    tl.store(seen + tl.program_id(0), tl.load(arrived + 1))


@tilework.jit
def count(total, rounds):
    for _ in range(rounds):
        tl.atomic_add(total, 1)


def check_counting(programs=64, rounds=1000):
    total = np.zeros(1, np.int32)
    count[(programs,)](total, rounds)
    assert total[0] == programs * rounds
