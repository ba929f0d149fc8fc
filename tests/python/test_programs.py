"""The examples and the benchmarks run, and check their own results."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tilework

ROOT = Path(__file__).parents[2]


def run(script, *arguments, **settings):
    settings = os.environ | {"PYTHONPATH": str(Path(tilework.__file__).parents[1])} | settings
    result = subprocess.run([sys.executable, script, *arguments], env=settings, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "name",
    [
        "vector_add",
        "fused_softmax",
        "dropout",
        "layer_norm",
        "matmul",
        "attention",
        "fusion",
        "bench_softmax",
        "cutile_matmul",
    ],
)
def test_example(name):
    assert "right" in run(ROOT / "examples" / f"{name}.py")


@pytest.mark.parametrize("page", ["README.md", "docs/cutile.md"])
def test_a_pages_first_example(tmp_path, page):
    script = tmp_path / "readme.py"
    script.write_text(re.search(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1])
    assert run(script) == "[2. 2. 2. ... 2. 2. 2.]\n"


@pytest.mark.parametrize("family", ["^(?!matmul|attention)", "^matmul", "^attention"])
def test_benchmark_kernels_are_right(target, family):
    place = {"TILEWORK_TARGET": target} if target != "cuda" else {}
    options = ["--device", "cpu" if place else "cuda", "--scale", "tiny", "--rounds", "0", "--no-triton"]
    assert "first launch tilework" in run(ROOT / "benchmarks" / "throughput.py", family, *options, **place)
