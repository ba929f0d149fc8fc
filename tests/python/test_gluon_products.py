"""Products in explicit kernels."""

import re

import numpy as np
import pytest
from gluon_support import launch, numbers
from language_support import bf16, e4m3

import tilework
from tilework.gluon import language as gl

pytestmark = pytest.mark.targets("sm_90a", "cuda")


def multiply(body, dtype, sums, size=(128, 64, 128), options=None, **constants):
    """Gives the compiled kernel, and the result with what a single product should make of it."""
    M, N, K = size
    a, b, c = numbers(M, K, dtype=dtype), numbers(K, N, dtype=dtype), numbers(M, N, dtype=sums)
    expected = a.astype(np.float64) @ b.astype(np.float64)
    start = c.astype(np.float64)
    body = f"""
        a = gl.load(places(left, [M, K], LEFT))
        b = gl.load(places(right, [K, N], RIGHT))
        c = gl.load(places(out, [M, N], SUMS))
        {body}
        gl.store(places(out, [M, N], SUMS), c)
    """
    constants = {"M": M, "N": N, "K": K, "LEFT": gl.AutoLayout(), "RIGHT": gl.AutoLayout()} | constants
    return launch(body, left=a, right=b, out=c, zero=0, options=options, constants=constants), c, expected, start


@pytest.mark.parametrize("gpu", ["sm_80", "sm_90a"])
@pytest.mark.parametrize(
    ("dtype", "sums", "width"),
    [
        (np.float16, np.float32, 2),
        (np.float16, np.float16, 2),
        (bf16, np.float32, 8),
        (np.float32, np.float32, 1),
        (np.int8, np.int32, 16),
    ],
)
def test_warps_multiply_from_their_own_registers(gpu, dtype, sums, width):
    layout = gl.NVMMADistributedLayout([2, 0], [2, 2], [16, 8])
    left, right = (gl.DotOperandLayout(side, layout, width) for side in (0, 1))
    with tilework.use_target(gpu):
        compiled, c, product, start = multiply("c = mma_v2(a, b, c)", dtype, sums, LEFT=left, RIGHT=right, SUMS=layout)
    np.testing.assert_array_equal(c, product + start)
    assert compiled.shared == 0 and compiled.n_regs > 0


STAGED = """
        sa = gl.allocate_shared_memory(a.dtype, a.shape, SHARED[0], a)
        sb = gl.allocate_shared_memory(b.dtype, b.shape, SHARED[1], b)
        fence_async_shared()
        """
GROUP = gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16])


def swizzled(width, bits=16, transposed=False):
    return gl.NVMMASharedLayout(width, bits, transposed=transposed)


@pytest.mark.hopper
@pytest.mark.parametrize(
    ("dtype", "sums", "shared"),
    [
        (np.float16, np.float32, [swizzled(128), swizzled(128)]),
        (np.float16, np.float16, [swizzled(32, transposed=True), swizzled(64, transposed=True)]),
        (bf16, np.float32, [swizzled(64), swizzled(32)]),
        (np.float32, np.float32, [swizzled(128, 32), swizzled(64, 32, True)]),
        (e4m3, np.float32, [swizzled(128, 8), swizzled(32, 8, True)]),
        (np.int8, np.int32, [swizzled(64, 8), swizzled(128, 8, True)]),
        (
            np.float16,
            np.float32,
            [
                gl.CuteSharedLayout((128, (8, 16)), (8, (1, 1024))),
                gl.CuteSharedLayout(((8, 16), (8, 8)), ((8, 512), (1, 64))),
            ],
        ),
    ],
)
@pytest.mark.parametrize("warps", [[4, 1], [4, 2], [8, 1]])
def test_warp_groups_multiply_from_shared_memory(target, dtype, sums, shared, warps):
    layout = gl.NVMMADistributedLayout([3, 0], warps, [16, 16, 16])
    options = {"num_warps": warps[0] * warps[1]}
    compiled, c, product, start = multiply(
        STAGED + "c = warpgroup_mma(sa, sb, c)", dtype, sums, options=options, SHARED=shared, SUMS=layout
    )
    np.testing.assert_array_equal(c, product + start)
    assert compiled.assembler_warnings == []


@pytest.mark.hopper
@pytest.mark.parametrize(
    ("code", "times", "keeps"),
    [
        ("c = warpgroup_mma(sa.load(gl.DotOperandLayout(0, SUMS, 2)), sb, c)", 1, 1),
        ("c = warpgroup_mma(sa, sb, c, use_acc=False)", 1, 0),
        ("c = warpgroup_mma(sa, sb, c, use_acc=zero != 0)", 1, 0),
        ("c = warpgroup_mma(sa, sb, c, use_acc=zero == 0)", 1, 1),
        (
            """for k in gl.static_range(0, K, 16):
            c = warpgroup_mma(sa.slice(k, 16, 1), sb.slice(k, 16), c, is_async=True)
        c, sa = warpgroup_mma_wait(0, [c, sa])""",
            1,
            1,
        ),
        (
            """c = warpgroup_mma_init(c)
        for _ in range(zero + 3):
            c = warpgroup_mma_wait(1, [warpgroup_mma(sa, sb, c, is_async=True)])
        c = warpgroup_mma_wait(0, [c])""",
            3,
            1,
        ),
    ],
)
def test_ways_to_issue_products(target, code, times, keeps):
    compiled, c, product, start = multiply(
        STAGED + code, np.float16, np.float32, SHARED=[swizzled(128)] * 2, SUMS=GROUP
    )
    np.testing.assert_array_equal(c, times * product + keeps * start)
    assert compiled.assembler_warnings == [] and compiled.remarks == []


