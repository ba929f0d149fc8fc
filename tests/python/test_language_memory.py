"""Loads, stores, atomics, block pointers and descriptors."""

import numpy as np
import pytest
from language_support import NUMPY_TYPES, assert_same, bf16, normal, whole_numbers

import tilework
import tilework.language as tl
from tilework.tools.tensor_descriptor import TensorDescriptor

pytestmark = pytest.mark.usefixtures("target")


@pytest.mark.parametrize("dtype", NUMPY_TYPES.values())
def test_masked_accesses(dtype):
    @tilework.jit
    def kernel(x, out, n):
        at = tl.arange(0, 128)
        tl.store(out + at, tl.load(x + at, at < n))
        tl.store(out + 128 + at, tl.load(x + at, mask=at < n, other=1.0), mask=at < 120)

    x, out = whole_numbers(100, dtype), np.zeros((2, 128), dtype)
    out[0] = 1
    kernel[(1,)](x, out, 100)
    assert_same(out, [[*x, *[0] * 28], [*x, *[1] * 20, *[0] * 8]], dtype)


def test_stores_convert_and_broadcast():
    @tilework.jit
    def kernel(flags, wide, table):
        at = tl.arange(0, 4)
        tl.store(flags + at, at * 256)
        tl.store(wide, 0.1)
        tl.store(table + at[:, None] * 4 + at[None, :], at + 0.75, mask=at[:, None] != 1)

    flags, wide, table = np.zeros(4, np.bool_), np.zeros(1), np.full((4, 4), -1, np.int16)
    kernel[(1,)](flags, wide, table)
    assert flags.view(np.uint8).tolist() == [0, 1, 1, 1]
    assert wide[0] == np.float64(np.float32(0.1))
    assert table.tolist() == [[0, 1, 2, 3], [-1] * 4, [0, 1, 2, 3], [0, 1, 2, 3]]


def test_access_options_change_no_result():
    @tilework.jit
    def kernel(x, out):
        at = tl.arange(0, 256)
        total = tl.load(x + at, eviction_policy="evict_first", cache_modifier=".cg")
        total += tl.load(x + at, eviction_policy="evict_last") + tl.load(x + at, volatile=True)
        tl.debug_barrier()
        (out + at).store(total, cache_modifier=".cs", eviction_policy="evict_first")

    x, out = np.arange(256), np.zeros(256, np.int64)
    kernel[(1,)](x, out)
    assert_same(out, 3 * x)


