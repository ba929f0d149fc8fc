"""`tilework doctor`."""

from typing import NoReturn

from tilework.commands import reporting
from tilework.measuring.doctor import doctor


def main(arguments: list[str]) -> NoReturn:
    parser = reporting.parser_for("doctor", "Tries the devices and the tools, and says how to get what is missing.")
    options = reporting.parse(parser, arguments)
    report = doctor()
    reporting.keep(report, options)
    reporting.show(report, options)
