"""The checker on a GPU's arrays. Run by test_driver.py, with driver.c as the driver."""

import ctypes
from types import SimpleNamespace

import numpy as np
from check_support import findings_of, floats, kernel_of, zeros
from launch_support import fails, fresh, put
from scenarios import Driver

import tilework

DEVICE_ONLY = 1 << 62  # The host faults on such an address, and the driver takes the bit off to copy.


class OnDevice:
    def __init__(self, array):
        self.array, self.dtype, self.shape = array, array.dtype, array.shape
        self.itemsize, self.strides = array.itemsize, array.strides
        self.device = SimpleNamespace(type="cuda", index=1)

    def data_ptr(self):
        return self.array.ctypes.data | DEVICE_ONLY

    def untyped_storage(self):
        whole = self if self.array.base is None else OnDevice(self.array.base)
        return SimpleNamespace(data_ptr=whole.data_ptr, nbytes=lambda: whole.array.nbytes)


def test_results_reach_the_device_and_mistakes_are_found():
    driver = Driver()
    driver.calls()
    x, out = floats(16), zeros(13)
    [finding] = findings_of("tl.store(out + at, 2 * tl.load(x + at))", x=OnDevice(x), out=OnDevice(out))
    assert (finding["code"], finding["argument"]) == ("out-of-bounds", {"name": "out", "shape": [13], "offset": 13})
    assert out.tolist() == (2 * x[:13]).tolist()
    assert (driver.calls(), driver.context()) == (["host waits for 0"] * 3, None)


def test_only_what_is_touched_is_copied():
    driver = Driver()
    huge = zeros(1 << 26)
    copied = ctypes.c_size_t.in_dll(driver.library, "mock_copied_bytes")
    copied.value = 0
    assert findings_of("tl.store(x + pid * n + i, 1)", 4, x=OnDevice(huge), n=1 << 24) == []
    assert huge.reshape(4, -1)[:, :9].tolist() == [[1] * 8 + [0]] * 4
    assert 0 < copied.value < huge.nbytes / 100


def test_arguments_that_overlap_share_one_copy():
    x = floats(16)
    body = "tl.store(a + 8 + i, 0)\ntl.store(a + i, tl.load(b + i) - 1)"
    assert findings_of(body, 1, a=OnDevice(x), b=OnDevice(x[8:])) == []
    assert x.tolist() == [-1] * 8 + [0] * 8


def test_the_driver_knows_where_a_pointer_from_a_table_may_reach():
    driver = Driver()
    row = OnDevice(zeros(13))
    driver.set("range_start", row.data_ptr(), ctypes.c_uint64)
    driver.set("range_bytes", row.array.nbytes, ctypes.c_size_t)
    body = "tl.store(tl.load(table).to(tl.pointer_type(tl.float32)) + at, at)"
    [finding] = findings_of(body, table=OnDevice(np.array([row.data_ptr()])))
    assert (finding["code"], finding["count"], row.array.tolist()) == ("out-of-bounds", 3, list(range(13)))


def test_each_config_is_checked_and_the_device_tunes_afresh_later():
    kernel = kernel_of("tl.atomic_add(x + tl.arange(0, BLOCK), 1)", x=None, **{"BLOCK: tl.constexpr": None})
    tuned, x = tilework.autotune([tilework.Config({"BLOCK": n}) for n in (8, 16)], [])(kernel), zeros(8)
    with tilework.check(raises=False) as report:
        tuned[1](OnDevice(x))
    assert ([finding["code"] for finding in report.findings], x.tolist()) == (["out-of-bounds"], [1] * 8)
    assert [key[-1] for key in tuned.cache] == ["checker"]


def test_a_graph_cannot_capture_a_checked_launch():
    driver = Driver()
    driver.set("capturing", 1)
    with tilework.check(), fails("capturing"):
        fresh(put)[1](OnDevice(zeros(1)), 1)
    driver.set("capturing", 0)


def test_triton_interpret_prints_from_a_gpus_arrays(monkeypatch, capsys):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    x = floats(8)
    kernel_of("print(tl.load(x + i))\ntl.store(x, 9)", x=None)[1](OnDevice(x))
    assert (capsys.readouterr().out, x[0]) == ("[1. 2. 3. 4. 5. 6. 7. 8.]\n", 9)
