"""The `tilework` command."""

import importlib
import os
import signal
import sys

from tilework import Error, __version__
from tilework.commands import COMMANDS


def _usage() -> str:
    listed = "\n".join(f"  {name:9}{summary}" for name, summary in COMMANDS.items())
    return f"usage: tilework COMMAND [ARGUMENTS...]\n       tilework --version\n\n{listed}\n\nEach command has --help."


def main() -> None:
    match sys.argv[1:]:
        case ["--version"]:
            print(f"tilework {__version__}")
        case ["-h" | "--help"]:
            print(_usage())
        case [name, *arguments] if name in COMMANDS:
            try:
                importlib.import_module(f"tilework.commands.{name}").main(arguments)
            except Error as error:
                sys.exit(f"tilework {name}: {error}")
            except BrokenPipeError:
                os._exit(128 + signal.SIGPIPE)
        case _:
            print(_usage(), file=sys.stderr)
            sys.exit(2)


if __name__ == "__main__":
    main()
