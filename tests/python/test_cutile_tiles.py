"""cuTile's arithmetic, conversions, shapes, reductions and products, against NumPy."""

import itertools
import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from cutile_support import assert_same, compute, kernel_of
from language_support import NUMPY_TYPES, bf16, e4m3

import tilework.cutile as ct

RANDOM = np.random.default_rng(0)
LEFT = np.array([7, -7, 7, -7, 6, -6, 0, 100])
RIGHT = np.array([2, 2, -2, -2, 3, 3, -5, 7])
CUBE = RANDOM.integers(-9, 10, (2, 4, 8)).astype(np.int32)
NAN = math.nan

# A row's type with each column's, where "." is an error.
PROMOTIONS = """
        bool_   uint8   uint32  int8    int64   float16 bfloat16 float32
bool_   bool_   uint8   uint32  int8    int64   float16 bfloat16 float32
uint16  uint16  uint16  uint32  .       .       float16 bfloat16 float32
int32   int32   .       .       int32   int64   float16 bfloat16 float32
float16 float16 float16 float16 float16 float16 float16 .        float32
float64 float64 float64 float64 float64 float64 float64 float64  float64
float8_e4m3fn . .       .       .       .       .       .        .
"""


def test_promotion():
    columns, *rows = (line.split() for line in PROMOTIONS.strip().splitlines())
    for (row, *results), index in itertools.product(rows, range(len(columns))):
        x, y = (np.ones(2, NUMPY_TYPES[getattr(ct, name).native]) for name in (row, columns[index]))
        kernel = kernel_of(
            "ct.static_assert(ct.where(True, ct.load(x, 0, 2), ct.load(y, 0, 2)).dtype.name == WANTED)",
            "x, y",
            WANTED=results[index],
        )
        if results[index] == ".":
            with pytest.raises(ct.TileTypeError, match="no common type"):
                ct.launch(None, (1,), kernel, (x, y))
        else:
            ct.launch(None, (1,), kernel, (x, y))


