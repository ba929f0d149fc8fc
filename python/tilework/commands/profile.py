"""`tilework profile`."""

import importlib
import importlib.util
from typing import NoReturn

from tilework.commands import reporting
from tilework.compat.replacement import replace_triton
from tilework.measuring.profiling import profile

_DESCRIPTION = """\
Runs a program with `import triton` giving Tilework. Shows each kernel's share of the time and of its roofline, beside
PyTorch's operators, and what is worth doing about it."""


def main(arguments: list[str]) -> NoReturn:
    parser = reporting.parser_for("profile", _DESCRIPTION, runs_program=True)
    parser.add_argument("--no-pytorch", action="store_true", help="do not import PyTorch to watch its operators")
    options = reporting.parse(parser, arguments)
    replace_triton()
    if not options.no_pytorch and importlib.util.find_spec("torch"):
        importlib.import_module("torch")
    with profile() as report:
        status = reporting.run_program(options)
    reporting.keep(report, options)
    reporting.show(report, options, status)