def test_a_difference_of_addresses_reaches_the_other_array():
    @tilework.jit
    def kernel(first, second, out):
        at = tl.arange(0, 256)
        before = tl.load(second + 255 - at)
        tl.store(first + (second.to(tl.int64) - first.to(tl.int64)) // 4 + at, at)
        tl.store(out + at, before + tl.load(second + 255 - at))

    first, second, out = np.zeros(256, np.int32), np.full(256, 1000, np.int32), np.zeros(256, np.int32)
    kernel[(1,)](first, second, out)
    assert_same(out, 1255 - np.arange(256), np.int32)
    assert_same(second, np.arange(256), np.int32)


def test_pointer_arithmetic():
    @tilework.jit
    def kernel(x, out, minus_one):
        tl.store(out, tl.load(x + minus_one.to(tl.uint8)))
        tl.store(out + 1, tl.load(10 + x + minus_one.to(tl.int8)))
        tl.store(out + 2, tl.load(x + 10 - minus_one))
        tl.store(out + 3, tl.load(x + (minus_one < 0)))
        tl.store(out + 4, tl.load((x.to(tl.int64) + 40).to(x.dtype)))
        tl.store(out + 5, tl.load(x.to(tl.pointer_type(tl.int16)) + 8))
        tl.store(out + 6, tl.load(tl.where(x + 1 > x, x + 7, x)))
        tl.store(out + 7, (x + minus_one.to(tl.uint32)).to(tl.int64) - x.to(tl.int64))

    out = np.zeros(8, np.int64)
    kernel[(1,)](np.arange(256, dtype=np.int32), out, -1)
    assert out.tolist() == [255, 9, 11, 1, 10, 4, 7, 4 * (2**32 - 1)]


ATOMICS = {
    "add": (np.add, [np.int32, np.uint64, np.float16, bf16, np.float32, np.float64]),
    "min": (np.minimum, [np.int32, np.uint32, np.int64, np.float32, np.float64]),
    "max": (np.maximum, [np.int32, np.uint32, np.uint64, np.float32, np.float64]),
    "and": (np.bitwise_and, [np.int32, np.int64]),
    "or": (np.bitwise_or, [np.uint32]),
    "xor": (np.bitwise_xor, [np.int64]),
    "xchg": (lambda old, new: new, [np.int32, np.float32, np.int64]),
}


@pytest.mark.parametrize(("name", "dtype"), [(name, dtype) for name in ATOMICS for dtype in ATOMICS[name][1]])
def test_atomic(name, dtype):
    @tilework.jit
    def kernel(memory, values, old, update: tl.constexpr):
        at = tl.arange(0, 64)
        tl.store(old + at, update(memory + at, tl.load(values + at), mask=at < 60), mask=at < 60)

    before, values = whole_numbers((2, 64), np.int64, limit=9).astype(dtype)
    memory, old = before.copy(), np.zeros(60, dtype)
    kernel[(1,)](memory, values, old, getattr(tl, f"atomic_{name}"))
    assert_same(old, before[:60])
    assert_same(memory, [*ATOMICS[name][0](before, values)[:60], *before[60:]], dtype)


@pytest.mark.parametrize(("sem", "scope"), [(None, None), ("relaxed", "gpu"), ("acquire", "sys"), ("release", "gpu")])
def test_colliding_atomics_all_count(sem, scope):
    @tilework.jit
    def kernel(bins, keys, SEM: tl.constexpr, SCOPE: tl.constexpr):
        tl.atomic_add(bins + tl.load(keys + tl.program_id(0) * 32 + tl.arange(0, 32)), 1, sem=SEM, scope=SCOPE)
        tl.atomic_add(bins + 5, 1, sem=SEM, scope=SCOPE)

    keys, bins = whole_numbers(7 * 32, np.uint8), np.zeros(6, np.int32)
    kernel[(7,)](bins, keys, sem, scope)
    assert bins.tolist() == [*np.bincount(keys), 7]


@pytest.mark.parametrize("dtype", [np.int16, np.float16, np.int32, np.float32, np.uint64])
def test_compare_and_swap(dtype):
    @tilework.jit
    def kernel(memory, old):
        at = tl.arange(0, 4)
        tl.store(old + at, tl.atomic_cas(memory + at, 1, at + 10))

    memory, old = np.array([1, 2, 1, 0], dtype), np.zeros(4, dtype)
    kernel[(1,)](memory, old)
    assert (memory.tolist(), old.tolist()) == ([10, 2, 12, 0], [1, 2, 1, 0])


def padded_block(array, corner, shape, fill=0):
    margin = 64
    padded = np.pad(array, margin, constant_values=fill)
    return padded[
        tuple(slice(margin + start, margin + start + size) for start, size in zip(corner, shape, strict=True))
    ]


@pytest.mark.parametrize(("padding", "fill"), [("", 0), ("zero", 0), ("nan", np.nan)])
def test_block_pointers_check_both_ends(padding, fill):
    @tilework.jit
    def kernel(x, out, rows, columns, PADDING: tl.constexpr):
        source = tl.make_block_ptr(x, (rows, columns), (columns, 1), (-3, -5), (16, 16), (1, 0))
        sink = tl.make_block_ptr(out, (16, 40), (48, 1), (0, 0), (16, 16), (1, 0))
        for _ in range(3):
            block = tl.load(source, boundary_check=(0, 1), padding_option=PADDING)
            tl.store(sink, block.to(sink.dtype.element_ty), boundary_check=(1,))
            source = tl.advance(source, (0, 16))
            sink = sink.advance([0, 16])

    x, out = normal((10, 30)), np.full((16, 48), 9, np.float16)
    kernel[(1,)](x, out, 10, 30, padding)
    assert_same(out, np.hstack([padded_block(x, (-3, -5), (16, 40), fill), np.full((16, 8), 9)]), np.float16)


def test_a_block_pointer_checks_only_the_axes_listed():
    @tilework.jit
    def kernel(x, out):
        block = tl.load(tl.make_block_ptr(x, (2, 2), (1, 4), (0, 0), (4, 4), (0, 1)), boundary_check=(0,))
        tl.store(tl.make_block_ptr(out, (1, 1), (4, 1), (0, 0), (4, 4), (1, 0)), block)

    x, out = normal((4, 4)), np.ones((4, 4), np.float32)
    kernel[(1,)](x, out)
    assert_same(out, np.vstack([x.T[:2], np.zeros((2, 4), np.float32)]))


@pytest.mark.parametrize(("padding", "fill"), [("zero", 0), ("nan", np.nan)])
@pytest.mark.parametrize(
    ("shape", "block", "corner"),
    [((40,), (32,), (16,)), ((20, 24), (16, 32), (-4, 8)), ((3, 5, 16), (2, 8, 8), (2, -1, -4))],
    ids=str,
)
def test_host_descriptors(shape, block, corner, padding, fill):
    @tilework.jit
    def kernel(source, sink, copy, corner):
        tl.static_assert(source.dtype == tl.float32 and len(source.shape) == len(source.block_shape))
        tile = source.load(corner)
        tl.store_tensor_descriptor(copy, [0] * len(corner), tile)
        sink.store(corner, tile + 1)

    x, out, copy = normal(shape), np.zeros(shape, np.float32), np.zeros(block, np.float32)
    kernel[(1,)](*(TensorDescriptor.from_tensor(array, block, padding) for array in (x, out, copy)), corner)
    assert_same(copy, padded_block(x, corner, block, fill))
    inside = tuple(slice(max(start, 0), start + size) for start, size in zip(corner, block, strict=True))
    expected = np.zeros_like(x)
    expected[inside] = x[inside] + 1
    assert_same(out, expected)


@pytest.mark.parametrize(("skipped", "columns"), [(1, 32), (0, 29)])
def test_a_host_descriptor_need_not_be_aligned(skipped, columns):
    @tilework.jit
    def kernel(source, sink):
        sink.store([0, 0], source.load([0, 0]))

    x, out = (normal(skipped + 16 * columns, seed=seed)[skipped:].reshape(16, columns) for seed in (0, 1))
    kernel[(1,)](TensorDescriptor.from_tensor(x, [16, 32]), TensorDescriptor.from_tensor(out, [16, 32]))
    assert_same(out, x)


def test_descriptors_made_in_the_kernel():
    @tilework.jit
    def kernel(x, out, rows, columns):
        source = tl.make_tensor_descriptor(x, [rows, columns], [columns, 1], [8, 32])
        total = tl.make_tensor_descriptor(out, shape=[8, columns], strides=[columns, 1], block_shape=[8, 32])
        tl.static_assert(isinstance(source, tl.tensor_descriptor))
        for top in range(0, source.shape[0], 8):
            left = tl.program_id(0) * 32
            total.atomic_add([0, left], tl.load_tensor_descriptor(source, [top, left]))

    x, out = whole_numbers((20, 40), np.int32), np.zeros((8, 40), np.int32)
    kernel[(2,)](x, out, 20, 40)
    assert_same(out, padded_block(x, (0, 0), (24, 40)).reshape(3, 8, 40).sum(0), np.int32)
