"""The `tilework` command."""

import os
import shutil
import sys

from tilework import __version__
from tilework.compat.replacement import environment

_USAGE = """\
usage: tilework run SCRIPT.py [ARGUMENTS...]
       tilework run -m MODULE [ARGUMENTS...]
       tilework run PROGRAM [ARGUMENTS...]
       tilework --version

`run` starts Python, or a program such as pytest or torchrun, with `import triton` giving Tilework. That holds for
child processes too, whether or not Triton is installed."""


def main() -> None:
    match sys.argv[1:]:
        case ["--version"]:
            print(f"tilework {__version__}")
        case ["-h" | "--help"] | ["run", "-h" | "--help"]:
            print(_USAGE)
        case ["run", first, *rest]:
            is_program = not first.endswith(".py") and not os.path.exists(first) and shutil.which(first)
            command = [first, *rest] if is_program else [sys.executable, first, *rest]
            os.execvpe(command[0], command, os.environ | environment())
        case _:
            print(_USAGE, file=sys.stderr)
            sys.exit(2)


if __name__ == "__main__":
    main()
