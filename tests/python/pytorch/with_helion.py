"""Run by test_pytorch.py under `tilework run`: kernels in Helion, through the Triton that it emits."""

import helion
import helion.language as hl
import pytest
import torch
from helion.autotuner import FiniteSearch

import tilework


@pytest.fixture(autouse=True)
def settings(monkeypatch, tmp_path):
    monkeypatch.setenv("HELION_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("HELION_DISABLE_AUTOTUNER_HEURISTICS", "1")  # They ask which GPU this is.


def shifted_product(a, b):
    out = torch.empty([a.size(0), b.size(1)], dtype=torch.float32, device=a.device)
    for rows, columns in hl.tile(out.size()):
        sums = hl.full([rows, columns], 1.0, dtype=torch.float32)
        for depth in hl.tile(a.size(1)):
            sums = hl.dot(a[rows, depth], b[depth, columns], acc=sums)
        out[rows, columns] = sums
    return out


def below_peak(x):
    out = torch.empty_like(x)
    for rows in hl.tile(x.size(0)):
        out[rows, :] = x[rows, :] - x[rows, :].amax(1, keepdim=True)
    return out


def integers(*shape):
    return torch.randint(-3, 4, shape).half()


@pytest.mark.parametrize("indexing", ["pointer", "block_ptr"])
def test_a_product_gets_the_fast_schedule(indexing):
    a, b, launched = integers(136, 192), integers(192, 72), []
    config = helion.Config(block_sizes=[64, 64, 64], num_stages=3, indexing=indexing)
    run = helion.kernel(shifted_product).bind((a, b)).compile_config(config)

    def launch(*arguments, **options):
        launched.append(helion.runtime.default_launcher(*arguments, **options))

    for target in "cpu", "sm_90a":
        with tilework.use_target(target):
            assert torch.equal(run(a, b, _launcher=launch), a.float() @ b.float() + 1)
    assert any("pipelined with TMA" in remark for remark in launched[-1].remarks)


def test_the_autotuner_compiles_in_children_and_times_each_config():
    x = integers(50, 300)
    bound = helion.kernel(below_peak, autotune_benchmark_subprocess=False).bind((x,))
    configs = [helion.Config(block_sizes=[rows], reduction_loops=[step]) for rows, step in ((1, 8), (4, None), (8, 64))]
    search = FiniteSearch(bound, (x,), configs)
    winner = search.autotune()
    assert torch.equal(bound.compile_config(winner)(x), x - x.amax(1, keepdim=True))
    counts = search._autotune_metrics
    assert (counts.num_configs_tested, counts.num_compile_failures, counts.num_accuracy_failures) == (3, 0, 0)
