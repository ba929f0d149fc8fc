"""libdevice, against NumPy, Python's math, and integrals."""

import inspect
import math
from statistics import NormalDist

import numpy as np
import pytest
from language_support import assert_same, compute
from numpy import float32, float64, inf, int32, int64, nan, pi, uint32

import tilework.language as tl
from tilework.language.tensors import helper

pytestmark = pytest.mark.usefixtures("target")

SPECIAL = [0.0, -0.0, inf, -inf, nan, 1, -1, 0.5, -0.5, 2, -2, 3, -3, 2.5, 1e-30, 1e30]
_random = np.random.default_rng(0)
UNIT = _random.uniform(-1, 1, 64) * 10.0 ** -_random.integers(0, 2, 64)
WIDE = _random.choice([-1, 1], 112) * 10 ** _random.uniform(-4, 1.4, 112)
ANY = np.concatenate([SPECIAL, WIDE])
PAIRS = np.concatenate([np.stack(np.meshgrid(SPECIAL, SPECIAL)).reshape(2, -1), [WIDE, WIDE[::-1] / 4]], axis=1)
ANGLES = (np.arange(400) + 0.5) * pi / 400


def each(function):
    return np.vectorize(function, [float64])


def mean_over_angles(integrand):
    return each(lambda x: integrand(x, ANGLES).mean())


def neumann(order):
    nodes, weights = np.polynomial.legendre.leggauss(300)
    angle, t = (nodes + 1) * pi / 2, (nodes + 1) * 8

    def value(x):
        tail = (np.exp(order * t) + (-1) ** order * np.exp(-order * t)) * np.exp(-x * np.sinh(t))
        return weights @ np.sin(x * np.sin(angle) - order * angle) / 2 - weights @ tail * 8 / pi

    return each(value)


# The reference, its arguments, and the error allowed in fp64: relative, or relative and absolute.
FUNCTIONS = {
    **{name: (getattr(np, name), [ANY], 2e-15) for name in ("expm1", "log1p", "log10", "cbrt", "tan", "sinh", "cosh")},
    **{name: (getattr(np, "arc" + name[1:]), [ANY], 2e-15) for name in ("atan", "asin", "acos", "asinh", "acosh")},
    "atanh": (np.arctanh, [ANY], 2e-15),
    "exp10": (lambda x: 10**x, [ANY], 1e-14),
    "atan2": (np.arctan2, PAIRS, 2e-15),
    "hypot": (np.hypot, PAIRS, 2e-15),
    "pow": (np.power, PAIRS, 1e-14),
    "sinpi": (lambda x: np.sin(pi * x), [WIDE], (1e-14, 1e-14)),
    "cospi": (lambda x: np.cos(pi * x), [WIDE], (1e-14, 1e-14)),
    "erfc": (each(math.erfc), [ANY], 2e-14),
    "erfcx": (each(lambda x: math.erfc(x) * math.exp(x * x)), [WIDE / 4], 2e-14),
    "normcdf": (each(lambda x: math.erfc(-x / math.sqrt(2)) / 2), [ANY], 3e-13),
    "normcdfinv": (each(NormalDist().inv_cdf), [np.concatenate([abs(UNIT), abs(UNIT) ** 9])], 2e-14),
    "erfinv": (each(lambda x: NormalDist().inv_cdf((1 + x) / 2) / math.sqrt(2)), [UNIT], (2e-14, 1e-15)),
    "lgamma": (each(math.lgamma), [WIDE], (1e-14, 1e-14)),
    "tgamma": (each(math.gamma), [WIDE], 1e-13),
    "j0": (mean_over_angles(lambda x, t: np.cos(x * np.sin(t))), [WIDE], (0, 1e-11)),
    "j1": (mean_over_angles(lambda x, t: np.cos(t - x * np.sin(t))), [WIDE], (0, 1e-11)),
    "y0": (neumann(0), [abs(WIDE) + 0.1], (0, 1e-11)),
    "y1": (neumann(1), [abs(WIDE) + 0.1], (0, 1e-11)),
    "cyl_bessel_i0": (np.i0, [WIDE], 1e-14),
    "cyl_bessel_i1": (mean_over_angles(lambda x, t: np.sinh(x * np.cos(t)) * np.cos(t)), [WIDE], 1e-14),
}


def call(name, *arrays):
    return compute(f"tl.extra.libdevice.{name}({', '.join('xyz'[: len(arrays)])})", *arrays)


