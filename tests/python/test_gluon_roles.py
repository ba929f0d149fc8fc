"""warp_specialize, and what an ordinary kernel can pin."""

import importlib
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from gluon_support import counting, launch, numbers
from measuring_support import work_of

import tilework
import tilework.language as tl
from tilework.gluon import language as gl

on_nvidia = pytest.mark.targets("sm_90a", "cuda")

WORKERS = """
@gluon.jit
def add(row, amount):
    i = gl.arange(0, 256, gl.BlockedLayout([2], [32], [gl.num_warps()], [0]))
    old = gl.load(row + i)
    gl.store(row + i, old + amount * gl.num_warps() + (gl.max(old, 0) - gl.min(old, 0)))
    return amount + 1

@gluon.jit
def idle():
    pass
"""


def added(warps, amounts):
    return np.array(warps)[:, None] * np.array(amounts)[:, None] + np.zeros(256, np.int32)


@pytest.mark.parametrize("gpu", ["sm_80", "sm_90a"])
@pytest.mark.parametrize("warps", [[1], [4], [1, 8, 2], [2, 2, 2, 1, 4]])
def test_each_worker_runs_on_its_own_warps(gpu, warps):
    out = np.zeros((1 + len(warps), 256), np.int32)
    parts = ", ".join(f"(add, (out + {256 * row}, {row + 1}))" for row in range(len(out)))
    with tilework.use_target(gpu):
        compiled = launch(f"gl.warp_specialize([{parts}], {warps}, {[40] * len(warps)})", helpers=WORKERS, out=out)
    np.testing.assert_array_equal(out, added([4, *warps], range(1, 1 + len(out))))
    assert compiled.threads == 128 + -(-sum(warps) // 4) * 128 and compiled.assembler_warnings == []


@on_nvidia
@pytest.mark.parametrize("trips", [0, 3])
def test_forks_in_loops_and_branches(target, trips):
    out, amounts = np.zeros((3, 256), np.int32), np.array([5], np.int64)
    body = """
        amount = gl.load(amounts).to(gl.int32)
        for trip in range(trips):
            amount = gl.warp_specialize([(add, (out, amount)), (add, (out + 256, amount))], [2], [48])
            if trip == 1:
                gl.warp_specialize([(idle, ()), (add, (out + 512, trip)), (add, (out + 256, 100))], [4, 1])
        gl.store(amounts, amount)
    """
    compiled = launch(body, helpers=WORKERS, out=out, amounts=amounts, trips=trips)
    np.testing.assert_array_equal(out, added([4, 2, 4], [18, 68, 1]) * (trips > 0))
    assert amounts[0] == 5 + trips and compiled.assembler_warnings == []


@on_nvidia
def test_workers_receive_every_kind_of_scalar(target):
    x = np.array([1.5, 0, 0, 0, 0])
    helpers = """
        @gluon.jit
        def keep(to, wide, half, flag, byte):
            for i in gl.static_range(4):
                gl.store(to + i, (wide, half, flag, byte)[i])
    """
    body = """
        wide = gl.load(x)
        half, flag, byte = gl.load(x, volatile=True).to(gl.float16), wide > 1, wide.to(gl.int8)
        to = x
        for _ in range(one):
            to, half, flag, byte = to + 1, -half, flag & (byte > 0), -byte
        gl.warp_specialize([(idle, ()), (keep, (to, wide, half, flag, byte))], [1], [24])
    """
    launch(body, helpers=WORKERS + helpers.replace("\n        ", "\n"), x=x, one=1)
    assert x.tolist() == [1.5, 1.5, -1.5, 1, -1]


@on_nvidia
@pytest.mark.hopper
def test_registers_are_traded_and_the_first_function_keeps_its_tiles(target):
    x = counting(32, 64)
    helpers = """
        @gluon.jit
        def produce(x, buffer, ready):
            buffer.store(gl.load(places(x, [32, 64], gl.BlockedLayout([1, 2], [1, 32], [2, 1], [1, 0]))))
            mbarrier.arrive(ready)

        @gluon.jit
        def consume(buffer, ready, tile):
            mbarrier.wait(ready, 0)
            return buffer.load(ROWS) + tile
    """
    body = """
        buffer, ready = gl.allocate_shared_memory(gl.int32, [32, 64], PLAIN), new_barrier()
        tile = gl.load(places(x, [32, 64], ROWS))
        total = gl.warp_specialize([(consume, (buffer, ready, tile)), (produce, (x, buffer, ready))], [2], [60])
        gl.store(places(x, [32, 64], ROWS), total)
    """
    ptx = launch(body, helpers=helpers, x=x, options={"maxnreg": 96}).asm["ptx"]
    np.testing.assert_array_equal(x, 2 * counting(32, 64))
    trades = re.findall(r"setmaxnreg\.(\w+)\S* (\d+)", ptx)
    assert [f"{way} {count}" for way, count in trades] == [
        "dec 24",
        "inc 64",
        "dec 24",
        "inc 168",
        "dec 128",
        "inc 168",
    ]


@tilework.jit
def product(a, b, c, K, PINS: tl.constexpr, LAYOUT: tl.constexpr):
    gl.pin_schedule(
        occupancy=PINS[0], cluster=PINS[1], consumer_warps=PINS[2], producer_warps=PINS[3], producer_registers=PINS[4]
    )
    m = tl.program_id(0) * 128 + tl.arange(0, 128)[:, None]
    n = tl.arange(0, 128)[None, :]
    total = tl.zeros((128, 128), tl.float32)
    for done in range(0, K, 64):
        k = done + tl.arange(0, 64)
        total = tl.dot(tl.load(a + m * K + k[None, :]), tl.load(b + k[:, None] * 128 + n), total)
    if LAYOUT is not None:
        total = gl.convert_layout(total, LAYOUT)
    tl.store(c + m * 128 + n, total)


def multiply(layout=None, **pins):
    a, b, c = numbers(512, 256, dtype=np.float16), numbers(256, 128, dtype=np.float16), np.zeros((512, 128), np.float32)
    names = "occupancy", "cluster", "consumer_warps", "producer_warps", "producer_registers"
    compiled = product[(4,)](a, b, c, 256, tuple(map(pins.get, names)), layout)
    np.testing.assert_array_equal(c, a.astype(np.float32) @ b.astype(np.float32))
    return compiled


def test_pins_change_no_result_on_any_target(target):
    multiply(gl.BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0]), occupancy=1, cluster=1)


