"""A timeline of a kernel's copies, products and waits, in the JSON that Perfetto and Chrome open."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tilework.measuring.launches import Launch, intercepting
from tilework.measuring.report import Report

_WRAP = 1 << 32


def _title(fact: dict[str, Any]) -> str:
    if fact["kind"] == "wait":
        return f"wait for {fact['for']}"
    if fact["kind"] == "product":
        return f"product {fact['m']}x{fact['n']}x{fact['k']}"
    return f"{fact['kind']} by {fact['by']}"


def _events(
    name: str, tracks: list[dict[str, Any]], facts: list[dict[str, Any]], first_process: int
) -> Iterator[dict[str, Any]]:
    """Cycles are exact within a block, and the GPU's coarse timer places the blocks and gives the clock's rate."""
    sites = {fact["site"]: fact for fact in facts if fact["kind"] in ("load", "store", "atomic", "product", "wait")}
    cycles = sum((track["cycles"][1] - track["cycles"][0]) % _WRAP for track in tracks)
    nanoseconds = sum(track["nanoseconds"][1] - track["nanoseconds"][0] for track in tracks)
    microseconds_per_cycle = (nanoseconds / cycles if nanoseconds and cycles else 1) / 1e3
    origin = min(track["nanoseconds"][0] for track in tracks)
    leaders: dict[int, dict[str, Any]] = {}
    for track in tracks:
        leader = leaders.setdefault(track["block"], track)
        place = {"pid": first_process + track["block"], "tid": 100 if track["group"] is None else 1 + track["group"]}
        block = f"{name}, block {track['block']} on multiprocessor {track['multiprocessor']}"
        group = "producer" if track["group"] is None else f"warp group {track['group']}"
        yield place | {"ph": "M", "name": "process_name", "args": {"name": block}}
        yield place | {"ph": "M", "name": "thread_name", "args": {"name": group}}
        # Another group of the block may have started a little before its first.
        now = (track["cycles"][0] - leader["cycles"][0] + _WRAP // 2) % _WRAP - _WRAP // 2
        latest, began = track["cycles"][0], 0
        for mark, clock in struct.iter_unpack("<II", track["marks"]):
            now, latest = now + (clock - latest) % _WRAP, clock
            if mark % 2 == 0:
                began = now
                continue
            fact = sites[mark // 2]
            yield place | {
                "ph": "X",
                "name": _title(fact),
                "cat": fact["kind"],
                "ts": max(0, (leader["nanoseconds"][0] - origin) / 1e3 + began * microseconds_per_cycle),
                "dur": (now - began) * microseconds_per_cycle,
                "args": fact | {"start_cycle": began, "cycles": now - began},
            }


@contextmanager
def trace(kernels: str = "", blocks: int = 4, events: int = 8192, target: str = "sm_90a") -> Iterator[Report]:
    """Instruments the first launch, within the block, of each variant whose name matches the pattern `kernels`.

    Each warp group of the first `blocks` keeps its first `events`. Host arrays run on the simulated `target`, whose
    timeline has only the order.
    """
    report = Report.of("trace", launches=[], traceEvents=[], displayTimeUnit="ns")
    pattern, seen = re.compile(kernels), set[Any]()

    def receive(launch: Launch) -> None:
        compiled = launch.native.compiled
        if launch.is_warmup or compiled in seen or not pattern.search(compiled.name) or 0 in launch.native.grid:
            return launch.start()
        seen.add(compiled)
        native = launch.native if "ptx" in compiled.asm else launch.on(target)
        tracks, facts = native.trace(blocks, 2 * events)
        found = list(_events(compiled.name, tracks, facts, 1 + blocks * len(report["launches"])))
        report["traceEvents"] += found
        report["launches"].append(
            {
                "name": compiled.name,
                "grid": native.grid,
                "is_timed": compiled.target.startswith("cuda"),
                "events": sum(event["ph"] == "X" for event in found),
                "events_dropped": sum(track["dropped"] for track in tracks) // 2,
            }
        )

    with intercepting(receive):
        yield report