def test_multiplying_without_tensor_cores(target):
    layout = gl.BlockedLayout([2, 2], [4, 8], [2, 2], [1, 0])
    left, right = (gl.DotOperandLayout(side, layout, 0) for side in (0, 1))
    compiled, c, product, start = multiply(
        "c = gl.dot_fma(a, b, c)", np.float32, np.float32, (32, 32, 8), LEFT=left, RIGHT=right, SUMS=layout
    )
    np.testing.assert_array_equal(c, product + start)
    assert compiled.shared == 0


@pytest.mark.parametrize("axis", [0, 1])
def test_unpacking_fp4(target, axis):
    packed = np.arange(256, dtype=np.uint8).reshape(16, 16)
    magnitudes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    pairs = np.concatenate([magnitudes, -magnitudes])[np.stack([packed & 15, packed >> 4], axis + 1)]
    out = np.zeros((32, 16) if axis == 0 else (16, 32), np.float16)
    body = f"""
        values = gl.fp4_to_fp(gl.load(places(packed, [16, 16], ROWS)), gl.float16, {axis})
        gl.store(places(out, values.shape, values.type.layout), values)
    """
    launch(body, packed=packed, out=out)
    np.testing.assert_array_equal(out, pairs.reshape(out.shape))


@pytest.mark.hopper
def test_a_product_stays_in_flight_into_an_inner_loop(target):
    code = """for _ in range(zero + 2):
            c = warpgroup_mma(sa, sb, warpgroup_mma_wait(0, [c]), use_acc=False, is_async=True)
            for _ in range(zero + 2):
                c = warpgroup_mma(sa, sb, warpgroup_mma_wait(0, [c]), is_async=True)
            c = warpgroup_mma_wait(0, [c])
            gl.store(places(out, [M, N], SUMS), c)"""
    shared, sums = [swizzled(128)] * 2, gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 256, 16])
    compiled, c, product, _ = multiply(STAGED + code, np.float16, np.float32, (64, 256, 64), SHARED=shared, SUMS=sums)
    np.testing.assert_array_equal(c, 3 * product)
    assert compiled.assembler_warnings == []
    accumulators = set(re.findall(r"wgmma\.mma_async\S+ \{(%r\d+)", compiled.asm["ptx"]))
    assert len(accumulators) == 1


STEP = "c = warpgroup_mma(sa, sb, c, is_async=True)"


@pytest.mark.hopper
@pytest.mark.parametrize(
    ("lines", "times"),
    [
        ([STEP, "c = warpgroup_mma_wait(1, [c])", "for i in range(zero + 2):", f" {STEP}"], 3),
        (["for i in range(zero + 3):", " if i != 1:", f"  {STEP}"], 2),
        ([STEP, "if zero == 0:", f" {STEP}", " if zero > 0:", f"  {STEP}", "else:", f" {STEP}"], 2),
        (["for i in range(zero + 2):", " for j in range(zero + 2):", f"  {STEP}"], 4),
        (["for i in range(zero + 2):", f" {STEP}"] * 2, 4),
        ([STEP, "if zero == 0:", " if zero > 0:", "  c = -warpgroup_mma_wait(0, [c])", " else:", f"  {STEP}"], 2),
        (
            [
                "left = sa.load(gl.DotOperandLayout(0, SUMS, 2))",
                "for i in range(zero + 3):",
                " c = warpgroup_mma(left, sb, c, is_async=True)",
                " left = sa.load(gl.DotOperandLayout(0, SUMS, 2))",
                " c = warpgroup_mma_wait(0, [c])",
            ],
            3,
        ),
    ],
)
def test_no_register_of_a_product_in_flight_is_copied(target, lines, times):
    code = "\n        ".join([*lines, "c = warpgroup_mma_wait(0, [c])"])
    compiled, c, product, start = multiply(
        STAGED + code, np.float16, np.float32, SHARED=[swizzled(128)] * 2, SUMS=GROUP
    )
    np.testing.assert_array_equal(c, times * product + start)
    assert compiled.assembler_warnings == []


@pytest.mark.hopper
def test_instructions_narrow_to_the_registers_at_launch(target):
    helpers = """
        @gluon.jit
        def square(s, c):
            zeros = gl.zeros([64, 256], gl.float32, SUMS)
            gl.store(places(c, [64, 256], SUMS), warpgroup_mma(s.slice(0, 64), s.permute([1, 0]), zeros))
        @gluon.jit
        def idle():
            pass
    """
    body = """
        s = gl.allocate_shared_memory(gl.float16, [256, 64], SHARED, gl.load(places(a, [256, 64], ROWS)))
        roles = (idle, ()), (square, (s, c)), (square, (s, c + 64 * 256)), (idle, ())
        gl.warp_specialize(roles, [4, 4, 1], [200, 200, 24])
    """
    constants = {"SUMS": gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 128, 16]), "SHARED": swizzled(128)}
    a, c = numbers(256, 64, dtype=np.float16), np.zeros((2, 64, 256), np.float32)
    assert launch(body, helpers=helpers, constants=constants, a=a, c=c).n_regs == 128
    np.testing.assert_array_equal(c, [a[:64].astype(np.float32) @ a.T.astype(np.float32)] * 2)
    with pytest.raises(tilework.OutOfResources, match="a product needs 64"):
        launch(body.replace("200", "24"), helpers=helpers, constants=constants, options={"maxnreg": 56}, a=a, c=c)


@pytest.mark.hopper
def test_the_machine_code_can_be_read(target):
    compiled, *_ = multiply(
        STAGED + "c = warpgroup_mma(sa, sb, c)", np.float16, np.float32, SHARED=[swizzled(128)] * 2, SUMS=GROUP
    )
    assert "HGMMA" in compiled.asm["sass"]
