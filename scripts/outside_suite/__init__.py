"""A pytest plugin for running other projects' tests on Tilework; docs/compatibility.md has the commands."""

from pathlib import Path

import pytest

from outside_suite import host_device, sampling, triton_helpers, tuning, verdicts


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("outside_suite").addoption
    add("--sample", type=int, help="take cases in a seeded random order, until this many have passed or failed")
    add("--seconds", type=float, help="take cases in that order, and start none after this long")
    add("--spread", choices=["file", "test"], help="let the files, or the test functions, take turns in that order")
    add("--seed", type=int, default=0, help="of that order")
    add("--largest", type=float, help="leave out the cases that make a host tensor of more elements")
    add("--claim-gpu", action="store_true", help="tell the project that there is a GPU, where there is none")
    add("--assemble", action="store_true", help="give what the simulator runs to ptxas as well")
    add("--configs", type=int, help="let each autotuner try a seeded choice of this many configs")
    add("--verdicts", type=Path, help="write each case's verdict, reason and seconds to this file")
    add("--resume", type=Path, help="take over the verdicts in this file, and run the cases that failed or are missing")
    add("--triton-package", type=Path, help="the folder python/triton of Triton's checkout")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A suite's conftest may already ask about the device."""
    host_device.stand_in_for_gpu(early_config.known_args_namespace.largest)
    if early_config.known_args_namespace.claim_gpu:
        host_device.claim_gpu(early_config.rootpath)


def pytest_configure(config: pytest.Config) -> None:
    if config.option.triton_package:
        triton_helpers.install(config.option.triton_package)
    if config.option.assemble:
        host_device.assemble_everything()
    if config.option.configs:
        tuning.limit_configs(config.option.configs, config.option.seed)
    tally = verdicts.Tally(None if hasattr(config, "workerinput") else config.option.verdicts, config.option.resume)
    config.pluginmanager.register(tally)
    if config.option.sample or config.option.seconds:
        config.pluginmanager.register(sampling.Sampler(config, tally))


@pytest.fixture(autouse=True)
def _prepared_for_triton(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    if request.config.option.triton_package:
        triton_helpers.prepare(request.node, monkeypatch)
