"""Arbitrary arithmetic on indices, as addresses, masks and values.

The compiler reasons about the range, sign, alignment and runs of such integers, while it knows nothing of loaded ones.
"""

from dataclasses import dataclass

from .accesses import GUARD, Pointers, spread
from .expressions import exactly
from .writer import Buffer

LARGEST = 10_000


@dataclass
class Index:
    text: str
    reach: int  # no element's magnitude is greater


def leaf(w, shape):
    if shape and w.chance(0.6):
        axis = w.pick(len(shape) - 1, w.random.randrange(len(shape)))
        start = w.pick(0, 0, 0, 0, 1, shape[axis])
        return Index(spread(f"tl.arange({start}, {start + shape[axis]})", axis, len(shape)), start + shape[axis])
    counter = w.pick(*w.programs, *(loop.counter for loop in w.loops))
    factor = w.pick(1, 4, 16, *shape)
    return Index(f"(tl.cast({counter.name}, tl.int32) * {factor})", counter.count * factor)


def constant(w, *choices):
    value = w.pick(*choices)
    return Index(f"({w.number(value)})", abs(value))


def comparison(w, shape, depth):
    edges = [side + step for side in (0, 4, 16, *shape) for step in (-1, 0, 1)]
    sides = [index(w, shape, depth), index(w, shape, depth - 1) if w.chance(0.4) else constant(w, *edges)]
    left, right = sides if w.chance(0.7) else reversed(sides)
    return f"({left.text} {w.pick('<', '<=', '>', '>=', '<', '>=', '==', '!=')} {right.text})"


def index(w, shape, depth):
    if depth <= 0 or w.chance(0.1):
        return leaf(w, shape)
    a = index(w, shape, depth - 1)
    form = w.pick(*["+"] * 4, "-", "-", "*", "*", "//", "//", "%", "%", "bits", "shift", "extreme", "where", "unary")
    if form in ("//", "%"):
        b = constant(w, 1, 2, 3, 4, 8, 16, 16, 24, 64, -4, -7)
        divisor = b.text if w.chance(0.85) else f"(({leaf(w, shape).text} & 7) + 1)"
        return Index(f"({a.text} {form} {divisor})", a.reach)
    if form == "unary":
        text = w.pick("(-{})", "(~{})", "tl.abs({})", "{}.to(tl.int64)", "{}.to(tl.int16).to(tl.int32)")
        return Index(text.format(a.text), a.reach + 1)
    if form == "shift":
        count = w.pick(1, 2, 4)
        result = w.pick(Index(f"({a.text} << {count})", a.reach << count), Index(f"({a.text} >> {count})", a.reach))
        return result if result.reach <= LARGEST else a
    b = index(w, shape, depth - 1) if w.chance(0.5) else constant(w, 0, 1, 2, 3, 4, 7, 8, 15, 16, 32, -1, -4, -16)
    most = max(a.reach, b.reach)
    if form == "bits":
        result = Index(f"({a.text} {w.pick('&', '|', '^')} {b.text})", 1 << most.bit_length())
    elif form == "extreme":
        result = Index(f"tl.{w.pick('minimum', 'maximum')}({a.text}, {b.text})", most)
    elif form == "where":
        result = Index(f"tl.where({comparison(w, shape, depth - 1)}, {a.text}, {b.text})", most)
    else:
        left, right = (a, b) if w.chance(0.7) else (b, a)
        result = Index(f"({left.text} {form} {right.text})", a.reach * b.reach if form == "*" else a.reach + b.reach)
    return result if result.reach <= LARGEST else a


def mask(w, shape):
    text = comparison(w, shape, w.pick(0, 1, 1, 2))
    if w.chance(0.4):
        text = f"{text} {w.pick('&', '&', '& ~', '|')} {comparison(w, shape, 1)}"
    return w.define(f"tl.broadcast_to({text}, {shape})" if shape else text, "int1", shape)


def computed_value(w):
    shape = w.shape()
    text = f"{index(w, shape, 3).text}.to(tl.{w.pick('int32', 'int32', 'int8', 'uint8', 'uint32')}).to(tl.int64)"
    w.define(f"tl.broadcast_to({text}, {shape})" if shape else text, "int64", shape)


def computed_address(w):
    shape, dtype = w.shape(), w.pick("int8", "float16", "int32", "float32", "int64")
    offset = index(w, shape, w.pick(1, 2, 2, 3))
    start = GUARD + offset.reach // 16 * 16 + 16
    address = f"{w.argument('p', Buffer(w.array(dtype, 2 * start, False), start))} + {offset.text}"
    address = f"tl.broadcast_to({address}, {shape})" if shape else address
    w.define(f"tl.load({address}, {mask(w, shape)}, 1)" if w.chance(0.5) else f"tl.load({address})", dtype, shape)


def computed_mask(w):
    shape, dtype, writes = w.shape(), w.pick("int8", "float16", "int32", "float32"), w.chance(0.5)
    pointers = Pointers(w, dtype, shape, writes=writes)
    if writes:
        w.line(f"tl.store({pointers.address}, {exactly(w, dtype, shape)}{pointers.mask(mask(w, shape))})")
    else:
        w.define(f"tl.load({pointers.address}{pointers.mask(mask(w, shape))}, other=1)", dtype, shape)


WEIGHTS = {computed_value: 2, computed_address: 3, computed_mask: 2}
