"""Statements that pick, reorder or count the elements of a tile, or rows of a descriptor."""

import numpy as np

from .accesses import GUARD
from .expressions import exactly, some_value
from .writer import ARITHMETIC, Buffer, bytes_of


def with_side(shape, axis, side):
    return (*shape[:axis], side, *shape[axis + 1 :])


def subscript(w):
    a = some_value(w, least_rank=1)

    def index(side):
        start, stop = sorted(w.random.sample(range(side + 1), 2))
        if w.chance(0.3):
            return start - side * w.pick(0, 1)
        return w.pick(slice(None), slice(None, None, -1), slice(start - side, stop), slice(start, None, w.pick(2, -2)))

    def spelt(item):
        parts = (item.start, item.stop, item.step) if isinstance(item, slice) else (item,)
        return ":".join("" if part is None else str(part) for part in parts)

    items = tuple(map(index, a.shape))
    w.define(f"{a}[{', '.join(map(spelt, items))}]", a.dtype, np.empty(a.shape, bool)[items].shape, small=a.small)


def gather(w):
    a = some_value(w, least_rank=1)
    axis = w.random.randrange(len(a.shape))
    shape = w.pick(a.shape, with_side(a.shape, axis, w.pick(*w.sides)))
    if w.fits(shape):
        # Positions outside the tile, also negative ones, are defined to give its last element.
        positions = f"{exactly(w, w.pick('int32', 'int32', 'int64'), shape)} % {a.shape[axis] + 2}"
        w.define(f"tl.gather({a}, {positions}, {w.axis(axis, shape)})", a.dtype, shape, small=a.small)


def concatenate(w):
    a = some_value(w, least_rank=1, types=ARITHMETIC)
    axis = w.random.randrange(len(a.shape))
    side = w.pick(*w.sides) if w.has_odd_sizes else a.shape[axis]
    if w.chance(0.3) and w.fits(shape := with_side(a.shape, len(a.shape) - 1, 2 * a.shape[-1])):
        w.define(f"tl.interleave({a}, {exactly(w, a.dtype, a.shape)})", a.dtype, shape)
    elif w.fits(shape := with_side(a.shape, axis, a.shape[axis] + side)):
        w.define(f"tl.cat({a}, {exactly(w, a.dtype, with_side(a.shape, axis, side))}, dim={axis})", a.dtype, shape)


def sort(w):
    a = some_value(w, least_rank=1, types=ARITHMETIC)
    axis = min(range(len(a.shape)), key=lambda axis: (a.shape[axis] == 1, a.shape[axis]))
    if a.shape[axis] > 32:
        return
    count = w.pick(a.shape[axis], w.random.randint(1, a.shape[axis]))
    call = f"tl.sort({a}, {axis}" if count == a.shape[axis] else f"tl.topk({a}, {count}, {axis}"
    w.define(f"{call}, descending={w.chance(0.5)})", a.dtype, with_side(a.shape, axis, count), small=a.small)


def histogram(w):
    a, bins = some_value(w, least_rank=1, types=["int32"]), w.pick(1, 4, 5, 32)
    mask = exactly(w, "int1", a.shape) if w.chance(0.3) else None
    w.define(f"tl.histogram({a} % {bins + 1}, {bins}, {mask})", "int32", (bins,))


def descriptor_rows(w):
    dtype = w.pick("float16", "int32", "int8")
    count, height, width = w.pick(8, 16), w.pick(5, 40), w.pick(32, 128) // bytes_of(dtype)

    def descriptor(rows):
        layout = [rows, 2 * width - 3], [2 * width, 1], [1, width]
        return w.argument("d", Buffer(w.array(dtype, 2 * GUARD + rows * 2 * width, False), GUARD, descriptor=layout))

    rows = f"{exactly(w, 'int32', (count,))} % {height + 3}"
    value = w.define(f"{descriptor(height)}.gather({rows}, {w.number(w.pick(0, width))})", dtype, (count, width))
    if w.chance(0.5):
        first, total = "0", count
        for program in w.programs:
            first, total = f"{first} + {program.name} * {total}", total * program.count
        w.line(f"{descriptor(total - 1)}.scatter({value}, {first} + (tl.arange(0, {count}) ^ 5), {width})")


WEIGHTS = {subscript: 1.5, gather: 1.5, concatenate: 0.8, sort: 0.5, histogram: 0.3, descriptor_rows: 0.3}
