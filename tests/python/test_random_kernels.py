"""Every target agrees with the interpreter on seeded random kernels. fuzz.py runs more seeds."""

from functools import partial

import pytest
from random_kernels.comparison import check, describe, run, shrink, source_of
from random_kernels.kernels import generate

import tilework

SEEDS_PER_TEST = 25


@pytest.mark.targets("cuda", *(name for name in tilework.available_targets() if name != "interpreter"))
@pytest.mark.parametrize("first", range(0, 300, SEEDS_PER_TEST))
def test_target_agrees_with_the_interpreter(target, first):
    for seed in range(first, first + SEEDS_PER_TEST):
        kernel = generate(seed)
        failure = check(kernel, target)
        assert not failure, f"seed {seed}\n{describe(kernel)}\n\n{failure.report}"


@pytest.mark.targets("sm_90a", "cuda")
@pytest.mark.parametrize("first", range(300, 500, SEEDS_PER_TEST))
def test_with_every_transformation_forced_on(target, first, monkeypatch):
    monkeypatch.setenv("TILEWORK_FORCE", "all")
    test_target_agrees_with_the_interpreter(target, first)


@pytest.mark.parametrize("seed", range(60, 80))
def test_the_assembler_accepts_what_the_simulator_runs(seed):
    failure = check(generate(seed), "sm_90a", partial(run, assemble=True))
    if failure and failure.kind == "no-assembler":
        pytest.skip("needs ptxas")
    assert not failure, failure.report


def test_a_wrong_element_is_found_and_its_kernel_shrunk():
    kernel = next(kernel for kernel in map(generate, range(100)) if "tl.cumsum" in source_of(kernel))

    def run_with_a_wrong_scan(function, candidate, target):
        storages = run(function, candidate, target)
        if "tl.cumsum" in source_of(candidate):
            first = next(iter(storages.values()))
            first[0] = first[0] == 0
        return storages

    failure = check(kernel, "interpreter", run_with_a_wrong_scan)
    assert failure.kind == "mismatch"
    smaller, failure = shrink(kernel, failure, "interpreter", run_with_a_wrong_scan)
    assert failure.kind == "mismatch"
    assert len(smaller.lines) < len(kernel.lines)
