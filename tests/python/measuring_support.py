"""Kernels and helpers for the tests of the measuring tools."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import tilework
import tilework.language as tl
from tilework.measuring.ceilings import Ceilings
from tilework.measuring.launches import intercepting
from tilework.measuring.work import Tally


@tilework.jit
def add(x, y, out, n, BLOCK: tl.constexpr = 256):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


@tilework.jit
def matmul(a, b, c, M, N, K, BM: tl.constexpr = 64, BN: tl.constexpr = 64, PRECISION: tl.constexpr = None):
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for done in range(0, K, 64):
        k = done + tl.arange(0, 64)
        left = tl.load(a + m * K + k[None, :], m < M)  # left
        total = tl.dot(left, tl.load(b + k[:, None] * N + n, n < N), total, PRECISION)  # product
    tl.store(c + m * N + n, total, (m < M) & (n < N))


def line_of(marker, kernel):
    lines = Path(kernel.fn.__code__.co_filename).read_text().splitlines()
    first = kernel.fn.__code__.co_firstlineno
    return next(number for number, line in enumerate(lines, 1) if number >= first and line.endswith(f"# {marker}"))


def added(x, y):
    out = np.empty_like(x)
    add[(tilework.cdiv(x.size, 256),)](x, y, out, x.size)
    return out


def work_of(run):
    """Of the one launch that `run` asks for, which does not start."""
    tallies = []
    with intercepting(lambda launch: tallies.append(Tally(launch))):
        run()
    (tally,) = tallies
    return tally.work


def use_round_ceilings(monkeypatch):
    """1 GB/s, 100 GFLOP/s and a microsecond, so that no test depends on this machine's speed."""
    values = {"bytes_per_second": 1e9, "launch_seconds": 1e-6}
    monkeypatch.setattr(Ceilings, "_recall", lambda self, name, measure: values.get(name, 1e11))


def command(*words, **options):
    settings = os.environ | {"PYTHONPATH": f"{Path(tilework.__file__).parents[1]}:{Path(__file__).parent}"}
    settings |= options.pop("env", {})
    words = [sys.executable, "-m", "tilework", *map(str, words)]
    return subprocess.run(words, capture_output=True, text=True, env=settings, **options)


def json_of(*words, status=0, **options):
    result = command(words[0], "--json", *words[1:], **options)
    assert result.returncode == status, result.stdout + result.stderr
    return json.loads(result.stdout)
