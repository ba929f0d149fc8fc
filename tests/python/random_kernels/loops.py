"""The forms that a loop can take."""

from contextlib import contextmanager

import numpy as np

from .accesses import store
from .writer import Buffer, Counter, Loop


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
    if w.chance(0.15):
        lengths = w.argument("p", Buffer(w.data.integers(0, counter.count + 1, w.programs[0].count, np.int32)))
        trips = w.define(f"tl.load({lengths} + pid0)", "int32", ())
    elif w.chance(0.2):
        trips = f"{trips} - {w.pick(*w.programs).name}"
    form = w.pick("plain", "plain", "plain", "staged", "stepped", "stepped", "down", "while", "offset")
    if w.chance(0.2):
        form = w.pick("down by an argument", "wide", "negative", "unrolled" if counter.count <= 2 else "flattened")
    index, step = w.name("j"), w.pick(2, 16, 64)
    header, first_line = {
        "plain": (f"for {counter.name} in range({trips}):", None),
        "staged": (f"for {counter.name} in tl.range(0, {trips}, num_stages={w.pick(1, 2, 4)}):", None),
        "stepped": (f"for {index} in range(0, ({trips}) * {step}, {step}):", f"{counter.name} = {index} // {step}"),
        "offset": (f"for {index} in range(pid0, pid0 + {trips}):", f"{counter.name} = {index} - pid0"),
        "down": (f"for {index} in range({trips}, 0, -1):", f"{counter.name} = {trips} - {index}"),
        "down by an argument": (
            f"for {index} in range(({trips}) * {step}, 0, {w.argument('n', -step)}):",
            f"{counter.name} = {trips} - {index} // {step}",
        ),
        "wide": (
            f"for {index} in range(2**32, 2**32 + tl.cast({trips}, tl.int64)):",
            f"{counter.name} = ({index} - 2**32).to(tl.int32)",
        ),
        "negative": (f"for {index} in range(-5, {trips} - 5):", f"{counter.name} = {index} + 5"),
        "unrolled": (f"for {counter.name} in tl.static_range({counter.count}):", None),
        "flattened": (f"for {counter.name} in tl.range({trips}, flatten=True, loop_unroll_factor=2):", None),
        "while": (f"while {counter.name} < {trips}:", None),
    }[form]
    if form == "while":
        w.line(f"{counter.name} = 0")
    w.loops.append(Loop(counter, len(w.lines), w.depth, may_continue=form != "while"))
    with w.block(header):
        first_value = len(w.values)
        if first_line:
            w.line(first_line)
        yield counter
        store_unused(w, first_value)
        for line in w.loops.pop().last_lines + [f"{counter.name} += 1"] * (form == "while"):
            w.line(line)
