"""Control flow, and whole kernels."""

from contextlib import contextmanager
from dataclasses import dataclass

from .accesses import store
from .expressions import WEIGHTS, DotTypes, dot_operand, dot_side, exactly, some_value
from .writer import ARITHMETIC, INTEGERS, Counter, Loop, Writer

MAX_DEPTH = 3


@dataclass
class Kernel:
    lines: list
    arguments: dict
    grid: tuple
    options: dict


def statements(w, count):
    weights = WEIGHTS | ({loop: 2, branch: 1.5, dot_loop: 2} if w.depth < MAX_DEPTH else {})
    for _ in range(count):
        w.random.choices(list(weights), list(weights.values()))[0](w)


def store_unused(w, first):
    """Keeps the optimiser from deleting what the values from index `first` on have computed."""
    for value in w.values[first:]:
        if not value.used:
            store(w, value)


@contextmanager
def counted_loop(w, most_trips):
    """A loop of any form, with at most `most_trips` trips. Gives the counter of its trips."""
    counter = Counter(w.name("i"), w.random.randint(1, most_trips))
    trips = w.argument("n", counter.count if w.chance(0.88) else 0) if w.chance(0.85) else str(counter.count)
    if w.chance(0.2):
        trips = f"{trips} - {w.pick(*w.programs).name}"
    form = w.pick("plain", "plain", "plain", "staged", "stepped", "stepped", "down", "while")
    index, step = w.name("j"), w.pick(2, 16, 64)
    header, first_line = {
        "plain": (f"for {counter.name} in range({trips}):", None),
        "staged": (f"for {counter.name} in tl.range(0, {trips}, num_stages={w.pick(1, 2, 4)}):", None),
        "stepped": (f"for {index} in range(0, ({trips}) * {step}, {step}):", f"{counter.name} = {index} // {step}"),
        "down": (f"for {index} in range({trips}, 0, -1):", f"{counter.name} = {trips} - {index}"),
        "while": (f"while {counter.name} < {trips}:", None),
    }[form]
    if form == "while":
        w.line(f"{counter.name} = 0")
    w.loops.append(Loop(counter, len(w.lines), w.depth))
    with w.block(header):
        first_value = len(w.values)
        if first_line:
            w.line(first_line)
        yield counter
        store_unused(w, first_value)
        for line in w.loops.pop().last_lines + [f"{counter.name} += 1"] * (form == "while"):
            w.line(line)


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
    finish(carried)


def branch(w):
    assigned = variables(w)
    counter = w.pick(*w.programs, *(loop.counter for loop in w.loops))
    condition = exactly(w, "int1", ()) if w.chance(0.4) else f"{counter.name} % 2 == {w.number(w.pick(0, 1))}"
    for header in [f"if {condition}:", "else:"][: w.pick(1, 2)]:
        with w.block(header):
            first_value = len(w.values)
            statements(w, w.random.randint(0, 2))
            for variable in assigned:
                assign(w, variable)
            store_unused(w, first_value)
    finish(assigned)


def chained_operand(w, types, queries, depth, counter):
    """As in attention: the left operand comes from a product of its own."""
    keys = dot_operand(w, types.operand, (queries.shape[1], depth), {1: counter})
    scores = w.define(types.call(queries, keys), types.result, (queries.shape[0], depth))
    if w.chance(0.5):
        scores = w.define(f"{scores} - tl.max({scores}, 1)[:, None].to({scores}.dtype)", scores.dtype, scores.shape)
    return w.shrunk(scores, types.operand)


def dot_loop(w):
    types = DotTypes(w)
    m, k, n = dot_side(w), types.depth(w), w.pick(dot_side(w), dot_side(w), dot_side(w), 256)
    queries = dot_operand(w, types.operand, (m, types.depth(w))) if w.chance(0.3) else None
    total = w.define(f"tl.zeros({[m, n]}, tl.{types.result})", types.result, (m, n))
    with counted_loop(w, 7) as counter:
        if queries:
            a = chained_operand(w, types, queries, k, counter)
        else:
            a = dot_operand(w, types.operand, (m, k), {1: counter})
        b = dot_operand(w, types.operand, (k, n), {0: counter})
        forms = [f"= {types.call(a, b, total.name)}"] * 3 + [f"+= {types.call(a, b)}"]
        forms.append(f"= {types.call(a, b, '-' + total.name)}")
        w.line(f"{total.name} {w.pick(*forms)}")
        statements(w, w.pick(0, 0, 0, 1, 2))
    finish([total])


def generate(seed):
    w = Writer(seed)
    grid = w.pick((1,), (2,), (3,), (5,), (2, 2), (3, 2), (1, 2, 2))
    for axis, count in enumerate(grid):
        w.programs.append(Counter(f"pid{axis}", count))
        w.line(f"pid{axis} = tl.program_id({axis})")
    if w.chance(0.05):
        with w.block(f"if pid0 == {w.number(1)}:"):
            w.line("return")
    if w.chance(0.25):
        dot_loop(w)
    statements(w, w.random.randint(0 if w.values else 2, 7))
    store_unused(w, 0)
    options = {"num_warps": w.pick(1, 2, 4, 4, 4, 4, 8, 8, 16), "num_stages": w.pick(1, 2, 3, 3, 4, 5)}
    return Kernel(w.lines, w.arguments, grid, options)
