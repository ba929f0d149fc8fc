"""Python at compile time: globals, closures, objects, and where source comes from."""

import enum
import inspect
import math
import pickle
import subprocess
import sys
import types
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from language_support import compute, define
from launch_support import fails

import tilework
import tilework.language as tl
from tilework import _core


def constant(expression, **names):
    """What an expression is at compile time."""
    seen = []
    scope = define(f"@jit\ndef kernel():\n    keep(({expression}))", keep=seen.append, **names)
    scope["kernel"].warmup()
    return seen[0]


@pytest.mark.parametrize(
    "expression",
    [
        "(0x_fF, 0o17, 0b101, 1_000, 1e3, .5, 5., 1E-2, 1e400, 1e-400)",
        "(-2**2, 2**-1, 2**3**2, 1 + 2 * 3 << 1 | 1 ^ 4 & 6, not 1 == 2, ~5, +True, 7 // 2.0)",
        "(2**200 // 2**190, (1 << 127) - 1, -(2**64) % 7, 2**64 + 1 > 2.0**64, 10**30 / 3)",
        "(True & False, True | 2, True + True, 1 < 2 < 3, 1 < 2 > 3, 0 or 'a', 1 and None, () or 0.0)",
        "('a' 'b' + \"c\", r'\\n', '\\t\\'\\x41\\033\\0\\u20ac\\U0001f600\\xe9', '''x\ny''')",
        "('b' in 'abc', 'ab'.upper()[::-1], 'a' < 'b', 'é')",
        "(f'{1 + 1} {{a}} {0.5:.2f} {3 != 4} {(1, 2)[0]!r} {1e100} {2.0} {1+1=}', '%d' % 3)",
        "((1, 2, 3)[-1], (1, 2, 3, 4)[::-2], (1, 2, 3)[5:], (1, 2, 3)[-9:2], (1,) * 2 + (2,), 2 * (0,), (*(1, 2), 3))",
        "(2 in (1, 2), 3 not in (1, 2), (1, (2, 3)) == (1.0, (2, 3)), (1, 2) < (1, 3), None is None, (1, 2).index(2))",
        "(min(3, 1.5), max((4, 9)), abs(-2), abs(-0.5), len('abc'), int(-2.7), int('ff', 16), float(' 2 '), bool(()))",
        "(tuple(i * i for i in range(5) if i != 2), sum(range(4)), round(2.5), divmod(7, -2), (5).bit_length())",
        "(tuple(a - b for a, b in zip((5, 6), (1, 3))), isinstance(1, (str, int)))",
        "(f'{\"a\"!r:>5} {\"b\"=} {1:#x}', (k := 'v', k + k))",
        "(hasattr(1, 'x'), getattr(1, 'x', 2))",
    ],
)
def test_constants_follow_python(expression):
    assert repr(constant(expression)) == repr(eval(expression))


numbers = st.integers(-(2**130), 2**130) | st.integers(-9, 9) | st.floats(-1e20, 1e20) | st.booleans()


@pytest.mark.filterwarnings("ignore:'%' on constants")
@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(numbers, st.sampled_from(["+", "-", "*", "/", "//", "%", "&", "|", "^", ">>", "==", "<", ">="]), numbers)
def test_folding_agrees_with_python(a, operator, b):
    try:
        expected = eval(f"a {operator} b")
    except (ArithmeticError, TypeError, ValueError):
        with pytest.raises(tilework.KernelError):
            constant(f"a {operator} b", a=a, b=b)
    else:
        assert repr(constant(f"a {operator} b", a=a, b=b)) == repr(expected)


class Mode(enum.Enum):
    FAST = "fast"
    EXACT = "exact"


TILE_TYPE = tl.block_type(tl.float16, [2, 4])


class Pair(NamedTuple):
    low: object
    high: object = 10