@pytest.mark.parametrize(
    ("dtype", "expression", "result"),
    [
        (np.int8, "x + 2", np.int8),
        (np.int8, "x + (1000 - 998)", np.int8),
        (np.int8, "x + ct.int32(2)", np.int32),
        (np.int8, "x + 2.0", np.float32),
        (np.bool_, "x + 2", np.int32),
        (np.float16, "x * 3", np.float16),
        (np.float16, "(x + 5) / (x + 1)", np.float16),
        (bf16, "ct.maximum(x, 3)", bf16),
        (np.int16, "(x + 5) / 2", np.float32),
    ],
)
def test_numbers_take_the_type_that_they_meet(dtype, expression, result):
    assert_same(compute(expression, np.ones(4, dtype)), np.full(4, 3, result))


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64, np.float16, np.float32])
def test_division_rounds_down(target, dtype):
    x, y = LEFT.astype(dtype), RIGHT.astype(dtype)
    assert_same(compute("ct.cat(divmod(x, y), 0)", x, y), np.concatenate([x // y, x % y]))
    if x.dtype.kind == "i":
        assert_same(compute("ct.cdiv(x, y)", x, y), -(-x // y))


def test_unsigned_division(target):
    x, y = np.array([2**32 - 1, 2**31, 5, 6], np.uint32), np.array([2, 2**32 - 1, 3, 3], np.uint32)
    assert_same(compute("ct.cat((x // y, x % y, ct.cdiv(x, y)), 0)", x, y), np.r_[x // y, x % y, x // y + (x % y > 0)])


def test_quotients_and_roots_are_correctly_rounded(target):
    x, y = RANDOM.uniform(0.1, 100, (2, 256)).astype(np.float32)
    assert_same(compute("ct.cat((x / y, ct.sqrt(x)), 0)", x, y), np.r_[x / y, np.sqrt(x)])


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_directed_rounding_brackets_the_exact_result(name, dtype):
    x, y = RANDOM.uniform(-9, 9, (2, 32)).astype(dtype)
    down, up, inward = (compute(f"ct.{name}(x, y, rounding_mode=ct.RoundingMode.R{m})", x, y) for m in "MPZ")
    for a, b, low, high in zip(x.tolist(), y.tolist(), down, up, strict=True):
        exact = getattr(operator, name)(Fraction(a), Fraction(b))
        assert float(low) <= exact <= float(high)
        assert high == (low if float(low) == exact else np.nextafter(low, dtype(np.inf)))
    assert_same(inward, np.where(down < 0, up, down))


def test_flushing(target):
    x = np.array([1e-39, -1e-39, 2e-38, 1], np.float32)
    flushed = compute("ct.mul(x, 0.5, flush_to_zero=True)", x)
    assert_same(flushed, np.float32([0, 0, 0, 0.5]))
    assert np.signbit(flushed).tolist() == [False, True, False, False]
    assert_same(compute("ct.exp2(x, flush_to_zero=True)", np.float32([-130, 3])), np.float32([0, 8]))


@pytest.mark.parametrize(
    "expression",
    [
        *(f"m.{name}(x)" for name in ("exp", "exp2", "log", "log2", "sqrt", "floor", "ceil")),
        *(f"m.{name}(x)" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")),
        "m.atan2(x, -x * x)",
        "x**2 + x**3 + x**-1.5 + 2**x + abs(-x)",
        "(-x) ** (x * 0 + 3).astype(np.int8)",
    ],
)
def test_functions(target, expression):
    x = RANDOM.uniform(0.1, 1.4, 16).astype(np.float32)
    expected = eval(expression.replace("atan2", "arctan2"), {"m": np, "np": np, "x": x.astype(np.float64)})
    np.testing.assert_allclose(compute(expression, x, m=ct), expected, rtol=4e-6)


def test_tfloat32_rounds_to_even(target):
    step = 2.0**-10
    x = np.array([1 + step / 2, 1 + 3 * step / 2, -1 - 0.6 * step, NAN])
    for dtype in (np.float32, np.float64):
        assert_same(compute("x.astype(ct.tfloat32)", x.astype(dtype)), np.float32([1, 1 + 2 * step, -1 - step, NAN]))
    assert_same(compute("x.astype(ct.tfloat32)", x[:1] + 2.0**-40), np.float32([1 + step]))
    away = "ct.astype(x, ct.tfloat32, rounding_mode=ct.RoundingMode.RA)"
    assert_same(compute(away, x[:1].astype(np.float32)), np.float32([1 + step]))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x.reshape((-1, 4))", CUBE.reshape(-1, 4)),
        ("x.permute((2, 0, 1))", CUBE.transpose(2, 0, 1)),
        ("ct.transpose(x, 0, -1)", CUBE.swapaxes(0, -1)),
        ("x[None, ..., None]", CUBE[None, ..., None]),
        ("ct.broadcast_to(ct.expand_dims(x, 1), (2, 2, 4, 8))", np.stack([CUBE, CUBE], 1)),
        ("ct.cat((x, -x), 1)", np.concatenate([CUBE, -CUBE], 1)),
        ("x.extract((1, ct.bid(0) + 1, 2), (1, 2, 2))", CUBE[1:, 2:, 4:6]),
        ("x.extract((1, 2, 3), ())", CUBE[1, 2, 3]),
        ("x.insert((0, 0, 1), x.extract((0, 0, 0), (2, 4, 4)))", np.tile(CUBE[..., :4], 2)),
        ("ct.astile(((1, 2), (ct.bid(0), 4)), dtype=ct.int8)", np.int8([[1, 2], [0, 4]])),
        ("ct.arange(4, dtype=np.float16, start=1, step=-0.5)", np.float16([1, 0.5, 0, -0.5])),
        ("ct.pack_to_bytes(x)", CUBE.ravel().view(np.uint8)),
        ("ct.unpack_from_bytes(ct.pack_to_bytes(x), ct.int16)", CUBE.ravel().view(np.int16)),
        ("ct.bitcast(x, ct.uint32) >> 28", CUBE.view(np.uint32) >> 28),
        ("(~x << 2 | 1) ^ x & 6", (~CUBE << 2 | 1) ^ CUBE & 6),
        ("ct.sum(x, (0, 2), keepdims=True)", CUBE.sum((0, 2), np.int32, keepdims=True)),
        ("ct.sum(x > 0)", (CUBE > 0).sum(dtype=np.int32)),
        ("ct.prod(x.astype(ct.int8), 1)", CUBE.astype(np.int8).prod(1, np.int8)),
        ("ct.max(x.astype(ct.float16), -1) - ct.min(x)", (CUBE.max(-1) - CUBE.min()).astype(np.float16)),
        ("ct.argmax(x, 2) + ct.argmin(x)", (CUBE.argmax(2) + CUBE.argmin()).astype(np.int32)),
        ("ct.cumsum(x, 2, reverse=True)", CUBE[..., ::-1].cumsum(2, np.int32)[..., ::-1]),
        ("ct.cumprod(x)", CUBE.cumprod(0, np.int32)),
        ("ct.reduce(x, 1, lambda a, b: a ^ b, 0)", np.bitwise_xor.reduce(CUBE, 1)),
        ("ct.reduce((x, -x), 2, lambda a, b, c, d: (a + c, max(b, d)), (0, -99))[1]", (-CUBE).max(2)),
        ("ct.scan(x, 2, lambda a, b: a if a > b else b, -99)", np.maximum.accumulate(CUBE, 2)),
        ("ct.scan(x, 1, ct.add, 0)", CUBE.cumsum(1, np.int32)),
    ],
)
def test_operation(target, expression, expected):
    assert_same(compute(expression, CUBE), expected)


def test_nan_is_passed_over_unless_it_propagates(target):
    x = np.float32([[1, NAN, 5, NAN], [3, 4, 2, 0]])
    assert_same(compute("ct.cat((ct.max(x, 1), ct.max(x, 1, propagate_nan=True)), 0)", x), np.float32([5, 4, NAN, 4]))
    both = "ct.cat((ct.argmin(x, 1), ct.argmin(x, 1, propagate_nan=True)), 0)"
    assert_same(compute(both, x), np.int32([0, 3, 1, 3]))


@pytest.mark.parametrize(
    ("left", "right", "total"),
    [
        (np.float16, np.float16, np.float32),
        (e4m3, e4m3, np.float32),
        (np.float64, np.float64, np.float64),
        *((x, y, np.int32) for x in (np.int8, np.uint8) for y in (np.int8, np.uint8)),
    ],
)
def test_mma(target, left, right, total):
    limit = 256 if total is np.int32 else 4
    x, y = RANDOM.integers(limit, size=(2, 16, 32)).astype(left), RANDOM.integers(limit, size=(32, 8)).astype(right)
    start = RANDOM.integers(9, size=(2, 16, 8)).astype(total)
    assert_same(compute("ct.mma(x, y, z)", x, y, start), x.astype(total) @ y.astype(total) + start)


def test_float32_products_are_exact_unless_converted(target):
    x, y = np.full((16, 16), 1 + 3 * 2.0**-12, np.float32), np.eye(16, dtype=np.float32)
    assert_same(compute("x @ y", x, y), x)
    converted = "ct.mma(x.astype(ct.tfloat32), y.astype(ct.tfloat32), ct.zeros((16, 16), ct.float32))"
    assert_same(compute(converted, x, y), np.full_like(x, 1 + 2.0**-10))


@pytest.mark.parametrize(("left", "right"), [((8,), (8,)), ((8,), (8, 4)), ((2, 4, 8), (8,))])
def test_matmul_takes_vectors(left, right):
    x, y = (RANDOM.integers(4, size=shape).astype(np.float16) for shape in (left, right))
    assert_same(compute("x @ y", x, y), x @ y)
