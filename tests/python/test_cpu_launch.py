"""How the CPU target runs programs, and where it gets its threads and its LLVM."""

import ctypes.util
import importlib.util
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from cpu_kernels import check_counting, meet
from launch_support import fails

import tilework
import tilework.language as tl


@pytest.fixture(autouse=True)
def on_cpu():
    with tilework.use_target("cpu"):
        yield


def run_python(code, **environment):
    """Runs code in a new process, after it has imported nothing but `os`, `signal` and `sys`."""
    folders = [Path(__file__).parent, Path(tilework.__file__).parents[1]]
    defaults = {"PYTHONPATH": os.pathsep.join(map(str, folders)), "TILEWORK_TARGET": "cpu", "OMP_NUM_THREADS": "3"}
    command = [sys.executable, "-c", "import os, signal, sys\n" + code]
    result = subprocess.run(
        command, env=os.environ | defaults | environment, capture_output=True, text=True, timeout=90
    )
    assert result.returncode == 0, result.stderr
    return result


def needs(*modules):
    for module in modules:
        if importlib.util.find_spec(module) is None:
            pytest.skip(f"needs {module}")


def test_every_program_runs_once_with_its_own_id():
    @tilework.jit
    def mark(out):
        row = tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)
        tl.atomic_add(out + row * tl.num_programs(0) + tl.program_id(0), 1 + tl.program_id(1))

    out = np.zeros((13, 101, 37), np.int32)
    mark[37, 101, 13](out)
    assert (out == np.arange(1, 102)[:, None]).all()


@pytest.mark.parametrize(
    ("dtype", "programs"), [(np.int64, 20000), (np.float32, 20000), (np.float16, 2000), (ml_dtypes.bfloat16, 250)]
)
def test_atomics_lose_nothing(dtype, programs):
    @tilework.jit
    def increment(out):
        tl.atomic_add(out + tl.arange(0, 64), 1)

    out = np.zeros(64, dtype)
    increment[(programs,)](out)
    assert (out == programs).all()


def test_a_lock_protects_plain_accesses():
    @tilework.jit
    def locked(lock, out):
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
        at = out + tl.arange(0, 256)
        tl.store(at, tl.load(at) + 1)
        tl.atomic_xchg(lock, 0)

    out = np.zeros(256, np.int32)
    locked[(5000,)](np.zeros(1, np.int32), out)
    assert (out == 5000).all()


def test_more_programs_than_threads_can_wait_for_each_other():
    seen = np.zeros(150, np.int32)
    meet[(150,)](np.zeros(2, np.int32), seen, 150)
    assert (seen == 150).all()


def test_a_wait_that_changes_memory_still_lets_others_start():
    @tilework.jit
    def wait_for_last(flag, polls):
        tl.atomic_xchg(flag, 1, tl.program_id(0) == tl.num_programs(0) - 1)
        while tl.load(flag, volatile=True) == 0:
            tl.atomic_add(polls, 1)

    flag = np.zeros(1, np.int32)
    wait_for_last[(2 * os.cpu_count() + 1,)](flag, np.zeros(1, np.int32))
    assert flag[0] == 1


def test_programs_that_wait_for_ever_are_an_error():
    with fails("deadlock", r"(?s)7 unfinished programs.*while tl.atomic_add"):
        meet[(7,)](np.zeros(2, np.int32), np.zeros(7, np.int32), 8)


@pytest.mark.parametrize("where", ["cpu", "sm_90a"])
@pytest.mark.parametrize(("grid", "trips"), [((1,), 2**60), ((8,), 2**60), ((2**31 - 1, 65535), 1)])
def test_ctrl_c_stops_a_launch(where, grid, trips):
    @tilework.jit
    def endless(out, n):
        for i in range(n):
            tl.store(out, i + 1)

    def interrupt():
        while not out[0]:
            pass
        os.kill(os.getpid(), signal.SIGINT)

    out = np.zeros(1, np.int64)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt), tilework.use_target(where):
        endless[grid](out, trips)
    signal.signal(signal.SIGINT, previous)
    check_counting()


