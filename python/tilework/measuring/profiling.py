"""Where a whole program's time goes."""

import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from tilework import Error, _core
from tilework.measuring.calls import Call
from tilework.measuring.ceilings import Ceilings
from tilework.measuring.device import Contention, Gpu, Host, describe_machine
from tilework.measuring.launches import Launch, intercepting
from tilework.measuring.operators import Recorder
from tilework.measuring.report import Report, sources_of
from tilework.measuring.verdicts import judge
from tilework.measuring.work import Tally

_ORDINARY_LAUNCH = 2e-4
"""Seconds of preparing above which a launch has compiled or tuned."""


class _Session:
    def __init__(self, recorder: Recorder | None) -> None:
        self.recorder = recorder
        self.calls: list[Call] = []
        self.counts: list[tuple[Tally | None, list[tuple[str, int, int, int]]]] = []
        self.pauses: list[tuple[int, float, bool]] = []
        """When it began, its seconds, and whether it was for compiling rather than for counting."""
        self._counters: dict[Any, _core.WorkCounter] = {}
        self._known: dict[Any, tuple[Tally | None, bool, int | None]] = {}
        self._lock = threading.Lock()
        self._contention = Contention()

    def _learn(self, launch: Launch) -> tuple[Tally | None, bool, int | None]:
        start, compiled = time.time_ns(), launch.native.compiled
        if compiled not in self._counters:
            self._counters[compiled] = launch.native.counter()
        try:
            tally = Tally(launch, self._counters[compiled])
        except Error:
            tally = None
        self.pauses.append((start, (time.time_ns() - start) / 1e9, False))
        kind, _, index = compiled.target.partition(":")
        return tally, launch.is_tuned, int(index) if kind in ("cuda", "hip") else None

    def receive(self, launch: Launch) -> None:
        native = launch.native
        if (waited := launch.preparing + launch.compiling) > _ORDINARY_LAUNCH:
            self.pauses.append((time.time_ns() - int(waited * 1e9), waited, True))
        if launch.is_warmup:
            return
        key = (compiled := native.compiled), native.shape()
        if key not in self._known:
            self._known[key] = self._learn(launch)
        tally, is_tuned, gpu = self._known[key]
        call = Call(compiled.name, "tilework", 0, 0, 0, gpu, is_tuned)
        with self._lock:
            index = len(self.calls)
            self.calls.append(call)
            self.counts.append((tally, native.pointers()))
        with self.recorder.marking(index) if self.recorder and gpu is not None else nullcontext():
            call.start = time.time_ns()
            try:
                native.start()
            finally:
                call.end = time.time_ns()
        call.seconds = (call.end - call.start) / 1e9

    def findings(self, end: int) -> dict[str, Any]:
        for call, (tally, pointers) in zip(self.calls, self.counts, strict=True):
            if tally is not None:
                call.work = work = tally.work
                for found, counted in (call.reads, work.reads), (call.writes, work.writes):
                    for index, count in counted.items() if pointers else ():
                        storage = pointers[index][2] or pointers[index][1]
                        found[storage] = found.get(storage, 0) + count
        calls = sorted(
            self.calls + (self.recorder.calls(self.calls) if self.recorder else []), key=lambda call: call.start
        )
        gpus = [call.gpu for call in calls if call.gpu is not None]
        device = Gpu(gpus[0]) if gpus and self.recorder else Host()
        if gpus:
            # The host's own operators run beside the GPU's, and have other ceilings.
            calls = [call for call in calls if call.gpu == gpus[0] and self.recorder]
        first = calls[0].start if calls else end
        last = end if gpus or not calls else max(call.end for call in calls)
        busy = sum(call.seconds for call in calls)
        seconds = max(
            busy, (last - first) / 1e9 - sum(pause for start, pause, _ in self.pauses if first <= start < last)
        )
        ceilings = Ceilings(device)
        judged = judge(calls, seconds, ceilings)
        return judged | {
            "machine": describe_machine(device, self._contention),
            "ceilings": ceilings.known,
            "seconds": seconds,
            "seconds_in_kernels": busy,
            "compile_seconds": sum(pause for _, pause, compiles in self.pauses if compiles),
            "sources": sources_of(
                line for kernel in judged["kernels"] if kernel["work"] for line in kernel["work"]["lines"]
            ),
        }


@contextmanager
def profile() -> Iterator[Report]:
    """Times the block's kernels, and PyTorch's operators if it has been imported. The report fills at the end."""
    report = Report.of("profile")
    recorder = Recorder() if "torch" in sys.modules else None
    session = _Session(recorder if recorder and recorder.start() else None)
    try:
        with intercepting(session.receive):
            yield report
    finally:
        if session.recorder and not session.recorder.stop():
            session.recorder = None
    if recorder and not session.recorder:
        message = "torch.profiler was in use too, so this profile lacks PyTorch's operators and all that ran on a GPU"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    report.update(session.findings(session.recorder.stopped if session.recorder else time.time_ns()))
