"""What the autotuner keeps on disk, reports, and does among threads."""

import os
import pty
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from launch_support import fresh
from test_autotune import blocks, bump, grid, scripted

import tilework
import tilework.language as tl


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWORK_CACHE_DIR", str(tmp_path))
    return tmp_path


def tune(kernel=bump, sizes=(32, 64, 128), n=100, dtype=np.int32, **options):
    """Tunes as a new process would. Returns the tuner, and how many trials it ran."""
    trials = []
    tuned = tilework.autotune(blocks(*sizes), ["n"], post_hook=lambda *_, **__: trials.append(1), **options)(kernel)
    x = np.zeros(n, dtype)
    tuned[grid](x, n)
    assert (x == 1).all()
    return tuned, len(trials)


@pytest.mark.targets("cpu", "sm_90a", "cuda")
def test_a_result_is_recalled_whole(target):
    first, trials = tune()
    second, more_trials = tune(fresh(bump))
    assert (trials > 0, more_trials) == (True, 0)
    assert (str(second.best_config), second.configs_timings) == (str(first.best_config), first.configs_timings)


def test_what_a_result_depends_on():
    tune()
    assert tune(n=101)[1] and tune(dtype=np.float32)[1] and tune(sizes=(32, 64))[1]
    with tilework.use_target("interpreter"):
        assert tune()[1]
    assert not tune()[1]


