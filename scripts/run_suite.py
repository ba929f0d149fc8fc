"""Runs another project's tests on Tilework, unedited, from a checkout of that project.

They run on the GPU if there is one, and otherwise on what TILEWORK_TARGET names. Other options go to pytest, and
`outside_suite` adds some to it.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import tilework
from tilework import _core


class Suite(NamedTuple):
    folder: Path
    files: list[str]
    options: list[str]


def triton(checkout: Path, has_gpu: bool) -> Suite:
    device = "cuda" if has_gpu or tilework.current_target() == "sm_90a" else "cpu"
    options = [f"--triton-package={checkout / 'python/triton'}", f"--device={device}"]
    return Suite(checkout / "python/test", ["unit/language"], options)


def gluon(checkout: Path, has_gpu: bool) -> Suite:
    """The tutorials for Ampere and Hopper."""
    folder = checkout / "python/tutorials/gluon"
    files = sorted(file.name for file in folder.glob("0[1-578]-*.py"))
    if not has_gpu:
        os.environ["TILEWORK_TARGET"] = "sm_90a"
    return Suite(folder, files, [])


def liger(checkout: Path, has_gpu: bool) -> Suite:
    """An operator is a module under `ops` that has a file of tests with its name."""
    operators = checkout / "src/liger_kernel/ops"
    modules = [*operators.glob("*.py"), *operators.glob("experimental/*.py")]
    files = sorted(f"test/transformers/test_{module.name}" for module in modules if module.stem != "utils")
    options = ["--claim-gpu", "--spread=file", "-olog_cli=false"]
    return Suite(checkout, [file for file in files if (checkout / file).exists()], options)


def fla(checkout: Path, has_gpu: bool) -> Suite:
    # On Hopper it refuses the gated delta rule's gradients to earlier versions of Triton, which miscompile them.
    os.environ.setdefault("TILEWORK_TRITON_VERSION", "3.7.1")
    files = [f"tests/ops/test_{name}.py" for name in ("gla", "delta", "gdn")] + ["tests/modules/test_layernorm.py"]
    return Suite(checkout, files, ["--spread=test", "-olog_cli=false"])


def cutile(checkout: Path, has_gpu: bool) -> Suite:
    # These cannot even be imported without cuTile's compiler or its cache.
    private = {f"test_{name}.py" for name in ("cache", "cli", "code_motion", "print", "tune")}
    files = sorted({file.name for file in checkout.glob("test/test_*.py")} - private)
    options = ["-poutside_suite.cutile_helpers", "-oaddopts="]
    return Suite(checkout / "test", files, options)


SUITES = {suite.__name__: suite for suite in (triton, gluon, liger, fla, cutile)}


def cases_that_failed(verdicts: Path) -> list[str]:
    return [line.partition("\t")[0] for line in verdicts.read_text().splitlines() if "\tfailed\t" in line]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--verdicts", type=Path, help="write each case's verdict, reason and seconds to this file")
    parser.add_argument(
        "--resume", type=Path, help="take over such a file, and run the cases that failed or are missing"
    )
    parser.add_argument("--against-triton", action="store_true", help="then run the failures under Triton, on a GPU")
    args, rest = parser.parse_known_args()
    has_gpu = _core.cuda_device_count() > 0
    suite = SUITES[args.suite](args.checkout.resolve(), has_gpu)
    if not suite.files or not all((suite.folder / file).exists() for file in suite.files):
        parser.error(f"{args.checkout} lacks the tests of {args.suite}")
    if args.against_triton and (not has_gpu or args.suite == "triton"):
        parser.error("--against-triton is for libraries, and needs a GPU")
    if args.resume:
        rest.append(f"--resume={args.resume.resolve()}")

    inherited = [Path(path).resolve() for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    os.environ["PYTHONPATH"] = os.pathsep.join(map(str, [Path(__file__).resolve().parent, *inherited]))
    pytest = ["-m", "pytest", "-q", "-poutside_suite", "-pno:cacheprovider", f"--rootdir={suite.folder}"]

    def run(launcher: list[str], arguments: list[str]) -> int:
        return subprocess.run([sys.executable, *launcher, *pytest, *arguments], cwd=suite.folder).returncode

    with tempfile.TemporaryDirectory() as scratch:
        verdicts = (args.verdicts or Path(scratch, "verdicts.tsv")).resolve()
        status = run(["-m", "tilework", "run"], [*suite.options, f"--verdicts={verdicts}", *rest, *suite.files])
        if args.against_triton and verdicts.exists() and (failed := cases_that_failed(verdicts)):
            print(f"\nUnder Triton, the {len(failed)} that failed:", flush=True)
            run([], ["--tb=line", f"-n{min(len(failed), os.cpu_count() or 1)}", *failed])
    return status


if __name__ == "__main__":
    sys.exit(main())