def test_kernels_call_python_and_read_its_objects():
    @tilework.constexpr_function
    def widest(*dtypes, at_least=8):
        return max(dtypes, key=lambda dtype: max(dtype.primitive_bitwidth, at_least))

    names = {"np": np, "math": math, "Mode": Mode, "widest": widest, "tilework": tilework}
    names["TABLE"] = tl.constexpr({"a": 1})
    assert constant("np.finfo(np.float16).max, math.log2(8), TABLE['a']", **names) == (65504.0, 3.0, 1)
    assert constant("Mode.FAST == Mode('fast'), Mode.FAST is Mode.EXACT, Mode.FAST.value", **names) == (
        True,
        False,
        "fast",
    )
    assert constant("widest(tl.int8, tl.float32, at_least=4), tilework.next_power_of_2(9)", **names) == (tl.float32, 16)


def test_types_at_compile_time():
    @tilework.jit
    def kernel(x, BLOCK: tl.constexpr):
        tile = tl.load(x + tl.arange(0, BLOCK.value))
        tl.static_assert(x.dtype == tl.pointer_type(tl.float16) and x.type.element_ty is tile.dtype)
        tl.static_assert(tile.type.scalar.is_fp16() and tile.type.is_block() and tile.type.shape == [BLOCK])
        tl.static_assert(tile.dtype.fp_mantissa_width == 10 and tl.int8.get_int_min_value() == -128)
        tl.static_assert(isinstance(tile, tl.tensor) and not isinstance(tile, tl.constexpr))
        tl.static_assert(isinstance(BLOCK, tl.constexpr) and isinstance(x.dtype, tl.pointer_type))
        tl.static_assert(tile.dtype != "fp16" and tile is not None and tile.numel == 5, f"{tile} has {tile.numel}")

    with fails("static-assert", r"failed: fp16\[8\] has 8"):
        kernel.warmup(tl.float16, 8)


@pytest.mark.parametrize(
    "dtype", [tl.int1, tl.uint16, tl.int64, tl.float8e5, tl.bfloat16, tl.pointer_type(tl.int8)], ids=str
)
def test_a_dtype_is_the_same_inside_and_outside_kernels(dtype):
    queries = [f"d.{name}()" for name in dir(dtype) if name.startswith("is_") and name != "is_dtype"]
    queries += [f"d.{name}" for name in [*vars(dtype), "scalar"]]
    assert constant(f"({', '.join(queries)})", d=dtype) == tuple(eval(query, {"d": dtype}) for query in queries)
    assert pickle.loads(pickle.dumps(dtype)) == eval(repr(dtype)) == dtype


def test_named_tuples_hold_tiles(target):
    @tilework.jit
    def widen(pair):
        return Pair(high=pair.high + 1, low=pair[0] - 1)

    @tilework.jit
    def kernel(out, given):
        bounds = widen(Pair(given.high))
        for _ in range(given.low):
            bounds = widen(bounds)
        tl.store(out + tl.arange(0, 2), tl.join(bounds.low, bounds.high))

    out = np.zeros(2, np.int32)
    kernel[(1,)](out, Pair(3, 7))
    assert out.tolist() == [3, 14]


def test_a_kernel_follows_the_names_that_it_read(target):
    settings = types.ModuleType("settings")
    settings.OFFSET = 1
    scope = define(
        """
        SCALE = tl.constexpr(10)
        @jit
        def helper(): return SCALE
        @jit
        def negated(): return -SCALE

        def make(extra):
            @jit
            def kernel(out):
                tl.store(out, helper() + settings.OFFSET + extra)
            def set_extra(value):
                nonlocal extra
                extra = value
            return kernel, set_extra
        """,
        settings=settings,
    )
    kernel, set_extra = scope["make"](100)

    def run():
        out = np.zeros(1, np.int32)
        kernel[(1,)](out)
        return out[0]

    assert run() == 111
    scope["SCALE"] = tl.constexpr(20)
    assert run() == 121
    settings.OFFSET = 2
    assert run() == 122
    set_extra(200)
    assert run() == 222
    scope["helper"] = scope["negated"]
    assert run() == 182


