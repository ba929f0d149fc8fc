"""PyTorch with Tilework in Triton's place. Each test has a process of its own, since that cannot be undone."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from test_driver import compile_with_cuda_header  # noqa: F401

import tilework

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


def python(*arguments, **settings):
    usual = {"PYTHONPATH": str(Path(tilework.__file__).parents[1]), "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    result = subprocess.run(
        [sys.executable, *arguments], env=os.environ | usual | settings, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def run_tests_in(name, **settings):
    python("-m", "tilework", "run", "-m", "pytest", "-p", "no:cacheprovider", HERE / "pytorch" / name, **settings)


def test_torch_compile_on_the_cpu():
    run_tests_in("on_cpu.py")


def test_torch_compile_on_a_mock_gpu(compile_with_cuda_header, tmp_path):  # noqa: F811
    import torch

    if not torch.version.cuda:
        pytest.skip("needs a build of PyTorch for CUDA, whose launcher it uses")
    driver = tmp_path / "libcuda.so.1"
    compile_with_cuda_header(
        "-x", "c", "-shared", "-fPIC", f"-Wl,-soname,{driver.name}", HERE / "mock_cuda/driver.c", "-o", driver
    )
    run_tests_in("on_mock_gpu.py", TILEWORK_LIBCUDA=str(driver))


@pytest.mark.targets("cuda")
def test_torch_compile_on_a_gpu(target):
    run_tests_in("on_gpu.py")


def test_helion():
    if not importlib.util.find_spec("helion"):
        pytest.skip("needs Helion")
    run_tests_in("with_helion.py")


def test_models_match_eager():
    report = python(ROOT / "benchmarks/torch_compile.py", "gpt2", "--device", "cpu", "--scale", "tiny", "--rounds", "1")
    assert "right" in report and "step" in report


def test_training_on_two_ranks_follows_pytorch():
    on_loopback = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    command = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        *on_loopback,
        ROOT / "examples/training/train.py",
    ]
    report = python(*command, "--device", "cpu", "--steps", "16", GLOO_SOCKET_IFNAME="lo")
    losses = [float(loss) for loss in re.findall(r"loss (\S+) with Tilework", report)]
    assert report.count("of 2 is right") == 2 and losses[-1] < 0.6 * losses[0]
