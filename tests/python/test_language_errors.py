"""Every mistake in a kernel gets its own code, its cause and its place."""

import contextlib
import linecache
import random
import re
import textwrap
import threading
from pathlib import Path

import pytest
from language_support import define
from launch_support import fails

import tilework
import tilework.language as tl
from tilework import _core

ROOT = Path(__file__).parents[2]

PRELUDE = """
TABLE = {"a": 1}
def plain(a): return a
@jit
def forever(a): return forever(a) + 1
@jit
def widen(a, b): return a.to(tl.float64)
@jit
def both(a, b): return a, b
@jit
def nothing(a, b): pass
@jit
def noisy(a, b): print(a); return a
@jit
def tiled(a, b): return tl.sum(a + tl.arange(0, 2))
@tl.core.must_use_result("assign it")
@jit
def needed(a): return a
@jit
def loose(**options): pass
@jit
def undecided(a):
    if a > 0:
        return a
    return a * 0.5
@jit
def kernel(p, n, source: tl.const = None):
    i = tl.arange(0, 16)
    x = tl.load(p + i)
    m = tl.zeros((16, 16), tl.float16)
    block = tl.make_block_ptr(p, (n,), (1,), (0,), (16,), (0,))
"""

# The code, the end of the kernel above, a part of the message, and the start of the text that the carets mark.
MISTAKES = [
    ("argument-mismatch", "tl.load()", "tl.load() is missing its argument 'pointer'", "tl.load()"),
    ("argument-mismatch", "tl.sum(x, dim=0)", "has no parameter 'dim'", "tl.sum"),
    ("argument-mismatch", "both(1, 2, 3)", "at most 2 positional arguments, not 3", "both"),
    ("argument-mismatch", "both(1, a=2)", "given 'a' twice", "both"),
    ("argument-mismatch", "max(())", "at least one value", "max"),
    ("branch-type-mismatch", "if n:\n    x = i", "'x' is a run-time int32[16] in one branch", "if n"),
    ("branch-type-mismatch", "y = x if n else None", "the other None", "x if n else None"),
    ("branch-type-mismatch", "undecided(n)", "returns a run-time int32 on one path", "return a * 0.5"),
    ("branch-type-mismatch", "y = p if n else source", "the other a run-time const_pointer<fp32>", "p if n"),
    ("const-pointer", "tl.store(source + i, x)", "declared tl.const", "tl.store"),
    ("const-pointer", "tl.atomic_cas(p.to(tl.pointer_type(x.dtype, const=True)), 0, 1)", "tl.const", "tl.atomic"),
    ("const-pointer", "tl.make_tensor_descriptor(source, [n], [1], [16]).atomic_add([0], x)", "tl.const", "tl.make"),
    ("constant-too-large", "y = 2 ** 10**12", "at most 4096 bits", "2 **"),
    ("constant-too-large", "y = 1 << 10**30", "at most 4096 bits", "1 <<"),
    ("constant-too-large", "y = 10**12 * 'ab'", "at most 1048576 bytes", "10**12 *"),
    ("constant-too-large", "s = 'a'\nfor _ in tl.static_range(99): s = f'{s}{s}'", "at most 1048576 bytes", "f'"),
    ("constant-too-large", "y = f'{1:2000000000d}'", "at most 1048576 bytes", "f'"),
    ("constant-too-large", "y = f'{1.5:.{10**30}f}'", "at most 1048576 bytes", "f'"),
    ("constant-too-large", "y = '%% %-2000000000d' % 1", "at most 1048576 bytes", "'%%"),
    ("division-by-zero", "y = 1 + 4 // 0", "by zero", "4 // 0"),
    ("endless-loop", "while True:\n    n += 1", "never end", "while True"),
    ("invalid-argument", "tl.zeros((4,), 'float32')", "'dtype' of tl.zeros() must be a dtype", "tl.zeros"),
    ("invalid-argument", "tl.exp(None)", "must be a tile or a number, not None", "tl.exp"),
    ("invalid-argument", "tl.arange(0, 4.0)", "must be an integer", "tl.arange"),
    ("invalid-argument", "tl.arange(4, 4)", "would be empty", "tl.arange"),
    ("invalid-argument", "tl.atomic_add(p, 1, sem='strong')", "one of 'relaxed', 'acquire'", "tl.atomic_add"),
    ("invalid-argument", "tl.load(p, other=1)", "without a mask", "tl.load"),
    ("invalid-argument", "tl.load(p, boundary_check=(0,))", "for block pointers", "tl.load"),
    ("invalid-argument", "tl.load(block, mask=i < n)", "not a mask", "tl.load"),
    ("invalid-argument", "tl.advance(p, (1,))", "must be a block pointer", "tl.advance"),
    ("invalid-argument", "tl.make_tensor_descriptor(p, [n], [2], [16])", "last stride must be 1", "tl.make"),
    ("invalid-argument", "tl.multiple_of(i, (4, 4))", "one number for each axis", "tl.multiple_of"),
    ("invalid-argument", "for k in range(0.5): pass", "integer scalars, not the constant 0.5", "range(0.5)"),
    ("invalid-argument", "tl.zeros((4, 0), tl.int8)", "must be positive, not 0", "tl.zeros"),
    ("invalid-argument", "tl.inline_asm_elementwise('', '=r', [i], i.dtype, 1, 1)", "name each register", "tl.inline"),
    ("invalid-argument", "tl.inline_asm_elementwise('$1', '=r', [], i.dtype, 1, 1)", "has no constraint", "tl.inline"),
    ("invalid-assignment", "a, b, c = 1, 2", "2 values into 3 names", "a, b, c"),
    ("invalid-assignment", "x.shape = 1", "only to names", "x.shape"),
    ("invalid-assignment", "for a, b in range(n): pass", "a single name", "for a, b"),
    ("invalid-axis", "x.sum(1)", "rank 1 has no axis 1", "x.sum(1)"),
    ("invalid-axis", "tl.program_id(3)", "axes 0, 1 and 2", "tl.program_id"),
    ("invalid-axis", "m.permute(0, 0)", "each axis of fp16[16, 16] once", "m.permute"),
    ("invalid-axis", "x.T", "needs two axes", "x.T"),
    ("invalid-axis", "x.expand_dims((0, 0))", "named twice", "x.expand_dims"),
    ("invalid-cast", "x.to(tl.int16, bitcast=True)", "32 bits of fp32 as the 16 bits of int16", "x.to"),
    ("invalid-cast", "x.to(tl.int8, 'rtz')", "only to narrowing a float", "x.to"),
    ("invalid-cast", "p.to(tl.float32)", "pointer<fp32> to fp32", "p.to"),
    ("invalid-combiner", "tl.reduce(x, 0, widen)", "must return fp32, not fp64", "tl.reduce"),
    ("invalid-combiner", "tl.reduce(x, 0, both)", "must return 1 values, not 2", "tl.reduce"),
    ("invalid-combiner", "tl.reduce(x, 0, nothing)", "returns None", "tl.reduce"),
    ("invalid-combiner", "tl.associative_scan(x, 0, noisy)", "tiles, print", "print(a)"),
    ("invalid-combiner", "tl.map_elementwise(tiled, x, x)", "cannot use tiles", "tl.arange(0, 2)"),
    ("invalid-index", "x[16]", "an axis of 16 items has no item 16", "x[16]"),
    ("invalid-index", "x[True]", "an integer, not True", "x[True]"),
    ("invalid-index", "x[4:4]", "is empty", "x[4:4]"),
    ("invalid-index", "x[0, 0]", "more indices", "x[0, 0]"),
    ("invalid-index", "x[0] = 1", "use tl.where", "x[0]"),
    ("invalid-index", "x.shape[1]", "has no item 1", "x.shape[1]"),
    ("literal-out-of-range", "i.to(tl.int8) + 300", "300 does not fit in int8", "i.to(tl.int8) + 300"),
    ("literal-out-of-range", "i & 0xFFFFFFFF", "does not fit in int32", "i & 0x"),
    ("literal-out-of-range", "i.to(tl.uint32) * -1", "-1 does not fit in uint32", "i.to"),
    ("literal-out-of-range", "y = 2**64", "does not fit in 64 bits", "y = 2**64"),
    ("mixed-signedness", "i // i.to(tl.uint32)", "only one is signed", "i // i"),
    ("mutable-global", "y = TABLE['a']", "'TABLE' could change", "TABLE"),
    ("nested-too-deeply", "y = " + "+".join(["n"] * 1600), "nested too deeply", "n+n"),
    ("nested-too-deeply", "y = " + "-" * 500 + "n", "nested too deeply", "-"),
    ("nested-too-deeply", "if n: pass\n" + "elif n: pass\n" * 150, "nested too deeply", "elif n"),
    ("not-callable", "x(1)", "a run-time fp32[16] cannot be called", "x(1)"),
    ("not-callable", "tl.tensor(x)", "for annotations", "tl.tensor"),
    ("not-constexpr", "tl.arange(0, n)", "'end' of tl.arange() must be known at compile time", "tl.arange"),
    ("not-constexpr", "plain(x)", "decorate it with @jit", "plain(x)"),
    ("not-constexpr", "float(n)", "with .to()", "float(n)"),
    ("not-constexpr", "for k in tl.static_range(n): pass", "known at compile time", "for k"),
    ("not-constexpr", "tl.static_assert(n > 0)", "known at compile time", "tl.static_assert"),
    ("not-iterable", "for k in x: pass", "not a run-time fp32[16]", "for k in x"),
    ("not-power-of-two", "tl.inline_asm_elementwise('', '=r,r', [i[:3]], i.dtype, 0, 1)", "not pure", "tl.inline"),
    ("python-exception", "y = int('one')", "Python raised ValueError at compile time", "int('one')"),
    ("recursion-too-deep", "forever(n)", "calls to forever", "forever(a)"),
    ("shape-mismatch", "y = 1 + (x + tl.arange(0, 8))", "shapes [16] and [8]", "x + tl.arange(0, 8)"),
    ("shape-mismatch", "x.reshape(4, 8)", "the 16 elements of [16] to [4, 8]", "x.reshape"),
    ("shape-mismatch", "m.broadcast_to(16)", "does not broadcast to [16]", "m.broadcast_to"),
    ("shape-mismatch", "tl.store(p, x)", "the pointer is a scalar", "tl.store"),
    ("shape-mismatch", "tl.dot(m, m.reshape(8, 32))", "not [16, 16] by [8, 32]", "tl.dot"),
    ("shape-mismatch", "tl.dot(m, m, x)", "its accumulator is fp32[16]", "tl.dot"),
    ("shape-mismatch", "tl.split(x)", "last axis of extent 2", "tl.split"),
    ("shape-mismatch", "tl.reduce((x, m), 0, both)", "need one shape", "tl.reduce"),
    ("shape-mismatch", "block.advance((1, 2))", "needs 1 offsets, not 2", "block.advance"),
    ("static-assert", "tl.static_assert(x.numel == 4, f'{x.numel} is too many')", "16 is too many", "tl.static"),
    ("static-assert", "tl.flip(x, 2)", "has no axis 2", "tl.flip(x, 2)"),
    ("tile-condition", "if x > 0: pass", "single value, not int1[16]", "if x > 0"),
    ("tile-too-large", "tl.zeros((2048, 1024), tl.int8)", "more than 1048576 elements", "tl.zeros"),
    ("tile-too-large", "tl.arange(0, 2048)[:, None] + tl.arange(0, 1024)", "[2048, 1024]", "tl.arange"),
    ("tuple-too-large", "t = ()\nfor _ in tl.static_range(99): t = (t, t)", "at most 65536 items", "(t, t)"),
    ("tuple-too-large", "for k in enumerate(range(10**12)): pass", "at most 65536 items", "for k"),
    ("tuple-too-large", "t = (1,) * 10**12", "at most 65536 items", "(1,) *"),
    ("loop-type-change", "s = 0.0\nfor k in range(n): s += x", "'s' is a run-time fp32 before this loop", "for k"),
    ("loop-type-change", "s = None\nwhile n > 0: s = x", "'s' is None before this loop", "while n > 0"),
    ("type-mismatch", "x // 2", "'//' takes integers, not fp32", "x // 2"),
    ("type-mismatch", "x ** 2", "cannot apply '**'", "x ** 2"),
    ("type-mismatch", "m @ m", "use tl.dot", "m @ m"),
    ("type-mismatch", "x + None", "and None", "x + None"),
    ("type-mismatch", "~x", "'~' takes integers", "~x"),
    ("type-mismatch", "p + x", "moves by an integer", "p + x"),
    ("type-mismatch", "p * 2", "takes numbers", "p * 2"),
    ("type-mismatch", "i and i", "'and' combines int1 values", "i and i"),
    ("type-mismatch", "x.to(tl.float8e5) + i", "no common type", "x.to"),
    ("type-mismatch", "y = 1 + tl.sigmoid(i)", "exp takes floats, not int32", "tl.sigmoid(i)"),
    ("type-mismatch", "tl.load(i)", "through a pointer", "tl.load"),
    ("type-mismatch", "tl.load(p + i, mask=i)", "a mask must be int1", "tl.load"),
    ("type-mismatch", "tl.atomic_or(p, 1)", "takes integers", "tl.atomic_or"),
    ("type-mismatch", "tl.atomic_max(p.to(tl.pointer_type(tl.int16)), 1)", "32 or 64 bits", "tl.atomic_max"),
    ("type-mismatch", "tl.make_tensor_descriptor(p, [n], [1], [16]).atomic_max([0], x)", "not take fp32", "tl.make"),
    ("type-mismatch", "tl.dot(m, m.to(tl.bfloat16))", "not fp16 and bf16", "tl.dot"),
    ("type-mismatch", "tl.dot(m, m, out_dtype=tl.bfloat16)", "cannot accumulate in bf16", "tl.dot"),
    ("type-mismatch", "tl.dot(m.to(tl.uint8), m.to(tl.uint8))", "floats or int8", "tl.dot"),
    ("type-mismatch", "tl.join(x, i)", "cannot join fp32 with int32", "tl.join"),
    ("undefined-name", "y = x + missing", "'missing' is not defined", "missing"),
    ("undefined-name", "if n: y = 1\nx += y", "only one branch", "y"),
    ("undefined-name", "if n: y = x\nelse: y = i\nx += y", "int32[16] in the other", "y"),
    ("undefined-name", "for k in range(n): y = 1\nx += y", "first set inside a loop", "y"),
    ("undefined-name", "for k in range(n): pass\nx += k", "counter ends with its loop", "k"),
    ("unknown-attribute", "tl.lod(p)", "the module tilework.language has no attribute 'lod'", "tl.lod"),
    ("unknown-attribute", "x.size", "a run-time fp32[16] has no attribute 'size'", "x.size"),
    ("unrolled-too-far", "for k in tl.static_range(10**12): pass", "cannot unroll", "for k"),
    ("unrolled-too-far", "for a in tl.static_range(9999):\n for b in tl.static_range(9999): x += b", "unrolls to", ""),
    ("unsupported-ptx", "tl.inline_asm_elementwise('bra x;', '=r', [], i.dtype, 1, 1)", "`bra x;` has no", "tl.inline"),
    ("unsupported-syntax", "with x:\n    pass", "cannot use 'with'", "with"),
    ("unsupported-syntax", "y = {1: 2}", "a dict or a set", "{1: 2}"),
    ("unsupported-syntax", "loose(a=1)", "cannot take '**'", "**options"),
    ("unused-result", "needed(x)", "the result of needed must be used: assign it", "needed(x)"),
    ("zero-step", "for k in range(0, n, 0): pass", "cannot be zero", "range(0, n, 0)"),
]
LIMITS = {
    "constant-too-large",
    "nested-too-deeply",
    "recursion-too-deep",
    "tile-too-large",
    "tuple-too-large",
    "unrolled-too-far",
}


