"""A pytest plugin for running other projects' tests on Tilework; docs/compatibility.md has the commands."""

import importlib.util
import random
import sys
from collections import defaultdict
from pathlib import Path

# Triton keeps these helpers of its tests in its package.
HELPERS = {"triton._internal_testing": "_internal_testing.py", "triton.tools.mxfp": "tools/mxfp.py"}


def pytest_addoption(parser):
    parser.addoption("--sample", type=int, help="run a seeded sample of at most this many cases of each test")
    parser.addoption("--triton-package", type=Path, help="the folder python/triton of Triton's checkout")


def pytest_configure(config):
    for name, file in HELPERS.items() if config.option.triton_package else ():
        spec = importlib.util.spec_from_file_location(name, config.option.triton_package / file)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])


def pytest_collection_modifyitems(config, items):
    if config.option.sample is None:
        return
    cases = defaultdict(list)
    for item in items:
        cases[item.nodeid.partition("[")[0]].append(item)
    chosen = set()
    for name, group in cases.items():
        chosen.update(random.Random(name).sample(group, min(len(group), config.option.sample)))
    items[:] = [item for item in items if item in chosen]