def test_a_default_is_what_it_was_at_the_definition():
    scope = define("""
        STEP = 1
        @jit
        def helper(x, step=STEP, *, scale=STEP + 1):
            return (x + step) * scale
        STEP = 50
        @jit
        def f(x):
            return helper(x)
    """)
    assert compute(scope["f"], np.int32(4)) == 10


def test_types_of_tiles_tuples_and_descriptors():
    @tilework.jit
    def kernel(p, n):
        tile = tl.zeros((2, 4), tl.float16)
        tl.static_assert(tile.type == TILE_TYPE and isinstance(tile.type, tl.block_type) and tile.type.nbytes == 16)
        tl.static_assert(tl.zeros((), tile.type.with_element_ty(tl.int8).scalar).dtype == tl.int8)
        tl.static_assert((1, (2, 3)).type == tl.constexpr_type((1, (2, 3))) != (1, (2, 4)).type)
        tl.static_assert((tile, n, 3).type == tl.tuple_type([tile.type, tl.int32, tl.constexpr_type(3)]))
        tl.static_assert(Pair(n, n).type.fields == ["low", "high"] and len((n, tile).values) == 2)
        descriptor = tl.make_tensor_descriptor(p, (n, 8), (8, 1), (2, 4))
        tl.static_assert(isinstance(descriptor.type, tl.tensor_descriptor_type))
        tl.static_assert(descriptor.type.block_type == TILE_TYPE and descriptor.type.strides_type[0] == tl.int64)
        tl.static_assert(n.dtype != tl.void and tl.void.is_void())

    kernel.warmup(tl.float16, 5)


def test_named_expressions(target):
    @tilework.jit
    def f(x):
        limit: tl.constexpr
        total = last = 0
        if (limit := 2 + 2) > 3:
            tl.static_assert(isinstance(limit, tl.constexpr))
        while (rest := x - total) > limit:
            total += rest // 2
        for _ in range(x):
            chosen = (last := last + 1) if last < 7 else -1
            total += chosen * 100
        doubled = [(latest := x * k) for k in (1, 2)]
        return total, last, latest + doubled[0]

    assert compute(f, np.int32(9)) == (6 + (28 - 2) * 100, 7, 27)


def test_an_assigned_constant_may_be_an_extent():
    @tilework.jit
    def f():
        size = 2 * 4
        shape = (size, tl.constexpr(2))
        return tl.zeros(shape, tl.int8)

    assert compute(f).shape == (8, 2)


def test_static_print(capsys):
    constant("tl.static_print('tile', tl.zeros((2, 4), tl.bfloat16), 1.0, (True, None), sep='|')")
    assert capsys.readouterr().out == "tile|bf16[2, 4]|1.0|(True, None)\n"


def test_a_constexpr_acts_as_its_value_on_the_host():
    size = tl.constexpr(8)
    assert [0, 1, 2][size // 4] == 2
    assert (1 - size, size * size, -size, int(size), float(size)) == (-7, 64, -8, 8, 8.0)
    assert not size > 9
    assert {size: "found"}[8] == "found"


FUNCTIONS = [name for name in tl.__all__ if inspect.isfunction(getattr(tl, name))]


@pytest.mark.parametrize(
    "name", sorted(set(FUNCTIONS) - {"aggregate_replace", "constexpr_function", "get_int_dtype", "str_to_ty"})
)
def test_each_documented_function_is_the_one_that_the_compiler_has(name):
    function = getattr(tl, name)
    parameters = inspect.signature(function).parameters.values()
    assert _core.language_parameters(name) == [(p.name, p.default is not p.empty) for p in parameters]
    assert function.__doc__


def test_importing_the_language_loads_nothing_heavy():
    code = "import sys, tilework.language; print(*{'numpy', 'torch', 'inspect'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split() == []
