"""Run by test_driver.py, with driver.c as the driver."""

import ctypes
import os
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from launch_support import add, fails, fresh, put

import tilework
import tilework.language as tl
from tilework.tools.tensor_descriptor import TensorDescriptor


class OnGpu:
    """Host memory that claims to be a tensor on a GPU."""

    def __init__(self, array, index=0):
        self.array, self.dtype, self.device = array, array.dtype, SimpleNamespace(type="cuda", index=index)

    def data_ptr(self):
        return self.array.ctypes.data

    def untyped_storage(self):
        return SimpleNamespace(data_ptr=self.data_ptr, nbytes=lambda: self.array.nbytes)


class Driver:
    def __init__(self):
        self.library = ctypes.CDLL(os.environ["TILEWORK_LIBCUDA"])

    def set(self, name, value, kind=ctypes.c_int):
        kind.in_dll(self.library, f"mock_{name}").value = value

    def calls(self):
        """Since the last time that they were asked for."""
        log = (ctypes.c_char * (1 << 16)).in_dll(self.library, "mock_log")
        text, log.value = log.value.decode(), b""
        return text.splitlines()

    def context(self):
        context = ctypes.c_void_p()
        self.library.cuCtxGetCurrent(ctypes.byref(context))
        return context.value


@pytest.fixture
def driver():
    driver = Driver()
    for name, value in {"capturing": 0, "refuses_cubins": 0, "is_full": 0, "shared_limit": 232448}.items():
        driver.set(name, value)
    driver.calls()
    return driver


def counter(index=0):
    return OnGpu(np.zeros(16, np.int32), index)


def tuned_put():
    return tilework.autotune([tilework.Config({}, num_warps=n) for n in (32, 4, 1, 8)], [])(fresh(put))


def test_a_kernel_loads_once_for_each_device_and_the_context_is_put_back(driver):
    kernel = fresh(put)
    for index in (0, 1, 0):
        compiled = kernel[2, 3](counter(index), 0, num_warps=2)
    launch = "launch device={} grid=2,3,1 threads=64 stream=0".format
    assert driver.calls() == ["load cubin device=0", launch(0), "load cubin device=1", launch(1), launch(0)]
    assert (driver.context(), compiled.target, compiled.n_regs) == (None, "cuda:0", 77)


@tilework.jit
def sum_rows(x, out, width):
    at = tl.arange(0, 1024)
    tl.store(out + tl.program_id(0), tl.sum(tl.load(x + tl.program_id(0) * width + at, at < width, 0.0)))


@pytest.mark.parametrize("allocated, reads_vectors", [(4686, False), (4688, True)])
def test_no_vector_is_read_past_the_end_of_an_allocation(driver, allocated, reads_vectors):
    rows = OnGpu(np.zeros((3, 781), np.float16))
    driver.set("range_start", rows.data_ptr(), ctypes.c_uint64)
    driver.set("range_bytes", allocated, ctypes.c_size_t)
    try:
        compiled = sum_rows[(3,)](rows, counter(), 781)
    finally:
        driver.set("range_bytes", 0, ctypes.c_size_t)
    assert any("in vectors" in remark for remark in compiled.remarks) == reads_vectors
    assert any("allocation" in remark for remark in compiled.remarks) != reads_vectors


@pytest.mark.parametrize("disabled, warps, is_early", [("", 4, True), ("", 2, False), ("early-start", 4, False)])
def test_only_a_kernel_that_waits_by_itself_starts_early(driver, monkeypatch, disabled, warps, is_early):
    monkeypatch.setenv("TILEWORK_DISABLE", disabled)
    waits = "griddepcontrol.wait" in fresh(put)[(1,)](counter(), 0, num_warps=warps).asm["ptx"]
    assert waits == ctypes.c_int.in_dll(driver.library, "mock_started_early").value == is_early


def test_the_callers_own_context_is_used(driver):
    kernel, own = fresh(put), ctypes.c_int(0)
    kernel[(1,)](counter(), 0)
    driver.library.cuCtxPushCurrent_v2(ctypes.byref(own))
    kernel[(1,)](counter(), 0)
    kernel[(1,)](counter(1), 0)
    assert driver.context() == ctypes.addressof(own)
    driver.library.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p()))
    assert [call[-1] for call in driver.calls() if call.startswith("load")] == ["0", "0", "1"]


