"""Finds the regressions between two saved runs of a benchmark."""

import json
import os
from typing import Any

from tilework.errors import kernel_error
from tilework.measuring.report import Report


def _entries(run: Report) -> dict[tuple[str, str], dict[str, Any]]:
    if run["report"] != "bench":
        raise kernel_error("bad-report", f"only runs of bench can be compared, not one of {run['report']}")
    return {
        (json.dumps(case["size"]), name): entry for case in run["cases"] for name, entry in case["contenders"].items()
    }


def _change(old: dict[str, Any], new: dict[str, Any] | None, threshold: float) -> str:
    if new is None:
        return "missing"
    if ("problem" in old) != ("problem" in new):
        return "broken" if "problem" in new else "mended"
    if "seconds" not in old or "seconds" not in new:
        return "same"
    for verdict, slow, fast in ("slower", new, old), ("faster", old, new):
        if slow["seconds"] > (1 + threshold) * fast["seconds"] and slow["quartiles"][0] > fast["quartiles"][1]:
            return verdict
    return "same"


def compare(
    old: Report | str | os.PathLike[str], new: Report | str | os.PathLike[str], threshold: float = 0.05
) -> Report:
    """Fails if a contender has broken or gone, or is slower by `threshold` with no overlap between the quartiles."""
    runs = [run if isinstance(run, Report) else Report.load(run) for run in (old, new)]
    before, after = map(_entries, runs)
    changes = [
        {
            "size": json.loads(size),
            "contender": name,
            "change": _change(entry, after.get((size, name)), threshold),
            "old_seconds": entry.get("seconds"),
            "new_seconds": after.get((size, name), {}).get("seconds"),
        }
        for (size, name), entry in before.items()
    ]
    if not changes:
        raise kernel_error("bad-report", "the older run has no results to compare with")
    devices = [
        {name: value for name, value in run.get("machine", {}).items() if name not in ("versions", "was_busy")}
        for run in runs
    ]
    return Report.of(
        "comparison",
        status="failed" if any(change["change"] in ("slower", "broken", "missing") for change in changes) else "passed",
        is_same_device=devices[0] == devices[1],
        changes=changes,
    )
