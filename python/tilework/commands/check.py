"""`tilework check`."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from typing import NoReturn

from tilework.checking.report import ADVICE, Report
from tilework.checking.session import LOG_VARIABLE
from tilework.commands.run import command_line
from tilework.compat.replacement import environment

_USAGE = """\
tilework check [OPTIONS] SCRIPT.py [ARGUMENTS...]
       tilework check [OPTIONS] -m MODULE [ARGUMENTS...]
       tilework check [OPTIONS] PROGRAM [ARGUMENTS...]"""

_DESCRIPTION = """\
Starts a program as `tilework run` does, and runs every launch in it and in its child processes on a checking
interpreter. Exits with 1 if that finds a mistake, and otherwise with the program's own status."""


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("tilework check", _USAGE, _DESCRIPTION, allow_abbrev=False)
    parser.add_argument(
        "--json", action="store_true", help="print the report as JSON, and the program's output to stderr"
    )
    parser.add_argument("--nan", action="store_true", help="also report where the first NaN that is stored arose")
    parser.add_argument(
        "--ignore", action="append", default=[], choices=ADVICE, metavar="CODE", help="leave out: %(choices)s"
    )
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, such as pytest")
    parser.add_argument("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if not options.module and not options.program:
        parser.error("name a script, a module or a program")
    if options.module:
        options.program = ["-m", *options.module, *options.program]
    return options


def _run(command: list[str], log: str, output: int) -> int:
    with subprocess.Popen(command, env=os.environ | environment() | {LOG_VARIABLE: log}, stdout=output) as child:
        # The terminal sends Ctrl-C to the program too. What was found until then is still worth printing.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: child.terminate())
        status = child.wait()
    return status if status >= 0 else 128 - status


def main(arguments: list[str]) -> NoReturn:
    options = _parse(arguments)
    report = Report()
    with tempfile.NamedTemporaryFile("w+", prefix="tilework-check-") as log:
        print(json.dumps({"nan": options.nan, "ignore": options.ignore}), file=log, flush=True)
        status = _run(command_line(*options.program), log.name, 2 if options.json else 1)
        for line in log:
            if line.endswith("\n"):
                report._add_launch(json.loads(line))
    if options.json:
        print(json.dumps(report.to_json() | {"exit_status": status}, indent=2))
    else:
        print(f"\n{report}" if report.findings else f"tilework check: {report}", file=sys.stderr)
    sys.exit(1 if report.findings else status)
