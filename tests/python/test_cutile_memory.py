"""cuTile's arrays: tiles, elements, views and atomics, and how a launch passes them."""

import ctypes
import math
import mmap
from typing import Annotated

import numpy as np
import pytest
import torch
from cutile_support import assert_same, kernel_of, launch

import tilework
import tilework.cutile as ct

GRID = np.arange(6 * 10, dtype=np.float32).reshape(6, 10)


@ct.kernel
def copy(x, out, shape: ct.Constant, padding: ct.Constant):
    index = ct.bid(0), ct.bid(1)
    ct.store(out, index, ct.load(x, index, shape, padding_mode=padding))


@pytest.mark.parametrize(
    ("mode", "value"), [("ZERO", 0), ("NEG_ZERO", -0.0), ("NAN", math.nan), ("POS_INF", np.inf), ("NEG_INF", -np.inf)]
)
def test_loads_are_padded_and_stores_cut(target, mode, value):
    out = np.full((8, 16), 99, np.float32)
    launch(copy, GRID, out[:7, :11], (4, 4), ct.PaddingMode[mode], grid=(2, 3))
    expected = np.pad(np.pad(GRID, ((0, 1), (0, 1)), constant_values=value), ((0, 1), (0, 5)), constant_values=99)
    assert out.tobytes() == expected.tobytes()


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.T,
        lambda x: x[::-1, 1::2],
        lambda x: np.broadcast_to(x[0], (3, 10)),
        lambda x: torch.from_numpy(x)[1:, ::3],
        lambda x: torch.from_numpy(x).as_subclass(type("Subclass", (torch.Tensor,), {})).T,
        OnlyDLPack,
        lambda x: OnlyDLPack(x[:, ::2]),
        lambda x: x[:0],
    ],
)
def test_arrays_bring_their_shapes_and_strides(view):
    x = view(GRID.copy())
    expected = x if isinstance(x, np.ndarray) else np.from_dlpack(x)
    out = np.zeros(expected.shape, np.float32)
    ct.launch(None, (3, 3), copy, (x, out, (4, 4), ct.PaddingMode.ZERO))
    assert_same(out, expected)


def test_a_stride_must_be_whole_elements():
    records = np.zeros((2, 2), [("value", np.float32), ("flag", np.int8)])
    with pytest.raises(ct.TileTypeError, match="no whole number of elements"):
        ct.launch(None, (1,), copy, (records["value"], GRID.copy(), (2, 2), ct.PaddingMode.ZERO))


@pytest.mark.targets("cpu", "interpreter", "sm_90a")
@pytest.mark.parametrize("shape", [(2**32 + 8,), (2**12 + 1, 2**20)])
def test_huge_arrays(target, shape):
    huge = np.ndarray(shape, np.int8, mmap.mmap(-1, math.prod(shape), mmap.MAP_PRIVATE))
    huge.reshape(-1)[-8:] = range(8)
    last = "ct.int32(ct.num_tiles(x, 0, 8) - 1), 8" if len(shape) == 1 else "(x.shape[0] - 1, 2**17 - 1), (1, 8)"
    out = np.zeros(8, np.int8)
    launch(kernel_of(f"ct.store(out, 0, ct.load(x, {last}).reshape(8))", "x, out"), huge, out)
    assert out.tolist() == list(range(8))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("ct.load(x, (1, 0), (4, 2), order='F')", GRID.T[4:8, :2]),
        ("ct.load(x, (5, 9), ())[None, None]", GRID[5:, 9:]),
        ("ct.load(x, (6, 0), (1, 2), padding_mode=ct.PaddingMode.ZERO)", np.zeros((1, 2))),
        ("ct.load(x, (1, ct.bid(0) - 1), (2, 4), padding_mode=ZERO)", np.zeros((2, 4))),
        ("ct.load(x, (1, 1), (2, 4), check_bounds=False)", GRID[2:4, 4:8]),
        ("x.slice(1, ct.bid(0) + 3, 6).tiled_view((1, 4), padding_mode=ZERO).load((2, 0))", [[23, 24, 25, 0]]),
        ("x.tiled_view((1, 4), traversal_steps=(2, 3), padding_mode=ZERO).load((1, 3))", [[29, 0, 0, 0]]),
        ("x.tiled_view((1, 4), traversal_steps=(1, 2), padding_mode=ZERO).load((1, -1))", [[0, 0, 10, 11]]),
        (
            "ct.gather(x, (at[:, None] * 3, at - 1), padding_value=-1)",
            np.r_[[[-1, 0, 1, 2], [-1, 30, 31, 32]], -np.ones((2, 4))],
        ),
        ("ct.gather(x, (1, at.astype(ct.uint8)[None]), mask=at != 2)", [[10, 11, 0, 13]]),
        (
            "ct.load_advanced_indexing(x, (at * 2, ct.Slice(9, 2)), padding_mode=ZERO)",
            [[9, 0], [29, 0], [49, 0], [0, 0]],
        ),
        ("x.get_raw_memory().load_offset(at[None] * 11, mask=at < 3, padding_value=7)", [[0, 11, 22, 7]]),
        ("ct.load(x, (0, 1), (1, 2), memory_order=ACQUIRE, memory_scope=ct.MemoryScope.DEVICE)", [[2, 3]]),
        ("ct.astile(((*x.shape, *x.strides),), dtype=x.dtype)", [[6, 10, 10, 1]]),
    ],
)
def test_reading(target, expression, expected):
    body = f"at = ct.arange(4, dtype=ct.int32)\nct.store(out, (0, 0), {expression})"
    out = np.full(np.shape(expected), 99, np.float32)
    launch(kernel_of(body, "x, out", ZERO=ct.PaddingMode.ZERO, ACQUIRE=ct.MemoryOrder.ACQUIRE), GRID.copy(), out)
    assert_same(out, np.float32(expected))


