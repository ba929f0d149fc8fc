"""Plants bugs in the compiler, one at a time, and shows which test catches each.

It edits this checkout's sources and puts them back. After `make test`:

    .venv/bin/python scripts/plant_bugs.py build/release
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT / "python")}
ON_CPU = "test_random_kernels.py -k native"
NEAR_MISSES = "test_near_misses.py"
SIMULATED = "test_random_kernels.py -k simulator"


@dataclass
class Bug:
    name: str
    file: str
    right: str
    wrong: str
    tests: str  # where to look, to save time: pytest's arguments, or a filter of the C++ tests

    @property
    def target(self) -> str:
        return "tilework_tests" if self.tests.startswith("--gtest") else "_core"


# fmt: off
BUGS = [
    Bug("two different extensions become one", "opt/simplifier.cpp",
        "if (source->code == code &&", "if ((extended && code == Opcode::ZExt) || source->code == code &&",
        NEAR_MISSES),
    Bug("a negative divisor is taken as unsigned", "opt/simplifier.cpp",
        "ranges[a].nonNegative() && ranges[b].nonNegative()", "ranges[a].nonNegative()", SIMULATED),
    Bug("loads are hoisted out of loops", "opt/hoist.cpp",
        "has(fn_[id].code, kPure);", "has(fn_[id].code, kPure) || fn_[id].code == Opcode::Load;", SIMULATED),
    Bug("ranges that touch are taken as apart", "analysis/ranges.cpp",
        "if (x.high < y.low) return true;", "if (x.high <= y.low) return true;", SIMULATED),
    Bug("a view's <= bound is off by one", "analysis/views.cpp",
        "predicate == Predicate::Le || predicate == Predicate::Ge", "predicate == Predicate::Ge", ON_CPU),
    Bug("a view's remainder ignores a negative start", "analysis/views.cpp",
        "if (op.attrs.empty()) appendNew(", "if (false) appendNew(", NEAR_MISSES),
    Bug("a pointer from an else aliases nothing", "analysis/effects.cpp",
        "branch : op.regions) changed", "branch : {op.regions[0]}) changed", NEAR_MISSES),
    Bug("the CPU's unsigned minimum starts too low", "cpu/lanes.cpp",
        "case Opcode::MinU: return ~uint64_t{0};", "return ~uint64_t{0}; case Opcode::MinU: return signBit - 1;",
        NEAR_MISSES),
    Bug("the CPU fuses a reverse scan with its input", "cpu/schedule.cpp",
        "kind == Kind::Nest && !flips", "kind == Kind::Nest", NEAR_MISSES),
    Bug("the GPU omits a barrier between overlapping trips", "gpu/barriers.cpp",
        "steps.bytes < covered", "steps.bytes == 0", NEAR_MISSES),
    Bug("the GPU omits a barrier between rounds of an exchange", "gpu/lower_memory.cpp",
        "if (round != 0 || plan.withinWarps) meet();", "if (plan.withinWarps) meet();", SIMULATED),
    Bug("the GPU overwrites an operand of a running product", "gpu/waits.cpp",
        "if (usesResult || clobbers ||", "if (usesResult ||", SIMULATED),
    Bug("a chain of overlapping arguments is split", "runtime/facts.cpp",
        "member == other || (absorbed != kNeverWritten && classOf(member) == absorbed)", "member == other",
        "--gtest_filter=*Fact*"),
    Bug("the cache's key omits enable_fp_fusion", "runtime/kernel.cpp",
        "stages, registers, fuses, join(", "stages, registers, true, join(", "test_compiled.py"),
]
# fmt: on


def make(build: Path, *targets: str) -> None:
    subprocess.run(["cmake", "--build", build, "--target", *targets], check=True, stdout=subprocess.DEVNULL)


def first_failure(bug: Bug, build: Path) -> str | None:
    make(build, bug.target)
    in_cpp = bug.target == "tilework_tests"
    runner = (
        [str(build / "tilework_tests"), "--gtest_fail_fast"] if in_cpp else [sys.executable, "-m", "pytest", "-xvv"]
    )
    result = subprocess.run(
        runner + shlex.split(bug.tests), cwd=ROOT / "tests/python", env=ENVIRONMENT, capture_output=True, text=True
    )
    # pytest stops at its first failure, and so does any runner at a crash.
    started = re.findall(r"^(?:\[ RUN +\] |(?=test_\w+\.py::))(\S+)", result.stdout, re.MULTILINE)
    if not started:
        sys.exit(f"no test ran:\n{result.stdout}{result.stderr}")
    failed = re.findall(r"^\[  FAILED  \] (\S+)", result.stdout, re.MULTILINE)
    return (failed or started[-1:])[0] if result.returncode else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path, help="a build folder that has the tests")
    parser.add_argument("--only", default="", help="a regular expression for the bugs' names")
    options = parser.parse_args()
    missed = 0
    bugs = [bug for bug in BUGS if re.search(options.only, bug.name)]
    if not bugs:
        parser.error("no bug has such a name")
    for bug in bugs:
        path = ROOT / "src" / bug.file
        text = path.read_text()
        if text.count(bug.right) != 1:
            sys.exit(f"{bug.file} no longer has exactly one `{bug.right}`; update the bug '{bug.name}'")
        try:
            path.write_text(text.replace(bug.right, bug.wrong))
            test = first_failure(bug, options.build.resolve())
        finally:
            path.write_text(text)
        missed += test is None
        print(f"{bug.name}: {test or 'NOT CAUGHT'}", flush=True)
    make(options.build, *{bug.target for bug in bugs})
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
