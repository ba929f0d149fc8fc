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


def _starts_by_itself(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK | os.X_OK)):
        return False
    with open(path, "rb") as file:
        return file.read(4).startswith((b"#!", b"\x7fELF"))


def command_line(first: str, *rest: str) -> list[str]:
    """The command that starts a script, `-m` and a module, or a program, by its path or from $PATH."""
    if not first.endswith(".py") and _starts_by_itself(first):
        return [os.path.abspath(first), *rest]
    is_on_path = not first.endswith(".py") and not os.path.exists(first) and shutil.which(first)
    return [first, *rest] if is_on_path else [sys.executable, first, *rest]


def main(arguments: list[str]) -> NoReturn:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(_USAGE, file=sys.stdout if arguments else sys.stderr)
        sys.exit(0 if arguments else 2)
    command = command_line(*arguments)
    os.execvpe(command[0], command, os.environ | environment())
