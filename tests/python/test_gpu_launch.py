"""Streams, graphs and threads on a real GPU."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
from launch_support import add, fails, fresh

import tilework
import tilework.language as tl
from tilework import _core

if not _core.cuda_device_count():
    pytest.skip("needs a GPU", allow_module_level=True)
torch = pytest.importorskip("torch")


@tilework.jit
def reversed_plus_one(x, out):
    at, last = tl.arange(0, 1024), tl.num_programs(0) - 1
    tl.store(out + tl.program_id(0) * 1024 + at, tl.load(x + (last - tl.program_id(0)) * 1024 + at) + 1)


def ones():
    return torch.ones(64, device="cuda")


def test_a_launch_is_ordered_on_the_current_stream():
    x, out = ones(), ones()
    add[(1,)](x, x, out, 64)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        x.fill_(3)
        add[(1,)](x, x, out, 64)
        assert out.tolist() == [6] * 64


@pytest.mark.parametrize("tuned", [False, True])
def test_a_first_launch_in_a_graph(tuned):
    kernel, x, graph = fresh(add), ones(), torch.cuda.CUDAGraph()
    if tuned:
        kernel = tilework.autotune([tilework.Config({}, num_warps=n) for n in (1, 2)], [])(kernel)
    with torch.cuda.graph(graph):
        kernel[(1,)](x, x, x, 64)
    graph.replay()
    graph.replay()
    assert x.tolist() == [4] * 64


@pytest.mark.parametrize("in_graph", [False, True])
def test_a_launch_that_starts_early_sees_all_that_came_before(in_graph):
    """Each program reads what another wrote in the previous launch, which is Tilework's or PyTorch's."""
    count, graph = 1 << 22, torch.cuda.CUDAGraph()
    x, y = torch.zeros(count, device="cuda"), torch.zeros(count, device="cuda")
    with torch.cuda.graph(graph) if in_graph else nullcontext():
        for _ in range(300):
            reversed_plus_one[(count // 1024,)](x, y)
            reversed_plus_one[(count // 1024,)](y, x)
            x += 1
    if in_graph:
        graph.replay()
    assert (x == 900).all()


def test_threads_that_have_no_context():
    kernel, tensors = fresh(add), [ones() for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda x: kernel[(1,)](x, x, x, 64), tensors))
    assert torch.stack(tensors).eq(2).all()


def test_host_memory_must_be_pinned():
    out, pinned = ones(), torch.ones(64).pin_memory()
    add[(1,)](pinned, out, out, 64)
    assert out.tolist() == [2] * 64
    with fails("mixed-devices"):
        add[(1,)](torch.ones(64), out, out, 64)


def test_the_driver_can_assemble(monkeypatch):
    monkeypatch.setenv("TILEWORK_PTXAS", "driver")
    x = ones()
    assert fresh(add)[(1,)](x, x, x, 64).assembler.startswith("driver")
    assert x.tolist() == [2] * 64


def test_cupy_arrays_on_their_stream():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.ones(64, "float32")
        add[(1,)](x, x, x, 64)
        assert x.tolist() == [2] * 64
