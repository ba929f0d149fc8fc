"""Literals, promotion, arithmetic, conversions and the maths functions."""

import math

import numpy as np
import pytest
from language_support import NUMPY_TYPES, assert_same, bf16, compute, e4m3, e5m2, normal, whole_numbers
from numpy import float16, float32, float64, inf, int8, int16, int32, int64, nan, uint8, uint16, uint32, uint64

import tilework
import tilework.language as tl

pytestmark = pytest.mark.usefixtures("target")

INTEGERS = [int8, int16, int32, int64, uint8, uint16, uint32, uint64]
FLOATS = [float16, bf16, float32, float64]


def of(dtype, *values):
    return np.array(values, dtype)


@pytest.mark.parametrize("test", ["abs(x) >= 0", "x * x > -1", "-abs(x) - 1 < 0", "1 % (abs(x) + 2) <= 1"])
def test_nan_fails_a_comparison_that_every_number_passes(test):
    assert_same(compute(test, of(float32, nan, 3, -inf, 0)), of(bool, False, True, True, True))


RULES = [
    # A literal's own type.
    ("True", [], np.True_),
    ("-2**31", [], int32(-(2**31))),
    ("2**31", [], uint32(2**31)),
    ("2**32", [], int64(2**32)),
    ("2**63", [], uint64(2**63)),
    ("0.1", [], float32(0.1)),
    ("1e39", [], float64(1e39)),
    ("1e-39", [], float64(1e-39)),
    ("float('-inf')", [], float32(-inf)),
    # Weak literals.
    ("x + 1", [int8(127)], int8(-128)),
    ("x * 0.1", [float64(1)], float64(0.1)),
    ("2 * x", [float16(3)], float16(6)),
    ("x * 0.5", [int64(3)], float32(1.5)),
    ("x + 1", [np.True_], int32(2)),
    ("x & 0xFFFFFFFF", [uint32(7)], uint32(7)),
    ("tl.where(x > 0, x, 0.5)", [of(float16, 1, -1)], of(float16, 1, 0.5)),
    # Where literals have their own type.
    ("x == 0.1", [float16(0.1)], np.False_),
    ("x == 0.1", [float64(float32(0.1))], np.True_),
    ("x < 300", [int8(100)], np.True_),
    ("tl.maximum(x, 0.0)", [float16(-1)], float32(0)),
    ("tl.fma(x, x, 1.0)", [float16(2)], float32(5)),
    # Products that are ties, which a tiny addend breaks.
    (
        "tl.fma(x, y, z)",
        [of(bf16, 17, 17, 19, 19, -17, -19, inf), bf16(17), of(bf16, 1e-30, 0, -1e-30, 0, -1e-30, 1e-30, 1)],
        of(bf16, 290, 288, 322, 324, -290, -322, inf),
    ),
    # Pairs of values.
    ("x + y", [float16(1), bf16(2)], float16(3)),
    ("x + y", [float16(1), int64(2)], float16(3)),
    ("x + y", [bf16(1), int8(2)], float32(3)),
    ("x + y", [e4m3(1), e5m2(2)], float16(3)),
    ("x * y", [e4m3(3), e4m3(3)], e4m3(9)),
    ("x + y", [int8(100), int8(100)], int8(-56)),
    ("x + y", [int32(-1), uint32(0)], uint32(2**32 - 1)),
    ("x + y", [int64(-2), uint32(1)], int64(-1)),
    ("x + y", [np.True_, np.True_], np.False_),
    ("x < y", [np.False_, np.True_], np.True_),
    ("x < y", [int32(-1), uint32(1)], np.False_),
    # Division.
    ("x / y", [int64(1), int64(4)], float32(0.25)),
    ("x / 4", [float16(1)], float32(0.25)),
    ("x % y", [bf16(-5), bf16(3)], float32(-2)),
    ("tl.fdiv(x, y)", [float16(1), float16(4)], float16(0.25)),
    ("tl.div_rn(x, y)", [float32(1), float32(3)], float32(1) / float32(3)),
    ("x // 2", [of(int32, -7, 7)], of(int32, -3, 3)),
    ("x % 4", [of(int32, -7, 7)], of(int32, -3, 3)),
    ("-7 // 2", [], int32(-4)),
    ("-7 % 4", [], int32(1)),
    ("x % 3.0", [float32(-5)], float32(-2)),
    ("tl.cdiv(x, 5)", [of(int32, 36, 35, 0, -36)], of(int32, 8, 7, 0, -6)),
    # Shifts and bits.
    ("x >> 1", [int8(-8)], int8(-4)),
    ("x >> y", [uint8(0x80), int32(1)], int32(0x40)),
    ("x >> y", [int32(-8), uint32(1)], uint32(2**32 - 4)),
    ("-8 >> x", [int32(1)], int32(-4)),
    ("~x", [of(np.bool_, True, False)], of(np.bool_, False, True)),
    ("tl.umulhi(x, y)", [int32(-1), int32(-1)], int32(-2)),
    ("tl.umulhi(x, y)", [uint64(2**63), uint64(6)], uint64(3)),
    # Signs and NaN.
    ("-x", [of(float32, 0.0, -0.0)], of(float32, -0.0, 0.0)),
    ("-x", [of(e4m3, 2, -0.0)], of(e4m3, -2, 0.0)),
    ("tl.abs(x)", [of(e5m2, -2, 3)], of(e5m2, 2, 3)),
    ("abs(x)", [of(int16, -2, 3)], of(int16, 2, 3)),
    ("x != x", [float32(nan)], np.True_),
    ("(x == x) | (x < x) | (x >= x)", [float16(nan)], np.False_),
    ("tl.minimum(x, y)", [of(float32, nan, 1), of(float32, 2, nan)], of(float32, 2, 1)),
    ("tl.maximum(x, y, tl.PropagateNan.ALL)", [of(float32, nan, 1), of(float32, 2, 3)], of(float32, nan, 3)),
    ("tl.maximum(x, y)", [bf16(1), bf16(2)], float32(2)),
    ("tl.clamp(x, -1.0, 1.0)", [of(float32, -3, 0.5, 3, nan)], of(float32, -1, 0.5, 1, -1)),
    ("max(x, 3, y)", [of(int32, 1, 5), of(int32, 2, 9)], of(int32, 3, 9)),
    ("min(x, y)", [uint32(2**31), uint32(1)], uint32(1)),
    # Logic.
    ("x > 0 and x < 3", [of(int32, 0, 1, 2, 3)], of(np.bool_, 0, 1, 1, 0)),
    ("not x > 0 or x == 3", [of(int32, 0, 1, 2, 3)], of(np.bool_, 1, 0, 0, 1)),
    ("0 < x <= 2", [of(int32, 0, 1, 2, 3)], of(np.bool_, 0, 1, 1, 0)),
    ("(x > 0).logical_and(x < 2)", [of(int32, 1, 2)], of(np.bool_, 1, 0)),
    ("False and undefined", [], np.False_),
    ("x is not None and x", [int32(4)], int32(4)),
    # Conversions.
    ("x.to(tl.int1)", [of(int32, 0, 2, 256, -1)], of(np.bool_, 0, 1, 1, 1)),
    ("x.to(tl.int1)", [of(float16, nan, -0.0)], of(np.bool_, 1, 0)),
    ("x.to(tl.int32)", [of(float32, -2.9, 2.9, 3e9, nan)], of(int32, -2, 2, 2**31 - 1, 0)),
    ("x.to(tl.float16)", [float32(1 + 3 * 2**-11)], float16(1 + 2**-9)),
    ("x.to(tl.float16, fp_downcast_rounding='rtz')", [float32(1 + 3 * 2**-11)], float16(1 + 2**-10)),
    ("x.to(tl.bfloat16, 'rtz')", [float32(-1.999)], bf16(-1.9921875)),
    ("x.to(tl.float8e4nv)", [of(float32, 1e4, -inf, 17, nan)], of(e4m3, 448, -448, 16, nan)),
    ("x.to(tl.float8e5)", [of(float32, 1e6, -1e6)], of(e5m2, 57344, -57344)),
    ("x.to(tl.float32)", [uint64(2**64 - 1)], float32(2**64)),
    ("x.to(tl.int32, bitcast=True)", [float32(1)], int32(0x3F800000)),
    ("tl.cast(3, tl.float16)", [], float16(3)),
    ("tl.full([2], 0.1, tl.float64)", [], of(float64, 0.1, 0.1)),
    ("tl.full([2], x, tl.int8)", [float32(3.5)], of(int8, 3, 3)),
]


