"""Runs tests on every target that this machine has.

A test that takes `target` launches kernels on NumPy arrays as usual and runs once for each target. On "cuda", the
real GPU, each launch copies the arrays' storages to the device and back. `-k interpreter` picks one target, and
`@pytest.mark.targets("interpreter", "sm_90a")` limits a test to some, where "sm_90a" stands for any simulated GPU
of NVIDIA's, and "gfx942" for any of AMD's. TILEWORK_TEST_TARGETS replaces the list, as in "sm_75,sm_80".
`@pytest.mark.hopper` skips a test on NVIDIA's other generations, real or simulated.
"""

import importlib.util
import os
import shutil
import tempfile

import pytest
from gpu_support import is_hopper

import tilework
from tilework import _core

_cache = tempfile.TemporaryDirectory(prefix="tilework-tests-")
# Triton and Inductor key their caches without a kernel's path, so an entry from another checkout names the wrong file.
for _owner in "TILEWORK", "TRITON", "TORCHINDUCTOR":
    os.environ[f"{_owner}_CACHE_DIR"] = os.path.join(_cache.name, _owner.lower())

HAS_GPU = _core.cuda_device_count() > 0 and importlib.util.find_spec("torch") is not None
TARGETS = os.environ.get("TILEWORK_TEST_TARGETS", "cpu,interpreter,sm_90a" + ",cuda" * HAS_GPU).split(",")


def pytest_configure(config):
    config.addinivalue_line("markers", "targets(*names): the only targets on which a test runs")
    config.addinivalue_line("markers", "hopper: expects Hopper's instructions, schedules or sizes")


def family_of(target):
    return "sm_90a" if target.startswith("sm_") else "gfx942" if target.startswith("gfx") else target


def pytest_generate_tests(metafunc):
    if "target" in metafunc.fixturenames:
        limit = metafunc.definition.get_closest_marker("targets")
        names = [name for name in TARGETS if not limit or family_of(name) in limit.args]
        metafunc.parametrize("target", names, indirect=True)


@pytest.fixture(autouse=True)
def _no_earlier_tuning():
    shutil.rmtree(os.path.join(_cache.name, "tilework", "tuning"), ignore_errors=True)


@pytest.fixture
def target(request, monkeypatch):
    """The name of the target on which this test's launches run."""
    if request.node.get_closest_marker("hopper") and not is_hopper(request.param):
        pytest.skip("needs Hopper")
    if request.param == "cuda":
        from on_device import launch_on_device

        monkeypatch.setattr(tilework.KernelInterface, "__getitem__", launch_on_device, raising=False)
        yield "cuda"
    else:
        with tilework.use_target(request.param):
            yield request.param
