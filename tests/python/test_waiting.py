"""A loop that polls memory is a deadlock only if nothing that could end it still changes."""

import threading

import numpy as np
import pytest
from check_support import ints, kernel_of
from launch_support import fails

pytestmark = pytest.mark.targets("cpu", "interpreter", "sm_90a")

WAITS = {
    "counts its trips, and stores the same again": """
        trips = 0
        while tl.atomic_cas(flag, 0, 0) != 5:
            trips += 1
            tl.store(out, 7)
            tl.store(out + 8 + i, i, i < 5)
            tl.store(out + 24 + (i ^ 3), i)
        tl.store(out + 1, trips)""",
    "holds a counted loop, and carries a tile": """
        missing = i + 1
        while tl.max(missing) > 0:
            j = 0
            while j < tl.num_programs(0) + 2:
                missing = tl.where(tl.load(flag, volatile=True) == i, 0, missing)
                j += 1""",
}


@pytest.mark.parametrize("form", WAITS)
def test_a_loop_that_gets_nowhere_is_an_error(target, form):
    with fails("sim-deadlock" if target.startswith("sm_") else "deadlock"):
        kernel_of(WAITS[form], flag=None, out=None)[1](ints(0), np.zeros(32, np.int32), num_warps=1)


@pytest.mark.parametrize("start", ["tl.cast(0, tl.int64)", "tl.zeros([2], tl.int64)"], ids=["scalar", "tile"])
def test_a_loop_that_advances_may_poll_for_any_time(target, start):
    body = f"""
        trips = {start}
        while (tl.max(trips + tl.zeros([2], tl.int64)) < n) & (tl.load(stop, volatile=True) == 0):
            trips += 1
        tl.store(out + tl.arange(0, 2), trips)"""
    kernel, stop, out = kernel_of(body, stop=None, out=None, n=None), ints(0), np.zeros(2, np.int64)
    if target == "cpu":  # Its patience is measured in seconds.
        kernel[1](stop, out, np.int64(1))
        threading.Timer(2.5, stop.fill, [1]).start()
        kernel[1](stop, out, np.int64(2**60))
        assert stop[0] == 1 < out[0]
    else:
        trips = 4_500_000 if target == "interpreter" else 510_000
        kernel[1](stop, out, trips, num_warps=1)
        assert out.tolist() == [trips] * 2


@pytest.mark.parametrize(
    "step",
    ["trips += 1\n            tl.store(flag, 1, trips == 1000)", "tl.store(flag + 1, tl.load(flag + 1) + 1)"],
    ids=["through a mask", "in memory"],
)
def test_a_count_may_end_its_loop_through_memory(target, step):
    body = f"""
        trips = 0
        while (tl.load(flag, volatile=True) == 0) & (tl.load(flag + 1) < 1000):
            {step}
        tl.store(flag, trips + tl.load(flag + 1))"""
    flag = ints(0, 0)
    kernel_of(body, flag=None)[1](flag, num_warps=1)
    assert flag[0] == 1000


@pytest.mark.targets("cpu", "interpreter")
def test_a_loop_that_advances_lets_others_start(target):
    body = """
        tl.atomic_xchg(flag, 1, pid == tl.num_programs(0) - 1)
        trips = tl.cast(0, tl.int64)
        while (trips < 2**60) & (tl.load(flag, volatile=True) == 0):
            trips += 1
        tl.store(out + pid, trips < 2**60)"""
    out = np.zeros(20, np.int32)
    kernel_of(body, flag=None, out=None)[20](ints(0), out)
    assert out.all()