@pytest.mark.parametrize(
    ("statement", "after", "old"),
    [
        ("ct.scatter(x, at * 2 - 1, at, mask=at != 2)", [5, 1, 5, 5], 0),
        ("ct.store(x, 1, at.extract(1, 2), memory_order=ct.MemoryOrder.RELEASE, memory_scope=SYS)", [5, 5, 2, 3], 0),
        ("ct.store(x, ct.bid(0) - 1, at)", [5, 5, 5, 5], 0),
        ("x.tiled_view(8).atomic_store_add(0, 2)", [7, 7, 7, 7], 0),
        ("x.get_raw_memory().store_offset(at, 1, mask=at > 2)", [5, 5, 5, 1], 0),
        ("ct.atomic_add(x, at // 2 * 4, at + 1)", [8, 5, 5, 5], 0),
        ("old = ct.atomic_max(x, at, at * 3)", [5, 5, 6, 9], 5),
        ("old = ct.atomic_min(x, at, at * 3)", [0, 3, 5, 5], 5),
        ("old = ct.atomic_xchg(x, at, at)", [0, 1, 2, 3], 5),
        (
            "old = ct.atomic_and(x, at, at) + ct.atomic_or(x, at, 8) + ct.atomic_xor(x, at, 1)",
            [9, 8, 9, 8],
            [13, 15] * 2,
        ),
        ("old = ct.atomic_cas(x, at + 1, at + 4, 0)", [5, 5, 0, 5], [5, 5, 5, 7]),
    ],
)
def test_writing(target, statement, after, old):
    body = f"at, old = ct.arange(4, dtype=ct.int32), 0\n{statement}\nct.store(out, 0, ct.broadcast_to(old, 4))"
    memory, out = np.full(6, 5, np.int32), np.zeros(4, np.int32)
    launch(kernel_of(body, "x, out", SYS=ct.MemoryScope.SYS), memory[1:5], out)
    assert (memory.tolist(), out.tolist()) == ([5, *after, 5], np.broadcast_to(old, 4).tolist())


def test_a_lock(target):
    @ct.kernel
    def accumulate(lock, total):
        while ct.atomic_cas(lock, (), 0, 1, memory_order=ct.MemoryOrder.ACQUIRE) == 1:
            pass
        ct.store(total, 0, ct.load(total, 0, 64) + ct.bid(0))
        ct.atomic_xchg(lock, (), 0, memory_order=ct.MemoryOrder.RELEASE)

    total = np.zeros(64, np.int32)
    launch(accumulate, np.zeros((), np.int32), total, grid=(9,))
    assert total.tolist() == [36] * 64


def test_a_list_of_arrays(target):
    @ct.kernel
    def totals(arrays, out):
        for index in range(len(arrays)):
            ct.store(out, index, ct.sum(ct.load(arrays[index], 0, 16, padding_mode=ct.PaddingMode.ZERO)))

    out = np.zeros(3, np.float32)
    launch(totals, [GRID[0], GRID[1, :3], GRID[:, 0]], out)
    assert out.tolist() == [45, 33, 150]


def test_annotations():
    @ct.kernel
    def kernel(
        x: Annotated[ct.Array, ct.ArrayAnnotation(static_shape_dims=(-1,), static_stride_dims=(0,))],
        out: ct.IndexedWithInt64,
        pair: "tuple[ct.Constant[int], int]",
        wide: ct.ScalarInt64,
    ):
        ct.static_assert(out.shape[0].dtype == wide.dtype == ct.int64 and x.shape[0].dtype == pair[1].dtype == ct.int32)
        size = ct.ensure_constant(x.shape[1] + x.strides[0] + pair[0])
        ct.store(out, 0, ct.full(size, wide * wide + pair[1], ct.int64))

    for columns, extra in ((1, 0), (3, 2)):
        out = np.zeros(16, np.int64)
        ct.launch(None, (1,), kernel, (GRID[:, :columns], out, (extra, 1), 2**20))
        assert (out == 2**40 + 1).sum() == columns + 10 + extra


def test_a_launch_takes_any_librarys_stream():
    class Protocol:
        def __cuda_stream__(self):
            return 0, 0

    for stream in (None, 0, Protocol(), type("Torch", (), {"cuda_stream": 0}), type("CuPy", (), {"ptr": 0})):
        out = np.zeros_like(GRID)
        ct.launch(stream, (2, 3), copy, (GRID, out, (4, 4), ct.PaddingMode.ZERO))
        assert_same(out, GRID)
    with pytest.raises(TypeError, match="a stream is"):
        ct.launch(ctypes.c_int(), (1,), copy, ())


def test_the_checker_finds_undetermined_padding():
    kernel = kernel_of("ct.store(out, 0, ct.sum(ct.load(x, 0, 16)))", "x, out")
    with pytest.raises(tilework.KernelError, match="masked-value"), tilework.check():
        ct.launch(None, (1,), kernel, (GRID[0], np.zeros(1, np.float32)))
