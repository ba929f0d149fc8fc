"""A report for a terminal."""

import re
from collections.abc import Iterator

from tilework.measuring.sections import SECTIONS, Data, Heading, Listing, Section, Table


def _lines(section: Section) -> Iterator[str]:
    match section:
        case Heading(text):
            yield f"\n{text}"
        case Table(titles, rows):
            cells = [[title.lstrip(">") for title in titles], *rows]
            widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
            aligners = [str.rjust if title.startswith(">") else str.ljust for title in titles]
            for row in cells:
                yield (
                    "  "
                    + "  ".join(
                        align(cell, width) for align, cell, width in zip(aligners, row, widths, strict=True)
                    ).rstrip()
                )
        case Listing(file, lines, notes):
            yield file
            for number, found in sorted(notes.items()):
                yield f"{number:5}  {lines.get(str(number), '').strip()}"
                for text, advice in found:
                    yield f"       {'!' if advice else '-'} {text}" + f"\n         {advice}" * bool(advice)
        case _:
            yield section


def text_of(report: Data) -> str:
    text = "\n".join(line for section in SECTIONS[report["report"]](report) for line in _lines(section))
    # Names and source must not drive the terminal.
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text).strip("\n")
