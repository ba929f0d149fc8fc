"""`tilework check`, and the context manager."""

import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from check_support import kernel_of, zeros
from launch_support import fails, fresh, put

import tilework
from tilework.checking.report import ADVICE

ROOT = Path(__file__).parents[2]

FILL = """\
import numpy as np
import triton
import triton.language as tl

@triton.jit
def fill(out, BLOCK: tl.constexpr):
    tl.store(out + tl.arange(0, BLOCK), 1)

def run(size):
    fill[(1,)](np.zeros(size, np.float32), BLOCK=8)
"""


def check(*arguments, folder=None):
    settings = os.environ | {"PYTHONPATH": str(Path(tilework.__file__).parents[1])}
    command = [sys.executable, "-m", "tilework", "check", *map(str, arguments)]
    return subprocess.run(command, env=settings, cwd=folder, capture_output=True, text=True)


def check_script(folder, ending, *options):
    (folder / "fill.py").write_text(FILL + ending)
    return check(*options, "fill.py", "--json", "-m", folder=folder)


def test_the_report_of_a_script(tmp_path):
    result = check_script(tmp_path, "import sys\nrun(8), run(5), run(5)\nprint(sys.argv[1:])")
    assert (result.returncode, result.stdout) == (1, "['--json', '-m']\n")
    assert result.stderr.replace(f"{tmp_path}/", "").splitlines() == [
        "",
        "a store writes offset 5 of 'out' of shape (5,), which is out of bounds [out-of-bounds]",
        "  store in program (0, 0, 0), element [5], at fill.py:7:5",
        "      tl.store(out + tl.arange(0, BLOCK), 1)",
        "      ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^",
        "  6 times, first when fill[1, 1, 1] was launched at fill.py:10",
        f"  {ADVICE['out-of-bounds']}",
        "",
        "1 finding in 3 launches",
    ]


def test_json_is_alone_on_stdout_and_has_the_documented_fields(tmp_path):
    result = check_script(tmp_path, "print('noise')\nrun(5)", "--json")
    assert (result.returncode, result.stderr) == (1, "noise\n")
    documented = re.search(r"```json\n(.*?)```", (ROOT / "docs/debugging.md").read_text(), re.DOTALL)[1]
    assert json.loads(result.stdout.replace(f"{tmp_path}/", "/home/me/")) == json.loads(documented)


def test_every_code_is_documented():
    table = (ROOT / "docs/debugging.md").read_text().split("### Findings")[1].split("###")[0]
    assert re.findall(r"^\| `([a-z-]+)` ", table, re.MULTILINE) == list(ADVICE)


def test_with_no_finding_the_status_is_the_programs(tmp_path):
    result = check_script(tmp_path, "run(5)\nraise SystemExit(7)", "--ignore", "out-of-bounds")
    assert (result.returncode, result.stderr) == (7, "tilework check: no findings in 1 launch\n")


def test_findings_of_child_processes_count_even_if_they_die(tmp_path):
    ending = """
if __name__ == "__main__":
    import os, subprocess, sys
    run(8)
    if os.fork() == 0:
        run(7)
        os._exit(0)
    os.wait()
    subprocess.run([sys.executable, "-c", "import fill, os; fill.run(5); os.kill(os.getpid(), 9)"])
"""
    report = json.loads(check_script(tmp_path, ending, "--json").stdout)
    assert (report["launches"], report["findings"][0]["count"], report["exit_status"]) == (3, 4, 0)


def test_a_block_within_the_command_hides_only_what_it_ignores(tmp_path):
    ending = """
import tilework
with tilework.check(raises=False) as inner:
    run(5)
with tilework.check(ignore=["out-of-bounds"]):
    run(1)
raise SystemExit(len(inner.findings) + 6)
"""
    result = check_script(tmp_path, ending, "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["launches"], report["findings"][0]["count"], report["exit_status"]) == (
        1,
        2,
        3,
        7,
    )


