"""Running softmaxes between chained products, as in attention.

Scores are rounded to integers from -4 to 4 and the base is 2, so weights and decays are powers of two. Every sum is
then a multiple of 2**-8 below 2**13, which float32 holds exactly in any order, fused or not.
"""

from .accesses import load, store
from .dots import dot_operand
from .expressions import APPROXIMATE_TOLERANCE
from .loops import counted_loop
from .writer import Value

LIMIT = 4


def rounded_scores(w, queries, columns, counter):
    rows, depth = queries.shape
    keys = dot_operand(w, queries.dtype, (depth, columns), {1: counter})
    scale = w.pick(1 / 16, 1 / 32, 1 / 64)  # Few elements reach the limit, so a row's maximum keeps rising.
    rounded = f"tl.floor(tl.dot({queries}, {keys}) * {w.pick(scale, w.argument('n', scale))})"
    return w.define(f"tl.minimum(tl.maximum({rounded}, -{LIMIT}.0), {LIMIT}.0)", "float32", (rows, columns))


def masked(w, scores, counter):
    rows, columns = scores.shape
    column = f"({counter.name} * {columns} + tl.arange(0, {columns}))[None, :]"
    row = f"tl.arange(0, {rows})[:, None] + {w.pick('', f'pid0 * {rows} + ')}{w.number(w.pick(-5, 0, 3 * columns - 1))}"
    end = f"{column} < {w.number(w.random.randint(0, counter.count * columns))}"
    seen = w.pick(f"{column} <= {row}", f"{row} > {column}", end, f"({column} <= {row}) & ({end})", f"{column} > {row}")
    form = w.pick('tl.where({1}, {0}, -float("inf"))', '{0} + tl.where({1}, 0, -float("inf"))')
    return w.define(form.format(scores, seen), "float32", scores.shape)


def running_softmax(w):
    """Returns the number of warps."""
    dtype = w.pick("float16", "float16", "bfloat16", "bfloat16", "float32")
    rows, warps = w.pick((64, 4), (64, 4), (64, 4), (128, 4), (128, 8), (128, 8), (128, 8), (32, 2), (48, 4))
    depth, columns, width = (w.pick(16, 32, 32, 64, 64, 128 if dtype != "float32" else 32) for _ in range(3))
    queries = load(w, dtype, (rows, depth), small=True)
    peak, total, result = (Value(w.name("v"), "float32", shape) for shape in [(rows,), (rows,), (rows, width)])
    masks = [w.chance(0.5) for _ in range(w.pick(1, 1, 1, 2))]
    # A row whose first tile is all masked would subtract infinities.
    lowest = f"-{LIMIT}" if masks[0] or len(masks) > 1 else '-float("inf")'
    w.line(f"{peak} = tl.full([{rows}], {lowest}, tl.float32)")
    w.line(f"{total} = tl.full([{rows}], {w.pick(0, 1)}, tl.float32)")
    w.line(f"{result} = tl.zeros([{rows}, {width}], tl.float32)")

    for has_mask in masks:
        with counted_loop(w, 7) as counter:
            scores = rounded_scores(w, queries, columns, counter)
            if has_mask:
                scores = masked(w, scores, counter)
            higher = w.define(f"tl.maximum({peak}, tl.max({scores}, 1))", "float32", (rows,))
            weights = w.define(f"tl.exp2({scores} - {higher}[:, None])", "float32", scores.shape)
            decay = w.define(f"tl.exp2({peak} - {higher})", "float32", (rows,))
            summed = f"tl.sum({weights}, 1)"
            forms = [f"= {total} * {decay} + {summed}"] * 3 + [f"= {summed} + {decay} * {total}", f"+= {summed}"]
            sum_line = f"{total} {w.pick(*forms)}"
            sums_first = w.chance(0.5)
            if sums_first:
                w.line(sum_line)
            values = dot_operand(w, dtype, (columns, width), {0: counter})
            factors, rescaled = f"{weights}.to(tl.{dtype}), {values}", f"{result} * {decay}[:, None]"
            forms = [f"tl.dot({factors}, {rescaled})", f"{rescaled} + tl.dot({factors})"] * 3
            w.line(f"{result} = {w.pick(*forms, f'tl.dot({factors}, {result})')}")
            if not sums_first:
                w.line(sum_line)
            w.line(f"{peak} = {higher}")
            if w.chance(0.1):
                store(w, w.pick(peak, total, result))

    for value in [peak, total]:
        store(w, value)
    if w.chance(0.3):
        quotient = w.define(f"{result} / ({total} + 1)[:, None]", "float32", result.shape)
        store(w, quotient, APPROXIMATE_TOLERANCE["float32"])
    else:
        store(w, w.cast(result, w.pick(dtype, "float32")))
    return warps
