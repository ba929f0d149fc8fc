"""What every tool gives: JSON data that can also be shown as text or as a page."""

import json
import linecache
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from tilework.errors import kernel_error

VERSION = 1
_LINES_AROUND = 2


class Report(dict[str, Any]):
    """docs/measuring.md has the fields of each kind. `str()` gives the text."""

    @classmethod
    def of(cls, kind: str, **fields: Any) -> Self:
        return cls(report=kind, version=VERSION, **fields)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            data = json.loads(Path(path).read_bytes())
        except (OSError, ValueError) as error:
            raise kernel_error("bad-report", f"cannot read {path}: {error}") from None
        if not isinstance(data, dict) or "report" not in data or type(data.get("version")) is not int:
            raise kernel_error("bad-report", f"{path} is no report of Tilework's")
        if data["version"] > VERSION:
            raise kernel_error("bad-report", f"{path} has the format {data['version']}, which needs a newer Tilework")
        if data["report"] == "bench" and "cases" not in data and "stop" not in data:
            raise kernel_error("bad-report", f"{path} is a run of bench without its cases")
        return cls(data)

    def json(self) -> str:
        return json.dumps(self, indent=None if self["report"] == "trace" else 1)

    def html(self) -> str:
        from tilework.measuring.page import page_of

        return page_of(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """As a page if the name ends in .html, and otherwise as JSON."""
        content = self.html() if os.fspath(path).endswith(".html") else self.json() + "\n"
        Path(path).write_text(content, "utf-8", "replace")

    def __str__(self) -> str:
        from tilework.measuring.text import text_of

        return text_of(self)


def sources_of(places: Iterable[dict[str, Any]]) -> dict[str, dict[str, str]]:
    """By file and by number, the lines that these name and those around them."""
    wanted: dict[str, set[int]] = {}
    for place in places:
        if place["file"] is not None:
            wanted.setdefault(place["file"], set()).update(
                range(place["line"] - _LINES_AROUND, place["line"] + _LINES_AROUND + 1)
            )
    return {
        file: {str(number): text.rstrip() for number in sorted(numbers) if (text := linecache.getline(file, number))}
        for file, numbers in wanted.items()
    }
