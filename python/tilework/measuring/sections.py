"""What a report shows, as paragraphs, tables and annotated source. text.py and page.py each lay these out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

Data = dict[str, Any]


@dataclass
class Heading:
    text: str


@dataclass
class Table:
    """Columns whose title starts with ">" are aligned to the right."""

    titles: list[str]
    rows: list[list[str]]


@dataclass
class Listing:
    file: str
    lines: dict[str, str]
    notes: dict[int, list[tuple[str, str | None]]]
    """By line: what is so, and what to change."""


Section = str | Heading | Table | Listing


def scaled(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    for prefix, size in ("P", 1e15), ("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3), ("", 1), ("m", 1e-3), ("u", 1e-6):
        if value >= 0.9995 * size:
            return f"{value / size:.3g} {prefix}{unit}"
    return f"{value * 1e9:.3g} n{unit}" if value else f"0 {unit}"


def size_text(size: Any) -> str:
    if isinstance(size, dict):
        return ", ".join(f"{name}={value}" for name, value in size.items())
    return " x ".join(map(str, size)) if isinstance(size, list) else str(size)


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def _machine(report: Data) -> Iterator[Section]:
    machine = report["machine"]
    size = f"{machine['threads']} threads" if "threads" in machine else f"{machine['multiprocessors']} multiprocessors"
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    yield f"{machine['device']}, {size}, target {machine['target']}; {versions}"
    if machine["was_busy"]:
        yield "Other programs kept the cores busy, so these times cannot be trusted."
    if (ceilings := report["ceilings"]) and "bytes_per_second" in ceilings:
        rates = [f"{scaled(rate, 'FLOP/s')} ({name})" for name, rate in ceilings["operations_per_second"].items()]
        launch = scaled(ceilings["launch_seconds"], "s")
        yield f"Measured ceilings: {scaled(ceilings['bytes_per_second'], 'B/s')}, {', '.join(rates)}, {launch} a launch"


def _work_text(work: Data) -> str:
    text = f"{scaled(work['operations'], 'FLOP')} and {scaled(work['least_bytes'], 'B')}"
    if work["bytes_requested"] > 1.02 * work["least_bytes"]:
        text += f" ({scaled(work['bytes_requested'], 'B')} with re-reads)"
    return text + (
        "" if work["is_complete"] else ", perhaps far off: it follows from atomics, inline PTX or sampled data"
    )


def _listings(report: Data, notes: list[tuple[Data, str, str | None]]) -> Iterator[Section]:
    files: dict[str, Listing] = {}
    for place, text, advice in notes:
        listing = files.setdefault(place["file"], Listing(place["file"], report["sources"].get(place["file"], {}), {}))
        listing.notes.setdefault(place["line"], []).append((text, advice))
    yield from files.values()


def work_by_line(report: Data) -> Iterator[Section]:
    """Of a profile's kernels, or of the last size of a benchmark."""
    works = [item["work"] for item in report.get("kernels", []) + report.get("cases", []) if item.get("work")]
    lines = [line for work in (works if "kernels" in report else works[-1:]) for line in work["lines"]]
    units = {"operations": "FLOP", "bytes": "B"}
    yield from _listings(
        report,
        [
            (line, ", ".join(scaled(line[key], unit) for key, unit in units.items() if line[key]), None)
            for line in lines
        ],
    )


def _timed(name: str, entry: Data) -> list[str]:
    seconds = entry.get("seconds")
    return [
        name,
        entry["status"],
        scaled(seconds, "s"),
        _percent(seconds and (entry["quartiles"][1] - entry["quartiles"][0]) / seconds),
        scaled(entry.get("bytes_per_second"), "B/s"),
        scaled(entry.get("operations_per_second"), "FLOP/s"),
        f"{_percent(entry.get('share_of_roofline'))} {entry.get('bound', '')}",
        *(scaled(entry.get(key) or None, "s") for key in ("first_call_seconds", "compile_seconds", "tune_seconds")),
    ]


def _bench(report: Data) -> Iterator[Section]:
    if stop := report.get("stop"):
        size = "" if stop["size"] is None else f" at size {size_text(stop['size'])}"
        yield f"The benchmark {report['status']} in {stop['running']}{size}: {stop['cause']}"
        yield stop["output"]
        return
    yield from _machine(report)
    titles = [
        "",
        "Check",
        ">Median",
        ">Spread",
        ">Traffic",
        ">Arithmetic",
        ">Roofline",
        ">First call",
        ">Compiling",
        ">Tuning",
    ]
    for case in report["cases"]:
        entries = case["contenders"]
        yield Heading(f"Size {size_text(case['size'])}" + (f": {_work_text(case['work'])}" if case["work"] else ""))
        if case["is_timed"]:
            yield Table(titles, [_timed(name, entry) for name, entry in entries.items()])
        else:
            yield "Only checked: " + ", ".join(f"{name} {entry['status']}" for name, entry in entries.items())
        yield from (f"{name}: {entry['problem']}" for name, entry in entries.items() if "problem" in entry)


