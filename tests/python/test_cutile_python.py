"""The Python that cuTile's kernels may contain, their mistakes, and the name `cuda.tile`."""

import dataclasses
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cutile_support import kernel_of, launch

import tilework
import tilework.cutile as ct
from tilework.cutile.tune import exhaustive_search

ROOT = Path(__file__).parents[2]


@dataclasses.dataclass(frozen=True)
class Line:
    slope: object
    height: object = 0

    def at(self, x):
        return self.slope * x + self.height if x > 0 else self.height

    @property
    def steepness(self):
        return self.slope if self.slope > 0 else -self.slope


@dataclasses.dataclass(frozen=True)
class Shifted:
    array: ct.Array

    def __setitem__(self, index, value):
        ct.scatter(self.array, index + 1, value)


def halves(n):
    return n // 2, n - n // 2


def adder(step):
    return lambda x: x + step


@ct.function
def twice(x):
    return 2 * x


HELPERS = {f.__name__: f for f in (Line, Shifted, halves, adder, twice, dataclasses)}
HELPERS |= {"larger": [lambda a, b: a, lambda a, b: a if a > b else b][1], "TABLE": {"k": [4, 5]}}


# `n` is 3 at run time.
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("size = halves(9)[1] - 1\nr = ct.sum(ct.ones((size, size), ct.int32))", 16),
        ("r = 0\nfor i in range(n):\n r = 5 if i == 1 else r + 1", 6),
        ("r, k = 0, 1\nfor i in range(n):\n r += k\n k = 10", 21),
        ("r = 1\nwhile True:\n r *= 2\n if r > n * 10: break", 32),
        ("r = ct.int32(n > 5 and ct.atomic_add(out, 1, 1) == 0) + ct.gather(out, 1)", 0),
        ("r = ct.int32(n or ct.atomic_add(out, 1, 1)) + ct.gather(out, 1) + int(not n) + int(1 < n < 4)", 2),
        ("r = int((n, 1) == (3, 1)) + 2 * int(n in (1, 3)) + 4 * int((n, 1) != (3, 1)) + 8 * int(n == None)", 3),
        ("k = 1\nf = lambda x: x + k\nk = n\nr = f(10)", 13),
        ("k = 1\ndef f(x, k=k + 1):\n return x + k\nk = 50\nr = f(n)", 5),
        ("def f(k):\n return 1 if k == 0 else k * f(k - 1)\nr = f(4) + n", 27),
        ("def f(a):\n def g(b):\n  return a * b + n\n return g\nr = f(2)(5)", 13),
        ("i = 99\nfs = [lambda: i for i in (1, 2)]\nr = fs[0]() + n", 5),
        ("f = adder(n)\nfor i in range(n):\n f = adder(f(i))\nr = f(0)", 6),
        ("view = Shifted(out)\nview[0] = n\nr = ct.gather(view.array, 1)", 3),
        ("r = Line(-n).steepness + ct.float32(n).astype(dtype=ct.int32)", 6),
        ("r = out.slice(0, ct.int64(n) - 2, ct.int64(2)).shape[0]", 1),
        ("r = out.slice(0, 0, 2).shape[0] * ct.int8(n + 97)", 200),
        ("r = larger(n, 7) + twice(n) + max(n, 1, 2)", 16),
        (
            "line = Line(2)\nfor i in range(n):\n line = dataclasses.replace(line, height=line.at(i))\nr = line.height",
            6,
        ),
        ("r = 0\nfor k in ct.static_iter(v for v in TABLE['k']):\n r += ct.sum(ct.ones(k, ct.int32))", 9),
        ("r = ct.static_eval({True: n + 1, False: n - 1}[out.ndim == 1])", 4),
        ("r = ct.assume_divisible_by(n * 4, 4) + len(f'{n.dtype}:{out.ndim:02}') + (7).ndim", 20),
    ],
)
def test_python(target, body, expected):
    out = np.zeros(2, np.int32)
    launch(kernel_of(f"{body}\nct.store(out, 0, r)", "out, n", **HELPERS), out, 3)
    assert out[0] == expected


