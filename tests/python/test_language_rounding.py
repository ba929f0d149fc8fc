"""libdevice's directed rounding, against exact fractions."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from language_support import assert_same, compute
from numpy import float32, float64, inf, nan

pytestmark = pytest.mark.usefixtures("target")

OPERATIONS = {
    "add": (operator.add, 2),
    "sub": (operator.sub, 2),
    "mul": (operator.mul, 2),
    "div": (operator.truediv, 2),
    "rcp": (lambda x: 1 / x, 1),
    "fma": (lambda x, y, z: x * y + z, 3),
}


def operands(dtype, count):
    """Numbers of every size, numbers that cancel or have few bits, and the special ones."""
    info, random = np.finfo(dtype), np.random.default_rng(0)
    special = [0.0, -0.0, inf, -inf, nan, 1, -1, 3, info.max, -info.max, info.tiny, info.smallest_subnormal]
    spread = random.integers(info.minexp - info.nmant, info.maxexp, (count, 384)) // random.integers(1, 3, 384)
    close = random.uniform(-2, 2, (count, 128)).astype(dtype)
    close[-1, :64] = -close[0, :64] * close[1, :64] if count == 3 else -close[0, :64]
    parts = [np.ldexp(random.uniform(-1, 1, spread.shape), spread), close, random.integers(-3, 4, (count, 128))]
    return np.concatenate([*parts, random.choice(special, (count, 384))], axis=1).astype(dtype)


def in_each_mode(name, *arrays):
    arguments = ", ".join("xyz"[: len(arrays)])
    return compute(", ".join(f"tl.extra.libdevice.{name}_{mode}({arguments})" for mode in ("rd", "ru", "rz")), *arrays)


def neighbours(exact, dtype):
    """Rounded down and up."""
    largest = Fraction(float(np.finfo(dtype).max))
    near = dtype(float(min(max(exact, -largest), largest)))
    down = np.nextafter(near, dtype(-inf)) if Fraction(float(near)) > exact else near
    up = np.nextafter(near, dtype(inf)) if Fraction(float(near)) < exact else near
    return down, up


def check(results, pairs, dtype):
    down, up = np.array(pairs, dtype).T
    for actual, expected in zip(results, (down, up, np.where(down >= 0, np.where(up > 0, down, up), up)), strict=True):
        assert_same(actual, expected)


@pytest.mark.parametrize("dtype", [float32, float64])
@pytest.mark.parametrize("name", OPERATIONS)
@np.errstate(all="ignore")
def test_arithmetic(name, dtype):
    function, count = OPERATIONS[name]

    def expected(*numbers):
        plain = function(*map(np.longdouble, numbers))
        if not np.isfinite([plain, *numbers]).all():
            return plain, plain
        if exact := function(*(Fraction(float(number)) for number in numbers)):
            return neighbours(exact, dtype)
        if name in ("mul", "div"):
            return plain, plain
        # Rounding down, only a sum of two positive zeros is positive.
        return -function(*(np.longdouble(n if name == "fma" and i == 0 else -n) for i, n in enumerate(numbers))), plain

    arrays = operands(dtype, count)
    check(in_each_mode(name, *arrays), [expected(*numbers) for numbers in arrays.T], dtype)


@pytest.mark.parametrize("dtype", [float32, float64])
@np.errstate(all="ignore")
def test_square_roots(dtype):
    def expected(x):
        if not 0 < x < inf:
            return np.sqrt(x), np.sqrt(x)
        square = int(Fraction(float(x)) * 4**700)
        root = math.isqrt(square)
        return neighbours(Fraction(2 * root + (root * root < square), 2**701), dtype)

    (x,) = operands(dtype, 1)
    check(in_each_mode("sqrt", x), [expected(number) for number in x], dtype)


@pytest.mark.parametrize("name", ["int2float", "uint2float", "ll2float", "ull2float", "ll2double", "ull2double"])
def test_integers_to_floats(name):
    source = {"int": np.int32, "uint": np.uint32, "ll": np.int64, "ull": np.uint64}[name.partition("2")[0]]
    dtype, info = float32 if name.endswith("float") else float64, np.iinfo(source)
    x = np.random.default_rng(0).integers(info.min, info.max, 256, source) >> np.arange(256).astype(source) % 16
    x[:4] = 0, 1, info.min, info.max
    check(in_each_mode(name, x), [neighbours(Fraction(int(number)), dtype) for number in x], dtype)


@np.errstate(all="ignore")
def test_narrowing():
    x = np.concatenate([operands(float64, 1)[0], operands(float32, 1)[0].astype(float64) * 1.1])
    expected = [neighbours(Fraction(number), float32) if 0 < abs(number) < inf else (number, number) for number in x]
    check(in_each_mode("double2float", x), expected, float32)


def test_the_rough_reciprocal():
    x = float64([3, -0.5, 1 + 2**-30, 0, -1e-310, inf, 1e308, nan])
    assert_same(compute("tl.extra.libdevice.rcp64h(x)", x), [0x155555 / 2**22, -2, 1, inf, -inf, 0, 0, nan])
