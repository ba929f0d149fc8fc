"""Run by test_pytorch.py under `tilework run`: what only a real GPU can show."""

import pytest
import torch
import triton
import triton.language as tl
from operations import arguments_of, assert_matches_eager, normalised, ordered, updated
from torch._dynamo.utils import counters

TEMPLATES = {"max_autotune": True, "max_autotune_gemm_backends": "TRITON", "test_configs.max_mm_configs": 2}
LARGE = 1 << 26


@pytest.fixture(autouse=True)
def forget():
    torch._dynamo.reset()
    counters.clear()


@triton.jit
def copy_plus_one(x, out, n):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + at, tl.load(x + at, at < n) + 1, at < n)


def plus_one(x, out, n):
    copy_plus_one[(triton.cdiv(n, 1024),)](x, out, n)
    return out


class Mixed(torch.nn.Module):
    """A template, a user's kernel and a reduction."""

    def forward(self, a, b):
        c = (a @ b).relu()
        return plus_one(c, torch.empty_like(c), c.numel()).amax(1)


def factors():
    return tuple(torch.randint(-2, 3, shape, device="cuda").half() for shape in ((200, 256), (256, 128)))


@pytest.mark.parametrize("function", [normalised, ordered, updated])
def test_generated_kernels(function):
    def arguments(function):
        return [x.detach().cuda().requires_grad_(x.requires_grad) for x in arguments_of(function)]

    assert_matches_eager(torch.compile(function, fullgraph=True), function, arguments)


def test_cuda_graphs():
    compiled = torch.compile(Mixed(), fullgraph=True, options=TEMPLATES | {"triton.cudagraphs": True})
    for _ in range(4):
        a, b = factors()
        assert torch.equal(compiled(a, b), (a @ b).relu().amax(1) + 1)
    assert not counters["inductor"]["cudagraph_skips"]


def test_aotinductor(tmp_path):
    a, b = factors()
    package = torch._inductor.aoti_compile_and_package(
        torch.export.export(Mixed(), (a, b), strict=True),
        package_path=str(tmp_path / "mixed.pt2"),
        inductor_configs=dict(TEMPLATES),
    )
    assert torch.equal(torch._inductor.aoti_load_package(package)(a, b), (a @ b).relu().amax(1) + 1)


def test_the_profiler_names_kernels_on_the_device():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        Mixed()(*factors())
        torch.cuda.synchronize()
    assert any(event.key == "copy_plus_one" and event.device_time_total for event in profile.key_averages())


def test_cupys_stream_and_pytorchs_wait_for_each_other():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True), torch.cuda.stream(torch.cuda.Stream()):
        ours, theirs = torch.zeros(LARGE, device="cuda"), cupy.zeros(LARGE, cupy.float32)
        for _ in range(20):
            ours += 1
            plus_one(ours, theirs, LARGE)
            theirs += 1
            plus_one(theirs, ours, LARGE)
        assert (ours == 80).all() and (theirs == 79).all()


def test_jaxs_arrays_are_read_once_they_are_ready(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    numpy = pytest.importorskip("jax.numpy")
    x, out = numpy.zeros(LARGE), torch.empty(LARGE, device="cuda")
    for trip in range(1, 4):
        for _ in range(20):
            x += 1
        assert (plus_one(x, out, LARGE) == 20 * trip + 1).all()
