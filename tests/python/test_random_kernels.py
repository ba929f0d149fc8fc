"""Every target agrees with the interpreter on seeded random kernels. fuzz.py runs more seeds."""

import os
import signal
from functools import partial

import pytest
from random_kernels.comparison import DISCARDED, check, describe, function_of, launch, run, source_of
from random_kernels.kernels import generate
from random_kernels.shrinking import shrink
from random_kernels.workers import in_parallel

SEEDS_PER_TEST = 25


def assert_agreement(target, first, run_on_target=run):
    failures = {seed: check(generate(seed), target, run_on_target) for seed in range(first, first + SEEDS_PER_TEST)}
    for seed, failure in failures.items():
        if failure and failure.kind == "no-assembler":
            pytest.skip("needs ptxas")
        assert not failure or failure.kind == "too-large", (
            f"seed {seed}\n{describe(generate(seed))}\n\n{failure.report}"
        )
    assert sum(failure.kind in DISCARDED for failure in failures.values() if failure) <= 1


@pytest.mark.targets("cpu", "cuda")
@pytest.mark.parametrize("first", range(0, 250, SEEDS_PER_TEST))
def test_native_code_agrees_with_the_interpreter(target, first):
    assert_agreement(target, first)


@pytest.mark.parametrize("first", range(0, 750, SEEDS_PER_TEST))
def test_the_simulator_agrees_with_the_interpreter(first):
    assert_agreement("sm_90a", first)


@pytest.mark.parametrize("first", range(0, 250, SEEDS_PER_TEST))
def test_the_checker_agrees_and_finds_nothing(first):
    assert_agreement("checker", first)


def test_the_assembler_accepts_what_the_simulator_runs():
    assert_agreement("sm_90a", 750, partial(run, assemble=True))


def test_the_kernels_cover_the_language():
    text = "".join(source_of(generate(seed)) for seed in range(750))
    functions = "gather cat sort topk histogram flip interleave dot dot_scaled associative_scan argmax atomic_cas"
    functions += (
        " make_block_ptr make_tensor_descriptor static_range map_elementwise inline_asm_elementwise multiple_of"
    )
    forms = [f"tl.{name}(" for name in functions.split()] + [
        "break",
        "continue",
        "return",
        "while",
        "::-1",
        ".scatter(",
    ]
    assert [form for form in [*forms, "tl.arange(0, 33)"] if form not in text] == []


@pytest.mark.parametrize(
    ("family", "remarks"),
    [
        ("softmax", ["overlaps the next trip", "finished across lanes after the loop"]),
        ("reread", ["are kept in shared memory", "so that more blocks fit", "start one trip ahead"]),
    ],
)
def test_each_family_often_meets_its_transformations(family, remarks, monkeypatch):
    monkeypatch.setenv("TILEWORK_FORCE", "all")
    said = []
    for seed in range(SEEDS_PER_TEST):
        kernel = generate(seed, family=family)
        said.append("\n".join(launch(function_of(kernel), kernel, "sm_90a")[1].remarks))
    assert [remark for remark in remarks if sum(remark in text for text in said) < SEEDS_PER_TEST / 3] == []


def test_a_wrong_element_is_found_and_its_kernel_shrunk():
    kernel = next(kernel for kernel in map(generate, range(100)) if "tl.cumsum" in source_of(kernel))

    def run_with_a_wrong_scan(function, candidate, target):
        storages = run(function, candidate, target)
        if "tl.cumsum" in source_of(candidate):
            for first in list(storages.values())[:1]:
                first[0] = first[0] == 0
        return storages

    check_on_target = partial(check, target="interpreter", run_on_target=run_with_a_wrong_scan)
    smaller, failure = shrink(kernel, check_on_target(kernel), check_on_target)
    assert failure.kind == "mismatch"
    assert len(smaller.lines) <= 6 < len(kernel.lines)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_worker_that_dies_costs_one_result():
    def work(seed, targets):
        for target in targets:
            if (seed, target) == (1, "a"):
                os.kill(os.getpid(), signal.SIGKILL)
            yield None

    results = {(seed, target): item for seed, target, item in in_parallel(work, range(3), "ab", 2)}
    assert results.pop((1, "a")).report == "the process died of SIGKILL"
    assert results == dict.fromkeys([(0, "a"), (0, "b"), (1, "b"), (2, "a"), (2, "b")])