@pytest.mark.parametrize(("expression", "operands", "expected"), RULES, ids=[rule[0] for rule in RULES])
def test_rule(expression, operands, expected):
    assert_same(compute(expression, *operands), expected)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_operators(dtype):
    info = np.iinfo(dtype)
    x, y = np.random.default_rng(0).integers(info.min, info.max, (2, 256), dtype, endpoint=True)
    y = (y >> dtype(info.bits // 2)) | dtype(1)
    count = y & dtype(info.bits - 1)
    quotient = (x - np.fmod(x, y)) // y
    for expression, expected in [
        ("x + y, x - y, x * y, -x", (x + y, x - y, x * y, -x)),
        (
            "x // y, x % y, tl.minimum(x, y), tl.maximum(x, y)",
            (quotient, np.fmod(x, y), np.minimum(x, y), np.maximum(x, y)),
        ),
        ("x & y, x | y, x ^ y, ~x", (x & y, x | y, x ^ y, ~x)),
        ("x << z, x >> z, x < y, x >= y", (x << count, x >> count, x < y, x >= y)),
    ]:
        for actual, wanted in zip(compute(expression, x, y, count), expected, strict=True):
            assert_same(actual, wanted)


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_operators(dtype):
    x, y = normal((2, 256), dtype)
    for actual, wanted in zip(compute("x + y, x - y, x * y, x <= y", x, y), (x + y, x - y, x * y, x <= y), strict=True):
        assert_same(actual, wanted)


@pytest.mark.parametrize("source", NUMPY_TYPES, ids=str)
def test_every_conversion_keeps_small_numbers(source):
    x = whole_numbers(64, NUMPY_TYPES[source])
    for dtype, numpy_type in NUMPY_TYPES.items():
        numbers = np.abs(x) if source.is_floating() and dtype.is_int_unsigned() else x
        assert_same(compute(f"x.to({dtype!r})", numbers), numbers.astype(int64).astype(numpy_type))


FUNCTIONS = {
    "exp": np.exp,
    "exp2": np.exp2,
    "log": np.log,
    "log2": np.log2,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf),
    "sqrt": np.sqrt,
    "sqrt_rn": np.sqrt,
    "rsqrt": lambda x: x**-0.5,
    "floor": np.floor,
    "ceil": np.ceil,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}


@pytest.mark.parametrize(("dtype", "tolerance"), [(float32, 1e-6), (float64, 1e-14), (float16, 1e-3)])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_function(name, dtype, tolerance):
    x = np.linspace(0.05, 3, 128).astype(dtype)
    actual = compute(f"tl.{name}(x)", x)
    assert actual.dtype == (float32 if (name, dtype) == ("sigmoid", float16) else dtype)
    np.testing.assert_allclose(actual, FUNCTIONS[name](x.astype(float64)), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("name", ["tanh", "erf"])
def test_saturating_functions_stay_close_everywhere(name):
    x = np.concatenate([np.geomspace(1e-30, 1e30, 508), np.linspace(-5, 5, 3584), [np.inf, -np.inf, 0, 50]])
    exact = FUNCTIONS[name](x.astype(float32).astype(float64)).astype(float32)
    np.testing.assert_array_max_ulp(compute(f"tl.{name}(x)", x.astype(float32)), exact, 4)
    assert np.isnan(compute(f"tl.{name}(x)", np.full(2, np.nan, float32))).all()


def test_fma_rounds_once():
    x = float32(1 + 2**-12)
    assert_same(compute("tl.math.fma(x, x, y)", x, float32(-1)), float32(2**-11 + 2**-24))


def test_assignment_and_return_give_a_literal_its_own_type():
    @tilework.jit
    def tenth():
        return 0.1

    @tilework.jit
    def scale(x, factor):
        return x * factor

    @tilework.jit
    def f(x):
        plain = 0.1
        annotated: tl.constexpr = 0.1
        return x * plain, x * annotated, x * tenth(), scale(x, 0.1)

    assert [result.dtype for result in compute(f, float16(1))] == [float32, float16, float32, float16]


def philox(counter, key, bits):
    multipliers = (0xD2511F53, 0xCD9E8D57) if bits == 32 else (0xD2E7470EE14C6C93, 0xCA5A826395121157)
    steps = (0x9E3779B9, 0xBB67AE85) if bits == 32 else (0x9E3779B97F4A7C15, 0xBB67AE8584CAA73B)
    for _ in range(10):
        high0, low0 = divmod(counter[0] * multipliers[0], 2**bits)
        high2, low2 = divmod(counter[2] * multipliers[1], 2**bits)
        counter = (high2 ^ counter[1] ^ key[0], low2, high0 ^ counter[3] ^ key[1], low0)
        key = [(word + step) % 2**bits for word, step in zip(key, steps, strict=True)]
    return counter


def test_philox_gives_the_standard_vector():
    assert compute("tl.randint4x(0, x)", int32(0)) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)


def test_philox_uses_all_bits_of_seed_and_offset():
    seed, positions = 2**40 + 5, np.arange(8, dtype=int64) * (2**31 + 1)
    expected = [philox((int(at) % 2**32, int(at) >> 32, 0, 0), (5, 2**8), 32) for at in positions]
    assert_same(np.stack(compute("tl.randint4x(y, x)", positions, int64(seed)), axis=1), expected, uint32)
    expected = [philox((int(at),) * 4, (seed, 0), 64) for at in positions]
    assert_same(np.stack(compute("tl.philox(y, x, x, x, x)", positions, int64(seed)), axis=1), expected, uint64)


def test_random_floats():
    positions = np.arange(256, dtype=int32)
    words = np.array([philox((int(at), 0, 0, 0), (7, 0), 32) for at in positions], uint32).view(int32).T
    uniform = np.where(words < 0, ~words, words).astype(float32) * float32(4.6566127342e-10)
    assert_same(np.stack(compute("tl.rand4x(7, x)", positions)), uniform)
    assert_same(compute("tl.rand(7, x)", positions), uniform[0])
    radius, angle = np.sqrt(-2 * np.log(uniform[::2].astype(float64))), 2 * np.pi * uniform[1::2].astype(float64)
    gaussian = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1).reshape(4, -1)
    np.testing.assert_allclose(compute("tl.randn4x(7, x)", positions), gaussian, atol=1e-5)
    np.testing.assert_allclose(compute("tl.randn(7, x)", positions), gaussian[0], atol=1e-5)
    assert compute("tl.uint_to_uniform_float(x)", uint32(2**31 - 1)) < 1


def test_a_divisor_that_is_itself_a_quotient_of_arguments():
    @tilework.jit
    def kernel(out, total, parts):
        at = tl.arange(0, 64)
        tl.store(out + at, at % (total // parts) + 100 * (at // (total % parts)))

    out = np.zeros(64, np.int32)
    kernel[(1,)](out, 259, 32)
    assert out.tolist() == [i % 8 + 100 * (i // 3) for i in range(64)]
