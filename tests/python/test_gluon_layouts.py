"""Layouts: what they mean, how tiles inherit them, and that kernels are held to them."""

import pickle

import numpy as np
import pytest
from gluon_support import COLUMNS, PLAIN, ROWS, counting, launch

import tilework
from tilework.gluon import language as gl

on_nvidia = pytest.mark.targets("sm_90a", "cuda")

LAYOUTS = [
    "BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0])",
    "BlockedLayout([4, 2], [16, 2], [2, 2], [0, 1])",
    "NVMMADistributedLayout([2, 0], [2, 2], [16, 8])",
    "NVMMADistributedLayout([3, 0], [4, 1], [16, 32, 16])",
    "DotOperandLayout(0, NVMMADistributedLayout([2, 0], [2, 2], [16, 8]), 2)",
    "DotOperandLayout(1, NVMMADistributedLayout([2, 0], [1, 4], [16, 8]), 8)",
    "DotOperandLayout(0, NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 32]), 4)",
    "DotOperandLayout(1, BlockedLayout([2, 2], [4, 8], [2, 2], [1, 0]), 0)",
    "SliceLayout(1, BlockedLayout([1, 2, 2], [2, 4, 4], [1, 2, 2], [2, 1, 0]))",
    "SliceLayout(0, NVMMADistributedLayout([2, 0], [2, 2, 1], [1, 16, 8]))",
]
SHAPES = [[128, 64], [16, 256], [8, 2]]


def made(text, module=gl):
    return eval(text, vars(module).copy())


@pytest.mark.parametrize("text", [*LAYOUTS, "NVMMADistributedLayout([3, 0], [4, 4], [16, 16, 16])"])
def test_layouts_mean_what_they_do_in_triton(text):
    theirs = pytest.importorskip("triton.experimental.gluon.language")
    from triton._C.libtriton import gluon_ir, ir

    context = ir.context()
    ir.load_dialects(context)
    builder = gluon_ir.GluonOpBuilder(context)
    for shape in SHAPES:
        expected = builder.to_linear_layout(made(text, theirs)._to_ir(builder), shape)
        assert vars(gl.to_linear_layout(made(text), shape)) == vars(expected)


def holders(layout, shape):
    """The first thread that holds each element."""
    cells = gl.picture(layout, shape).split()
    return np.array([int(cell[1:].split(":")[0]) for cell in cells]).reshape(shape)


@on_nvidia
@pytest.mark.parametrize("text", LAYOUTS)
@pytest.mark.parametrize("shape", SHAPES)
def test_each_element_is_in_the_thread_that_its_layout_names(target, text, shape):
    x, out = counting(*shape), np.full(shape, -1, np.int32)
    body = """
        tile = gl.convert_layout(gl.load(places(x, SHAPE, COLUMNS)), LAYOUT)
        text: gl.constexpr = "{ .reg .b32 t; mov.u32 t, %tid.x; mad.lo.s32 $0, $1, 1000, t; }"
        threads = gl.inline_asm_elementwise(text, "=r,r", [tile], gl.int32, True, 1)
        gl.store(places(out, SHAPE, LAYOUT), threads)
    """
    compiled = launch(body, x=x, out=out, constants={"SHAPE": shape, "LAYOUT": made(text)})
    np.testing.assert_array_equal(out, 1000 * x + holders(made(text), shape))
    assert compiled.remarks == []


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x * 2.0 + x", "ROWS"),
        ("gl.zeros([32, 64], gl.int32) + x", "ROWS"),
        ("gl.zeros([32], gl.int32)", "gl.AutoLayout()"),
        ("gl.zeros_like(x)", "ROWS"),
        ("gl.sum(x, 1)", "gl.SliceLayout(1, ROWS)"),
        ("gl.max(x, 0)[None, :]", "ROWS"),
        ("gl.sum(x, 1, keep_dims=True)", "ROWS"),
        ("x.T", "gl.BlockedLayout([4, 1], [8, 4], [1, 4], [0, 1])"),
        ("gl.join(x, x)", "gl.BlockedLayout([1, 4, 2], [4, 8, 1], [4, 1, 1], [2, 1, 0])"),
        ("gl.join(x, x).split()[1]", "ROWS"),
        ("x.reshape(16, 128).reshape(32, 64)", "gl.to_linear_layout(ROWS, [32, 64])"),
        ("carried", "ROWS"),
        ("chosen", "ROWS"),
    ],
)
def test_tiles_inherit_layouts(expression, expected):
    body = f"""
        x = gl.load(places(array, [32, 64], ROWS))
        carried = x
        for _ in range(n):
            gl.static_assert(carried.type.layout == ROWS)
            carried += x
        chosen = x if n > 1 else -x
        gl.static_assert(({expression}).type.layout == {expected})
        gl.store(array, 7)
    """
    array = counting(32, 64)
    launch(body, array=array, n=3)
    assert array[0, 0] == 7


