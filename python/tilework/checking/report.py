"""What a check has found, as data and as text. docs/debugging.md has the schema."""

import textwrap
from collections.abc import Iterable
from typing import Any

SCHEMA_VERSION = 1

ADVICE = {
    "out-of-bounds": "Check the mask, and the sizes and strides that the kernel is given.",
    "outside-view": "Check the mask, and that the kernel uses the view's strides. If it is meant, pass the whole.",
    "read-only": "Pass a writable copy.",
    "misaligned-access": "Cast a pointer to a wider type only where the address suits that type.",
    "race": "Give each element one writer, use atomics, or order the two with a release and an acquire.",
    "masked-value": "Give the load an `other`, or discard the element with the same mask.",
    "offset-overflow": "Convert an operand with .to(tl.int64) first.",
    "false-hint": "Remove the hint, or make it hold. Descriptors promise that addresses are multiples of 16 bytes.",
    "false-assume": "Remove the assumption, or make it hold.",
    "division-by-zero": "Replace the divisor with tl.where where it can be zero.",
    "nan": "",
    "assertion-failed": "",
    "deadlock": "Check that every path releases the lock, sets the flag or arrives; check any mbarrier's counts.",
    "missing-wait": "Wait for the copy or the product first, or let the role that uses the buffer release it first.",
    "missing-fence": "Call fence_async_shared() between the two.",
    "mbarrier-phase": "Flip the phase once for each use of the mbarrier, and start a use only after the last was seen.",
    "mbarrier-misuse": "Initialise each mbarrier before its first use, with the count of its arrivals.",
    "unwritten-shared": "Fill the buffer first, and check its index.",
}


class Report:
    """The findings of a check. A mistake that repeats is listed once, as it first occurred."""

    def __init__(self) -> None:
        self.launches = 0
        self._findings: dict[Any, dict[str, Any]] = {}

    @property
    def findings(self) -> list[dict[str, Any]]:
        return list(self._findings.values())

    def _add_launch(self, findings: Iterable[dict[str, Any]]) -> None:
        self.launches += 1
        for finding in findings:
            sites = finding["sites"] if finding["code"] == "race" else finding["sites"][:1]
            places = frozenset((site["file"], site["line"], site["column"], site["length"]) for site in sites)
            # A NaN spreads to every later kernel, so only the first is of interest.
            key = "nan" if finding["code"] == "nan" else (finding["code"], finding["kernel"], places)
            if key not in self._findings:
                self._findings[key] = finding
            elif key != "nan":
                self._findings[key]["count"] += finding["count"]

    def to_json(self) -> dict[str, Any]:
        return {"version": SCHEMA_VERSION, "launches": self.launches, "findings": self.findings}

    def __str__(self) -> str:
        summary = f"{_counted(len(self._findings), 'finding')} in {_counted(self.launches, 'launch', 'es')}"
        return "\n\n".join([*map(_describe, self.findings), summary])


def _counted(count: int, noun: str, plural: str = "s") -> str:
    return f"{count or 'no'} {noun}{'' if count == 1 else plural}"


def _quote(site: dict[str, Any]) -> str:
    element = f", element {site['element']}" if site["element"] else ""
    heading = f"{site['role']} in program {tuple(site['program'])}{element}, at "
    heading += f"{site['file']}:{site['line']}:{site['column']}"
    source = site["source"].encode()
    start = site["column"] - 1
    before = source[:start].decode(errors="replace").lstrip()
    marked = source[start : start + site["length"]].decode(errors="replace")
    return f"{heading}\n    {site['source'].strip()}\n    {' ' * len(before)}{'^' * len(marked)}"


def _describe(finding: dict[str, Any]) -> str:
    launch = finding["launch"]
    place = f" at {launch['file']}:{launch['line']}" if launch["file"] else ""
    details = [
        *map(_quote, finding["sites"]),
        f"{_counted(finding['count'], 'time')}, first when {finding['kernel']}{launch['grid']} was launched{place}",
        ADVICE[finding["code"]],
    ]
    return f"{finding['message']} [{finding['code']}]\n" + textwrap.indent("\n".join(filter(None, details)), "  ")
