"""Matrix products, alone and in loops."""

from .accesses import Slab, load, store
from .expressions import exactly, recent
from .loops import counted_loop
from .writer import ARITHMETIC, FP8, Value, bytes_of


class DotTypes:
    def __init__(self, w):
        self.operand = w.pick("float16", "float16", "bfloat16", "bfloat16", "bfloat16", "float32", "int8", *FP8)
        if w.chance(0.02):
            self.operand = "float64"
        self.result = {"int8": "int32", "float64": "float64"}.get(self.operand, "float32")
        self.options = ""
        if self.operand == "float16" and w.chance(0.1):
            self.result = "float16"
        if self.operand == "float32":
            self.options = w.pick("", "", ', input_precision="ieee"', ', input_precision="tf32x3"')
        self.least_depth = 32 if bytes_of(self.operand) == 1 else 16

    def depth(self, w):
        if w.has_odd_sizes and w.chance(0.4):
            return w.pick(20, 33, 48)
        usual = w.pick(16, 32, 32, 64, 64, 128) // (2 if bytes_of(self.operand) > 2 else 1)
        return max(self.least_depth, min(usual, w.most_elements // 32))

    def call(self, a, b, accumulator=None):
        return f"tl.dot({a}, {b}, {accumulator}, out_dtype=tl.{self.result}{self.options})"


def dot_side(w):
    if w.has_odd_sizes and w.chance(0.4):
        return w.pick(5, 24, 48, 80 if w.most_elements > 256 else 17)
    usual = {256: (16, 16, 32, 64), 2048: (16, 32, 64, 64, 64)}.get(w.most_elements, (32, 64, 64, 128, 128, 128))
    return w.pick(1, 4, 8) if w.chance(0.04) else w.pick(*usual)


def dot_operand(w, dtype, shape, along=None):
    along = along or {}
    if not along and any(value.shape == shape for value in w.values) and w.chance(0.6):
        return w.shrunk(recent(w, [value for value in w.values if value.shape == shape]), dtype)
    if w.chance(0.05):
        slab = Slab(w, dtype, shape)
        w.line(f"tl.store({slab.at()}, {load(w, dtype, shape, small=True, along=along)})")
        return w.define(f"tl.load({slab.at()})", dtype, shape, small=True)
    if w.chance(0.25):
        flipped = load(w, dtype, shape[::-1], small=True, along={1 - axis: counter for axis, counter in along.items()})
        return w.define(f"{flipped}.T", dtype, shape, small=True)
    if w.chance(0.1):
        return w.shrunk(load(w, w.pick(*ARITHMETIC), shape, along=along), dtype)
    return load(w, dtype, shape, small=True, along=along)


def dot(w):
    types = DotTypes(w)
    m, k, n = dot_side(w), types.depth(w), dot_side(w)
    fitting = [
        v.shape for v in w.values if len(v.shape) == 2 and types.least_depth <= min(v.shape) <= max(v.shape) <= 128
    ]
    if fitting and w.chance(0.7):
        m, k, n = (*fitting[-1], n) if w.chance(0.7) else (m, *fitting[-1])
    a, b = dot_operand(w, types.operand, (m, k)), dot_operand(w, types.operand, (k, n))
    accumulator = w.shrunk(exactly(w, types.result, (m, n)), types.result) if w.chance(0.3) else None
    w.define(types.call(a, b, accumulator), types.result, (m, n), is_dot=True)


def batched_dot(w):
    types = DotTypes(w)
    batch, m, k, n = w.pick(1, 2, 4), w.pick(16, 32, 64), types.least_depth, w.pick(16, 32)
    a, b = (load(w, types.operand, shape, small=True) for shape in [(batch, m, k), (batch, k, n)])
    w.define(types.call(a, b), types.result, (batch, m, n), is_dot=True)


def scaled_dot(w):
    m, n, dtype = w.pick(16, 64), w.pick(16, 32), w.pick("float8e4nv", "float8e5", "bfloat16")
    a, b = (load(w, dtype, shape, small=True) for shape in [(m, 32), (32, n)])
    scales = f"({w.shrunk(exactly(w, 'uint8', (m, 1)), 'uint8')} + 126)"
    form = {"float8e4nv": "e4m3", "float8e5": "e5m2", "bfloat16": "bf16"}[dtype]
    w.define(f'tl.dot_scaled({a}, {scales}, "{form}", {b}, None, "{form}")', "float32", (m, n), is_dot=True)


def chained_operand(w, types, queries, depth, counter):
    """As in attention: the left operand comes from a product of its own."""
    keys = dot_operand(w, types.operand, (queries.shape[1], depth), {1: counter})
    scores = w.define(types.call(queries, keys), types.result, (queries.shape[0], depth))
    if w.chance(0.4):
        column = f"({counter.name} * {depth} + tl.arange(0, {depth}))[None, :]"
        row = f"tl.arange(0, {queries.shape[0]})[:, None] + {w.number(w.pick(-5, 0, depth, 3 * depth - 1))}"
        seen = w.pick(f"{column} <= {row}", f"{row} > {column}", f"{column} < {w.number(2 * depth + 3)}")
        scores = w.define(f"tl.where({seen}, {scores}, 1).to({scores}.dtype)", scores.dtype, scores.shape)
    if w.chance(0.5):
        scores = w.define(f"{scores} - tl.max({scores}, 1)[:, None].to({scores}.dtype)", scores.dtype, scores.shape)
    return w.shrunk(scores, types.operand)


def operand_from_last_trip(w, dtype, shape, counter):
    """No load of it can be issued early."""
    slab = Slab(w, dtype, shape, tiles=counter.count + 1)
    operand = w.define(f"tl.load({slab.at(tile=counter.name)})", dtype, shape, small=True)
    w.line(f"tl.store({slab.at(tile=f'{counter.name} + 1')}, {load(w, dtype, shape, small=True)})")
    return operand


def accumulate(w, types, total, a, b):
    before = w.define(total.name, total.dtype, total.shape) if w.chance(0.04) else None
    forms = [f"= {types.call(a, b, total.name)}"] * 4 + [f"+= {types.call(a, b)}"] * 2
    forms.append(f"= {types.call(a, b, '-' + total.name)}")
    if w.chance(0.2):
        signs = w.shrunk(exactly(w, "int32", total.shape[:1]), "int32")
        forms = [f"= {types.call(a, b, f'{total.name} * ({signs} % 2).to({total.name}.dtype)[:, None]')}"]
    w.line(f"{total.name} {w.pick(*forms)}")
    if before:
        store(w, before)


def dot_loop(w, more_statements):
    types = DotTypes(w)
    m, k, n = dot_side(w), types.depth(w), dot_side(w)
    if w.most_elements > 2048:
        m, n = w.pick((m, n), (m, n), (m, 256), (256, n))
    queries = dot_operand(w, types.operand, (m, types.depth(w))) if w.chance(0.3) else None
    totals = [Value(w.name("v"), types.result, (m, n)) for _ in range(2 if m * n <= 8192 and w.chance(0.2) else 1)]
    for total in totals:
        zeros = f"tl.zeros({[m, n]}, tl.{types.result})"
        w.line(f"{total.name} = {zeros if w.chance(0.85) else load(w, types.result, (m, n), small=True)}")
    if w.chance(0.3):
        w.values += totals
    with counted_loop(w, 7) as counter:
        if queries:
            a = chained_operand(w, types, queries, k, counter)
        elif w.chance(0.05):
            a = operand_from_last_trip(w, types.operand, (m, k), counter)
        else:
            a = dot_operand(w, types.operand, (m, k), {1: counter} if w.chance(0.95) else None)
        for total in totals:
            if w.chance(0.06):
                with w.block(f"if {counter.name} != {w.number(1)}:"):
                    accumulate(w, types, total, a, dot_operand(w, types.operand, (k, n), {0: counter}))
            else:
                accumulate(w, types, total, a, dot_operand(w, types.operand, (k, n), {0: counter}))
        more_statements(w, w.pick(0, 0, 0, 0, 1, 2))
    w.values += [Value(total.name, total.dtype, total.shape, is_dot=True) for total in totals]
