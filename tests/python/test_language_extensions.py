"""Inline PTX, mapped functions, printing, scaled products, the rarer floats, and classes."""

import ml_dtypes
import numpy as np
import pytest
from language_support import assert_same, bf16, compute, define, e4m3, normal, whole_numbers
from launch_support import fails
from numpy import float16, float32, int8, int16, int32, int64, uint8, uint32

import tilework
import tilework.language as tl

pytestmark = pytest.mark.usefixtures("target")

A, B = np.random.default_rng(0).integers(0, 2**32, (2, 64), uint32)
F, G = 3 * normal((2, 64))
WIDE = B.astype(np.uint64) << 32 | A


def halves(low, high):
    return np.stack([low, high], -1).view(uint32).ravel()


# The text, which has the result in $0; the operands; the result.
SNIPPETS = [
    ("shf.l.wrap.b32 $0, $1, $2, 37;", (A, B), (WIDE << 5 >> 32).astype(uint32)),
    ("shf.r.clamp.b32 $0, $1, $2, 99;", (A, B), B),
    ("lop3.b32 $0, $1, $2, 0xFF00, 0xEA;", (A, B), A & B | 0xFF00),
    ("prmt.b32 $0, $1, $2, 0x5410;", (A, B), A & 0xFFFF | B << 16),
    ("prmt.b32 $0, $1, $2, 0xBBBB;", (A, B), (A.view(int32) >> 31).view(uint32)),
    ("bfe.s32 $0, $1, 4, 8;", (A,), ((A << 20).view(int32) >> 24).view(uint32)),
    ("bfi.b32 $0, $1, $2, 8, 4;", (A, B), B & ~uint32(0xF00) | (A & 15) << 8),
    ("mul.hi.s32 $0, $1, $2;", (A, B), (A.view(int32).astype(int64) * B.view(int32) >> 32).astype(uint32)),
    ("mad.lo.u32 $0, $1, $2, 7; shr.u32 $0, $0, 3; not.b32 $0, $0;", (A, B), ~((A * B + 7) >> 3)),
    ("mov.b32 $0, 1; add.u32 $0, $0, $1; min.u32 $0, $0, $2;", (A, B), np.minimum(A + 1, B)),
    ("{ .reg .b16 h<2>; mov.b32 {h0, h1}, $1; mov.b32 $0, {h1, h0}; }", (A,), A << 16 | A >> 16),
    (
        "{ .reg .pred p; setp.lt.u32 p, $1, $2; mov.b32 $0, 5; @!p sub.s32 $0, $1, $2; }",
        (A, B),
        np.where(A < B, 5, A - B),
    ),
    ("{ .reg .pred p; setp.gtu.f32 p, $1, $2; selp.f32 $0, $1, 0f3F800000, p; }", (F, G), np.where(F > G, F, 1)),
    ("mul.rn.f32 $0, $1, $2; add.rn.f32 $0, $0, $1;", (F, G), F * G + F),
    ("add.sat.f32 $0, $1, $2;", (F, G), np.clip(F + G, 0, 1)),
    ("cvt.rni.s32.f32 $0, $1;", (F,), np.rint(F).astype(int32)),
    ("cvt.rna.tf32.f32 $0, $1;", (F,), (F.view(uint32) + 0x1000) & 0xFFFFE000),
    ("cvt.rn.bf16x2.f32 $0, $1, $2;", (F, G), halves(G.astype(bf16), F.astype(bf16))),
    (
        "{ .reg .b16 h; cvt.rn.satfinite.e4m3x2.f32 h, $1, $2; cvt.rn.f16x2.e4m3x2 $0, h; }",
        (F, G),
        halves(G.astype(e4m3).astype(float16), F.astype(e4m3).astype(float16)),
    ),
]


@pytest.mark.parametrize(("text", "operands", "expected"), SNIPPETS, ids=[case[0] for case in SNIPPETS])
def test_ptx_means_the_same_on_every_target(text, operands, expected):
    names = ", ".join("xy"[: len(operands)])
    call = f"tl.inline_asm_elementwise({text!r}, '=r{',r' * len(operands)}', [{names}], tl.{expected.dtype}, True, 1)"
    assert_same(compute(call, *operands), expected)


def test_ptx_takes_narrow_elements_in_packs():
    x, y = normal((2, 3, 6), float16)
    text = "'sub.f16x2 $0, $4, $6; sub.f16x2 $1, $5, $7; mov.b32 $2, $4; mov.b32 $3, $5;', '=r,=r,=r,=r,r,r,r,r'"
    difference, copy = compute(f"tl.inline_asm_elementwise({text}, (x, y), (x.dtype, tl.int16), True, 4)", x, y)
    assert_same(difference, x - y)
    assert_same(copy, x.view(int16))


