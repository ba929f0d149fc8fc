"""Makes a failing kernel as small as it can be while it fails in the same way."""

import re
from dataclasses import replace

from .comparison import check

MOST_ATTEMPTS = 400


def simpler_bodies(kernel, index):
    """Without a statement, with its branch taken unconditionally, or with a constant for its value."""
    lines, line = kernel.lines, kernel.lines[index]
    indent = line[: len(line) - len(line.lstrip())]
    end = index + 1
    while end < len(lines) and lines[end].startswith(f"{indent} "):
        end += 1
    if re.fullmatch(r"\s*(i\d+ \+= 1|pass)", line):
        return
    name = (match := re.match(r"\s*(\w+) = ", line)) and match[1]
    mentions = [other.strip() for other in lines if name and re.search(rf"\b{name}\b", other)]
    if len(mentions) <= 1 or sum(other.startswith(f"{name} = ") for other in mentions) > 1:
        is_alone = lines[index - 1].endswith(":") and not (end < len(lines) and lines[end].startswith(indent))
        yield lines[:index] + [f"{indent}pass"] * is_alone + lines[end:]
    if line.lstrip().startswith("if "):
        yield lines[:index] + [inner[4:] for inner in lines[index + 1 : end]] + lines[end:]
    if name in kernel.types and "tl.full" not in line:
        dtype, shape = kernel.types[name]
        yield [*lines[:index], f"{indent}{name} = tl.full({shape}, 1, tl.{dtype})", *lines[end:]]


def shrink(kernel, failure, check_on_target, check_on_checker=lambda kernel: check(kernel, "checker")):
    """Returns the kernel and its failure. The checker rules out those that have gained a race or a stray access."""
    attempts = 0

    def adopt(candidates):
        nonlocal kernel, failure, attempts
        for candidate in candidates:
            attempts += 1
            if attempts > MOST_ATTEMPTS or (check_on_checker and check_on_checker(candidate)):
                continue
            if (outcome := check_on_target(candidate)) and outcome.kind == failure.kind:
                kernel, failure = candidate, outcome
                return

    before = None
    while kernel.lines != before:
        before = kernel.lines
        for index in reversed(range(len(kernel.lines))):
            adopt(replace(kernel, lines=lines) for lines in simpler_bodies(kernel, index))
    for field in ("settings", "options"):
        for name in getattr(kernel, field):
            rest = {other: value for other, value in getattr(kernel, field).items() if other != name}
            adopt([replace(kernel, **{field: rest})])
    return kernel, failure
