"""What the commands that give a report have in common."""

import argparse
import contextlib
import os
import runpy
import sys
import traceback
from collections.abc import Iterator
from typing import NoReturn

from tilework.measuring.report import Report


def parser_for(command: str, description: str, runs_program: bool = False) -> argparse.ArgumentParser:
    usage = "%(prog)s [OPTIONS] SCRIPT.py [ARGUMENTS...]\n       %(prog)s [OPTIONS] -m MODULE [ARGUMENTS...]"
    parser = argparse.ArgumentParser(
        f"tilework {command}", usage if runs_program else None, description, allow_abbrev=False
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON, and all else to stderr")
    parser.add_argument("--save", metavar="FILE.json", help="also keep the report as JSON")
    parser.add_argument("--html", metavar="FILE.html", help="also write the report as a page")
    if runs_program:
        parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module")
        parser.add_argument("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def parse(parser: argparse.ArgumentParser, arguments: list[str]) -> argparse.Namespace:
    """Finds mistakes before anything long has run."""
    options = parser.parse_args(arguments)
    if "program" in options and not options.module and not options.program:
        parser.error("name a script or a module")
    if "program" in options and not options.module and not os.path.exists(options.program[0]):
        parser.error(f"there is no file {options.program[0]}")
    for path in filter(None, (options.save, options.html)):
        if os.path.isdir(path) or not os.access(os.path.dirname(path) or ".", os.W_OK):
            parser.error(f"cannot write {path}")
    return options


@contextlib.contextmanager
def output_kept_apart(options: argparse.Namespace) -> Iterator[None]:
    """With --json, standard output is the report's alone."""
    kept = os.dup(1)
    if options.json:
        os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def run_program(options: argparse.Namespace) -> int:
    """In this process, as Python would. Gives its exit status."""
    sys.argv = (options.module or []) + options.program
    sys.path.insert(0, os.getcwd() if options.module else os.path.dirname(os.path.abspath(sys.argv[0])))
    try:
        with output_kept_apart(options):
            if options.module:
                runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
            else:
                runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as end:
        if isinstance(end.code, int | None):
            return end.code or 0
        print(end.code, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except Exception:
        traceback.print_exc()
        return 1
    return 0


def keep(report: Report, options: argparse.Namespace) -> None:
    for path, content in (options.save, report.json), (options.html, report.html):
        if path:
            with open(path, "w", encoding="utf-8", errors="replace") as file:
                print(content(), file=file)


def show(report: Report, options: argparse.Namespace, status: int = 0) -> NoReturn:
    print(report.json() if options.json else report)
    sys.exit(status or int(report.get("status", "passed") != "passed"))