def translate(body, target="interpreter"):
    define(PRELUDE + textwrap.indent(body, "    "))["kernel"].warmup(tl.float32, 5, tl.float32, target=target)


@pytest.mark.parametrize(("code", "body", "cause", "marked"), MISTAKES, ids=[case[1][:40] for case in MISTAKES])
def test_mistake(code, body, cause, marked):
    with fails(code, kind=tilework.OutOfResources if code in LIMITS else tilework.KernelError) as caught:
        translate(body, "sm_90a" if code == "not-power-of-two" else "interpreter")
    error = caught.value
    assert cause in error.message
    line = (PRELUDE + textwrap.indent(body, "    ")).lstrip("\n").splitlines()[error.line - 1]
    assert line[error.column - 1 :].startswith(marked)
    assert f"{error.file}:{error.line}:{error.column}\n  {line}\n  {' ' * (error.column - 1)}^" in str(error)


def test_the_report_leads_from_a_helper_back_to_the_kernel():
    scope = define("""
        @jit
        def inner(a, b):
            return a + tl.arange(3, 3)
        @jit
        def outer(x):
            return tl.reduce(x, 0, inner)
        @jit
        def kernel():
            y = outer(tl.arange(0, 4))
    """)
    with fails("invalid-argument") as caught:
        scope["kernel"].warmup()
    assert str(caught.value).replace(caught.value.file, "FILE") == textwrap.dedent("""\
        arange from 3 to 3 would be empty [invalid-argument]
        at FILE:3:16
              return a + tl.arange(3, 3)
                         ^^^^^^^^^^^^^^^
        called from FILE:6:12
              return tl.reduce(x, 0, inner)
                     ^^^^^^^^^^^^^^^^^^^^^^
        called from FILE:9:9
              y = outer(tl.arange(0, 4))
                  ^^^^^^^^^^^^^^^^^^^^^^""")


