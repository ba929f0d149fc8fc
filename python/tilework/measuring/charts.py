"""The roofline, and speed against size, as SVG."""

import math
from collections.abc import Iterable
from html import escape

from tilework.measuring.sections import Data, scaled, size_text

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 720, 380, 92, 160, 16, 48
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195", "#666666"]
_INK, _GRID = "#333333", "#e3e3e3"

Point = tuple[float, float]


class _Chart:
    """Takes places from 0 to 1 along each axis."""

    def __init__(self, title: str, across: str) -> None:
        self._title, self._parts = title, [f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>']
        self._series = 0
        self.label((0.5, 0), across, down=40)

    @staticmethod
    def _at(point: Point) -> Point:
        return round(_LEFT + point[0] * (_WIDTH - _LEFT - _RIGHT), 1), round(
            _HEIGHT - _BOTTOM - point[1] * (_HEIGHT - _TOP - _BOTTOM), 1
        )

    def label(self, point: Point, text: str, anchor: str = "middle", right: int = 0, down: int = 0) -> None:
        x, y = self._at(point)
        self._parts.append(
            f'<text x="{x + right}" y="{y + down}" text-anchor="{anchor}" fill="{_INK}">{escape(text)}</text>'
        )

    def line(self, points: Iterable[Point], colour: str, width: int = 1) -> None:
        path = " ".join("{},{}".format(*self._at(point)) for point in points)
        self._parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>')

    def tick_across(self, x: float, text: str) -> None:
        self.line([(x, 0), (x, 1)], _GRID)
        self.label((x, 0), text, down=18)

    def tick_up(self, y: float, text: str) -> None:
        self.line([(0, y), (1, y)], _GRID)
        self.label((0, y), text, "end", -8, 4)

    def series(self, name: str, points: list[tuple[Point, str]], is_joined: bool) -> None:
        colour, key = _COLOURS[self._series % len(_COLOURS)], (1.04, 0.97 - 0.06 * self._series)
        self._series += 1
        if is_joined:
            self.line([point for point, _ in points], colour, 2)
        for point, tip in [*points, (key, name)]:
            x, y = self._at(point)
            shape = f'cx="{x}" cy="{y}" r="4.5" fill="{colour}" fill-opacity="0.85"'
            self._parts.append(f"<circle {shape}><title>{escape(tip)}</title></circle>")
        self.label(key, name if len(name) <= 20 else name[:19] + "…", "start", 10, 4)

    def svg(self) -> str:
        font = 'role="img" font-family="sans-serif" font-size="12"'
        head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" {font}>'
        return "\n".join([head, f"<title>{escape(self._title)}</title>", *self._parts, "</svg>\n"])


def _placed(report: Data) -> dict[str, list[tuple[Data, Data, str]]]:
    """By name: the work, the measurement, and what tells it from the name's others."""
    found: dict[str, list[tuple[Data, Data, str]]] = {}
    for case in report.get("cases", []):
        for name, entry in case["contenders"].items():
            if "bound" in entry and case["work"]["operations"] and case["work"]["least_bytes"]:
                found.setdefault(name, []).append((case["work"], entry, size_text(case["size"])))
    for kernel in sorted(report.get("kernels", []), key=lambda kernel: -kernel.get("seconds", 0)):
        if (
            "bound" in kernel
            and kernel["work"]["operations"]
            and kernel["work"]["least_bytes"]
            and len(found) < len(_COLOURS)
        ):
            found[kernel["name"]] = [(kernel["work"], kernel, f"{kernel['calls']} calls")]
    return found


def roofline(report: Data) -> str | None:
    placed = _placed(report)
    if not placed:
        return None
    bandwidth = report["ceilings"]["bytes_per_second"]
    peaks = {rate: name for name, rate in report["ceilings"]["operations_per_second"].items() if name != "other"}
    peaks.setdefault(report["ceilings"]["operations_per_second"]["other"], "other")
    points = {
        name: [
            (work["operations"] / work["least_bytes"], entry["operations_per_second"], note)
            for work, entry, note in found
        ]
        for name, found in placed.items()
    }
    xs = [x for found in points.values() for x, _, _ in found] + [
        rate / bandwidth * side for rate in peaks for side in (0.5, 4)
    ]
    ys = [y for found in points.values() for _, y, _ in found] + [1.5 * max(peaks)]
    (left, right), (low, high) = [
        (math.floor(math.log10(min(v))), math.ceil(math.log10(max(v)))) for v in (xs, ys + [bandwidth * min(xs)])
    ]

    def at(x: float, y: float) -> Point:
        return (math.log10(x) - left) / (right - left), (math.log10(y) - low) / (high - low)

    chart = _Chart("Roofline", "FLOP for each byte of least traffic")
    for power in range(left, right + 1):
        chart.tick_across(at(10.0**power, 1)[0], f"{10.0**power:g}")
    for power in range(low, high + 1):
        chart.tick_up(at(1, 10.0**power)[1], scaled(10.0**power, "FLOP/s"))
    start, ridge = max(10.0**left, 10.0**low / bandwidth), max(peaks) / bandwidth
    chart.line([at(start, start * bandwidth), at(ridge, max(peaks))], _INK, 2)
    middle = math.sqrt(start * ridge)
    chart.label(at(middle, middle * bandwidth), scaled(bandwidth, "B/s"), "end", -8, -8)
    for rate, name in peaks.items():
        chart.line([at(rate / bandwidth, rate), at(10.0**right, rate)], _INK, 2)
        chart.label(at(rate / bandwidth, rate), f"{scaled(rate, 'FLOP/s')} ({name})", "start", 4, -8)
    for name, found in points.items():
        chart.series(name, [(at(x, y), f"{name}, {note}: {scaled(y, 'FLOP/s')}") for x, y, note in found], False)
    return chart.svg()


def speeds(report: Data) -> str | None:
    cases = [
        case for case in report.get("cases", []) if any("seconds" in entry for entry in case["contenders"].values())
    ]
    if not cases:
        return None
    key, unit = "seconds", "s"
    if all(case["work"] for case in cases):
        multiplies = any(case["work"]["products"] for case in cases)
        key, unit = ("operations_per_second", "FLOP/s") if multiplies else ("bytes_per_second", "B/s")
    most = max(entry.get(key, 0) for case in cases for entry in case["contenders"].values()) or 1
    step = min(
        size * 10.0 ** math.floor(math.log10(most / 5))
        for size in (1, 2, 5, 10)
        if size * 10.0 ** math.floor(math.log10(most / 5)) >= most / 5
    )
    steps = math.floor(most / step) + 1
    chart = _Chart("Speed against size", "Size")
    for index in range(steps + 1):
        chart.tick_up(index / steps, scaled(index * step, unit))
    across = [(index + 0.5) / len(cases) for index in range(len(cases))]
    for x, case in list(zip(across, cases, strict=True))[:: 1 + len(cases) // 7]:
        chart.tick_across(x, size_text(case["size"]))
    for name in cases[0]["contenders"]:
        values = [(x, case["contenders"][name].get(key)) for x, case in zip(across, cases, strict=True)]
        chart.series(
            name, [((x, y / step / steps), f"{name}: {scaled(y, unit)}") for x, y in values if y is not None], True
        )
    return chart.svg()
