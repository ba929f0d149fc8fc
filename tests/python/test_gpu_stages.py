"""Loops of products whose own warps copy ahead, as they do on Hopper where a producer cannot."""

import numpy as np
import pytest
from gpu_support import chip_of, is_hopper, overriding, says
from test_gpu_schedules import TYPES, matmul, multiply, product, small

import tilework
import tilework.language as tl

pytestmark = pytest.mark.targets("sm_90a", "cuda")


def is_staged(compiled, target):
    return says(compiled, "load pipelined with cp.async") or chip_of(target) == "sm_75"


@pytest.mark.parametrize("dtype", TYPES[1:5])
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_every_type_in_every_order(target, dtype, orders):
    a, b = small(80, 208, dtype=dtype).copy(orders[0]), small(208, 96, dtype=dtype).copy(orders[1])
    with overriding(matmul, disable="producer"):
        compiled = multiply(a, b, (64, 64, 32))
    assert is_staged(compiled, target) and ("wgmma" in compiled.asm["ptx"]) == is_hopper(target)


@pytest.mark.hopper
@pytest.mark.parametrize("trips", [0, 1, 2, 9])
@pytest.mark.parametrize("depth, stages, overlaps", [(32, 1, True), (32, 4, True), (256, 3, False)])
def test_products_stay_in_flight_only_beside_a_spare_stage(target, trips, depth, stages, overlaps):
    a, b = small(128, 9 * depth)[:, : trips * depth], small(9 * depth, 64)[: trips * depth]
    with overriding(matmul, disable="producer"):
        compiled = multiply(a, b, (128, 64, depth), num_warps=8, num_stages=stages)
    assert is_staged(compiled, target) and says(compiled, "stay in flight") == overlaps


@pytest.mark.hopper
@pytest.mark.parametrize("depth, has_producer", [(128, False), (127, True)])
def test_small_products_have_a_producer_only_for_unaligned_rows(target, depth, has_producer):
    assert ("mbarrier" in multiply(small(64, depth), small(depth, 64), (32, 32, 32)).asm["ptx"]) == has_producer


@tilework.jit
def product_of_squares(a, b, first, stop, step, SIDE: tl.constexpr):
    line, terms = tl.arange(0, 64), tl.arange(0, 32)
    total = tl.zeros([64, 64], tl.float32)
    for block in range(first, stop, step):
        at = block * 32 + terms
        total += tl.dot(
            tl.load(a + line[:, None] * SIDE + at[None, :]), tl.load(b + at[:, None] * SIDE + line[None, :])
        )
    return total


@tilework.jit
def repeated_in_place(x, y, first, stop, step, SIDE: tl.constexpr):
    """Each round reads what the one before has stored."""
    corner = tl.arange(0, 64)[:, None] * SIDE + tl.arange(0, 64)[None, :]
    for _ in range(3):
        tl.store(x + corner, product_of_squares(x, y, first, stop, step, SIDE).to(tl.int32) % 3)


@pytest.mark.parametrize("blocks", [range(8), range(7, -1, -1), range(6, 0, -4), range(1, 8, 3), range(2, 5, -1)])
def test_stages_follow_the_stores_before_their_loop_with_any_step(target, blocks):
    x, y = small(256, 256), small(256, 256, seed=1)
    expected, terms = x.astype(np.float64), [32 * block + i for block in blocks for i in range(32)]
    for _ in range(3):
        expected[:64, :64] = np.fmod(product(expected[:64, terms], y[terms, :64]), 3)
    assert is_staged(repeated_in_place[(1,)](x, y, blocks.start, blocks.stop, blocks.step, 256), target)
    np.testing.assert_array_equal(x, expected)


@tilework.jit
def claimed(a, b, out, counter, sizes, SIDE: tl.constexpr):
    """Programs take their work from a counter, and its extent comes from a reduction."""
    corner = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    task = tl.atomic_add(counter, 1)
    while task < 4:
        blocks = tl.sum(tl.load(sizes + tl.arange(0, 4), tl.arange(0, 4) <= task, 0))
        tl.store(out + task * 4096 + corner, product_of_squares(a + task * 64 * SIDE, b, 0, blocks, 1, SIDE))
        task = tl.atomic_add(counter, 1)


def test_work_from_a_queue_is_pipelined(target):
    a, b, sizes = small(256, 256), small(256, 256, seed=1), np.array([0, 1, 5, 2], np.int32)
    out = np.full((4, 64, 64), 77, np.float32)
    compiled = claimed[(2,)](a, b, out, np.zeros(1, np.int32), sizes, 256)
    assert is_staged(compiled, target)
    if is_hopper(target):
        assert says(compiled, "no producer, and so no TMA: it must follow a store or an atomic")
        scheduled = dict(compiled._variant.explain()["stages"])["scheduled"]
        assert "copy_in" in scheduled and "shared_load" not in scheduled
    for task, depth in enumerate(32 * sizes.cumsum()):
        np.testing.assert_array_equal(out[task], product(a[64 * task :][:64, :depth], b[:depth, :64]))


def test_no_product_is_in_flight_at_the_check_of_a_step(tmp_path, monkeypatch):
    @tilework.jit
    def nested(a, b, out, sizes, step):
        line, terms = tl.arange(0, 64), tl.arange(0, 32)
        a, b = a + line[:, None] * 1024 + terms[None, :], b + terms[:, None] * 64 + line[None, :]
        x, y, trips = tl.load(a), tl.load(b), tl.sum(tl.load(sizes + tl.arange(0, 2)))
        inner, outer = tl.zeros([64, 64], tl.float32), tl.zeros([64, 64], tl.float32)
        for first in range(trips):
            outer = tl.dot(x, y, outer)
            for block in range(first, trips, step):
                inner = tl.dot(tl.load(a + block * 32), tl.load(b + block * 2048), inner)
        tl.store(out + line[:, None] * 64 + line[None, :], inner + 2 * outer)

    monkeypatch.setenv("TILEWORK_DUMP_DIR", str(tmp_path))
    assert nested.warmup(tl.float16, tl.float16, tl.float32, tl.int32, 2, target="sm_90a").n_regs > 0
    assert {"C7517" in log.read_text() for log in tmp_path.glob("*/ptxas.log")} == {False}
