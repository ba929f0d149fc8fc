"""Runs a kernel on the interpreter and on other targets, and compares what they leave in memory."""

import linecache
import os
import re
import textwrap
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tilework
from tilework.tools.tensor_descriptor import TensorDescriptor

from .expressions import HELPERS
from .writer import Buffer

DISCARDED = ("invalid-kernel", "too-large")
"""The generator's own mistake, and a kernel that the target rightly says it cannot hold."""

HAS_AVX2 = " avx2" in Path("/proc/cpuinfo").read_text()


@dataclass
class Failure:
    kind: str  # an error's or a finding's code, "mismatch", "crash", or one of DISCARDED
    report: str


def used_arguments(kernel):
    words = set(re.findall(r"\w+", "\n".join(kernel.lines)))
    return {name: value for name, value in kernel.arguments.items() if name in words}


def source_of(kernel):
    body = "\n".join(kernel.lines)
    helpers = "".join(f"\n@tilework.jit\ndef {name}{rest}\n\n" for name, rest in HELPERS.items() if name in body)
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
    settings = "".join(f"\n# {name}={value}" for name, value in kernel.settings.items())
    return f"{source_of(kernel)}\n{launch}{settings}"


def function_of(kernel):
    path, source, names = "<random kernel>", source_of(kernel), {}
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    exec(compile(source, path, "exec"), names)
    return names["kernel"]


@contextmanager
def applied(settings):
    """Those that are set already stay as they are."""
    added = {
        name: value for name, value in settings.items() if name not in os.environ and (value != "avx2" or HAS_AVX2)
    }
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def launch(function, kernel, target):
    """Launches on fresh copies of the buffers, and returns those and what was compiled. "cuda" is the real GPU.

    A kernel may use masked-off zeros and negative offsets, but has nothing else for the "checker" to find.
    """
    copies, storages, arguments, compiled = {}, {}, [], None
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
    elif target == "checker":
        with tilework.check(ignore=["masked-value", "outside-view"]):
            function.run(*arguments, grid=kernel.grid, **kernel.options)
    else:
        with tilework.use_target(target):
            compiled = function.run(*arguments, grid=kernel.grid, **kernel.options)
    return storages, compiled


def run(function, kernel, target, assemble=False):
    storages, compiled = launch(function, kernel, target)
    if assemble and compiled and target != "cpu":
        assert compiled.asm["hsaco" if target.startswith("gfx") else "cubin"]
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


def compare(kernel, targets, run_on_target=run):
    """Gives each target's failure, or None, as soon as it is known."""
    try:
        function = function_of(kernel)
        expected = run(function, kernel, "interpreter")
    except (tilework.Error, SyntaxError) as error:
        kind = "internal" if isinstance(error, tilework.InternalError) else "invalid-kernel"
        yield from [Failure(kind, str(error))] * len(targets)
        return
    for target in targets:
        try:
            with applied(kernel.settings):
                found = run_on_target(function, kernel, target)
        except tilework.Error as error:
            yield Failure("too-large" if isinstance(error, tilework.OutOfResources) else error.code, str(error))
            continue
        reports = (difference(name, kernel.arguments[name], found[name], expected[name]) for name in expected)
        yield next((Failure("mismatch", report) for report in reports if report), None)


def check(kernel, target, run_on_target=run):
    """The failure, if there is one."""
    [failure] = compare(kernel, [target], run_on_target)
    return failure