@pytest.mark.parametrize("use", ["SCALE", "ct.static_eval(SCALE)", "(lambda: SCALE)()"])
def test_a_new_global_compiles_anew(use):
    kernel, out = kernel_of(f"ct.store(out, 0, {use})", "out", SCALE=1), np.zeros(1, np.int32)
    for scale in (2, 3):
        kernel.fn.__globals__["SCALE"] = scale
        ct.launch(None, (1,), kernel, (out,))
        assert out[0] == scale


@pytest.mark.targets("cpu", "interpreter", "sm_90a")
def test_printing(target, capfd):
    body = """\
t = ct.load(x, (0, 0), (2, 2))
print("100%", t, (ct.bid(0), "a"), f"{t / 4:.2f} {ct.sum(t)=:3}", sep="|")
ct.printf("%x %5.1e %d%%\\n", ct.int8(-1), 1250.5, ct.sum(t, 0))"""
    launch(kernel_of(body, "x"), np.int32([[1, 2], [3, -4]]))
    assert capfd.readouterr().out.splitlines() == [
        "100%|[[1, 2], [3, -4]]|(0, 'a')|[[0.25, 0.50], [0.75, -1.00]] ct.sum(t)=  2",
        "ff 1.3e+03 [4, -2]%",
    ]


@pytest.mark.targets("cpu", "interpreter")
def test_assertions_need_no_debug_option(target):
    kernel = kernel_of("ct.assert_(ct.load(x, 0, 2) > 0, 'not positive')", "x")
    ct.launch(None, (1,), kernel, (np.int32([1, 2]),))
    with pytest.raises(ct.TileError, match="not positive"):
        ct.launch(None, (1,), kernel, (np.int32([1, 0]),))


# `t` is a float32 tile of shape (4, 4) from the array `x`, and `i` an int32 tile of shape (4,).
MISTAKES = [
    ("t + i.astype(ct.tfloat32)", ct.TileTypeError, "type-mismatch", "no common type"),
    ("ct.store(x, (0, 0), t.astype(ct.float64))", ct.TileTypeError, "type-mismatch", "does not become float32"),
    ("i.astype(ct.int8) + 300", ct.TileValueError, "literal-out-of-range", "300"),
    ("t & t", ct.TileTypeError, "type-mismatch", "takes integers"),
    ("t + x", ct.TileTypeError, "invalid-argument", "an array of float32"),
    ("ct.load(x, 0, (4, 4))", ct.TileTypeError, "invalid-index", "takes 2 indices"),
    ("ct.load(x, (0, 0), 4)", ct.TileTypeError, "shape-mismatch", "cannot be divided"),
    ("ct.load(x, (0, 0), (4, x.shape[1]))", ct.TileTypeError, "not-constexpr", "ct.Constant"),
    ("ct.load(x, (0, 0), (4, 4), order=(0, 0))", ct.TileTypeError, "invalid-axis", "each of 2 axes once"),
    ("ct.load(x, (0, 0), (4, 4), padding_mode=0)", ct.TileTypeError, "invalid-argument", "PaddingMode.ZERO"),
    ("ct.load(x, (0, 0))", ct.TileTypeError, "argument-mismatch", "shape"),
    ("ct.gather(x, (t, i))", ct.TileTypeError, "type-mismatch", "of integers"),
    ("ct.scatter(x, (0, i), t)", ct.TileTypeError, "shape-mismatch", "does not broadcast"),
    ("x[0]", ct.TileTypeError, "invalid-index", "ct.load"),
    ("t[0] = 1", ct.TileTypeError, "invalid-assignment", "ct.insert"),
    ("t[0]", ct.TileTypeError, "invalid-index", "ct.extract"),
    ("t.extract((2, 0), (2, 2))", ct.TileTypeError, "invalid-index", "has 2 parts"),
    ("t.T", ct.TileTypeError, "unknown-attribute", "'T'"),
    ("t(1)", ct.TileTypeError, "not-callable", "cannot be called"),
    ("ct.mma(t, t, t.astype(ct.float16))", ct.TileTypeError, "type-mismatch", "summed in float32"),
    ("ct.sum(t, 2)", ct.TileTypeError, "invalid-axis", "no axis 2"),
    ("ct.reduce(i, 0, lambda a, b: (a, b), 0)", ct.TileTypeError, "invalid-combiner", "1 values"),
    ("ct.bitcast(t, ct.int8)", ct.TileTypeError, "invalid-cast", "32 bits"),
    ("ct.mod(1, 0)", ct.TileValueError, "division-by-zero", "zero"),
    ("t > 0 and t < 1", ct.TileTypeError, "tile-condition", "single value"),
    ("ct.printf('%d', t)", ct.TileTypeError, "invalid-argument", "format 'd'"),
    ("ct.static_assert(t.ndim == 1, f'{t.shape}')", ct.TileStaticAssertionError, "static-assert", "(4, 4)"),
    ("ct.ensure_constant(x.shape)", ct.TileStaticAssertionError, "static-assert", "not a constant"),
    ("ct.static_eval({}[1])", ct.TileStaticEvalError, "static-eval", "KeyError"),
    ("missing", ct.TileSyntaxError, "undefined-name", "missing"),
    ("with t: pass", ct.TileSyntaxError, "unsupported-syntax", "'with'"),
]


