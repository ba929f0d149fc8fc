"""`tilework explain`."""

import re
import sys
from typing import NoReturn

from tilework import CompiledKernel, Error, available_targets
from tilework.commands import reporting
from tilework.compat.replacement import replace_triton
from tilework.measuring.explaining import explain_all
from tilework.measuring.launches import Launch, intercepting

_DESCRIPTION = """\
Runs a program with `import triton` giving Tilework. For each kernel that it launches or warms up, shows by source line
what the compiler did, what it could not do, and what to change. It needs no GPU."""


def main(arguments: list[str]) -> NoReturn:
    parser = reporting.parser_for("explain", _DESCRIPTION, runs_program=True)
    parser.add_argument("--kernel", type=re.compile, default="", metavar="PATTERN", help="only those whose names match")
    parser.add_argument(
        "--target", choices=available_targets(), default="sm_90a", help="for kernels on host arrays; %(default)s"
    )
    parser.add_argument("--stage", help="print the IR after this stage, such as tile, scheduled, threads or ptx")
    options = reporting.parse(parser, arguments)
    seen, kernels = set[CompiledKernel](), dict[CompiledKernel, dict[str, str]]()

    def receive(launch: Launch) -> None:
        compiled = launch.native.compiled
        if compiled not in seen and options.kernel.search(compiled.name):
            seen.add(compiled)
            names = [param.name for param in launch.function.params if param.is_constexpr] + ["num_warps", "num_stages"]
            constants = {name: str(launch.named[name]) for name in names if name in launch.named}
            try:
                kernels[compiled if "ptx" in compiled.asm else launch.on(options.target).compiled] = constants
            except Error as error:
                print(
                    f"tilework explain: {compiled.name} does not compile for {options.target}: {error}", file=sys.stderr
                )
        launch.start()

    replace_triton()
    with intercepting(receive):
        status = reporting.run_program(options)
    report = explain_all(kernels.items())
    reporting.keep(report, options)
    if not options.stage:
        reporting.show(report, options, status)
    for kernel in report["kernels"]:
        if options.stage not in kernel["stages"]:
            parser.error(f"for {kernel['target']} the stages are {', '.join(kernel['stages'])}")
        print(kernel["stages"][options.stage])
    sys.exit(status)
