"""A report as one page that needs no script and no other file."""

from html import escape

from tilework.measuring import charts
from tilework.measuring.sections import SECTIONS, Data, Heading, Listing, Section, Table, work_by_line

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 76rem; margin: 2rem auto; padding: 0 1rem; }
h2 { font-size: 1.1rem; margin: 2rem 0 0.5rem; }
p { white-space: pre-wrap; margin: 0.3rem 0; }
svg { width: 100%; max-width: 37rem; }
div { overflow-x: auto; margin: 0.8rem 0; }
table { border-collapse: collapse; }
th, td { padding: 0.15rem 0.7rem; text-align: left; vertical-align: top; }
th { border-bottom: 1px solid #999; }
.right { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.source { width: 100%; background: #f7f7f7; font-size: 13px; }
.source td { padding: 0 0.7rem; }
.source td:first-child { color: #777; width: 1%; }
code { white-space: pre; }
.note, .slow { padding-left: 0.6rem; margin: 0.1rem 0 0.1rem 3rem; border-left: 3px solid #0072b2; }
.slow { border-color: #d55e00; background: #fdeee2; }
</style>
"""


def _cells(tag: str, titles: list[str], cells: list[str]) -> str:
    styles = [' class="right"' * title.startswith(">") for title in titles]
    return "<tr>" + "".join(f"<{tag}{style}>{escape(cell)}</{tag}>" for style, cell in zip(styles, cells, strict=True))


def _listing(listing: Listing) -> str:
    rows = []
    numbers = {
        int(number) for number in listing.lines if min(listing.notes) - 2 <= int(number) <= max(listing.notes) + 2
    }
    for number in sorted(numbers | listing.notes.keys()):
        notes = "".join(
            f'<p class="{"slow" if advice else "note"}">{escape(text)}'
            + (f". <b>{escape(advice)}</b>" if advice else "")
            + "</p>"
            for text, advice in listing.notes.get(number, [])
        )
        rows.append(
            f'<tr><td class="right">{number}<td><code>{escape(listing.lines.get(str(number), ""))}</code>{notes}'
        )
    return (
        f'<div><table class="source"><tr><th colspan="2">{escape(listing.file)}\n' + "\n".join(rows) + "</table></div>"
    )


def _html(section: Section) -> str:
    match section:
        case Heading(text):
            return f"<h2>{escape(text)}</h2>"
        case Table(titles, rows):
            head = _cells("th", titles, [title.lstrip(">") for title in titles])
            return "\n".join(["<div><table>", head, *(_cells("td", titles, row) for row in rows), "</table></div>"])
        case Listing():
            return _listing(section)
        case _:
            return f"<p>{escape(section)}</p>"


def page_of(report: Data) -> str:
    title = escape(f"Tilework {report['report']}")
    pictures = [svg for svg in (charts.roofline(report), charts.speeds(report)) if svg]
    sections = list(SECTIONS[report["report"]](report))
    if listings := list(work_by_line(report)):
        sections += [Heading("Work by source line"), *listings]
    return "\n".join(
        [_HEAD, f"<title>{title}</title>", f"<h1>{title}</h1>", *pictures, *map(_html, sections), "</html>\n"]
    )
