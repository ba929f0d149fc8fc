"""The disk cache among processes and faults, and `tilework cache`."""

import json
import os
import resource
import signal
import stat
import subprocess
import sys
import time

import numpy as np
import pytest
from launch_support import add, fresh

# Prints whether it compiled, and whether it tuned. With STALL set, it stops for good while it tunes.
WORKER = """
import os, sys, time, numpy as np, tilework
from test_autotune import blocks, bump, grid
trials = []
def after_trial(*_, **__):
    trials.append(1)
    if "STALL" in os.environ:
        print("stalled", flush=True)
        time.sleep(1000)
x = np.zeros(100, np.int32)
print("ready", flush=True)
sys.stdin.read()
compiled = bump[grid](x, 100, BLOCK=16)
tilework.autotune(blocks(32, 64), [], post_hook=after_trial)(bump)[grid](x, 100)
assert (x == 2).all()
print(int(not compiled.from_disk_cache), int(bool(trials)))
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWORK_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    return tmp_path / "cache"


def start(count=1, before=None, **settings):
    """Workers that all begin at once."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-B", "-c", WORKER]
    workers = [subprocess.Popen(command, env=os.environ | settings, preexec_fn=before, **pipes) for _ in range(count)]
    assert [worker.stdout.readline() for worker in workers] == ["ready\n"] * count
    for worker in workers:
        worker.stdin.close()
    return workers


def work_done_by(workers):
    """How many compiled, and how many tuned."""
    counts = [list(map(int, worker.stdout.read().split())) for worker in workers]
    assert [worker.wait() for worker in workers] == [0] * len(workers)
    return np.sum(counts, axis=0).tolist()


def is_cached():
    x, out = np.ones(8, np.float32), np.zeros(8, np.float32)
    compiled = fresh(add)[(1,)](x, x, out, 8)
    assert (out == 2).all()
    return compiled.from_disk_cache


def command(*words):
    return subprocess.run([sys.executable, "-m", "tilework", "cache", *words], capture_output=True, text=True)


def test_sixteen_processes_compile_and_tune_once_between_them():
    assert work_done_by(start(16)) == [1, 1]


def test_a_process_that_dies_while_it_tunes_holds_nobody_up():
    (stalled,) = start(STALL="1")
    assert stalled.stdout.readline() == "stalled\n"
    waiting = start(2)
    time.sleep(0.3)
    stalled.kill()
    assert work_done_by(waiting) == [0, 1]
    stalled.wait()


def test_ranks_share_a_cache_though_inductor_names_one_for_each_gpu(monkeypatch, tmp_path):
    def is_cached_in(folder):
        monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / folder))
        return is_cached()

    monkeypatch.delenv("TILEWORK_CACHE_DIR")
    assert list(map(is_cached_in, ["triton/0", "triton/12", "job/0", "job/1"])) == [False, True, False, False]


def test_a_full_disk_keeps_nothing_and_leaves_nothing(cache):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    assert work_done_by(start(before=fill_disk)) == [1, 1]
    assert not list(cache.glob("*/*/*"))


def test_a_process_killed_in_the_middle_of_a_write_leaves_a_miss(cache):
    code = f"import resource, signal; signal.signal({signal.SIGXFSZ}, signal.SIG_DFL)\n"
    code += "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
    killed = subprocess.run([sys.executable, "-B", "-c", code + WORKER], input=b"", stdout=subprocess.DEVNULL)
    assert (killed.returncode, [path.stat().st_size for path in cache.glob("*/*/*")]) == (-signal.SIGXFSZ, [100])
    assert work_done_by(start()) == [1, 1]
    command("clear")
    assert not list(cache.glob("*/*/*"))


@pytest.mark.targets("cpu", "sm_90a")
@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:-40] + b"!" + b[-39:], lambda b: b""])
def test_a_damaged_entry_is_replaced(target, cache, damage):
    is_cached()
    for path in cache.glob("code/*/*"):
        path.write_bytes(damage(path.read_bytes()))
    assert [is_cached(), is_cached()] == [False, True]


def test_a_folder_that_cannot_be_written_is_no_error(monkeypatch):
    monkeypatch.setenv("TILEWORK_CACHE_DIR", "/proc/tilework")
    assert [is_cached(), is_cached()] == [False, False]


def test_the_cache_is_its_users_alone(cache):
    previous = os.umask(0)
    try:
        is_cached()
    finally:
        os.umask(previous)
    assert {stat.S_IMODE(path.stat().st_mode) for path in [cache, *cache.rglob("*")]} == {0o700, 0o600}


def test_no_code_comes_from_a_folder_that_others_can_write(cache):
    is_cached()
    cache.chmod(0o777)
    assert [is_cached(), is_cached()] == [False, True]
    own = cache / f"user-{os.geteuid()}"
    own.chmod(0o770)
    with pytest.warns(RuntimeWarning, match=f"other users can write to {own}"):
        assert not is_cached()


def test_the_command_shows_and_clears(cache):
    def entries(*words):
        shown = json.loads(command(*words, "--json").stdout)
        return [shown[part]["entries"] for part in ("code", "tuning") if part in shown]

    assert entries() == [0, 0] and not cache.exists()
    work_done_by(start())
    (cache / "notes.txt").write_text("kept")
    assert entries() == [3, 1] and str(cache / "code") in command().stdout
    assert (entries("clear", "code"), entries()) == ([0], [0, 1])
    assert entries("clear") == [0, 0] and (cache / "notes.txt").exists()
    assert command("empty").returncode == 2
