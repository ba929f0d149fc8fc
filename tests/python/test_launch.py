"""Binding, grids, variants and the errors of a launch."""

import copy
import gc
import inspect
import linecache
import os
import pickle
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from launch_support import add, fails, fresh, put, python_functions_called_by

import tilework
import tilework.language as tl

X = np.arange(256, dtype=np.float32)
SCALE = tl.constexpr(2)


@tilework.jit
def times_scale(x):
    return x * SCALE


@tilework.jit
def mark(out):
    at = (tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)) * tl.num_programs(0) + tl.program_id(0)
    tl.store(out + at, at)


@pytest.mark.parametrize("grid", [(5,), (3, 2), [2, 3, 4], 7, (np.int64(3),), (4, 0), lambda meta: (len(meta["out"]),)])
def test_grids(target, grid):
    out = np.full(24, -1, np.int32)
    mark[grid](out)
    count = 24 if callable(grid) else np.prod(grid)
    assert out.tolist() == [*range(count), *[-1] * (24 - count)]


@pytest.mark.parametrize("grid", [(), (1, 1, 1, 1), (-1,), (2**31,), (2**70,), (1.0,), None, "1", lambda meta: None])
def test_a_bad_grid(grid):
    with fails("bad-grid"):
        mark[grid](np.zeros(1, np.int32))


def test_a_grid_function_gets_defaults_and_keeps_its_own_errors():
    seen = {}
    add[lambda meta: seen.update(meta) or (1,)](X, X, n=3, out=X.copy(), num_warps=2)
    assert {name: seen[name] for name in ("n", "BLOCK", "num_warps")} == {"n": 3, "BLOCK": 64, "num_warps": 2}
    with pytest.raises(KeyError):
        add[lambda meta: meta["absent"]](X, X, X.copy(), 3)


def test_keywords_need_not_be_interned():
    out = np.zeros_like(X)
    add.run(X, X, out, grid=(2,), **{"".join(["BL", "OCK"]): 128, "n": 256})
    np.testing.assert_array_equal(out, 2 * X)


@pytest.mark.parametrize(
    ("args", "kwargs", "code", "words"),
    [
        ((), {}, "missing-argument", "add needs a value for 'n'"),
        ((1, 64, 2), {}, "argument-count", "takes 5 positional arguments, not 6"),
        ((1,), {"n": 1}, "duplicate-argument", "'n' twice"),
        ((1,), {"num_wraps": 4}, "unknown-argument", "num_wraps"),
        (({},), {}, "bad-argument", "argument 'n' of add: a dict"),
        ((2**64,), {}, "bad-argument", "64 bits"),
        ((1, {}), {}, "bad-argument", "hashable"),
        ((1,), {"num_warps": 3}, "bad-option", "power of two"),
        ((1,), {"num_stages": "2"}, "bad-option", "num_stages"),
        ((1,), {"extern_libs": ["a.bc"]}, "bad-option", "must be a dict"),
    ],
)
def test_a_wrong_call_is_located_at_the_launch(args, kwargs, code, words):
    with fails(code, words) as caught:
        add[(1,)](X, X, X.copy(), *args, **kwargs)
    error = caught.value
    launch = linecache.getline(error.file, error.line)[error.column - 1 :]
    assert error.file == __file__ and launch.startswith("add[(1,)](X") and launch in str(error)
    assert pickle.loads(pickle.dumps(caught.value)).code == code


def test_misuse_of_jit():
    with fails("missing-grid"):
        add(X, X, X, 1)
    with fails("bad-kernel"):
        tilework.jit(add)
    with fails("unknown-target", "interpreter"), tilework.use_target("sm_1"):
        pass


def test_only_useful_facts_make_variants():
    kernel, out = fresh(add), np.zeros_like(X)
    first = kernel[(1,)](X, X, out, 16)
    assert kernel[(2,)](X, X.copy(), out, 112) is first
    assert kernel[(1,)](X, X, out, 17) is not first
    assert kernel[(1,)](X[1:], X, out, 16) is not first
    assert kernel[(1,)](out, X, out, 16) is not first
    assert kernel[(1,)](X, X, out, 16, num_warps=2) is not first
    assert len({id(put[(1,)](out, value)) for value in (0, 1, 16, -3)}) == 1


def test_do_not_specialize():
    kernel, out = fresh(add, do_not_specialize=["n"], do_not_specialize_on_alignment=[0]), np.zeros_like(X)
    assert kernel[(1,)](X, X, out, 16) is kernel[(1,)](X[1:], X, out, 1)


@pytest.mark.parametrize("stride", [1, 2, 0, -1])
def test_a_stride_keeps_its_type_at_every_value(target, stride):
    @tilework.jit
    def gather(x, out, stride):
        tl.store(out + tl.arange(0, 16), tl.load(x + 100 + tl.arange(0, 16) * stride.to(tl.int64)))

    out = np.zeros(16, np.float32)
    gather[(1,)](X, out, stride)
    np.testing.assert_array_equal(out, X[100 + np.arange(16) * stride])


def test_a_changed_global_or_helper_recompiles(target, monkeypatch):
    @tilework.jit
    def kernel(out):
        tl.store(out, times_scale(10))

    @tilework.jit
    def negated(x):
        return -x

    def result():
        out = np.zeros(1, np.int32)
        kernel[(1,)](out)
        return out[0]

    assert result() == 20
    monkeypatch.setitem(globals(), "SCALE", tl.constexpr(3))
    assert result() == 30
    monkeypatch.setitem(globals(), "times_scale", negated)
    assert result() == -10


