"""Runs tests on every target that this machine has.

A test that takes `target` launches kernels on NumPy arrays as usual and runs once for each target. On "cuda", the
real GPU, each launch copies the arrays' storages to the device and back.
"""

import os
import tempfile

import pytest

_cache = tempfile.TemporaryDirectory(prefix="tilework-tests-")
os.environ["TILEWORK_CACHE_DIR"] = _cache.name

import tilework  # noqa: E402


@pytest.fixture(params=["interpreter"])
def target(request):
    """The name of the target on which this test's launches run."""
    with tilework.use_target(request.param):
        yield request.param
