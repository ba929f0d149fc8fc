"""Tilework's library and tileworkc, installed outside the checkout from the build that TILEWORK_BUILD_DIR names."""

import importlib.util
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("TILEWORK_BUILD_DIR", ROOT / "build/release")).absolute()


def run(*command, check=True, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0 or not check, result.stdout + result.stderr
    return result


def install(prefix):
    run("cmake", "--install", BUILD, "--prefix", prefix)
    return prefix


def with_ptxas():
    """The environment, with the assembler that the tests' Triton carries."""
    triton = importlib.util.find_spec("triton")
    if triton is None:
        pytest.skip("needs ptxas")
    return os.environ | {"TILEWORK_PTXAS": str(Path(triton.origin).parent / "backends/nvidia/bin/ptxas")}


def libraries_of(path):
    return {Path(line.split()[0]).name.partition(".so")[0] for line in run("ldd", path).stdout.splitlines()}


def exports_of(path):
    return {line.split()[-1] for line in run("nm", "-D", "--defined-only", path).stdout.splitlines()}
