"""Sorts each case into passed, failed, excluded or skipped, and prints the counts.

No list of tests is kept. Every case runs, and is excluded only if the first thing to go wrong in it meets a rule below.
"""

import linecache
import os
import re
import sys
import traceback
from collections import Counter, defaultdict
from collections.abc import Generator
from pathlib import Path
from typing import Any, NamedTuple

import pytest

import tilework

COMPILER_TEXT = "it checks MLIR, LLVM IR or PTX text"
WORDING = "the kernel is refused as expected, in other words"
OTHER_HARDWARE = "it needs another kind of GPU"
REAL_GPU = "it needs a real GPU"
CPU_PRINTING = "it expects the words in which triton-cpu prints"
PROCESS_GROUP = "it starts a group of processes"
TOO_LARGE = "it makes a tensor beyond --largest"

_HEADER = "# verdicts, version 1: case, verdict, reason, seconds"
_STAGES = r"(mlir|ttir|ttgir|llir|ptx|amdgcn|sass|source)"
_READS_TEXT = re.compile(rf"\.asm\b|(\b|_){_STAGES}(\b|_)")
_NEEDS_MLIR = re.compile(rf"\.{_STAGES}\b|libtriton|triton\._C\b|disable_line_info")
_READS_MESSAGE = re.compile(r"\b(e|exc_info)\.value\b|err(or)?_msg\b|\binner_exc\b")
_NO_GPU = re.compile(
    r"no NVIDIA driver|not compiled with CUDA|No CUDA GPUs|got device=cpu|CUDA driver version is insufficient"
)


class Excluded(Exception):
    """Raised by what stands in for a part that Tilework does not have. Its argument is the reason."""


def _failing_statement(item: pytest.Item, caught: pytest.ExceptionInfo[BaseException]) -> str:
    """The innermost statement on the way to the exception that is in the suite's own files."""
    own = [frame for frame in traceback.extract_tb(caught.tb) if Path(frame.filename).parent == item.path.parent]
    return "".join(linecache.getlines(own[-1].filename)[own[-1].lineno - 1 : own[-1].end_lineno]) if own else ""


def exclusion(item: pytest.Item, caught: pytest.ExceptionInfo[BaseException]) -> str | None:
    error, text = caught.value, str(caught.value)
    if isinstance(error, Excluded):
        return text
    if isinstance(error, tilework.Error):
        if error.code == "bad-kernel" and _NEEDS_MLIR.search(text):
            return COMPILER_TEXT
        return OTHER_HARDWARE if error.code in ("unsupported-gpu", "unknown-target") else None
    if isinstance(error, ImportError | AttributeError) and _NEEDS_MLIR.search(text):
        return COMPILER_TEXT
    if isinstance(error, AttributeError) and "override_arch" in text:
        return OTHER_HARDWARE
    if _NO_GPU.search(text):
        return REAL_GPU
    statement = _failing_statement(item, caught)
    if isinstance(error, AssertionError | KeyError | AttributeError) and "assert_" not in statement:
        if text.startswith("Regex pattern did not match") or _READS_MESSAGE.search(statement):
            return WORDING
        if _READS_TEXT.search(statement):
            return COMPILER_TEXT
    return None


def _leave_if_gpu_is_lost(item: pytest.Item, report: pytest.TestReport) -> None:
    """After a fault every later case of this process would fail. pytest-xdist counts this one, and starts another."""
    torch = sys.modules.get("torch")
    if torch and hasattr(item.config, "workerinput") and torch.cuda.is_initialized():
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            print(item.nodeid, report.longreprtext[-2000:], file=sys.__stderr__, flush=True)
            os._exit(1)


class Case(NamedTuple):
    verdict: str
    reason: str
    seconds: str


def read(log: Path) -> dict[str, Case]:
    header, *rows = log.read_text().splitlines() or [""]
    if header != _HEADER:
        raise pytest.UsageError(f"{log} is no file of verdicts")
    return {name: Case(*rest) for name, *rest in (row.split("\t") for row in rows)}


class Tally:
    def __init__(self, log: Path | None, earlier: Path | None) -> None:
        """The verdicts of an `earlier` run stand, but for its failures."""
        self.log = log
        self.cases: dict[str, Case] = {}
        self.counted = 0
        """How many have passed or failed."""
        if log and earlier and log.resolve() == earlier.resolve():
            raise pytest.UsageError("--resume and --verdicts need different files")
        if log:
            log.write_text(_HEADER + "\n")
        for name, case in read(earlier).items() if earlier else ():
            if case.verdict != "failed":
                self._record(name, case)

    def _record(self, name: str, case: Case) -> None:
        self.cases[name] = case
        self.counted += case.verdict in ("passed", "failed")
        if self.log:
            with self.log.open("a") as file:
                print(name, *case, sep="\t", file=file)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if item.nodeid not in self.cases]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        caught = call.excinfo
        if excluded := caught and exclusion(item, caught):
            call.excinfo = pytest.CallInfo.from_call(lambda: pytest.skip(excluded), call.when).excinfo
        report = yield
        if excluded:
            report.verdict = "excluded", excluded
        elif caught and report.failed:
            _leave_if_gpu_is_lost(item, report)
            report.verdict = "failed", f"{caught.typename}: {caught.value}".splitlines()[0][:140]
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.nodeid in self.cases or (report.passed and report.when != "call"):
            return
        verdict, reason = getattr(report, "verdict", (report.outcome, "its process died" if report.failed else ""))
        self._record(report.nodeid, Case(verdict, " ".join(reason.split()), f"{report.duration:.3f}"))

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        totals = Counter(verdict for verdict, _, _ in self.cases.values())
        reasons: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for name, (verdict, reason, _) in self.cases.items():
            reasons[verdict][f"{name.partition('[')[0]}: {reason}" if verdict == "failed" else reason] += 1
        terminalreporter.section("verdicts")
        for verdict in ("passed", "failed", "excluded", "skipped"):
            terminalreporter.line(f"{totals[verdict]:6} {verdict}{' by the suite' * (verdict == 'skipped')}")
            for reason, count in reasons[verdict].most_common() if verdict in ("failed", "excluded") else ():
                terminalreporter.line(f"{count:12} {reason}")
        terminalreporter.line(f"{totals['passed'] / max(self.counted, 1):.2%} of {self.counted} passed")
