"""Statements without control flow. Each writes a few lines, and leaves its results among the live values."""

import math

import numpy as np

from .accesses import Pointers, Slab, load, spread, store
from .writer import ANY_TYPE, ARITHMETIC, FLOATS, INTEGERS, SMALL, Buffer, Counter, Value, bytes_of

HELPERS = {
    "compose": """(scale, shift, next_scale, next_shift):
    return scale * next_scale, shift * next_scale + next_shift""",
    "add_and_max": """(total, peak, other_total, other_peak):
    return total + other_total, tl.maximum(peak, other_peak)""",
    "hailstone": """(x, y):
    if x & 1 == 0:
        return x >> 1
    return x * 3 + y""",
    "first_above": """(tile, limit, trips):
    for trip in range(trips):
        if tl.max(tile) > limit:
            return tile + trip
        tile = tile * 2 + 1
    return -tile""",
}

# Several times the 2 units in the last place, and the absolute error near zero, of a GPU's approximate instructions.
APPROXIMATE_TOLERANCE = {"float32": 2**-19, "float64": 2**-48}


def recent(w, candidates):
    unused = [value for value in candidates if not value.used]
    return w.pick(*(unused if unused and w.chance(0.7) else candidates[-6:]))


def some_value(w, least_rank=0, types=None):
    candidates = [value for value in w.values if len(value.shape) >= least_rank]
    if candidates and w.chance(0.9):
        value = recent(w, candidates)
    else:
        while len(shape := w.shape()) < least_rank:
            pass
        value = load(w, w.pick(*(types or ANY_TYPE)), shape)
    return value if types is None or value.dtype in types else w.cast(value, w.pick(*types))


def exactly(w, dtype, shape):
    candidates = [value for value in w.values if value.shape == shape]
    if candidates and w.chance(0.75):
        return w.cast(recent(w, candidates), dtype)
    return load(w, dtype, shape)


def partner(w, dtype, shape):
    """A value that broadcasts to `shape`."""
    if not shape or w.chance(0.6):
        return exactly(w, dtype, shape)
    if len(shape) == 1 or w.chance(0.2):
        return exactly(w, dtype, ())
    axis = w.random.randrange(len(shape))
    row = exactly(w, dtype, (shape[axis],))
    kept = tuple(side if index == axis else 1 for index, side in enumerate(shape))
    return w.define(spread(str(row), axis, len(shape)), dtype, kept, small=row.small)


def new_load(w):
    load(w, w.pick(*ANY_TYPE), w.shape())


def new_store(w):
    store(w, some_value(w))


def indices(w):
    side = w.pick(*w.sides)
    counter = w.pick(*w.programs, *(loop.counter for loop in w.loops))
    w.define(f"tl.arange(0, {side}) * {w.pick(1, 1, 2, -3)} + {counter.name} * {w.number(side)}", "int32", (side,))


def convert(w):
    value = some_value(w)
    if value.dtype in INTEGERS and bytes_of(value.dtype) > 1 and w.chance(0.15):
        dtype = w.pick(*(name for name in FLOATS + INTEGERS if bytes_of(name) == bytes_of(value.dtype)))
        w.define(f"{value}.to(tl.{dtype}, bitcast=True)", dtype, value.shape)
    elif value.dtype == "float32" and w.chance(0.1):
        dtype = w.pick("float16", "bfloat16")
        w.define(f'{value}.to(tl.{dtype}, fp_downcast_rounding="rtz")', dtype, value.shape)
    else:
        w.cast(value, w.pick(*ANY_TYPE))


def integer_arithmetic(w):
    a = some_value(w, types=INTEGERS)
    b = w.pick(1, 2, 3, 7, 16, 100) if w.chance(0.3) else partner(w, a.dtype, a.shape)
    count = f"({{1}} & {8 * bytes_of(a.dtype) - 1})"
    forms = [f"{{0}} {operator} {{1}}" for operator in "++--**&|^"] + [f"{{0}} << {count}", f"{{0}} >> {count}"]
    forms += ["{0} // (({1} & 63) + 1)", "{0} % (({1} & 63) + 1)", "tl.minimum({0}, {1})", "tl.maximum({0}, {1})"]
    forms += ["~{0} + {1}", "tl.abs({0}) ^ {1}"]
    if a.dtype[0] != "u":
        forms += ["{0} // (-2 - ({1} & 63))", "{0} % (-2 - ({1} & 63))"] * isinstance(b, Value)
        forms += ["tl.cdiv({0} >> 2, ({1} & 15) + 1)"]
    w.define(f"({w.pick(*forms).format(a, b)}).to(tl.{a.dtype})", a.dtype, a.shape)


