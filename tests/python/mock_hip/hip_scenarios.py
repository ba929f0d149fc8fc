"""Run by test_hip.py, with runtime.c as the runtime. The process has loaded it, as PyTorch would have."""

import ctypes
import os
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from check_support import findings_of, floats, zeros
from launch_support import add, fails, fresh, put

import tilework
import tilework.language as tl

HIP = ctypes.CDLL(os.environ["MOCK_HIP"])
DEVICE_ONLY = 1 << 62


class OnGpu:
    """Host memory that claims to be a ROCm tensor."""

    def __init__(self, array=None, index=0, tag=0):
        self.array = np.zeros(16, np.int32) if array is None else array
        self.dtype, self.device = self.array.dtype, SimpleNamespace(type="cuda", index=index)
        self.shape, self.strides, self.itemsize = self.array.shape, self.array.strides, self.array.itemsize
        self.data_ptr = lambda: self.array.ctypes.data | tag

    def untyped_storage(self):
        return SimpleNamespace(data_ptr=self.data_ptr, nbytes=lambda: self.array.nbytes)


class Exported:
    """An array that has only DLPack."""

    def __init__(self):
        self.array, self.streams = np.zeros(64, np.int32), []

    def __dlpack_device__(self):
        return 10, 1

    def __dlpack__(self, stream):
        self.streams.append(stream)
        capsule = self.array.__dlpack__()
        content = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = content(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        (ctypes.c_int32 * 2).from_address(tensor + 8)[:] = self.__dlpack_device__()
        return capsule


def variable(name, kind=ctypes.c_int):
    return kind.in_dll(HIP, f"mock_{name}")


def calls():
    """Since the last time that they were asked for."""
    log = variable("log", ctypes.c_char * (1 << 16))
    text, log.value = log.value.decode(), b""
    return text.splitlines()


@pytest.fixture(autouse=True)
def _rocm_pytorch(monkeypatch):
    torch = SimpleNamespace(
        version=SimpleNamespace(hip="7.1"),
        cuda=SimpleNamespace(is_initialized=lambda: True, current_device=lambda: 1),
        _C=SimpleNamespace(_cuda_getCurrentRawStream=lambda device: 40 + device),
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    variable("capturing").value = variable("is_full").value = 0
    calls()
    yield
    variable("on_launch", ctypes.c_void_p).value = None
    device = ctypes.c_int()
    HIP.hipGetDevice(ctypes.byref(device))
    assert (device.value, HIP.hipGetLastError()) == (0, 0), (
        "PyTorch's device, or its next check for errors, would suffer"
    )


@pytest.fixture
def on_launch():
    kept = []

    def install(action):
        kept.append(ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.POINTER(ctypes.c_uint64)))(action))
        variable("on_launch", ctypes.c_void_p).value = ctypes.cast(kept[-1], ctypes.c_void_p).value

    return install


def test_an_unknown_gpu_is_refused_by_name():
    """First, since a device is asked what it is only until that succeeds."""
    name = variable("architectures", ctypes.c_char * 64)
    known, name.value = name.value, b"gfx906:xnack-"
    with fails("unsupported-gpu", "gfx90a, gfx942, gfx1100, and this one is gfx906", tilework.SetupError):
        put[(1,)](OnGpu(), 0)
    name.value = known


def test_each_device_loads_its_own_code_once_and_launches_on_pytorchs_stream():
    kernel, outs = fresh(put), [OnGpu(index=0), OnGpu(index=1)]
    compiled = [kernel[2, 3](outs[index], 7, num_warps=2, waves_per_eu=2) for index in (0, 1, 0)]
    launch = "launch device={} grid=2,3,1 threads={} shared=0 parameters={},7,2,3,1, stream={}".format
    first, second = launch(0, 128, outs[0].data_ptr(), 40), launch(1, 64, outs[1].data_ptr(), 41)
    assert calls() == ["load device=0", first, "load device=1", second, first]
    assert [each.target for each in compiled] == ["hip:0", "hip:1", "hip:0"] and compiled[0].n_regs > 0
    assert fresh(put)[(1,)](outs[0], 7, num_warps=2).from_disk_cache