def test_the_limits_come_before_a_small_stack_ends():
    codes = []

    def attempt():
        for body in ("forever(n)", "y = " + "+".join(["n"] * 1600), "y = " + "(" * 190 + "missing" + ")" * 190):
            try:
                translate(body)
            except tilework.Error as error:
                codes.append(error.code)

    usual = threading.stack_size(2 << 20)
    thread = threading.Thread(target=attempt)
    thread.start()
    threading.stack_size(usual)
    thread.join()
    assert codes == ["recursion-too-deep", "nested-too-deeply", "undefined-name"]


def test_only_a_functions_own_text_counts_toward_the_limit():
    filler = "    # " + "-" * (3 << 20) + "\n"
    scope = define(f"@jit\ndef small(): pass\n@jit\ndef large():\n{filler}    pass")
    scope["small"].warmup()
    with fails("source-too-large", "at most 2097152 bytes", kind=tilework.OutOfResources):
        scope["large"].warmup()


def test_a_function_with_no_source():
    scope = {}
    exec("def kernel(): pass", scope)
    for function in (scope["kernel"], lambda: None):
        with fails("no-source", "cannot find the source"):
            tilework.jit(function).warmup()


def test_source_that_is_not_the_functions():
    function = define("def kernel():\n    pass")["kernel"]
    linecache.getlines(function.__code__.co_filename)[1] = "    x = 1 +\n"
    with fails("syntax-error", "expected an expression") as caught:
        tilework.jit(function).warmup()
    assert (caught.value.line, caught.value.column) == (2, 12)