@on_nvidia
@pytest.mark.hopper
@pytest.mark.parametrize("blocks", [1, 2])
def test_pinned_occupancy(target, blocks):
    compiled = multiply(occupancy=blocks)
    assert (228 << 10) // (compiled.shared + 1024) == blocks
    assert compiled.n_regs * compiled.threads * blocks <= 1 << 16


@on_nvidia
@pytest.mark.hopper
def test_a_kernel_without_shared_memory_is_held_to_its_occupancy(target):
    x = counting(8)
    compiled = launch("gl.pin_schedule(occupancy=3)\ngl.store(x, 5)", x=x)
    assert x[0] == 5 and (228 << 10) // (compiled.shared + 1024) == 3


@on_nvidia
@pytest.mark.hopper
@pytest.mark.parametrize("blocks", [1, 2])
def test_pinned_cluster(target, blocks):
    assert ("multicast::cluster" in multiply(cluster=blocks).asm["ptx"]) == (blocks == 2)


@on_nvidia
@pytest.mark.hopper
@pytest.mark.parametrize(("consumer", "producer"), [(8, 4), (4, 1), (8, 0)])
def test_pinned_roles(target, consumer, producer):
    assert multiply(consumer_warps=consumer, producer_warps=producer).threads == 32 * (consumer + producer)


@on_nvidia
@pytest.mark.hopper
def test_pinned_registers(target):
    assert "setmaxnreg.dec.sync.aligned.u32 64;" in multiply(consumer_warps=8, producer_registers=64).asm["ptx"]


@on_nvidia
@pytest.mark.hopper
def test_a_pinned_layout_costs_a_conversion_only_if_it_differs(target):
    def conversions(layout):
        return str(tilework.explain(multiply(layout))).count("layout conversion")

    assert conversions(gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 128, 16])) == conversions(None) == 0
    assert conversions(gl.BlockedLayout([1, 4], [4, 8], [1, 4], [1, 0])) > 0


@on_nvidia
@pytest.mark.hopper
@pytest.mark.parametrize(
    ("pins", "code", "words"),
    [
        ({"occupancy": 6}, "pin-unmet", "registers"),
        ({"cluster": 2, "producer_warps": 0}, "pin-unmet", "no load by TMA"),
        ({"producer_warps": 1, "producer_registers": 32}, "pin-unmet", "whole warp groups"),
        ({"consumer_warps": 32}, "pin-unmet", "no room"),
        ({"consumer_warps": 8, "layout": gl.BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0])}, "pin-unmet", "for 4 warps"),
    ],
)
def test_a_pin_that_cannot_hold_is_an_error(target, pins, code, words):
    with pytest.raises(tilework.OutOfResources, match=words) as caught:
        multiply(**pins)
    assert caught.value.code == code


@on_nvidia
@pytest.mark.hopper
def test_an_occupancy_that_shared_memory_forbids_is_an_error(target):
    @tilework.jit
    def reverse(x):
        gl.pin_schedule(occupancy=12)
        at = tl.arange(0, 8192)
        tl.store(x + at, tl.gather(tl.load(x + at), 8191 - at, 0))

    with pytest.raises(tilework.OutOfResources, match="each of 12 blocks") as caught:
        reverse[(1,)](np.zeros(8192, np.float32))
    assert caught.value.code == "pin-unmet"


def test_the_tools_see_an_explicit_kernel(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    example = importlib.import_module("explicit_matmul")
    a, b, c = (numbers(*shape, dtype=np.float16) for shape in ((200, 320), (320, 256), (200, 256)))

    work = work_of(lambda: example.multiply(a, b, c))
    assert work.products == {"f16": 2 * 256 * 256 * 320}
    assert work.least_bytes == a.nbytes + b.nbytes + c.nbytes

    with tilework.trace() as report:
        compiled = example.multiply(a, b, c)
    np.testing.assert_array_equal(c, a @ b)
    events = Counter((event["tid"], event["name"]) for event in report["traceEvents"] if event["ph"] == "X")
    assert [events[track, "product 64x256x64"] for track in (1, 2, 3)] == [10, 10, 0]
    assert events[3, "load by tma"] == 20

    notes = str(tilework.explain(compiled))
    assert "1 warps run a worker, with 40 registers" in notes and "load of 32768 bytes through TMA" in notes