def _comparison(report: Data) -> Iterator[Section]:
    if not report["is_same_device"]:
        yield "These runs were made on different devices."
    rows = [
        [
            size_text(row["size"]),
            row["contender"],
            scaled(row["old_seconds"], "s"),
            scaled(row["new_seconds"], "s"),
            row["change"],
        ]
        for row in report["changes"]
    ]
    yield Table(["Size", "", ">Before", ">Now", "Change"], rows)


def _profile(report: Data) -> Iterator[Section]:
    if not report["kernels"]:
        yield "No kernel ran."
        return
    yield from _machine(report)
    times = [scaled(report[key], "s") for key in ("seconds", "seconds_in_kernels", "compile_seconds")]
    yield "{} from the first kernel to the last, {} of it in kernels; {} of compiling and tuning is left out".format(
        *times
    )
    rows = [
        [
            kernel["name"][:60],
            str(kernel["calls"]),
            scaled(kernel["seconds"], "s"),
            _percent(kernel["share_of_time"]),
            f"{_percent(kernel.get('share_of_roofline'))} {kernel.get('bound', '')}",
            f"{kernel['gain_if_perfect']:.2f}x",
            f"{kernel['verdict']}: {kernel['reason']}",
        ]
        for kernel in report["kernels"]
    ]
    yield Table(["Kernel", ">Calls", ">Time", ">Share", ">Roofline", ">If perfect", "Verdict"], rows)
    rows = [
        [
            str(fusion["runs"]),
            f"{scaled(fusion['bytes'], 'B')} to {scaled(fusion['fused_bytes'], 'B')}",
            scaled(fusion["seconds_saved"], "s"),
            f"{fusion['gain']:.2f}x",
            " + ".join(fusion["kernels"]),
        ]
        for fusion in report["fusions"]
    ]
    if rows:
        yield Heading("The most that fusing could save")
        yield Table([">Runs", ">Traffic", ">Saved", ">Gain", "Kernels"], rows)


def _explain(report: Data) -> Iterator[Section]:
    if not report["kernels"]:
        yield "No kernel was launched or warmed up."
    for kernel in report["kernels"]:
        yield Heading(f"{kernel['name']}({size_text(kernel['constants'])}) for {kernel['target']}")
        if used := kernel["resources"]:
            registers = (
                "no assembler to count registers"
                if used["registers"] is None
                else f"{used['registers']} registers, {used['spill_bytes']} bytes spilled"
            )
            yield f"{used['threads']} threads, {registers}, {used['shared_bytes']} bytes of shared memory"
            blocks = f"{used['blocks_per_multiprocessor']} ({used['occupancy']:.0%} of its warps)"
            yield f"Blocks on a multiprocessor: {blocks}, limited by {used['limited_by']}"
            yield from used["warnings"]
        notes = [
            (note, note["text"] + f" ({note['count']} times)" * (note["count"] > 1), note["advice"])
            for note in kernel["notes"]
        ]
        yield from (f"- {text}" + f". {advice}" * bool(advice) for note, text, advice in notes if note["file"] is None)
        yield from _listings(report, [note for note in notes if note[0]["file"] is not None])


def _trace(report: Data) -> Iterator[Section]:
    rows = [
        [
            launch["name"],
            size_text(launch["grid"]),
            str(launch["events"]),
            str(launch["events_dropped"]),
            "timed" if launch["is_timed"] else "simulated, so only in order",
        ]
        for launch in report["launches"]
    ]
    yield Table(["Kernel", "Grid", ">Events", ">Dropped", ""], rows) if rows else "No kernel was traced."


def _doctor(report: Data) -> Iterator[Section]:
    yield f"Tilework {report['tilework']}"
    for name, check in report["checks"].items():
        found = check["found"] if check["works"] else f"MISSING: {check['found']}\n{check['remedy']}"
        yield f"{name:11}" + found.replace("\n", "\n" + " " * 11)


SECTIONS: dict[str, Callable[[Data], Iterator[Section]]] = {
    "bench": _bench,
    "comparison": _comparison,
    "profile": _profile,
    "explain": _explain,
    "trace": _trace,
    "doctor": _doctor,
}