@on_nvidia
def test_tiles_in_different_layouts_are_converted_with_a_remark(target):
    x, out = counting(32, 64), counting(32, 64)
    body = """
        total = gl.load(places(x, [32, 64], ROWS)) + gl.load(places(x, [32, 64], COLUMNS))
        gl.store(places(out, [32, 64], ROWS), total)
    """
    compiled = launch(body, x=x, out=out)
    np.testing.assert_array_equal(out, 2 * x)
    assert ["converted to the layout" in remark for remark in compiled.remarks] == [True]


@on_nvidia
@pytest.mark.parametrize(("layout", "instruction"), [(ROWS, "ld.global.v4"), (COLUMNS, "ld.global.b32")])
def test_accesses_keep_their_layout_even_if_it_is_slow(target, layout, instruction):
    x, out = counting(32, 64), np.zeros((32, 64), np.int32)
    body = "gl.store(places(out, [32, 64], L), gl.load(places(x, [32, 64], L)))"
    ptx = launch(body, x=x, out=out, constants={"L": layout}).asm["ptx"]
    np.testing.assert_array_equal(out, x)
    assert instruction in ptx and "st.shared" not in ptx


def test_equal_layouts_are_one_object():
    again = gl.BlockedLayout((1, gl.constexpr(4)), [4, 8], warps_per_cta=[4, 1], order=[1, 0])
    assert again is ROWS and pickle.loads(pickle.dumps(ROWS)) is ROWS and ROWS != COLUMNS


def test_cute_layout_of_an_accumulator():
    fragment = gl.cute_layout(((4, 8), (2, 2)), ((32, 1), (16, 8)), tile=(16, 8))
    assert fragment == gl.to_linear_layout(gl.NVMMADistributedLayout([2, 0], [1, 1], [16, 8]), [16, 8])
    assert gl.picture(fragment, [16, 8]).splitlines()[9].split()[:4] == ["T4:2", "T4:3", "T5:2", "T5:3"]


def test_cute_layout_of_swizzled_panels():
    cute = gl.CuteSharedLayout((16, (64, 2)), (64, (1, 1024)), swizzle=(3, 3, 3))
    banks = gl.picture(cute, [16, 128], gl.float16)
    assert banks == gl.picture(gl.NVMMASharedLayout(128, 16), [16, 128], gl.float16)
    assert [int(row.split()[0]) for row in banks.splitlines()] == [0, 4, 8, 12, 16, 20, 24, 28] * 2


def test_a_picture_marks_copies():
    assert gl.picture(gl.BlockedLayout([2], [32], [1], [0]), [4]) == "T0:0* T0:1* T1:0* T1:1*"


@pytest.mark.parametrize(("shared", "conflicts"), [(PLAIN, 31), (gl.SwizzledSharedLayout(1, 1, 32, [1, 0]), 0)])
def test_bank_conflicts(shared, conflicts):
    column = gl.distributed_type(gl.float32, [32, 32], gl.BlockedLayout([1, 1], [32, 1], [1, 32], [0, 1]))
    assert (
        gl.bank_conflicts(column, gl.shared_memory_descriptor_type(gl.float32, [32, 32], shared, [32, 32])) == conflicts
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("BlockedLayout([1], [16], [4], [0])", "32 lanes"),
        ("BlockedLayout([3], [32], [4], [0])", "power of two"),
        ("BlockedLayout([1, 1], [32], [4], [0])", "each axis"),
        ("BlockedLayout([1], [32], [4], [1])", "each axis once"),
        ("SliceLayout(1, BlockedLayout([1], [32], [4], [0]))", "no axis 1"),
        ("NVMMADistributedLayout([3, 0], [4, 1], [16, 24, 16])", "no instruction"),
        ("DistributedLinearLayout([[1]], [[1], [2], [4], [8], [16]], [], [], [32])", "exactly one basis"),
        ("cute_layout((32, 2), (1, 64), (64,))", "beyond"),
        ("cute_layout((32, 2), (1, (32,)), (64,))", "nested alike"),
        ("CuteSharedLayout((8, 8), (16, 1))", "no gaps"),
        ("picture(NVMMASharedLayout(128, 16), [8, 32], float16)", "eight rows that wide"),
        ("picture(AutoLayout(), [8])", "left to the compiler"),
    ],
)
def test_a_bad_layout_is_refused(text, words):
    with pytest.raises(tilework.KernelError, match=words) as caught:
        made(text)
    assert caught.value.code == "bad-layout"
