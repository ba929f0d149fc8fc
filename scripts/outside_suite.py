"""A pytest plugin for running other projects' tests on Tilework; docs/compatibility.md has the commands."""

import importlib.util
import math
import random
import sys
from collections import defaultdict
from pathlib import Path

# Triton keeps these helpers of its tests in its package.
HELPERS = {"triton._internal_testing": "_internal_testing.py", "triton.tools.mxfp": "tools/mxfp.py"}


def pytest_addoption(parser):
    parser.addoption("--sample", type=int, help="run a seeded sample of at most this many cases of each test")
    parser.addoption("--size", type=float, help="leave out cases whose whole-number parameters multiply to more")
    parser.addoption("--triton-package", type=Path, help="the folder python/triton of Triton's checkout")


def pytest_configure(config):
    for name, file in HELPERS.items() if config.option.triton_package else ():
        spec = importlib.util.spec_from_file_location(name, config.option.triton_package / file)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])


def size_of(value):
    if isinstance(value, tuple | list):
        return math.prod(map(size_of, value))
    return max(value, 1) if isinstance(value, int) else 1


def pytest_collection_modifyitems(config, items):
    cases = defaultdict(list)
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if size_of(list(parameters)) <= (config.option.size or math.inf):
            cases[item.nodeid.partition("[")[0]].append(item)
    chosen = set()
    for name, group in cases.items():
        chosen.update(random.Random(name).sample(group, min(len(group), config.option.sample or len(group))))
    items[:] = [item for item in items if item in chosen]