@pytest.mark.parametrize(("line", "kind", "code", "words"), MISTAKES)
def test_mistake(line, kind, code, words):
    kernel = kernel_of(f"t, i = ct.load(x, (0, 0), (4, 4)), ct.arange(4, dtype=ct.int32)\n{line}", "x")
    with pytest.raises(kind, match=re.escape(words)) as caught:
        ct.launch(None, (1,), kernel, (np.zeros((4, 4), np.float32),))
    assert isinstance(caught.value, tilework.Error)
    assert (caught.value.code, caught.value.line, caught.value.column) == (code, 4, 5)


def test_a_mistake_in_a_helper_names_both_places():
    with pytest.raises(ct.TileTypeError, match=r"(?s)return 2 \* x.*called from.*twice\(x\)") as caught:
        ct.launch(None, (1,), kernel_of("twice(x)", "x", twice=twice), (np.zeros(1),))
    assert caught.value.file == __file__


def test_every_code_is_documented():
    text = "".join(path.read_text() for path in (ROOT / "python/tilework/cutile").glob("*.py"))
    pages = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("errors", "runtime", "cutile"))
    assert not [code for code in re.findall(r'refuse\(\s*"([a-z-]+)"', text) if f"`{code}`" not in pages]


def test_misuse_from_the_host():
    kernel = kernel_of("pass", "x")
    with pytest.raises(TypeError, match="launch"):
        kernel(1)
    with pytest.raises(TypeError, match="needs a value for 'x'") as caught:
        ct.launch(None, (1,), kernel, ())
    assert caught.value.file == __file__
    with pytest.raises(ValueError, match="occupancy"):
        kernel.replace_hints(occupancy=ct.ByTarget(sm_90=33))
    for call in (lambda: twice(1), lambda: ct.bid(0)):
        with pytest.raises(tilework.KernelError, match="outside-kernel"):
            call()
    assert ct.cdiv(7, 2) == 4


def test_tuning():
    @ct.kernel
    def fill(out, size: ct.Constant[int]):
        ct.store(out, ct.bid(0), ct.ones(size, out.dtype))

    out = np.zeros(64, np.float32)
    result = exhaustive_search([8, -1, 64], None, lambda n: (64 // abs(n),), fill, lambda n: (out, n), quiet=True)
    assert [measurement.config for measurement in result.successes] == [8, 64]
    assert result.best.mean_us == min(measurement.mean_us for measurement in result.successes) > 0
    assert [failure[:2] for failure in result.failures] == [(-1, ct.TileTypeError)]
    assert out.all() and str(result).startswith("2 succeeded, 1 failed")


def test_tilework_run_gives_cuda_tile_and_leaves_its_neighbours(tmp_path):
    for name in ("neighbour", "tile"):
        (tmp_path / "cuda" / name).mkdir(parents=True)
        (tmp_path / "cuda" / name / "__init__.py").write_text("owner = 'NVIDIA'")
    code = (
        "import cuda.tile as ct, cuda.neighbour, tilework.cutile; from cuda.tile.tune import TuningResult\n"
        "print(ct is cuda.tile is tilework.cutile, TuningResult is ct.tune.TuningResult, cuda.neighbour.owner)"
    )
    path = os.pathsep.join([str(Path(tilework.__file__).parents[1]), str(tmp_path)])
    command = [sys.executable, "-m", "tilework", "run", "-c", code]
    result = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True)
    assert result.stdout == "True True NVIDIA\n", result.stderr