def test_the_callers_stream_is_used(driver, monkeypatch):
    cuda, internals = (
        SimpleNamespace(is_initialized=lambda: True),
        SimpleNamespace(_cuda_getCurrentRawStream=lambda d: 40 + d),
    )
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda, _C=internals))
    put[(1,)](counter(1), 0)
    assert driver.calls()[-1].endswith("stream=41")


def pretend_streams(monkeypatch, pytorchs, cupys):
    cuda = SimpleNamespace(is_initialized=lambda: True)
    torch = SimpleNamespace(cuda=cuda, _C=SimpleNamespace(_cuda_getCurrentRawStream=lambda device: pytorchs()))
    cupy = SimpleNamespace(cuda=SimpleNamespace(get_current_stream=lambda device: SimpleNamespace(ptr=cupys + device)))
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setitem(sys.modules, "cupy", cupy)


class Exported:
    """An array on a GPU that has only DLPack, as JAX's have."""

    def __init__(self, index=0):
        self.array, self.index, self.streams = np.zeros(64, np.int32), index, []

    def __dlpack_device__(self):
        return 2, self.index

    def __dlpack__(self, stream):
        self.streams.append(stream)
        capsule = self.array.__dlpack__()
        content = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = content(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        (ctypes.c_int32 * 2).from_address(tensor + 8)[:] = self.__dlpack_device__()
        return capsule


class CuPys(Exported):
    __module__ = "cupy"


def stream_calls(driver):
    return [call.split()[-1] if call.startswith("launch") else call for call in driver.calls() if "load" not in call]


def test_cupys_arrays_run_on_its_stream_for_their_device(driver, monkeypatch):
    pretend_streams(monkeypatch, lambda: 40, 70)
    x = CuPys(1)
    add[(1,)](x, x, CuPys(1), 64)
    assert (stream_calls(driver), set(x.streams)) == (["stream=71"], {71})


def test_libraries_on_two_streams_wait_for_each_other(driver, monkeypatch):
    pretend_streams(monkeypatch, lambda: 40, 70)
    add[(1,)](counter(), CuPys(), CuPys(), 16)
    assert stream_calls(driver) == ["stream 40 waits for 70", "stream=40", "stream 70 waits for 40"]


def test_the_host_waits_for_a_library_that_hides_its_stream(driver, monkeypatch):
    pretend_streams(monkeypatch, lambda: 40, 70)
    x = Exported()
    add[(1,)](x, x, Exported(), 64)
    assert (stream_calls(driver), set(x.streams)) == (["stream=0", "host waits for 0"], {1})
    add[(1,)](counter(), x, counter(), 16)
    assert stream_calls(driver) == ["stream 40 waits for 0", "stream=40", "host waits for 40"]


def test_another_thread_launches_on_its_own_stream_without_a_context(driver, monkeypatch):
    """As autograd's threads do."""
    local = threading.local()
    pretend_streams(monkeypatch, lambda: local.stream, 0)

    def launch(stream):
        local.stream = stream
        put[(1,)](counter(1), 0)

    launch(5)
    thread = threading.Thread(target=launch, args=[6])
    thread.start()
    thread.join()
    assert driver.calls()[-2:] == [f"launch device=1 grid=1,1,1 threads=128 stream={stream}" for stream in (5, 6)]


def test_a_compiled_kernel_takes_a_stream(driver):
    fresh_put = fresh(put)
    fresh_put.warmup(counter(), 0)[(1,)](counter(), 0, stream=8)
    compiled = tilework.compile(tilework.compiler.ASTSource(put, {"out": "*i32", "value": "i32"}))
    compiled.run(1, 1, 1, 9, None, None, None, None, None, counter(), 0)
    assert stream_calls(driver) == ["stream=8", "stream=9"]


def test_a_cooperative_launch_must_fit_the_gpu(driver):
    put[(5,)](counter(), 0, launch_cooperative_grid=True)
    assert driver.calls()[-1] == "cooperative launch device=0 grid=5,1,1 threads=128 stream=0"
    with fails("grid-too-large", "holds 5", tilework.OutOfResources):
        put[2, 3](counter(), 0, launch_cooperative_grid=True)


def test_an_empty_grid_launches_nothing(driver):
    fresh(put)[3, 0](counter(), 0)
    assert driver.calls() == []


@pytest.mark.parametrize("reason", ["no ptxas", "an old driver"])
def test_the_driver_assembles_as_a_last_resort(driver, monkeypatch, reason):
    if reason == "no ptxas":
        monkeypatch.setenv("TILEWORK_PTXAS", "driver")
    driver.set("refuses_cubins", reason == "an old driver")
    compiled = fresh(put)[(1,)](counter(), 0)
    assert driver.calls()[0] == "load ptx device=0"
    assert (compiled.assembler, compiled.n_spills) == ("driver (CUDA 12.8)", 2)


def test_devices_do_not_mix_unless_memory_is_pinned_or_empty(driver):
    host = np.zeros(16, np.int32)
    with fails("mixed-devices", "'x' is on cuda:0 and 'out' is on cuda:1"):
        add[(1,)](counter(), counter(), counter(1), 16)
    with fails("mixed-devices", "'y' is on cuda:0 and 'x' is in host memory"):
        add[(1,)](host, counter(), counter(), 16)
    driver.set("pinned", host.ctypes.data, ctypes.c_void_p)
    assert add[(1,)](host, np.zeros(0, np.int32), counter(), 0).target == "cuda:0"
    driver.set("pinned", None, ctypes.c_void_p)


def test_limits(driver):
    with fails("grid-too-large", kind=tilework.OutOfResources):
        put[1, 65536](counter(), 0)
    with fails("device-limit", "1024 threads", tilework.OutOfResources):
        put[(1,)](counter(), 0, num_warps=32)
    driver.set("shared_limit", -1)
    with fails("device-limit", "shared memory", tilework.OutOfResources):
        fresh(put)[(1,)](counter(), 0)
    with fails("driver-error", "find the device", tilework.SetupError):
        put[(1,)](counter(2), 0)


@pytest.mark.parametrize("is_full", [False, True])
def test_tuning_times_with_events_and_restores(driver, is_full):
    driver.set("is_full", is_full)
    tuned, out = tuned_put(), counter()
    tuned[(1,)](out, 0)
    calls = driver.calls()
    assert (tuned.best_config.num_warps, out.array[0]) == (1, 1)
    assert list(tuned.configs_timings.values()) == pytest.approx([np.inf, 0.128, 0.032, 0.256], rel=1e-3)
    assert calls.count("allocate") == calls.count("free") and ("flush" in calls) != is_full


def test_a_first_launch_can_be_captured_and_leaves_tuning_for_later(driver):
    driver.set("capturing", 1)
    tuned, out = tilework.autotune(tuned_put().configs[1:], [])(fresh(put)), counter()
    tuned[(1,)](out, 0)
    assert (out.array[0], tuned.cache) == (1, {})


def test_tensor_maps_and_the_fallback_from_them(driver):
    @tilework.jit
    def square(a, c, K):
        total = tl.zeros((64, 64), tl.float32)
        for k in range(0, K, 64):
            tile = a.load([0, k])
            total = tl.dot(tile, tile.T, total)
        tl.store(c + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64), total)

    def calls_with(stride):
        a = TensorDescriptor(OnGpu(np.zeros((64, 256), np.float16)), [64, 192], [stride, 1], [64, 64])
        square[(1,)](a, OnGpu(np.zeros((64, 64), np.float32)), 192)
        return driver.calls()

    assert any(call.startswith("map type=1") and " 64/512" in call for call in calls_with(256))
    assert [call.split()[0] for call in calls_with(2**40)] == ["load", "launch"]


def test_tritons_driver_describes_the_gpu(driver):
    active = tilework.runtime.driver.active
    assert active.get_current_target() == tilework.backends.GPUTarget("cuda", 90, 32)
    properties = active.utils.get_device_properties(active.get_current_device())
    assert [properties[name] for name in ("max_num_regs", "multiprocessor_count", "warpSize")] == [65536, 5, 32]
    assert tilework.testing.get_dram_gbps() == 2048
    assert tilework.testing.get_max_tensorcore_tflops(tl.float16, 1e6) == 10.24
    assert tl.target_info.cuda_capability_geq(9) and not tl.target_info.cuda_capability_geq(10)

    compiled = tilework.compile(tilework.compiler.ASTSource(put, {"out": "*i32", "value": "i32"}))
    assert compiled[(1,)](OnGpu(np.zeros(1, np.int32)), 3).target == "cuda:0"
    assert driver.calls()[-1].startswith("launch")
