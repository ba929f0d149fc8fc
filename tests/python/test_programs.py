"""The examples and the benchmarks run, and check their own results."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tilework

ROOT = Path(__file__).parents[2]


def run(script, *arguments, shows_errors=False, **settings):
    settings = os.environ | {"PYTHONPATH": str(Path(tilework.__file__).parents[1])} | settings
    result = subprocess.run([sys.executable, script, *arguments], env=settings, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr * shows_errors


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


@pytest.mark.parametrize("name", ["matmul", "attention"])
def test_explicit_example_passes_the_checker(name):
    assert "no findings in 1 launch" in run(
        "-m", "tilework", "check", ROOT / "examples" / f"explicit_{name}.py", shows_errors=True
    )


def test_the_benchmark_of_the_explicit_examples():
    pytest.importorskip("torch")
    assert run(ROOT / "benchmarks" / "explicit.py").count("both are right") == 2


def test_the_steps_from_automatic_to_explicit(tmp_path):
    script = tmp_path / "steps.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/explicit.md").read_text(), re.DOTALL)))
    assert run(script, TILEWORK_TARGET="sm_90a").count("right") == 4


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
