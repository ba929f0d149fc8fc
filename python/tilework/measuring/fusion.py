"""Finds runs of kernels that pass their results through memory, and what one kernel in their place would take."""

from collections.abc import Iterator
from typing import Any

from tilework.measuring.calls import Call
from tilework.measuring.ceilings import Ceilings
from tilework.measuring.work import total_of


def _runs(calls: list[Call], ceilings: Ceilings) -> Iterator[tuple[int, int]]:
    """Neighbours that wait for memory or for their launch, each of which reads what one before it wrote."""

    def may_fuse(call: Call) -> bool:
        least = ceilings.least_seconds(call.work) if call.work and not call.work.products else None
        return least is not None and least["compute"] <= max(least["memory"], least["launch"])

    start, written = 0, set[int]()
    for index, call in enumerate([*calls, None]):
        fuses = call is not None and may_fuse(call)
        if call is None or not fuses or written.isdisjoint(call.reads):
            if index - start > 1:
                yield start, index
            start, written = index + (not fuses), set()
        if call is not None and fuses:
            written.update(call.writes)


def _read_later(calls: list[Call], ends: set[int]) -> dict[int, set[int]]:
    """For each of these places, the storages that are read from there on before they are written."""
    live, found = set[int](), {len(calls): set[int]()}
    for index in reversed(range(len(calls))):
        live.difference_update(calls[index].writes)
        live.update(calls[index].reads)
        if index in ends:
            found[index] = set(live)
    return found


def _fused_bytes(run: list[Call], read_later: set[int]) -> float:
    inputs: dict[int, float] = {}
    outputs: dict[int, float] = {}
    unread = set[int]()
    for call in run:
        inputs |= {storage: count for storage, count in call.reads.items() if storage not in outputs}
        outputs |= call.writes
        unread = unread - call.reads.keys() | call.writes.keys()
    return sum(inputs.values()) + sum(count for storage, count in outputs.items() if storage in unread | read_later)


def fusions_in(calls: list[Call], ceilings: Ceilings) -> list[dict[str, Any]]:
    """Runs of the same kernels are summed. A fused kernel is taken to move bytes as fast as the best of its parts."""
    runs = list(_runs(calls, ceilings))
    read_later = _read_later(calls, {end for _, end in runs})
    groups: dict[tuple[str, ...], list[tuple[list[Call], float]]] = {}
    for start, end in runs:
        run = calls[start:end]
        groups.setdefault(tuple(call.name for call in run), []).append((run, _fused_bytes(run, read_later[end])))
    found = []
    for names, repeats in groups.items():
        parts = [[run[index] for run, _ in repeats] for index in range(len(names))]
        works = [total_of(call.work for call in part if call.work) for part in parts]
        times = [sum(call.seconds for call in part) for part in parts]
        whole, fused_bytes = total_of(works), sum(count for _, count in repeats)
        speed = max(work.least_bytes / max(seconds, 1e-12) for work, seconds in zip(works, times, strict=True))
        least = max(
            fused_bytes / max(speed, 1),
            ceilings.least_seconds(whole)["compute"],
            len(repeats) * ceilings.launch_seconds,
        )
        found.append(
            {
                "kernels": list(names),
                "runs": len(repeats),
                "seconds": sum(times),
                "bytes": whole.least_bytes,
                "fused_bytes": fused_bytes,
                "seconds_saved": max(0, sum(times) - least),
            }
        )
    return sorted(found, key=lambda fusion: -fusion["seconds_saved"])