def test_ptx_takes_tied_and_constant_operands():
    call = "tl.inline_asm_elementwise('add.s64 $0, $0, ${2};', '=l,0,n', (x, 9), tl.int64, True, 1)"
    assert_same(compute(call, A.astype(int64)), A.astype(int64) + 9)


def test_ptx_that_is_not_pure_keeps_its_place_among_accesses():
    @tilework.jit
    def kernel(source, out):
        at = tl.arange(0, 128)
        tl.store(source + at, at)
        text = "ld.global.s8 $0, [$1]; sub.s32 $0, $0, 9; st.global.b32 [$2+4], $0;"
        tl.inline_asm_elementwise(text, "=r,l,l,~{memory}", [source + 127 - at, out + at], tl.int32, False, 1)
        tl.store(source + at, tl.load(out + 128 - at))

    source, out = np.zeros(128, int8), np.zeros(129, int32)
    kernel[(1,)](source, out)
    assert out.tolist() == [0, *range(118, -10, -1)]
    assert source.tolist() == list(range(-9, 119))


def test_only_nvidias_gpus_show_their_threads(target):
    ids = "tl.inline_asm_elementwise('mov.u32 $0, %tid.x;', '=r,r', [x], tl.int32, True, 1)"
    expression = f"tl.max({ids}) + 1 - tl.extra.cuda.num_threads()"
    is_gpu = target.startswith(("sm_", "cuda"))
    assert compute("tl.target_info.cuda_capability_geq(8, 9)") == (is_gpu and target not in ("sm_75", "sm_80", "sm_86"))
    if is_gpu:
        assert compute(expression, np.zeros(256, int32), num_warps=8) == 0
    else:
        with fails("unsupported-ptx", "%tid.x"):
            compute(expression, np.zeros(256, int32))


def test_a_mapped_function_branches_and_loops():
    scope = define("""
        @jit
        def order(a, b, c, d):
            for _ in range(3):
                if a > b:
                    a -= c
            if a == b:
                return 0, 1
            return a, b + d
        @jit
        def f(x):
            return tl.map_elementwise(order, x, 1, pack=2)
    """)
    x = whole_numbers(32, int32)
    a, b = x[::2], x[1::2]
    a = np.where(a > b, np.maximum(a - 3, b), a)
    assert_same(compute(scope["f"], x), np.stack([np.where(a == b, 0, a), np.where(a == b, 1, b + 1)], -1).ravel())


@pytest.mark.targets("cpu", "interpreter", "sm_90a", "gfx942")
def test_printing(target, capfd):
    @tilework.jit
    def kernel(x):
        if tl.program_id(1) == 1:
            print("100%")
            values = tl.load(x + tl.arange(0, 3))
            print("x:", values[:, None], -1)
            tl.device_print("bits", values[0], hex=True)

    kernel[(1, 2)](np.array([1.5, -2, 3], float16))
    assert capfd.readouterr().out.splitlines() == [
        "pid (0, 1, 0) 100%",
        "pid (0, 1, 0) idx (0, 0) x: (operand 0) 1.500000",
        "pid (0, 1, 0) idx (1, 0) x: (operand 0) -2.000000",
        "pid (0, 1, 0) idx (2, 0) x: (operand 0) 3.000000",
        "pid (0, 1, 0) idx () x: (operand 1) -1",
        "pid (0, 1, 0) idx () bits: 0x3e00",
    ]


def test_scaled_products():
    codes = whole_numbers((16, 32), uint8, 255)
    scales = whole_numbers((16, 2), uint8, 4) + 125
    right = whole_numbers((64, 16), e4m3)
    values = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0, -0.5, -1, -1.5, -2, -3, -4, -6])
    left = values[np.stack([codes & 15, codes >> 4], -1).reshape(16, 64)] * 2.0 ** (scales - 127.0).repeat(32, 1)
    scales[5, 1], left[5] = 255, np.nan
    expected = (left @ right.astype(float)).astype(float32) + 0
    assert_same(compute("tl.dot_scaled(x, y, 'e2m1', z, None, 'e4m3')", codes, scales, right), expected)
    assert_same(compute("tl.dot_scaled(z.T, None, 'e4m3', x.T, y, 'e2m1')", codes, scales, right), expected.T)