def test_the_language_outside_a_kernel():
    with fails("outside-kernel", "only inside a @jit function"):
        tl.arange(0, 4)


def test_an_interrupt_in_compile_time_python_is_not_swallowed():
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        define("@jit\ndef kernel(): interrupt()", interrupt=interrupt)["kernel"].warmup()


ODD_ARGUMENTS = """
    p p+i n i x m i<n n>0 x.to(tl.float8e5) i.to(tl.uint8) m.to(tl.int8) tl.arange(0,1) n.to(tl.uint64) block
    p.to(tl.pointer_type(tl.int1)) p.to(tl.pointer_type(p.dtype)) tl.make_tensor_descriptor(p,[n],[1],[16])
    0 1 -1 16 2**31 -2**63 2**63-1 2**200 0.5 True None 'nan' () (0,) (16,) (1,0) (n,) (x,i) ((),)
    tl.int1 tl.float16 p.dtype m.type both widen tl.add tl.maximum plain tl range(3) x.to
""".split()  # noqa: SIM905


@pytest.mark.parametrize("name", [name for name in tl.__all__ if _core.language_parameters(name)])
def test_no_arguments_break_the_compiler(name):
    choose = random.Random(name)
    parameters = _core.language_parameters(name)
    required = sum(not optional for _, optional in parameters)
    for _ in range(50):
        count = choose.choice([required, choose.randint(required, len(parameters))])
        arguments = [choose.choice(ODD_ARGUMENTS[: choose.choice([6, 17, 99])]) for _ in range(count)]
        with contextlib.suppress(tilework.KernelError, tilework.OutOfResources):
            translate(f"y = tl.{name}({', '.join(arguments)})")


def test_every_code_is_tested_and_documented():
    patterns = ["src/lang/*.cpp", "src/frontend/*.cpp", "python/src/host*.cpp", "src/ptx/expansion.cpp"]
    patterns.append("python/tilework/language/extra/symbols.py")
    text = "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))
    raised = set(re.findall(r'"([a-z]+(?:-[a-z]+)+)"', text))
    tested_apart = {"no-source", "outside-kernel", "source-too-large", "syntax-error", "unknown-symbol"}
    assert raised == {case[0] for case in MISTAKES} | tested_apart
    pages = (ROOT / "docs/errors.md").read_text() + (ROOT / "docs/limits.md").read_text().partition("## Launches")[0]
    assert raised == set(re.findall(r"^\| `([a-z-]+)` ", pages, re.MULTILINE))
