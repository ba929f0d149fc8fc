"""`tilework trace`."""

import re
from typing import NoReturn

from tilework.commands import reporting
from tilework.compat.replacement import replace_triton
from tilework.measuring.tracing import trace

_DESCRIPTION = """\
Runs a program with `import triton` giving Tilework, and instruments the first launch of each kernel. Saves a timeline
of each warp group's copies, products and waits, by default as trace.json, which Perfetto opens. Kernels on host arrays
run on the simulator for that launch, which gives only the order."""


def main(arguments: list[str]) -> NoReturn:
    parser = reporting.parser_for("trace", _DESCRIPTION, runs_program=True)
    parser.add_argument("--kernel", type=re.compile, default="", metavar="PATTERN", help="only those whose names match")
    parser.add_argument("--blocks", type=int, default=4, help="how many are traced; %(default)s")
    parser.add_argument("--events", type=int, default=8192, help="the most that a warp group keeps; %(default)s")
    options = reporting.parse(parser, arguments)
    if not options.json:
        options.save = options.save or "trace.json"
    replace_triton()
    with trace(options.kernel.pattern, options.blocks, options.events) as report:
        status = reporting.run_program(options)
    reporting.keep(report, options)
    reporting.show(report, options, status)