def test_narrow_parameters_and_reciprocals_come_in_the_code_objects_order():
    @tilework.jit
    def kernel(out, flag, small: tl.int8, wide: tl.int64, divisor: tl.uint32):
        tl.store(out, (tl.num_programs(1).to(tl.uint32) + tl.program_id(0)) // divisor + small + wide, flag)

    out = OnGpu()
    kernel[4, 5, 6](out, True, -1, 1 << 40, 8)
    parameters = calls()[-1].split("parameters=")[1].split(",")[:-1]
    assert parameters[:5] == list(map(str, [out.data_ptr(), 1, 255, 1 << 40, 8]))
    assert (len(parameters), parameters[-3:]) == (10, ["4", "5", "6"])


def test_a_library_that_hides_its_stream_is_waited_for():
    x = Exported()
    add[(1,)](OnGpu(index=1), x, OnGpu(index=1), 16)
    seen = [call.split()[-1] if call.startswith("launch") else call for call in calls() if "load" not in call]
    assert (seen, set(x.streams)) == (["stream 41 waits for 0", "stream=41", "host waits for 41"], {0})


def test_devices_do_not_mix_unless_memory_is_pinned():
    host = np.zeros(16, np.int32)
    with fails("mixed-devices", "'x' is on hip:0 and 'out' is on hip:1"):
        add[(1,)](OnGpu(), OnGpu(), OnGpu(index=1), 16)
    with fails("mixed-devices", "'y' is on hip:0 and 'x' is in host memory"):
        add[(1,)](host, OnGpu(), OnGpu(), 16)
    variable("pinned", ctypes.c_void_p).value = host.ctypes.data
    assert add[(1,)](host, OnGpu(), OnGpu(), 16).target == "hip:0"
    variable("pinned", ctypes.c_void_p).value = None


def test_limits():
    put[(5,)](OnGpu(), 0, launch_cooperative_grid=True, num_warps=32)
    assert calls()[-1].startswith("cooperative device=0 grid=5,1,1 threads=1024")
    with fails("grid-too-large", kind=tilework.OutOfResources):
        put[2, 3](OnGpu(), 0, launch_cooperative_grid=True)
    with fails("grid-too-large", r"2\^32 threads", tilework.OutOfResources):
        put[(1 << 24,)](OnGpu(), 0)
    with fails("driver-error", "invalid device", tilework.SetupError):
        put[(1,)](OnGpu(index=2), 0)


def tuned_put():
    return tilework.autotune([tilework.Config({}, num_warps=n) for n in (4, 1, 8)], [])(fresh(put))


@pytest.mark.parametrize("is_full", [False, True])
def test_tuning_times_with_events_and_restores(on_launch, is_full):
    variable("is_full").value = is_full
    tuned, out = tuned_put(), OnGpu()

    def count(parameters):
        ctypes.c_int32.from_address(parameters[0][0]).value += 1

    on_launch(count)
    tuned[(1,)](out, 0)
    made = calls()
    assert (tuned.best_config.num_warps, out.array[0]) == (1, 1)
    assert list(tuned.configs_timings.values()) == pytest.approx([256, 64, 512], rel=1e-3)
    assert made.count("allocate") == made.count("free") and ("flush" in made) != is_full


def test_a_first_launch_can_be_captured_and_leaves_tuning_for_later():
    variable("capturing").value = 1
    tuned = tuned_put()
    tuned[(1,)](OnGpu(), 0)
    assert ([call.split()[0] for call in calls()], tuned.cache) == (["load", "launch"], {})


def test_what_a_kernel_prints_is_fetched_after_it(on_launch, capfd):
    @tilework.jit
    def speak(out):
        tl.device_print("here")

    def write_message(parameters):
        words = (ctypes.c_uint64 * 5).from_address(parameters[4][0])
        words[:] = [words[0] + 4, 0, 7, 8, 9]

    on_launch(write_message)
    speak[(1,)](OnGpu())
    assert capfd.readouterr().out == "pid (7, 8, 9) here\n"
    variable("capturing").value = 1
    with fails("capturing", "prints"):
        speak[(1,)](OnGpu())


def test_the_checker_copies_a_devices_memory():
    x, out = floats(16), zeros(13)
    arrays = {"x": OnGpu(x, 1, DEVICE_ONLY), "out": OnGpu(out, 1, DEVICE_ONLY)}
    [finding] = findings_of("tl.store(out + at, 2 * tl.load(x + at))", **arrays)
    assert (finding["code"], out.tolist()) == ("out-of-bounds", (2 * x[:13]).tolist())


def test_the_doctor_names_the_devices():
    from tilework.measuring.doctor import _gpus

    assert _gpus().startswith("hip:0 is gfx942; hip:1 is gfx1100")


def test_tritons_driver_describes_the_device():
    active = tilework.runtime.driver.active
    assert active.get_current_target() == tilework.backends.GPUTarget("hip", "gfx1100", 32)
    assert (active.get_current_stream(), tl.target_info.is_hip(), tl.target_info.is_hip_cdna3()) == (41, True, False)
    assert active.utils.get_device_properties(0) == {
        "max_shared_mem": 1 << 16,
        "max_num_regs": 1 << 17,
        "multiprocessor_count": 5,
        "warpSize": 64,
        "sm_clock_rate": 2100,
        "mem_clock_rate": 1300,
        "mem_bus_width": 8192,
        "arch": "gfx942",
    }
