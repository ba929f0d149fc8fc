"""The runner of other projects' tests counts what it should, on a small project made for the purpose."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import tilework

pytest.importorskip("torch")

TESTS = """
import pytest, torch, triton, triton.language as tl

@triton.jit
def fill(out, value):
    tl.store(out, value)

@pytest.mark.parametrize("value", range(6))
def test_right(value):
    out = torch.zeros(1, device="cuda")
    fill[(1,)](out, value)
    assert out.item() == value

def test_wrong():
    out = torch.zeros(1, device="cuda")
    compiled = fill[(1,)](out, 1)
    assert out.item() == 2
    assert "tt.store" in compiled.asm["ttir"]

def test_text():
    compiled = fill[(1,)](torch.zeros(1, device="cuda"), 1)
    assert "tt.store" in compiled.asm["ttir"]

def test_large():
    torch.zeros(1000, device="cuda")

def test_skipped():
    pytest.skip()
"""


def test_verdicts_of_a_sample_and_of_the_rest(tmp_path):
    for name in "ops/test_gla", "ops/test_delta", "ops/test_gdn", "modules/test_layernorm":
        path = tmp_path / "tests" / f"{name}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(TESTS if name.endswith("gla") else "")

    def run(log, *options):
        command = [sys.executable, Path(__file__).parents[2] / "scripts/run_suite.py", "fla", tmp_path, "--largest=99"]
        hidden = {"PYTHONPATH": str(Path(tilework.__file__).parents[1]), "CUDA_VISIBLE_DEVICES": ""}
        result = subprocess.run([*command, "--verdicts", log, *options], env=os.environ | hidden, capture_output=True)
        return result, [line.split("\t")[:3] for line in log.read_text().splitlines()[1:]]

    _, sample = run(tmp_path / "sample.tsv", "--sample=3")
    assert sum(verdict in ("passed", "failed") for _, verdict, _ in sample) == 3

    result, rows = run(tmp_path / "all.tsv", "--resume", tmp_path / "sample.tsv", "-n1")
    assert result.returncode == 1 and b"85.71% of 7 passed" in result.stdout
    assert Counter((name.split("::")[1].partition("[")[0], verdict) for name, verdict, _ in rows) == {
        ("test_right", "passed"): 6,
        ("test_wrong", "failed"): 1,
        ("test_text", "excluded"): 1,
        ("test_large", "excluded"): 1,
        ("test_skipped", "skipped"): 1,
    }