def test_a_failed_assertion_names_its_line_and_program():
    @tilework.jit(debug=True)
    def checked(x):
        values = tl.load(x + tl.program_id(0) * 64 + tl.arange(0, 64))
        tl.device_assert(values >= 0, "a value is negative")

    x = np.zeros((5000, 64), np.int32)
    checked[(len(x),)](x)
    x[4321, 37] = -1
    with fails("assertion-failed", r"(?s)a value is negative.*tl.device_assert.*program \(4321, 0, 0\)"):
        checked[(len(x),)](x)


def test_launches_from_several_threads():
    with ThreadPoolExecutor(4) as pool:
        for done in [pool.submit(check_counting) for _ in range(40)]:
            done.result()


def test_memory_does_not_grow_with_the_grid():
    run_python("""
import resource
from cpu_kernels import check_counting
check_counting(100, 1)
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
check_counting(5_000_000, 1)
assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 2000
""")


@pytest.mark.parametrize("openmp", [None, "gomp", "omp"])
def test_threads_follow_the_setting_and_survive_a_fork(openmp):
    library = openmp and ctypes.util.find_library(openmp)
    if openmp and not library:
        pytest.skip(f"needs lib{openmp}")
    run_python(f"""
import ctypes
from cpu_kernels import check_counting
def threads_started_by_counting():
    before = len(os.listdir("/proc/self/task"))
    check_counting()
    return len(os.listdir("/proc/self/task")) - before
check_counting(1)
if {library!r}:
    ctypes.CDLL({library!r}).omp_set_num_threads(5)
assert threads_started_by_counting() == (4 if {library!r} else 2)
assert threads_started_by_counting() == 0
if os.fork() == 0:
    signal.alarm(60)
    os._exit(0 if threads_started_by_counting() > 0 else 1)
assert os.wait()[1] == 0
""")


def test_threads_are_pytorchs():
    needs("torch")
    run_python("""
import torch
torch.set_num_threads(4)
torch.ones(1 << 22).sin()
if os.fork() == 0:
    signal.alarm(60)
    from cpu_kernels import check_counting
    check_counting()
    os._exit(0)
assert os.wait()[1] == 0
from cpu_kernels import check_counting, tilework
before = len(os.listdir("/proc/self/task"))
check_counting()
assert tilework._core.cpu_thread_count() == 4 and len(os.listdir("/proc/self/task")) == before
""")


@pytest.mark.parametrize("provider", ["llvmlite", "system"])
@pytest.mark.parametrize("before", [False, True])
def test_each_llvm_beside_triton_and_torch(provider, before, tmp_path):
    if provider == "system" and not any(ctypes.util.find_library(f"LLVM-{version}") for version in range(16, 31)):
        pytest.skip("needs libLLVM 16 or later")
    others = [f"import {name}" for name in ("torch", "triton") if importlib.util.find_spec(name)]
    first = ["from cpu_kernels import *", "check_counting()"]
    steps = others + first if before else first + others
    steps += ["meet[(1,)](np.zeros(2, np.int32), np.zeros(1, np.int32), 1)"]
    steps += [f"assert ('llvmlite' in sys.modules) == {provider == 'llvmlite'}"]
    assert run_python("\n".join(steps), TILEWORK_LLVM=provider, TILEWORK_CACHE_DIR=str(tmp_path)).stderr == ""


def test_a_cached_kernel_needs_no_llvm(tmp_path):
    code = "from cpu_kernels import *\nassert 'llvmlite' not in sys.modules\ncheck_counting()\n"
    code += "print('llvmlite' in sys.modules, 'LLVM' in open('/proc/self/maps').read())"
    assert run_python(code, TILEWORK_CACHE_DIR=str(tmp_path)).stdout == "True False\n"
    assert run_python(code, TILEWORK_CACHE_DIR=str(tmp_path)).stdout == "False False\n"


def test_without_llvm_the_interpreter_runs_after_one_warning(tmp_path):
    code = """
import warnings
warnings.simplefilter("always")
sys.modules["llvmlite"] = None
from cpu_kernels import *
check_counting()
meet[(1,)](np.zeros(2, np.int32), np.zeros(1, np.int32), 1)
"""
    for choice in ("llvmlite", str(tmp_path / "libLLVM.so")):
        errors = run_python(code, TILEWORK_LLVM=choice, TILEWORK_CACHE_DIR=str(tmp_path)).stderr
        assert errors.count("RuntimeWarning") == 1 and "pip install llvmlite" in errors and choice in errors
