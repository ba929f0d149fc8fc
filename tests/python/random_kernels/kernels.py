"""Control flow, and whole kernels."""

import math
from contextlib import contextmanager
from dataclasses import dataclass, field

from . import index_arithmetic, indexing
from .dots import batched_dot, dot, dot_loop, scaled_dot
from .expressions import WEIGHTS, exactly, some_value
from .loops import counted_loop, store_unused
from .rows import row_kernel
from .softmaxes import running_softmax
from .writer import ARITHMETIC, INTEGERS, Counter, Writer

MAX_DEPTH = 3
FAMILIES = {3: "softmax", 7: "row", 11: "reread", 15: "nest"}


@dataclass
class Kernel:
    lines: list
    arguments: dict
    grid: tuple
    options: dict
    settings: dict = field(default_factory=dict)  # environment variables
    types: dict = field(default_factory=dict)  # of some of its names


def statements(w, count):
    weights = WEIGHTS | indexing.WEIGHTS | index_arithmetic.WEIGHTS
    weights |= {dot: 2, batched_dot: 0.2, scaled_dot: 0.15, jump: 2 * bool(w.loops)}
    if w.depth < MAX_DEPTH:
        weights |= {loop: 3, branch: 2, product_loop: 2}
    for _ in range(count):
        w.random.choices(list(weights), list(weights.values()))[0](w)


def product_loop(w):
    dot_loop(w, statements)


def nested_products(w, count):
    """Products before, after and around loops of products, whose waits and buffers must not be confused."""
    for _ in range(count):
        part = w.pick(
            dot, dot, dot, product_loop, product_loop, *[running_softmax] * (w.most_elements > 256), None, None
        )
        if part or w.depth >= MAX_DEPTH:
            (part or dot)(w)
            continue
        with counted_loop(w, 3) if w.chance(0.8) else w.block(f"if {condition(w)}:"):
            first_value = len(w.values)
            nested_products(w, w.pick(1, 2, 2, 3))
            store_unused(w, first_value)


def variables(w):
    """New names for values that a loop or a branch will assign."""
    values = [some_value(w, types=ARITHMETIC) for _ in range(w.pick(0, 1, 1, 2, 3))]
    return [w.define(str(value), value.dtype, value.shape) for value in values]


def assign(w, variable):
    value = exactly(w, variable.dtype, variable.shape)
    forms = ["{1}", "tl.maximum({0}, {1}).to({0}.dtype)"] + ["{0} + {1}"] * (0 if value.is_dot else 3)
    forms += ["{0} * 3 + {1}"] * (variable.dtype in INTEGERS)
    w.line(f"{variable.name} = {w.pick(*forms).format(variable.name, value)}")


def finish(variables):
    for variable in variables:
        variable.used = False


def loop(w):
    carried = variables(w)
    with counted_loop(w, 4):
        statements(w, w.random.randint(1, 3))
        for variable in carried:
            assign(w, variable)
        if len(carried) > 1 and (carried[0].dtype, carried[0].shape) == (carried[1].dtype, carried[1].shape):
            w.line("{0}, {1} = {1}, {0}".format(*carried))
    finish(carried)


def condition(w):
    counter = w.pick(*w.programs, *(loop.counter for loop in w.loops))
    return exactly(w, "int1", ()) if w.chance(0.4) else f"{counter.name} % 2 == {w.argument('n', w.pick(0, 1))}"


def jump(w):
    with w.block(f"if {condition(w)}:"):
        w.line(w.pick("break", "break", "return", *["continue"] * 2 * w.loops[-1].may_continue))


def branch(w):
    assigned = variables(w)
    for header in [f"if {condition(w)}:", "else:"][: w.pick(1, 2)]:
        with w.block(header):
            first_value = len(w.values)
            statements(w, w.random.randint(0, 2))
            for variable in assigned:
                assign(w, variable)
            store_unused(w, first_value)
    finish(assigned)


@contextmanager
def programs(w):
    """Names the ids of the tile that a program works on, and gives the grid."""
    counts = w.pick((1,), (2,), (3,), (5,), (8,), (2, 2), (3, 2), (3, 3), (1, 2, 2))
    w.programs = [Counter(f"pid{axis}", count) for axis, count in enumerate(counts)]
    form = w.pick("axes", "axes", "axes", "axes", "flat", "persistent")

    def split(tile):
        for axis, count in enumerate(counts):
            w.line(f"pid{axis} = {tile} // {w.number(math.prod(counts[:axis]))} % {w.number(count)}")

    if form == "persistent":
        tiles = w.number(math.prod(counts))
        with w.block(f"for tile in tl.range(tl.program_id(0), {tiles}, tl.num_programs(0), flatten={w.chance(0.3)}):"):
            split("tile")
            yield (w.pick(1, 2, 3),)
    elif form == "flat":
        split("tl.program_id(0)")
        yield (math.prod(counts),)
    else:
        for axis in range(len(counts)):
            w.line(f"pid{axis} = tl.program_id({axis})")
        yield counts


def maybe_return(w):
    if w.depth == 1 and w.chance(0.05):
        with w.block(f"if pid0 == {w.number(1)}:"):
            w.line("return")


def generate(seed, short=False, family=None):
    """A `short` kernel has one statement besides its loads and stores, and so compiles several times as fast.

    One in 16 belongs to each of the FAMILIES, unless `family` names that of all.
    """
    w = Writer(seed)
    family = family or (None if short else FAMILIES.get(seed % 16))
    forced = w.pick("", "all", "all") if family in ("softmax", "reread") else w.pick("", "", "all")
    settings = {"TILEWORK_FORCE": forced, "TILEWORK_CPU_ISA": w.pick("", "", "", "avx2", "sse4.2")}
    settings["TILEWORK_DISABLE"] = "producer" if seed % 5 == 3 else ""
    settings = {name: value for name, value in settings.items() if value}
    if family in ("row", "reread"):
        grid, warps = row_kernel(w, rereads=family == "reread")
        return Kernel(w.lines, w.arguments, grid, {"num_warps": warps}, settings)
    if family == "softmax":
        with programs(w) as grid:
            warps = running_softmax(w)
        options = {"num_warps": warps, "num_stages": w.pick(2, 3, 4)}
        return Kernel(w.lines, w.arguments, grid, options, settings, w.types)
    with programs(w) as grid:
        maybe_return(w)
        if w.chance(0.25) and not short:
            product_loop(w)
        if family == "nest":
            nested_products(w, w.pick(1, 2, 2, 3))
        else:
            statements(w, 1 if short else w.random.randint(0, 3) if w.values else w.random.randint(1, 6))
        maybe_return(w)
        store_unused(w, 0)
    options = {
        "num_warps": w.pick(1, 1, 2, 2, 4, 4, 4, 4, 4, 8, 8, w.pick(8, 16, 32)),
        "num_stages": w.pick(1, 2, 3, 3, 4, 5),
    }
    return Kernel(w.lines, w.arguments, grid, options, settings, w.types)
