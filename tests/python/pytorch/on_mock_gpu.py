"""Run by test_pytorch.py under `tilework run`, with the mock driver: what Inductor generates for CUDA."""

import runpy
import shutil
from pathlib import Path

import mock_gpu
import pytest
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from mock_gpu import compile_for_gpu, launches
from operations import assert_matches_eager, normalised, ordered, updated
from torch._dynamo.utils import counters
from torch._inductor.async_compile import AsyncCompile, shutdown_compile_workers
from torch._inductor.codecache import CudaKernelParamCache
from torch._inductor.utils import clear_caches
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    forget()
    return tmp_path


def forget():
    torch._dynamo.reset()
    clear_caches()
    launches.clear()
    counters.clear()


@pytest.fixture
def launched(monkeypatch):
    """The variants that Tilework's launcher starts. Each must be the one that was compiled ahead, from types alone."""
    seen, launch_on, run = [], triton.JITFunction._launch_on, triton.compiler.CompiledKernel.run

    def run_and_compare(ahead, *arguments):
        run(ahead, *arguments)
        assert seen[-1].asm["ptx"] == ahead.asm["ptx"]

    monkeypatch.setattr(
        triton.JITFunction, "_launch_on", lambda *a, **k: seen.append(launch_on(*a, **k)), raising=False
    )
    monkeypatch.setattr(triton.compiler.CompiledKernel, "run", run_and_compare)
    return seen


@pytest.mark.parametrize("function, dynamic", [(normalised, False), (ordered, True), (updated, False)])
def test_pytorch_launches_plain_kernels_itself(function, dynamic):
    assert_matches_eager(compile_for_gpu(function, dynamic), function)
    assert launches["plain"] >= 2 and launches["tilework"] == 0


@pytest.mark.parametrize("dynamic", [False, True])
def test_plain_kernels_get_vectors_and_no_barriers(cache, dynamic):
    def function(x, bias):
        return (x + bias).relu()

    x, bias = torch.randn(40, 768, dtype=torch.bfloat16), torch.randn(768, dtype=torch.bfloat16)
    torch._dynamo.mark_static(x, 1), torch._dynamo.mark_static(bias)
    assert torch.equal(compile_for_gpu(function, dynamic)(x, bias), function(x, bias))
    for ptx in map(Path.read_text, cache.glob("triton/*/*.ptx")):
        assert (ptx.count("ld.global.nc"), ptx.count("st.global")) == (2, 1) and "bar." not in ptx


def test_a_models_gradients():
    llama = runpy.run_path(Path(__file__).parents[3] / "benchmarks/models.py")["Llama"](1, 128, 4, 208)
    tokens, targets = torch.randint(208, (2, 2, 32))
    with sdpa_kernel(SDPBackend.MATH):
        losses = [model(tokens, targets) for model in (compile_for_gpu(llama), llama)]
    results = [(loss, torch.autograd.grad(loss, list(llama.parameters()))) for loss in losses]
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-6)
    assert launches["plain"] >= 20


def test_programs_that_wait_for_each_other():
    x = torch.randint(-3, 4, (70_000,)).float()
    assert torch.equal(compile_for_gpu(lambda x: x.cumsum(0))(x), x.cumsum(0))
    assert compile_for_gpu(lambda x: x.sum(), **{"triton.cooperative_reductions": True})(x) == x.sum()
    assert launches == {"plain": 1, "tilework": 1}


def test_random_numbers():
    compiled = compile_for_gpu(lambda seeds: torch.ops.prims.inductor_random([8192], seeds[0], "rand"))
    values = compiled(torch.tensor([7]))
    assert (values.mean().item(), values.var().item()) == pytest.approx((1 / 2, 1 / 12), abs=0.01)


def product(a, b, bias):
    return torch.addmm(bias, a, b).relu()


def product_arguments():
    return [torch.randint(-2, 3, shape).half() for shape in ((200, 256), (256, 128), (128,))]