def test_launches_from_many_threads(target):
    kernel = fresh(add)

    def work(n):
        out = np.zeros_like(X)
        kernel[(4,)](X, X, out, n, 64 << n % 2)
        return out.sum()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(40))) == [n * (n - 1) for n in range(40)]


def test_a_launch_runs_no_python_code():
    @tilework.jit
    def kernel(out, pair, scale, none, TYPE: tl.constexpr, MODE: tl.constexpr):
        tl.store(out, (pair[0] * scale).to(TYPE))

    arguments = (X.copy(), (1, X), 0.5, None, tl.float16, "fast")
    tuned = tilework.autotune([tilework.Config({}, num_warps=n) for n in (1, 2)], key=["MODE"])(kernel)
    tuned[(1,)](*arguments)
    assert python_functions_called_by(lambda: tuned[(1,)](*arguments)) == []


def test_a_launch_keeps_no_argument_and_a_kernel_can_be_collected():
    def make():
        @tilework.jit
        def again(out, DEPTH: tl.constexpr):
            if DEPTH:
                again(out, 0)
            tl.store(out, 1)

        return again

    kernel, out = make(), X.copy()
    kernel[(1,)](out, 1)
    array, function = weakref.ref(out), weakref.ref(kernel)
    del out
    assert array() is None
    del kernel
    gc.collect()
    assert function() is None


def test_ctrl_c_stops_a_launch_and_other_threads_run_meanwhile():
    @tilework.jit
    def endless(out, n):
        for i in range(n):
            tl.store(out, tl.load(out) + i + 1)

    def interrupt():
        while not out[0]:
            pass
        os.kill(os.getpid(), signal.SIGINT)

    out = np.zeros(1, np.int64)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with tilework.use_target("interpreter"), pytest.raises(KeyboardInterrupt):
        endless[(1,)](out, 2**60)
    signal.signal(signal.SIGINT, previous)


def test_a_subclass_that_overrides_run_sees_launches():
    class Counting(tilework.JITFunction):
        launches = 0

        def run(self, *args, **kwargs):
            self.launches += 1
            return super().run(*args, **kwargs)

    kernel, out = Counting(put.fn), np.zeros(1, np.int32)
    kernel[(1,)](out, 4)
    assert (kernel.launches, out[0]) == (1, 4)


def test_kernels_pickle_and_copy_by_name():
    assert pickle.loads(pickle.dumps(add)) is add
    assert copy.deepcopy(add) is add


def test_warmup_launches_nothing_and_takes_dtypes():
    kernel, out = fresh(add), np.zeros_like(X)
    compiled = kernel.warmup(X, X, out, 16, grid=(1,))
    assert not out.any()
    assert kernel.warmup(tl.float32, np.float32, np.dtype("float32"), n=32) is compiled
    assert kernel[(1,)](X, X, out, 16) is compiled


def test_import_is_light_and_the_environment_picks_the_target():
    script = "import sys, tilework; print(tilework.current_target(), *sys.modules)"
    settings = {"PYTHONPATH": os.path.dirname(tilework.__path__[0]), "TILEWORK_TARGET": "sm_90a"}
    chosen, *modules = subprocess.check_output([sys.executable, "-c", script], env=settings, text=True).split()
    assert chosen == "sm_90a"
    assert not {"numpy", "torch", "llvmlite", "inspect"} & set(modules)


def test_helpers():
    assert [tilework.cdiv(n, 4) for n in (0, 1, 4, 5)] == [0, 1, 1, 2]
    assert [tilework.next_power_of_2(n) for n in (0, 1, 2, 3, 1024, 1025)] == [0, 1, 2, 4, 1024, 2048]


def test_a_kernel_with_its_grid_passes_for_a_function():
    launcher, out, died = put[(1,)], np.zeros(1, np.int32), []
    assert (launcher.__name__, str(inspect.signature(launcher))) == ("put", "(*args, **kwargs)")
    assert copy.copy(launcher) is copy.deepcopy(launcher) is launcher
    reference = weakref.ref(launcher, died.append)
    reference()(out, 3)
    del launcher
    assert (out[0], reference(), died) == (3, None, [reference])


class NotUnicode:
    def __repr__(self):
        return "\udce9"


@pytest.mark.parametrize(
    ("code", "options"),
    [
        ("unknown-argument", {"\udce9": 1}),
        ("bad-option", {"num_warps": NotUnicode()}),
        ("bad-option", {"arch": "\udce9"}),
        ("bad-option", {"ptx_options": "\udce9"}),
        ("bad-option", {"extern_libs": {NotUnicode(): ""}}),
        ("unknown-target", {"target": "\udce9"}),
    ],
)
def test_a_lone_surrogate_in_an_option_is_an_error(code, options):
    with fails(code, kind=tilework.Error):
        put.warmup(tl.int32, 1, **{"target": "sm_90a"} | options)


def test_a_lone_surrogate_in_a_tuning_key_names_no_parameter():
    out = np.zeros(1, np.int32)
    tilework.autotune([tilework.Config({"value": 4})], ["\udce9"])(put)[(1,)](out)
    assert out[0] == 4
