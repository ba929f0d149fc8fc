"""Shared memory in explicit kernels: views of it, copies into it, its reuse, and the barriers that it gets."""

import numpy as np
import pytest
from gluon_support import PLAIN, counting, launch, numbers

import tilework
from tilework.gluon import language as gl
from tilework.gluon.nvidia.hopper import TensorDescriptor

pytestmark = pytest.mark.targets("sm_90a", "cuda")

SHARED = [
    PLAIN,
    gl.SwizzledSharedLayout(1, 1, 16, [1, 0]),
    gl.SwizzledSharedLayout(4, 2, 4, [0, 1]),
    gl.NVMMASharedLayout(64, 32),
    gl.NVMMASharedLayout(128, 32, transposed=True),
    gl.PaddedSharedLayout.with_identity_for([[64, 4]], [32, 64], [1, 0]),
    gl.CuteSharedLayout(((2, 16), 64), ((1024, 1), 16), (2, 2, 3)),
]
VIEWS = {
    "": lambda x: x,
    ".slice(16, 16)": lambda x: x[16:],
    ".slice(8, 8, 1).slice(6, 2)": lambda x: x[6:8, 8:16],
    ".slice(5, 1)": lambda x: x[5:6],
    ".permute([1, 0]).slice(32, 16)": lambda x: x.T[32:48],
    ".reshape([8, 4, 64]).index(3)": lambda x: x[12:16],
    ".reshape([128, 16])": lambda x: x.reshape(128, 16),
}


@pytest.mark.parametrize("shared", SHARED, ids=lambda layout: type(layout).__name__)
@pytest.mark.parametrize("view", VIEWS)
def test_views(target, shared, view):
    x = counting(32, 64)
    out = np.zeros_like(VIEWS[view](x), order="C")
    body = f"""
        buffers = gl.allocate_shared_memory(gl.int32, [3, 32, 64], SHARED)
        buffers.index(slot).store(gl.load(places(x, [32, 64], COLUMNS)))
        part = buffers.index(2){view}
        gl.store(places(out, part.shape, ROWS), part.load(ROWS))
    """
    launch(body, x=x, out=out, slot=2, constants={"SHARED": shared})
    np.testing.assert_array_equal(out, VIEWS[view](x))


def test_reinterpreting_shows_the_swizzle(target):
    x, out = counting(8, 32), np.zeros((8, 32), np.int32)
    body = """
        buffer = gl.allocate_shared_memory(gl.int32, [8, 32], gl.NVMMASharedLayout(128, 32))
        buffer.store(gl.load(places(x, [8, 32], ROWS)))
        gl.store(places(out, [8, 32], ROWS), buffer._reinterpret(gl.int32, [8, 32], PLAIN).load(ROWS))
    """
    launch(body, x=x, out=out)
    np.testing.assert_array_equal(out, x ^ x // 32 * 4)


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.float16, np.float64])
def test_element_types(target, dtype):
    x, out = numbers(32, 64, dtype=dtype), np.zeros((32, 64), dtype)
    body = """
        buffer = gl.allocate_shared_memory(x.dtype.element_ty, [32, 64], PLAIN, gl.load(places(x, [32, 64], COLUMNS)))
        gl.store(places(out, [32, 64], ROWS), buffer.load(ROWS))
    """
    launch(body, x=x, out=out)
    np.testing.assert_array_equal(out, x)


REUSE = """
    first = gl.allocate_shared_memory(gl.int32, [32, 64], PLAIN, gl.load(places(x, [32, 64], COLUMNS)))
    total = first.load(ROWS)
    for _ in range(3):
        {}
        second = gl.allocate_shared_memory(gl.int32, [32, 64], PLAIN, gl.convert_layout(total, COLUMNS) + 1)
        total = second.load(ROWS)
    {}
    gl.store(places(x, [32, 64], ROWS), total)
"""


@pytest.mark.parametrize(
    ("inside", "after", "buffers", "factor"),
    [("", "", 1, 1), ("total += first.load(ROWS)", "", 2, 4), ("", "first._keep_alive()", 2, 1)],
)
def test_buffers_share_memory_unless_they_live_together(target, inside, after, buffers, factor):
    x = counting(32, 64)
    assert launch(REUSE.format(inside, after), x=x).shared == buffers * x.nbytes
    np.testing.assert_array_equal(x, factor * counting(32, 64) + 3)