TEMPLATES = {
    "max_autotune": True,
    "max_autotune_gemm_backends": "TRITON",
    "test_configs.autotune_choice_desc_regex": "BLOCK_K=64, BLOCK_M=(64|128), BLOCK_N=128",
}


def test_a_matmul_template_keeps_the_fast_schedule(launched):
    arguments = product_arguments()
    assert torch.equal(compile_for_gpu(product, **TEMPLATES)(*arguments), product(*arguments))
    (kernel,) = launched
    assert "persistent" in kernel.remarks and "cp.async.bulk.tensor" in kernel.asm["ptx"]


@pytest.mark.parametrize(
    "mask, length, features",
    [(lambda b, h, i, j: i >= j, 200, 64), (lambda b, h, i, j: (i >= j) & (i - j < 160), 384, 128)],
    ids=["causal", "window"],
)
def test_flex_attention_and_its_gradients(launched, mask, length, features):
    inputs = [torch.randn(1, 2, length, features, dtype=torch.float16, requires_grad=True) for _ in range(3)]
    blocks, at = create_block_mask(mask, None, None, length, length, device="cpu"), torch.arange(length)
    ours = compile_for_gpu(flex_attention)(*inputs, block_mask=blocks)
    exact = F.scaled_dot_product_attention(*(x.float() for x in inputs), mask(0, 0, at[:, None], at)).half()
    gradient = torch.randn_like(ours)
    results = [(out, torch.autograd.grad(out, inputs, gradient)) for out in (ours, exact)]
    torch.testing.assert_close(*results, rtol=2e-3, atol=2e-3)
    assert len(launched) == 2
    for kernel in launched:
        assert any("pipelined with TMA" in remark for remark in kernel.remarks)


@triton.jit
def add_one(x, n):
    at = tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.store(x + at, tl.load(x + at, at < n) + 1, at < n)


def mixed(a, b, bias):
    """A template, a user's kernel and a reduction."""
    c = product(a, b, bias)
    add_one[(triton.cdiv(c.numel(), 64),)](c, c.numel())
    return c.amax(1)


def test_aotinductor_gets_a_binary_of_every_kernel():
    """Each is launched again as the C++ that Inductor writes would launch it, from what was stored for that."""
    arguments = product_arguments()
    expected = mixed(*arguments)
    assert torch.equal(compile_for_gpu(mixed, **TEMPLATES, **{"triton.store_cubin": True})(*arguments), expected)
    assert len(CudaKernelParamCache.cache) == 3
    launches.clear()
    with mock_gpu.launching_stored_binaries():
        assert torch.equal(compile_for_gpu(mixed, **TEMPLATES, **{"triton.store_cubin": True})(*arguments), expected)
    assert launches == {"plain": 3, "tilework": 0}


def test_workers_compile_and_the_graph_cache_brings_kernels_back(cache):
    arguments = product_arguments()
    with torch._inductor.config.patch(compile_threads=2):
        try:
            AsyncCompile.wakeup()
            AsyncCompile.wait_pool_ready()
            assert torch.equal(compile_for_gpu(mixed, **TEMPLATES)(*arguments), mixed(*arguments))
            assert AsyncCompile.use_process_pool()
        finally:
            shutdown_compile_workers()
    assert launches == {"plain": 1, "tilework": 2}
    forget()
    for folder in set(cache.iterdir()) - {cache / "fxgraph"}:
        shutil.rmtree(folder)
    assert torch.equal(compile_for_gpu(mixed, **TEMPLATES)(*arguments), mixed(*arguments))
    assert (
        counters["inductor"]["fxgraph_cache_hit"] == counters["inductor"]["triton_bundler_load_static_autotuner"] == 1
    )


def test_launch_hooks_see_generated_kernels():
    names, x = [], torch.arange(9.0)
    with triton.knobs.runtime.scope():
        triton.knobs.runtime.launch_enter_hook = lambda description: names.append(description.get()["name"])
        assert torch.equal(compile_for_gpu(lambda x: x * 2)(x), x * 2)
    assert names == ["triton_poi_fused_mul_0"]
