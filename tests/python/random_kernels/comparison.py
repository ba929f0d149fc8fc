"""Runs a kernel on the interpreter and on another target, and shrinks it if they disagree."""

import re
import runpy
import tempfile
import textwrap
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import tilework
from tilework.tools.tensor_descriptor import TensorDescriptor

from .expressions import HELPERS
from .writer import Buffer

MOST_ATTEMPTS = 300


@dataclass
class Failure:
    kind: str  # an error's code, or "mismatch"
    report: str


def used_arguments(kernel):
    words = set(re.findall(r"\w+", "\n".join(kernel.lines)))
    return {name: value for name, value in kernel.arguments.items() if name in words}


def source_of(kernel):
    body = "\n".join(kernel.lines)
    helpers = HELPERS if "compose" in body or "add_and_max" in body else ""
    header = f"@tilework.jit\ndef kernel({', '.join(used_arguments(kernel))}):"
    return f"import tilework\nimport tilework.language as tl\n\n{helpers}\n{header}\n{body}\n"


def describe(kernel):
    def show(value):
        if not isinstance(value, Buffer):
            return str(value)
        owner = next(name for name, other in kernel.arguments.items() if getattr(other, "storage", 0) is value.storage)
        array = f"{value.storage.dtype}@{owner}[{value.offset}:{value.storage.size}]"
        return f"descriptor({array},{value.descriptor})".replace(" ", "") if value.descriptor else array

    arguments = ", ".join(f"{name}={show(value)}" for name, value in (used_arguments(kernel) | kernel.options).items())
    launch = textwrap.fill(f"kernel[{kernel.grid}]({arguments})", 120, initial_indent="# ", subsequent_indent="#     ")
    return f"{source_of(kernel)}\n{launch}"


def run(function, kernel, target, assemble=False):
    """Launches on fresh copies of the buffers, and returns those. "cuda" is the real GPU."""
    copies, storages, arguments = {}, {}, []
    for name, value in used_arguments(kernel).items():
        if isinstance(value, Buffer):
            storages[name] = copies.setdefault(id(value.storage), value.storage.copy())
            array = storages[name][value.offset :]
            arguments.append(TensorDescriptor(array, *value.descriptor) if value.descriptor else array)
        else:
            arguments.append(value)
    if target == "cuda":
        from on_device import launch_on_device

        launch_on_device(function, kernel.grid)(*arguments, **kernel.options)
    else:
        with tilework.use_target(target):
            compiled = function.run(*arguments, grid=kernel.grid, **kernel.options)
        if assemble:
            assert compiled.asm["cubin"]
    return storages


def difference(name, buffer, found, expected):
    if found.tobytes() == expected.tobytes():
        return None
    if found.dtype.kind in "biu":
        wrong = found != expected
    else:
        with np.errstate(invalid="ignore"):
            found, expected = found.astype(np.float64), expected.astype(np.float64)
        wrong = ~np.isclose(found, expected, rtol=buffer.tolerance, atol=buffer.tolerance, equal_nan=True)
    at = np.flatnonzero(wrong)[:6]
    if at.size == 0:
        return None
    return (
        f"{wrong.sum()} elements of {name} differ; at {(at - buffer.offset).tolist()} it holds {found[at].tolist()}, "
        f"and the interpreter's {expected[at].tolist()}"
    )


def check(kernel, target, run_on_target=run):
    """The failure, if there is one."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.py")
        path.write_text(source_of(kernel))
        try:
            function = runpy.run_path(str(path))["kernel"]
            expected = run(function, kernel, "interpreter")
        except (tilework.Error, SyntaxError) as error:
            return Failure("invalid-kernel", str(error))
        try:
            found = run_on_target(function, kernel, target)
        except tilework.Error as error:
            return Failure(error.code, str(error))
    for name in expected:
        if report := difference(name, kernel.arguments[name], found[name], expected[name]):
            return Failure("mismatch", report)
    return None


def simplifications(lines, index):
    """Shorter bodies: without a statement, or with its branch taken unconditionally."""
    line = lines[index]
    indent = len(line) - len(line.lstrip())
    end = index + 1
    while end < len(lines) and lines[end].startswith(" " * (indent + 1)):
        end += 1
    if re.fullmatch(r"\s*i\d+ \+= 1", line):
        return
    defined = re.match(r"\s*(\w+) = ", line)
    uses = defined and re.compile(rf"\b{defined[1]}\b")
    if not uses or sum(bool(uses.search(other)) for other in lines) == 1 or lines_defining(lines, defined[1]) > 1:
        yield lines[:index] + lines[end:]
    if line.lstrip().startswith("if "):
        yield lines[:index] + [inner[4:] for inner in lines[index + 1 : end]] + lines[end:]


def lines_defining(lines, name):
    return sum(line.lstrip().startswith(f"{name} = ") for line in lines)


def shrink(kernel, failure, target, run_on_target=run):
    """Deletes statements, last first, for as long as the failure stays of the same kind."""
    attempts = 0
    for index in reversed(range(len(kernel.lines))):
        for lines in simplifications(kernel.lines, index):
            attempts += 1
            smaller = replace(kernel, lines=lines)
            outcome = check(smaller, target, run_on_target) if attempts <= MOST_ATTEMPTS else None
            if outcome and outcome.kind == failure.kind:
                kernel, failure = smaller, outcome
                break
    return kernel, failure