def test_buffers_that_a_loop_swaps_stay_apart(target):
    x = counting(32, 64)
    body = """
        old = gl.allocate_shared_memory(gl.int32, [32, 64], PLAIN, gl.load(places(x, [32, 64], ROWS)))
        new = gl.allocate_shared_memory(gl.int32, [32, 64], PLAIN, gl.zeros([32, 64], gl.int32, ROWS))
        for _ in range(trips):
            new.store(gl.convert_layout(old.load(ROWS), COLUMNS) + new.load(COLUMNS))
            old, new = new, old
        gl.store(places(x, [32, 64], ROWS), old.load(ROWS))
    """
    launch(body, x=x, trips=6)
    np.testing.assert_array_equal(x, 13 * counting(32, 64))


WAITS = {
    "group": "async_copy.commit_group()\nasync_copy.wait_group(0)",
    "mbarrier": "done = new_barrier()\nasync_copy.mbarrier_arrive(done)\nmbarrier.arrive(done)\nmbarrier.wait(done, 0)",
    "each thread": "done = new_barrier(128)\nasync_copy.mbarrier_arrive(done, False)\nmbarrier.wait(done, 0)",
}


@pytest.mark.parametrize("gpu", ["sm_80", "sm_90a", "sm_120"])
@pytest.mark.parametrize("wait", WAITS)
@pytest.mark.parametrize(("dtype", "shared"), [(np.float32, SHARED[0]), (np.float32, SHARED[1]), (np.int8, SHARED[2])])
def test_copies_by_threads(gpu, wait, dtype, shared):
    x, out = numbers(32, 64, dtype=dtype), np.ones((32, 64), dtype)
    body = f"""
buffer = gl.allocate_shared_memory(x.dtype.element_ty, [32, 64], SHARED)
async_copy.async_copy_global_to_shared(buffer, places(x, [32, 64], ROWS), places(0, [32, 64], ROWS) < 1600)
{WAITS[wait]}
gl.store(places(out, [32, 64], COLUMNS), buffer.load(COLUMNS))
    """
    with tilework.use_target(gpu):
        compiled = launch(body, x=x, out=out, constants={"SHARED": shared})
    np.testing.assert_array_equal(out, np.where(counting(32, 64) < 1600, x, 0))
    assert ("cp.async.cg" in compiled.asm["ptx"]) == (shared is PLAIN)
    assert compiled.n_regs > 0


ROUND_TRIP = """
    buffer = gl.allocate_shared_memory(source.dtype, source.block_shape, source.layout)
    landed = new_barrier()
    mbarrier.expect(landed, source.block_type.nbytes)
    tma.async_copy_global_to_shared(source, START, landed, buffer)
    mbarrier.wait(landed, 0)
    buffer.store(buffer.load(gl.AutoLayout()) + 1)
    fence_async_shared()
    tma.async_copy_shared_to_global(target, [0] * len(START), buffer)
    tma.store_wait(0)
"""


