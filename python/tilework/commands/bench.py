"""`tilework bench`."""

import os
from typing import NoReturn

from tilework.commands import reporting
from tilework.measuring.comparison import compare
from tilework.measuring.isolation import bench_file
from tilework.measuring.report import Report

_DESCRIPTION = """\
Checks and times the `contenders` that FILE.py defines, on its `inputs` for each of its `sizes`, in a child process.
Given a saved run instead, shows it again. Exits with 1 if a contender is wrong, crashes or has become slower."""


def main(arguments: list[str]) -> NoReturn:
    parser = reporting.parser_for("bench", _DESCRIPTION)
    parser.add_argument("file", metavar="FILE.py|RUN.json")
    parser.add_argument("--against", metavar="OLD.json", help="print a comparison with this saved run")
    parser.add_argument("--threshold", type=float, default=5, metavar="PERCENT", help="of a regression; %(default)s")
    parser.add_argument("--timeout", type=float, metavar="SECONDS", help="stop after so long, and report that")
    parser.add_argument("--rounds", type=int, help="how often each is timed; 15")
    parser.add_argument("--warm", dest="cold", action="store_const", const=False, help="leave data in the caches")
    parser.add_argument("--no-roofline", dest="roofline", action="store_const", const=False, help="measure no ceilings")
    options = reporting.parse(parser, arguments)
    if not os.path.isfile(options.file):
        parser.error(f"there is no file {options.file}")
    if options.rounds is not None and options.rounds < 3:
        parser.error("--rounds must be at least 3")
    old = options.against and Report.load(options.against)
    given = {name: value for name in ("rounds", "cold", "roofline") if (value := getattr(options, name)) is not None}
    run = (
        Report.load(options.file)
        if options.file.endswith(".json")
        else bench_file(options.file, options.timeout, **given)
    )
    reporting.keep(run, options)
    is_compared = old and "stop" not in run
    reporting.show(
        compare(old, run, options.threshold / 100) if is_compared else run,
        options,
        int(run.get("status", "passed") != "passed"),
    )