def test_editing_a_helper_tunes_again():
    @tilework.jit
    def helper(x):
        return x + 1

    @tilework.jit
    def kernel(x, n, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(x + at, helper(tl.load(x + at, at < n)), at < n)

    assert tune(kernel)[1] and not tune(kernel)[1]
    helper._unsafe_update_src("def helper(x):\n    return 1 + x\n")
    assert tune(fresh(kernel))[1]


def test_a_users_timing_is_kept_only_on_request():
    assert tune(do_bench=scripted(1))[1] and tune(do_bench=scripted(1))[1]
    tune(do_bench=scripted(3, 1, 2), cache_results=True)
    assert tune(do_bench=scripted(1, 2, 3), cache_results=True)[0].best_config == blocks(64)[0]


def test_a_key_with_an_arbitrary_object_is_not_kept(cache):
    @tilework.autotune(blocks(32, 64), ["TAG"])
    @tilework.jit
    def kernel(x, TAG: tl.constexpr, BLOCK: tl.constexpr):
        tl.store(x, 1)

    kernel[(1,)](np.zeros(1), object())
    assert not list(cache.glob("tuning/*/*"))


def test_a_winner_that_other_arguments_rule_out_is_tuned_again():
    @tilework.jit
    def kernel(x, MOST: tl.constexpr, BLOCK: tl.constexpr):
        tl.static_assert(BLOCK <= MOST)
        tl.store(x, 1)

    for most in (64, 32):
        tuned = tilework.autotune(blocks(64, 32), [], do_bench=scripted(1, 2), cache_results=True)(kernel)
        tuned[(1,)](np.zeros(1), most)
        assert tuned.best_config.kwargs["BLOCK"] == most


def test_reset_to_zero_does_the_same_with_a_recalled_result():
    for _ in range(2):
        x = np.full(4, 7, np.int32)
        tilework.autotune(blocks(32, 64), [], reset_to_zero=["x"])(bump)[grid](x, 4)
        assert x.tolist() == [1] * 4


def test_a_result_of_format_1_opens(cache):
    """The file is kept byte for byte as that format's first writer left it."""
    stored = Path(__file__).parent / "stored/tuning-1"
    for path in stored.glob("*/*"):
        copy = cache / "tuning" / path.relative_to(stored)
        copy.parent.mkdir(0o700, parents=True)
        copy.write_bytes(path.read_bytes())
        copy.chmod(0o600)
    (cache / "tuning").chmod(0o700)
    tuned = tune_the_stored_kernel(scripted(1, 2, 3))
    assert (tuned.best_config.kwargs["BLOCK"], list(tuned.configs_timings.values())) == (4, [3.0, 1.5, 2.0])


def tune_the_stored_kernel(do_bench):
    kernel = fresh(bump)
    kernel._unsafe_update_src("def bump(x, n, BLOCK):\n    tl.store(x, n)\n")
    tuned = tilework.autotune(blocks(2, 4, 8), ["n"], do_bench=do_bench, cache_results=True)(kernel)
    with tilework.use_target("interpreter"):
        tuned[(1,)](np.zeros(1, np.float32), 5)
    return tuned


@tilework.jit
def careless_sum(x, out, n, BLOCK: tl.constexpr):
    """Leaves out what is left after the last whole block."""
    total = tl.zeros([BLOCK], tl.float32)
    for block in range(n // BLOCK):
        total += tl.load(x + tl.program_id(0) * n + block * BLOCK + tl.arange(0, BLOCK))
    tl.store(out + tl.program_id(0), tl.sum(total))


def test_a_config_that_disagrees_is_reported_and_rounding_is_not(target):
    x, out = np.random.default_rng(0).random((3, 96), np.float32), np.zeros(3, np.float32)
    for _ in ("tuned", "recalled"):
        with pytest.warns(RuntimeWarning, match=r"BLOCK: 8,.* and 2 more:\n  with .BLOCK: 64,.*out.0. is 3[^\n]*$"):
            tilework.autotune(blocks(8, 64, 16, 32), [])(careless_sum)[(3,)](x, out, 96)
    with warnings.catch_warnings(action="error"):
        tilework.autotune(blocks(8, 16, 32), [])(careless_sum)[(3,)](x - 0.5, out, 96)


@pytest.mark.parametrize("dtype", [np.float16, np.int32])
def test_a_missing_edge_of_a_large_output_is_reported(dtype):
    n = 3 * 2**20 + 64
    with pytest.warns(RuntimeWarning, match=rf"with .BLOCK: 128,.*x.{n - 64}. is 0, not 1"):
        tilework.autotune(blocks(32, 64, 128), [])(bump)[lambda meta: (n // meta["BLOCK"],)](np.zeros(n, dtype), n)


@pytest.mark.targets("cpu", "interpreter")
def test_threads_that_share_a_storage_lose_nothing_and_tune_each_key_once(target):
    pruned = []
    pruning = {"early_config_prune": lambda configs, named, **_: pruned.append(named["n"]) or configs}
    tuned, rows = tilework.autotune(blocks(32, 64, 128), ["n"], pruning)(bump), np.zeros((8, 512), np.int32)
    start = threading.Barrier(len(rows))

    def work(index):
        start.wait()
        for n in (512, 256 + index % 4):
            for _ in range(20):
                tuned[grid](rows[index], n)

    with ThreadPoolExecutor(len(rows)) as pool:
        list(pool.map(work, range(len(rows))))
    assert (rows[:, :256] == 40).all() and (rows[:, 260:] == 20).all()
    assert sorted(pruned) == [256, 257, 258, 259, 512]


SLOW_TUNING = """
import time, numpy as np, tilework
from test_autotune import blocks, bump, grid
tilework.autotune(blocks(32, 64), [], do_bench=lambda *_, **__: time.sleep(0.2) or 1)(bump)[grid](np.zeros(4), 4)
"""


def test_progress_shows_on_a_terminal_only():
    def errors_to(stream):
        settings = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "TERM": "xterm"}
        return subprocess.run([sys.executable, "-c", SLOW_TUNING], env=settings, stderr=stream, check=True).stderr

    assert errors_to(subprocess.PIPE) == b""
    screen, terminal = pty.openpty()
    errors_to(terminal)
    shown = os.read(screen, 1 << 16)
    assert b"Tuning bump [" + b"=" * 24 + b"] round 1 2/2" in shown and shown.endswith(b"\r\x1b[K")