def float_arithmetic(w):
    a = some_value(w, types=FLOATS)
    b = partner(w, a.dtype, a.shape)
    if a.is_dot or b.is_dot or w.chance(0.3):
        a, b = (value if value.is_dot else w.shrunk(value, a.dtype) for value in (a, b))
        forms = ["{0} + {1}", "{0} * {1}", "{0} * {1} - {1}", "{0} * 0.25 + {1}"]
        forms = forms[:1] if a.is_dot and b.is_dot else forms
    else:
        forms = ["{0} + {1}", "{0} - {1}", "-{0} + {1}", "tl.abs({0}) - {1}", "{0} + 0.3 + {1}"]
        forms += ["tl.minimum({0}, {1})", "tl.maximum({0}, {1})"]
        forms += ["tl.maximum({0}, {1}, propagate_nan=tl.PropagateNan.ALL)"]
        if bytes_of(a.dtype) >= 4:
            forms += ["tl.floor({0}) + tl.ceil({1})"]
    w.define(f"({w.pick(*forms).format(a, b)}).to(tl.{a.dtype})", a.dtype, a.shape)


def compare(w):
    a = some_value(w, types=ARITHMETIC)
    expression = f"{a} {w.pick('<', '<=', '>', '>=', '==', '!=')} {partner(w, a.dtype, a.shape)}"
    if w.chance(0.3):
        expression = f"({expression}) {w.pick('&', '|', '^')} {partner(w, 'int1', a.shape)}"
    w.define(expression, "int1", a.shape)


def select(w):
    a = some_value(w, types=ARITHMETIC)
    b = partner(w, a.dtype, a.shape)
    if b.shape == a.shape and w.chance(0.2):
        choice = f"{a} if {exactly(w, 'int1', ())} else {b}"
    else:
        choice = f"tl.where({partner(w, 'int1', a.shape)}, {a}, {b})"
    w.define(choice, a.dtype, a.shape, small=a.small and b.small)


def approximate(w):
    dtype = w.pick("float32", "float32", "float32", "float64")
    value = w.cast(some_value(w), dtype)
    x = w.define(f"tl.where(tl.abs({value}) < 3, {value}, 0.7)", dtype, value.shape)
    forms = ["tl.exp({0})", "tl.exp2({0})", "tl.sin({0})", "tl.cos({0})", "tl.erf({0})", "tl.sigmoid({0})", "{0} * {0}"]
    forms += [f"tl.{name}({{0}} + 3.5)" for name in ("log", "log2", "sqrt", "rsqrt")] + ["{0} / ({0} + 4)"]
    store(w, w.define(w.pick(*forms).format(x), dtype, x.shape), APPROXIMATE_TOLERANCE[dtype])
    w.values.pop()


def outer(w):
    a = some_value(w, least_rank=1, types=INTEGERS)
    side = w.pick(*w.sides)
    if len(a.shape) == 3 or not w.fits((*a.shape, side)):
        return
    axis = w.random.randrange(len(a.shape) + 1)
    shape = (*a.shape[:axis], side, *a.shape[axis:])
    if w.chance(0.3):
        w.define(f"tl.broadcast_to(tl.expand_dims({a}, {axis}), {shape})", a.dtype, shape, small=a.small)
    else:
        row = spread(str(exactly(w, a.dtype, (side,))), axis, len(shape))
        w.define(f"tl.expand_dims({a}, {axis}) + {row}", a.dtype, shape)


def transpose(w):
    a = some_value(w, least_rank=2)
    order = (1, 0) if len(a.shape) == 2 else tuple(w.random.sample(range(3), 3))
    w.define(f"tl.permute({a}, {order})", a.dtype, [a.shape[axis] for axis in order], small=a.small)