@pytest.mark.parametrize(
    ("name", "dtype"), [("float8e4b8", ml_dtypes.float8_e4m3fnuz), ("float8e5b16", ml_dtypes.float8_e5m2fnuz)]
)
def test_floats_with_one_zero(name, dtype):
    every = np.arange(256, dtype=uint8).view(dtype)
    assert_same(compute("x.to(tl.float32)", every), every.astype(float32))
    numbers = np.sort(every.astype(float32))
    x = np.concatenate([numbers, (numbers + np.roll(numbers, 1)) / 2, numbers * 1.01, -numbers * 9], dtype=float32)
    expected = np.clip(x, numbers[0], numbers[-2]).astype(dtype)
    assert_same(compute(f"x.to(tl.{name}).to(tl.uint8, bitcast=True)", x), expected.view(uint8))


def test_fp8e4b15_is_the_top_of_an_fp16():
    codes = np.arange(128, dtype=uint8)
    wide = (codes.astype(np.uint16) << 7).view(float16)
    assert_same(compute("(-x.to(tl.float8e4b15, bitcast=True)).to(tl.float16)", codes), -np.minimum(wide, 1.75))


def test_descriptors_gather_scatter_and_order_halves():
    @tilework.jit
    def kernel(source, rows, out, peaks):
        at = tl.load(rows + tl.arange(0, 8))
        block = tl.make_tensor_descriptor(source, [6, 16], [16, 1], [1, 8]).gather(at, 8)
        tl.make_tensor_descriptor(out, [9, 8], [8, 1], [1, 8]).scatter(block, at + 1, 0)
        tl.make_tensor_descriptor(peaks, [8, 8], [8, 1], [8, 8]).atomic_max([0, 0], block + tl.program_id(0))

    source, rows = whole_numbers((6, 16), float16), np.array([5, 0, 7, 2, 1, 4, 3, -1], int32)
    out, peaks = np.ones((9, 8), float16), np.ones((8, 8), float16)
    kernel[(3,)](source, rows, out, peaks)
    block = np.pad(source[:, 8:], [(0, 3), (0, 0)])[rows]
    assert_same(out[rows + 1], block)
    assert_same(peaks, np.maximum(block + 2, 1))


def test_aggregates_pass_through_calls_branches_and_loops():
    scope = define(
        """
        @aggregate
        class Cursor:
            at: tl.tensor
            STEP: tl.constexpr = 2
            @jit
            def moved(self):
                return tl.aggregate_replace(self, at=self.at + self.STEP)
            def __getitem__(self, index, _semantic=None):
                return tl.sum(self.at, _semantic=_semantic) * index.value
        @aggregate
        class Line(Cursor):
            def __init__(self, length):
                self.at = 1 - tl.arange(0, length).to(tl.int32)
                self.STEP = length * 2
        @jit
        def f(x):
            line = Line(4)
            for i in range(x):
                if i != 1:
                    line = line.moved()
            tl.static_assert(isinstance(line, Cursor) and line.STEP == 8)
            return line.at, Cursor(line.at).moved()[10]
        """,
        aggregate=tilework.aggregate,
    )
    at, total = compute(scope["f"], int32(3))
    assert (at.tolist(), total) == ([17, 16, 15, 14], 700)


def test_a_builtin_gets_values_which_it_cannot_keep():
    kept = []

    @tl.core.builtin
    def twice(x, fallback=None, _semantic=None):
        kept.append(x)
        return kept[0] * 2 if isinstance(x, tl.tensor) and x.dtype.is_int() else fallback

    scope = define("@jit\ndef f(x):\n    return twice(x)", twice=twice)
    assert compute(scope["f"], int32(4)) == 8
    with fails("outside-kernel", "belongs to another compilation"):
        compute(scope["f"], int64(4))


def test_the_assembler_takes_prints_and_inline_ptx():
    @tilework.jit(debug=True)
    def kernel(x, flag):
        tile = tl.load(x + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64))
        print("product", tl.dot(tile, tile)[3], tl.extra.cuda.smid())
        assert flag
        text = "{ .reg .pred p; $L${:uid}: setp.eq.u64 p, $1, 0; @p bra $L${:uid}; mov.pred $0, p; }"
        tl.store(x, tl.inline_asm_elementwise(text, "=b,l", [tl.extra.cuda.globaltimer()], tl.int1, True, 1))

    pytest.importorskip("triton")  # It carries ptxas.
    assert kernel.warmup(tl.float16, True, target="sm_90a").asm["cubin"].startswith(b"\x7fELF")


def test_a_combiner_may_ask_a_tile_for_its_type():
    scope = define("""
        @jit
        def larger(a, b):
            return tl.where(a > b, a, b) if (a + tl.zeros((1,), tl.int1)).dtype.is_floating() else a
        @jit
        def f(x, N: tl.constexpr = 3):
            tl.static_assert(N.type == tl.constexpr_type(3))
            return tl.reduce(x, 0, larger)
    """)
    assert compute(scope["f"], F) == F.max()