def test_a_test_suite_that_passes_can_still_fail_the_check(tmp_path):
    (tmp_path / "test_fill.py").write_text(f"{FILL}\ndef test_it():\n    run(5)\n")
    result = check("--nan", "-m", "pytest", "-q", "-k", "it", folder=tmp_path)
    assert (result.returncode, "1 passed" in result.stdout, "[out-of-bounds]" in result.stderr) == (1, True, True)


@pytest.mark.parametrize("arguments", [[], ["-m"], ["--ignore", "everything", "script.py"]])
def test_bad_usage(arguments):
    result = check(*arguments)
    assert (result.returncode, result.stderr.startswith("usage: tilework check")) == (2, True)


@pytest.mark.parametrize("name", ["vector_add", "fused_softmax", "dropout", "layer_norm", "matmul", "attention"])
def test_the_examples_have_no_finding(name, monkeypatch):
    monkeypatch.setenv("TILEWORK_TARGET", "interpreter")  # For which they choose small problems.
    result = check("--json", "--nan", ROOT / "examples" / f"{name}.py")
    report = json.loads(result.stdout)
    assert (report["findings"], result.returncode, report["launches"] > 0) == ([], 0, True)


def test_the_block_raises_at_its_end_and_checking_stops_there():
    kernel = fresh(put)
    with fails("check-failed", r"(?s)\[out-of-bounds\].*1 finding in 2 launches"), tilework.check():
        kernel[1](zeros(0), 1)
        assert kernel[1](zeros(1), 1).target == "checker"
    assert kernel[1](zeros(1), 1).target == tilework.current_target()


def test_an_exception_from_the_block_carries_the_findings():
    with pytest.raises(AssertionError) as caught, tilework.check():
        put[1](zeros(0), 1)
        raise AssertionError
    assert "[out-of-bounds]" in caught.value.__notes__[0]


def test_the_innermost_block_gets_the_launches_of_all_threads_and_targets():
    with tilework.check() as outer:
        with tilework.check(raises=False) as inner, tilework.use_target("sm_90a"):
            thread = threading.Thread(target=put[1], args=(zeros(0), 1))
            thread.start()
            thread.join()
        put[1](zeros(1), 1)
    assert [(report.launches, len(report.findings)) for report in (outer, inner)] == [(1, 0), (1, 1)]


def test_only_the_first_nan_is_reported_and_only_on_request():
    divide, copy = (kernel_of(f"tl.store(x, tl.load(x){rest})", x=None) for rest in (" / 0.0", ""))
    for nan in (False, True):
        x = zeros(1)
        with tilework.check(nan=nan, raises=False) as report:
            divide[1](x)
            copy[1](x)
        assert ["/ 0.0" in finding["sites"][0]["source"] for finding in report.findings] == [True] * nan


def test_an_unknown_code_cannot_be_ignored():
    with fails("bad-option", "no finding has the code 'races'"), tilework.check(ignore=["races"]):
        pass


def test_each_config_is_checked_once_in_every_process_and_tuning_is_not_spoilt():
    body = "here = x + tl.arange(0, BLOCK)\ntl.store(here, tl.load(here, tl.arange(0, BLOCK) < 8, 0) + 1)"
    configs = [tilework.Config({"BLOCK": n}) for n in (8, 16, 4)]
    kernel = kernel_of(body, x=None, **{"BLOCK: tl.constexpr": None})
    for _ in range(2):
        tuned, x = tilework.autotune(configs, [])(kernel), zeros(8)
        with tilework.check(raises=False) as report, pytest.warns(RuntimeWarning, match="different results"):
            tuned[1](x)
        assert (report.launches, x.tolist()) == (4, [1] * 8)
        assert [(finding["code"], finding["count"]) for finding in report.findings] == [("out-of-bounds", 8)]
        assert [key[-1] for key in tuned.cache] == ["checker"]