def reshape(w):
    a = some_value(w, least_rank=1)
    shape = [1] * w.pick(1, 2, 2, 3)
    while (rest := math.prod(a.shape) // math.prod(shape)) > 1:
        shape[w.random.randrange(len(shape))] *= next(factor for factor in range(2, rest + 1) if rest % factor == 0)
    if w.fits(shape):
        w.define(f"tl.reshape({a}, {shape})", a.dtype, shape, small=a.small)


def join_or_split(w):
    a = some_value(w, least_rank=1)
    if a.shape[-1] % 2 == 0 and len(a.shape) < 3 and w.chance(0.5):
        half = (*a.shape[:-1], a.shape[-1] // 2)
        w.define(f"tl.split(tl.reshape({a}, {(*half, 2)}))[{w.pick(0, 1)}]", a.dtype, half, small=a.small)
    elif len(a.shape) < 3 and w.fits((*a.shape, 2)):
        w.define(f"tl.join({a}, {exactly(w, a.dtype, a.shape)})", a.dtype, (*a.shape, 2))


def summable(w, value, count):
    """`value`, in a form of which any `count` elements add up exactly."""
    if value.dtype in INTEGERS:
        return value
    exact_up_to = {"bfloat16": 2**8, "float16": 2**11}.get(value.dtype, 2**24)
    return w.shrunk(value, value.dtype if SMALL * count <= exact_up_to else "float32")


def reduce(w):
    a = some_value(w, least_rank=1, types=ARITHMETIC)
    axis = w.random.randrange(len(a.shape))
    shape = a.shape[:axis] + a.shape[axis + 1 :]
    length, axis = a.shape[axis], w.axis(axis, a.shape)
    kind = w.pick("sum", "sum", "sum", "max", "max", "min", "argmax", "argmin", "pair", "all")
    if kind == "all":
        a = summable(w, a, math.prod(a.shape))
        w.define(f"tl.{w.pick('sum', 'max')}({a}).to(tl.{a.dtype})", a.dtype, ())
    elif kind == "pair":
        pair = f"({w.cast(a, 'int32')}, {exactly(w, 'float32', a.shape)})"
        total, peak = w.name("v"), w.name("v")
        w.line(f"{total}, {peak} = tl.reduce({pair}, {axis}, add_and_max)")
        w.values += [Value(total, "int32", shape), Value(peak, "float32", shape)]
    elif kind.startswith("arg"):
        w.define(f"tl.{kind}({a if a.dtype in INTEGERS else w.shrunk(a, a.dtype)}, {axis})", "int32", shape)
    else:
        a = summable(w, a, length) if kind == "sum" else a
        if len(a.shape) > 1 and w.chance(0.4):
            w.define(f"({a} - tl.{kind}({a}, {axis}, keep_dims=True)).to(tl.{a.dtype})", a.dtype, a.shape)
        else:
            w.define(f"tl.{kind}({a}, {axis}).to(tl.{a.dtype})", a.dtype, shape)


def scan(w):
    a = some_value(w, least_rank=1, types=ARITHMETIC)
    axis, reverse = w.axis(w.random.randrange(len(a.shape)), a.shape), w.chance(0.25)
    if w.chance(0.3):
        pair = f"({w.cast(a, 'int32')} | 1, {exactly(w, 'int32', a.shape)})"
        w.define(f"tl.associative_scan({pair}, {axis}, compose, reverse={reverse})[1]", "int32", a.shape)
    else:
        a = summable(w, a, a.shape[axis])
        w.define(f"tl.cumsum({a}, {axis}, reverse={reverse}).to(tl.{a.dtype})", a.dtype, a.shape)


def update_in_place(w):
    value = some_value(w, types=[*INTEGERS, "float32"])
    pointers = Pointers(w, value.dtype, value.shape, writes=True, small=True)
    old = w.define(f"tl.load({pointers.address}{pointers.mask()})", value.dtype, value.shape)
    w.line(f"tl.store({pointers.address}, {old} + {summable(w, value, 1)}{pointers.mask()})")


def pass_through_memory(w):
    """A program sees its own stores, in whatever order it reads them back, and its earlier loads do not."""
    value = some_value(w, least_rank=1)
    slab = Slab(w, value.dtype, value.shape)
    coprime = next(factor for factor in (5, 7, 11, 13, 17) if slab.size % factor)
    shuffled = f"(({slab.offsets}) * {coprime} + 3) % {slab.size}"
    elsewhere = w.pick(f"{slab.size - 1} - ({slab.offsets})", shuffled, None)
    if w.chance(0.5):
        w.define(f"tl.load({slab.at(elsewhere)})", value.dtype, value.shape)
    w.line(f"tl.store({slab.at()}, {value})")
    if w.chance(0.15):
        w.line(f"tl.store({slab.at(elsewhere)}, {exactly(w, value.dtype, value.shape)})")
    if w.chance(0.8):
        w.define(f"tl.load({slab.at(elsewhere)})", value.dtype, value.shape)


def shift_in_place(w):
    """Reads and writes that overlap without being equal, and in a loop reach what an earlier trip wrote."""
    value = some_value(w, least_rank=1, types=INTEGERS)
    counter = w.loops[-1].counter if w.loops else Counter("0", 1)
    slab = Slab(w, value.dtype, value.shape, tiles=counter.count + 2)
    source, target = (f"{slab.offsets} + {w.number(w.pick(0, 1, slab.size // 2, slab.size))}" for _ in range(2))
    old = w.define(f"tl.load({slab.at(source, counter.name)})", value.dtype, value.shape)
    w.line(f"tl.store({slab.at(target, counter.name)}, {old} + {value})")


def swap(w):
    dtype = w.pick("int16", "int32", "int32", "int64")
    desired = some_value(w, types=[dtype])
    pointers = Pointers(w, dtype, desired.shape, writes=True, small=True)
    if not pointers.conditions:
        expected = w.shrunk(exactly(w, dtype, desired.shape), dtype)
        w.define(f"tl.atomic_cas({pointers.address}, {expected}, {desired})", dtype, desired.shape)


def own_function(w):
    a = some_value(w, least_rank=1, types=["int32"])
    b = exactly(w, "int32", a.shape)
    assembly = w.pick("sub.s32 $0, $1, $2;", "shf.l.wrap.b32 $0, $1, $1, $2;", "lop3.b32 $0, $1, $2, 77, 0x96;")
    call = w.pick(
        f"tl.map_elementwise(hailstone, {a}, {b})",
        f"first_above({a} % 5, tl.sum({b}) & 7, {w.number(w.pick(0, 3))})",
        f'tl.inline_asm_elementwise("{assembly}", "=r,r,r", [{a}, {b}], tl.int32, True, 1)',
    )
    w.define(call, "int32", a.shape)


def add_under_lock(w):
    value = some_value(w, types=INTEGERS)
    lock = w.argument("p", Buffer(np.zeros(1, np.int32)))
    total = Pointers(w, value.dtype, value.shape, writes=True, shared=True)
    with w.block(f"while tl.atomic_cas({lock}, 0, 1) == 1:"):
        pass
    update = f"tl.load({total.address}{total.mask()}) + {value}"
    w.line(f"tl.store({total.address}, {update}{total.mask()}); tl.atomic_xchg({lock}, 0)")


def library_call(w):
    dtype, forms = w.pick(
        ("uint32", ["tl.umulhi({0}, {1})", "tl.randint(7, {0} & 0xFFFF) ^ {1}"]),
        ("uint64", ["tl.umulhi({0}, {1})", "{0} // ({1} | 1)", "{0} % ({1} | 1)"]),
        ("int1", ["{0} + {1}", "~{0} & {1}", "{0} < {1}", "tl.where({0}, {1}, ~{1})"]),
        ("float32", ["tl.fma({0}, {1}, {0})", "tl.div_rn({0}, tl.abs({1}) + 1)", "tl.sqrt_rn(tl.abs({0})) + {1}"]),
        ("float32", ["{0} % (tl.abs({1}) + 0.5)", "tl.clamp({0}, -1.5, 2.0) - {1}"]),
        ("int32", ["tl.flip({0}, 0) + {1}", "tl.cumprod({0}, 0) + {1}", "tl.xor_sum({0}, 0) + {0} + {1}"]),
        ("int32", [f"tl.extra.libdevice.{name}({{0}}) + {{1}}" for name in ("popc", "clz", "brev", "ffs")]),
        ("float32", [f"tl.extra.libdevice.{name}({{0}}) - {{1}}" for name in ("rint", "trunc", "round")]),
    )
    a = some_value(w, least_rank=1, types=[dtype])
    w.define(f"({w.pick(*forms).format(a, partner(w, dtype, a.shape))}).to(tl.{dtype})", dtype, a.shape)


def atomic(w):
    value = some_value(w, types=["int32", "uint32", "int64", "uint64", "float32", "float32", "float64", "float16"])
    kinds = ["add", "add"] + ["min", "max"] * (value.dtype != "float16")
    kind = w.pick(*kinds, *["and", "or", "xor", "xchg"] * (value.dtype in INTEGERS))
    value = summable(w, value, 64)
    order = w.pick("", ', sem="relaxed"')
    if value.shape and kind != "xchg" and value.dtype != "float16" and w.chance(0.3):
        bins = Pointers(w, value.dtype, (), writes=True, small=True, shared=True)
        index = f"({exactly(w, 'int32', value.shape)} & 15)"  # the bins past the first lie in the buffer's guard
        w.line(f"tl.atomic_{kind}({bins.address} + {index}, {value}{order})")
        return
    shared = kind != "xchg" and w.chance(0.5)
    pointers = Pointers(w, value.dtype, value.shape, writes=True, small=True, shared=shared)
    call = f"tl.atomic_{kind}({pointers.address}, {value}{pointers.mask()}{order})"
    if shared or w.chance(0.3):
        w.line(call)
    else:
        w.define(call, value.dtype, value.shape)


WEIGHTS = {
    new_load: 3,
    new_store: 1,
    indices: 1,
    convert: 3,
    integer_arithmetic: 4,
    float_arithmetic: 5,
    compare: 2,
    select: 2,
    approximate: 1,
    outer: 2,
    transpose: 2,
    reshape: 1.5,
    join_or_split: 1,
    reduce: 4,
    scan: 2,
    update_in_place: 1,
    pass_through_memory: 1,
    shift_in_place: 0.7,
    atomic: 1.5,
    swap: 0.3,
    own_function: 0.7,
    add_under_lock: 0.3,
    library_call: 1.5,
}