@pytest.mark.parametrize("dtype", [float32, float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_accuracy(name, dtype):
    reference, arguments, error = FUNCTIONS[name]
    relative, absolute = error if isinstance(error, tuple) else (error, 0)
    arguments = [np.asarray(argument, dtype) for argument in arguments]
    with np.errstate(all="ignore"):
        expected = reference(*[argument.astype(float64) for argument in arguments]).astype(dtype)
    actual = call(name, *arguments)
    assert actual.dtype == dtype
    # A GPU's own fp32 `exp` loses digits as its argument grows.
    single = 2e-6 if name == "expm1" else 4e-7
    np.testing.assert_allclose(actual, expected, relative if dtype == float64 else single, absolute)


EXACT = {
    "rint": (np.rint, [ANY]),
    "trunc": (np.trunc, [ANY]),
    "round": (lambda x: np.trunc(x + np.copysign(0.5, x)).astype(x.dtype), [ANY]),
    "isnan": (np.isnan, [ANY]),
    "isinf": (np.isinf, [ANY]),
    "finitef": (np.isfinite, [ANY]),
    "signbit": (lambda x: np.signbit(x).astype(int32), [ANY]),
    "ilogb": (lambda x: np.frexp(x)[1] - 1, [WIDE * 1e-36]),
    "llrint": (lambda x: np.rint(x).astype(int64), [WIDE]),
    "float2int_ru": (lambda x: np.ceil(x).astype(int32), [WIDE]),
    "copysign": (np.copysign, PAIRS),
    "nextafter": (np.nextafter, PAIRS),
    "fmod": (np.fmod, PAIRS),
    "fdim": (lambda x, y: np.where(x <= y, 0, x - y), PAIRS),
    "remainder": (lambda x, y: each(math.remainder)(x, y).astype(x.dtype), [WIDE, np.round(WIDE[::-1]) + 0.5]),
    "mul_rn": (np.multiply, PAIRS),
    "sub_rn": (np.subtract, PAIRS),
    "pow": (np.power, [np.arange(-8, 8), np.arange(16) % 5]),
}


@pytest.mark.parametrize("dtype", [float32, float64])
@pytest.mark.parametrize("name", EXACT)
def test_exact(name, dtype):
    reference, arguments = EXACT[name]
    arguments = [np.asarray(argument, dtype) for argument in arguments]
    with np.errstate(all="ignore"):
        assert_same(call(name, *arguments), reference(*arguments))


def test_bessel_functions_of_any_order():
    n, x = np.meshgrid(int32([0, 1, 2, 5, 12, 31, 40, 70]), [0.3, 1, 2.404825557695773, 4.5, 11, 13.5, 30, 55])
    first = each(lambda n, x: np.cos(n * ANGLES - x * np.sin(ANGLES)).mean())
    np.testing.assert_allclose(call("jn", n, x), first(n, x), 0, 2e-11)
    np.testing.assert_allclose(call("jn", n, -x), first(n, -x), 0, 2e-11)
    # The Wronskian ties the two kinds together, also where one is tiny and the other huge.
    crossed = call("jn", n + 1, x) * call("yn", n, x) - call("jn", n, x) * call("yn", n + 1, x)
    np.testing.assert_allclose(crossed, 2 / (pi * x), 1e-9)
    np.testing.assert_allclose(call("yn", int32(2), x), neumann(2)(x), 0, 1e-10)
    orders, edges = int32([-1, 3, 3, 3]), float32([1, 0, inf, nan])
    assert_same(call("jn", orders, edges), [nan, 0, 0, nan], float32)
    assert_same(call("yn", orders, edges) + 0, [nan, -inf, 0, nan], float32)


def test_scaling_rounds_once():
    x, exponents = np.meshgrid([1.5, -1.75, 1e300, 5e-324], int32([0, 7, -1074, -1023, -2000, 1023, 2050, -(2**31)]))
    with np.errstate(all="ignore"):
        assert_same(call("ldexp", x, exponents), np.ldexp(x, exponents))


@pytest.mark.parametrize("dtype", [int32, int64])
def test_bits(dtype):
    width = np.iinfo(dtype).bits
    x = (np.random.default_rng(0).integers(-(2**62), 2**62, 64) >> np.arange(64)).astype(dtype)
    x[0] = 0
    texts = [format(int(value) % 2**width, f"0{width}b") for value in x]
    assert call("popc", x).tolist() == [text.count("1") for text in texts]
    assert call("clz", x).tolist() == [width - len(text.lstrip("0")) for text in texts]
    assert call("ffs", x).tolist() == [text[::-1].find("1") + 1 for text in texts]
    assert [int(value) % 2**width for value in call("brev", x)] == [int(text[::-1], 2) for text in texts]
    assert call("mulhi", x, x[::-1]).tolist() == [int(a) * int(b) >> width for a, b in zip(x, x[::-1], strict=True)]
    assert call("rhadd", x, x[::-1]).tolist() == [(int(a) + int(b) + 1) // 2 for a, b in zip(x, x[::-1], strict=True)]


def test_every_name_compiles():
    whole = {"popc", "clz", "ffs", "brev", "byte_perm", "mulhi", "mul24", "sad", "hadd", "rhadd", "hiloint2double"}
    for name, function in vars(tl.extra.libdevice).items():
        is_directed = isinstance(function, helper) and function.fn.__module__.endswith("directed")
        if not isinstance(function, helper) or is_directed or name in FUNCTIONS.keys() | EXACT.keys():
            continue
        dtype = int32 if name in whole else float64 if name.startswith(("double", "longlong")) else float32
        arguments = [
            "y" if parameter in ("exponent", "n") else "x" for parameter in inspect.signature(function.fn).parameters
        ]
        assert compute(f"tl.extra.libdevice.{name}({', '.join(arguments)})", np.ones(2, dtype), uint32(1)).shape == (2,)


def test_small_constant_powers_are_products():
    x = ANY.astype(float32)
    squares, cubes = compute("tl.extra.libdevice.pow(x, 2), tl.extra.libdevice.pow(x, 3.0)", x)
    with np.errstate(all="ignore"):
        assert_same(squares, x * x)
        assert_same(cubes, x * x * x)


def test_expm1_where_exp_has_just_left_one():
    x = np.geomspace(1e-7, 0.1, 1024).astype(float32)
    np.testing.assert_allclose(call("expm1", x), np.expm1(x.astype(float64)), 2e-6)
