"""TRITON_INTERPRET=1."""

import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from check_support import floats, kernel_of, zeros
from launch_support import fails

import tilework


@pytest.fixture(autouse=True)
def _interpret(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")


def test_print_is_pythons(capsys):
    body = """
        v = tl.load(x + tl.arange(0, 3)) / 4
        print("pid", pid, v, (1, 2.5, None), *(True, tl.float16), sep="|")
        print(f"{pid=} \\"{v:.1f}\\" {tl.sum(v):5.2f} {8:03d}%d", end="!\\n")
        print(pid - 1, hex=True)
    """
    assert kernel_of(body, x=None)[2](floats(3)).target == "interpreter"
    assert capsys.readouterr().out.splitlines()[:4] == [
        "pid|0|[0.25 0.5  0.75]|(1, 2.5, None)|True|fp16",
        'pid=0 "[0.2 0.5 0.8]"  1.50 008%d!',
        "0xffffffff",
        "pid|1|[0.25 0.5  0.75]|(1, 2.5, None)|True|fp16",
    ]


def test_a_breakpoint_shows_the_variables_as_arrays(monkeypatch):
    stops = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: stops.append(dict(sys._getframe(1).f_locals)))
    body = """
        tile = tl.load(x + tl.arange(0, 3)[:, None] * 5 + tl.arange(0, 5)).to(tl.bfloat16)
        pair = (i < 2, (-i).to(tl.int8))
        for trip in range(2):
            breakpoint()
            tile += 1
    """
    x = floats(3, 5)
    kernel_of(body, x=None, **{"SIZE: tl.constexpr": None})[1](x, 7)
    assert [(stop["trip"], stop["SIZE"], stop["x"]) for stop in stops] == [(n, 7, x.ctypes.data) for n in (0, 1)]
    assert set(stops[0]) == {"x", "SIZE", "pid", "i", "at", "tile", "pair", "trip"}
    np.testing.assert_array_equal(stops[1]["tile"], (x + 1).astype(ml_dtypes.bfloat16), strict=True)
    np.testing.assert_array_equal(stops[0]["pair"][0], np.arange(8) < 2, strict=True)
    np.testing.assert_array_equal(stops[0]["pair"][1], -np.arange(8, dtype=np.int8), strict=True)


def test_pdb_stops_in_the_kernels_source(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import numpy as np, tilework, tilework.language as tl\n"
        "@tilework.jit\n"
        "def double(x):\n"
        "    v = tl.load(x + tl.arange(0, 4)) * 2\n"
        "    breakpoint()\n"
        "    tl.store(x + tl.arange(0, 4), v)\n"
        "x = np.arange(4.0)\n"
        "double[1](x)\n"
        "print('after', x)\n"
    )
    settings = os.environ | {"PYTHONPATH": str(Path(tilework.__file__).parents[1]), "PYTHONBREAKPOINT": ""}
    output = subprocess.check_output([sys.executable, script], input="p v[v > 2]\nc\n", env=settings, text=True)
    assert f"> {script}(" in output and ")double()" in output
    assert "array([4., 6.])" in output and "after [0. 2. 4. 6.]" in output


def test_a_stray_access_and_a_failed_assert_raise_at_their_line():
    with fails("out-of-bounds", r"(?s)offset 5 of 'out' of shape \(5,\).*tl.store.*in program \(0, 0, 0\)"):
        kernel_of("tl.store(out + i, 1)", out=None)[1](zeros(5))
    with fails("assertion-failed", "too late"):
        kernel_of("assert pid < 1, 'too late'")[2]()


def test_a_tuned_kernel_prints_once(capsys):
    kernel = kernel_of("print(BLOCK)", x=None, **{"BLOCK: tl.constexpr": None})
    tilework.autotune([tilework.Config({"BLOCK": n}) for n in (8, 16)], [])(kernel)[1](zeros(1))
    assert capsys.readouterr().out == "8\n"


def test_a_breakpoint_needs_the_variable(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "0")
    with fails("unsupported-syntax", "only with TRITON_INTERPRET=1"):
        kernel_of("breakpoint()")[1]()