@pytest.mark.hopper
@pytest.mark.parametrize(
    ("block", "start", "swizzle", "dtype"),
    [
        ([1024], [-16], 0, np.float32),
        ([16, 128], [3, -32], 128, np.float16),
        ([512, 64], [-5, 16], 32, np.int8),
        ([4, 512], [1, 0], 0, np.float16),
        ([2, 8, 16], [1, 2, 8], 64, np.float64),
        ([1, 2, 1, 4, 32], [1, 0, 1, 1, 0], 128, np.float32),
    ],
)
def test_copies_by_tma(target, block, start, swizzle, dtype):
    x = numbers(*block, dtype=dtype)
    out = np.zeros_like(x)
    layout = gl.NVMMASharedLayout(swizzle, 8 * x.itemsize, len(block))
    source, destination = (TensorDescriptor.from_tensor(array, block, layout) for array in (x, out))
    launch(ROUND_TRIP, source=source, target=destination, constants={"START": start})
    padded = np.pad(x, 32 if x.ndim < 4 else 1)
    first = [(padded.shape[0] - block[0]) // 2 + each for each in start]
    np.testing.assert_array_equal(out, padded[tuple(slice(at, at + n) for at, n in zip(first, block, strict=True))] + 1)


@pytest.mark.hopper
def test_descriptors_made_in_the_kernel_keep_their_bounds_at_any_offset(target):
    x, out = numbers(3, 10, 24), np.zeros((3, 16, 32), np.float32)
    body = """
    layout: gl.constexpr = gl.NVMMASharedLayout.get_default_for([16, 32], gl.float32)
    batch = gl.program_id(0)
    source = tma.make_tensor_descriptor(x + batch * rows * 24, [rows, 24], [24, 1], [16, 32], layout)
    target = tma.make_tensor_descriptor(out + batch * 512, [16, 32], [32, 1], [16, 32], layout)"""
    launch(body + ROUND_TRIP, grid=3, x=x, out=out, rows=10, constants={"START": [0, 0]})
    np.testing.assert_array_equal(out, np.pad(x, [(0, 0), (0, 6), (0, 8)]) + 1)


@pytest.mark.hopper
def test_memory_that_passes_from_threads_to_tma_is_fenced(target):
    x, out = numbers(32, 32), np.zeros((32, 32), np.float32)
    body = """
        landed = new_barrier()
        total = gl.zeros([32, 32], gl.float32, ROWS)
        for trip in range(3):
            buffer = gl.allocate_shared_memory(gl.float32, [32, 32], x.layout)
            mbarrier.expect(landed, 4096)
            tma.async_copy_global_to_shared(x, [0, 0], landed, buffer)
            mbarrier.wait(landed, trip)
            total += gl.convert_layout(buffer.load(COLUMNS), ROWS)
        gl.store(places(out, [32, 32], ROWS), total)
    """
    compiled = launch(body, x=TensorDescriptor.from_tensor(x, [32, 32], gl.NVMMASharedLayout(128, 32)), out=out)
    np.testing.assert_array_equal(out, 3 * x)
    assert compiled.shared < 2 * x.nbytes


@pytest.mark.hopper
def test_a_descriptor_that_tma_cannot_take(target):
    x = numbers(8, 33)
    descriptor = TensorDescriptor.from_tensor(x, [8, 32], gl.NVMMASharedLayout(128, 32))
    with pytest.raises(tilework.KernelError, match="multiples of 16 bytes") as caught:
        launch(ROUND_TRIP, source=descriptor, target=descriptor, constants={"START": [0, 0]})
    assert caught.value.code == "bad-descriptor"


WORKERS = """
    @gluon.jit
    def idle():
        pass
    @gluon.jit
    def send(d, buffer):
        tma.async_copy_shared_to_global(d, [0, 0], buffer)
    @gluon.jit
    def drain():
        tma.store_wait(0)
"""
FETCH = "mbarrier.expect({0}, 16384); tma.async_copy_global_to_shared(d, [0, 0], {0}, buffer)"
COPY = "async_copy.async_copy_global_to_shared(buffer, places(a, [64, 64], ROWS)); async_copy.commit_group()"


@pytest.mark.hopper
@pytest.mark.parametrize(
    ("start", "finish"),
    [
        (FETCH.format("ready"), "mbarrier.wait(ready, 0)"),
        (FETCH.format("ring.index(one)"), "mbarrier.wait(ring.index(1), 0)"),
        ("if one > 0:\n send(d, buffer)\nelse:\n drain()", "drain()"),
        (
            "gl.warp_specialize([(idle, ()), (send, (d, buffer))], [1], [24])",
            "gl.warp_specialize([(idle, ()), (drain, ())], [1], [24])",
        ),
        (COPY + "; async_copy.wait_group(1)", "async_copy.commit_group(); async_copy.wait_group(1)"),
        (COPY + "; async_copy.mbarrier_arrive(ready); mbarrier.arrive(ready)", "mbarrier.wait(ready, 0)"),
    ],
)
def test_a_buffer_is_kept_until_its_copy_has_been_waited_for(target, start, finish):
    def shared_bytes(*lines):
        a, out = counting(64, 64), np.zeros((64, 64), np.int32)
        d = TensorDescriptor.from_tensor(a.copy(), [64, 64], gl.NVMMASharedLayout(128, 32))
        before = [
            "x = gl.load(places(a, [64, 64], ROWS))",
            "ready, ring = new_barrier(), gl.allocate_shared_memory(gl.int64, [2, 1], mbarrier.MBarrierLayout())",
            "mbarrier.init(ring.index(1), 1)",
            "buffer = gl.allocate_shared_memory(gl.int32, [64, 64], d.layout, x)",
        ]
        compiled = launch("\n".join([*before, *lines]), helpers=WORKERS, a=a, d=d, out=out, one=1)
        np.testing.assert_array_equal(out, a + 1)
        return compiled.shared

    other = "other = gl.allocate_shared_memory(gl.int32, [64, 64], PLAIN, x + 1)\n"
    other += "gl.store(places(out, [64, 64], COLUMNS), other.load(COLUMNS))"
    assert shared_bytes(start, other, finish) >= 2 * 16384
    # What a worker leaves in flight is kept to the end.
    assert (shared_bytes(start, finish, other) < 2 * 16384) == ("warp_specialize" not in start)
