"""`tilework run`."""

import os
import shutil
import sys
from typing import NoReturn

from tilework.compat.replacement import environment

_USAGE = """\
usage: tilework run SCRIPT.py [ARGUMENTS...]
       tilework run -m MODULE [ARGUMENTS...]
       tilework run PROGRAM [ARGUMENTS...]

Starts Python, or a program such as pytest or torchrun, with `import triton` and `import cuda.tile` giving Tilework.
That holds for child processes too, whether or not Triton or cuTile is installed."""


def command_line(first: str, *rest: str) -> list[str]:
    """The command that starts a script, `-m` and a module, or a program on the path."""
    is_program = not first.endswith(".py") and not os.path.exists(first) and shutil.which(first)
    return [first, *rest] if is_program else [sys.executable, first, *rest]


def main(arguments: list[str]) -> NoReturn:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(_USAGE, file=sys.stdout if arguments else sys.stderr)
        sys.exit(0 if arguments else 2)
    command = command_line(*arguments)
    os.execvpe(command[0], command, os.environ | environment())
