"""Loads, stores and atomics, each on a buffer of its own with a random layout."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .writer import FP8, Buffer, bytes_of

GUARD = 64  # elements on both sides of a buffer, where a stray store shows


@dataclass
class Axis:
    size: int
    position: int | None  # in the tile; None for an axis that only a counter steps along
    counter: object = None
    extent: int = 0
    stride: int = 0

    @property
    def span(self):
        return self.size * (self.counter.count if self.counter else 1)

    @property
    def origin(self):
        return f"{self.counter.name} * {self.size}" if self.counter else "0"


def spread(expression, position, rank):
    if rank == 1:
        return f"({expression})"
    return f"({expression})[{', '.join(':' if axis == position else 'None' for axis in range(rank))}]"


def choose_axes(w, shape, writes, along):
    """Programs write apart from one another. `along` gives the counter for some positions in the tile."""
    axes = [Axis(size, position, along.get(position)) for position, size in enumerate(shape)]
    for counter in w.programs + [loop.counter for loop in w.loops]:
        if counter in along.values() or not ((writes and counter in w.programs) or w.chance(0.6)):
            continue
        free = [axis for axis in axes if axis.position is not None and axis.counter is None]
        if free and w.chance(0.8):
            w.pick(*free).counter = counter
        else:
            axes.insert(0, Axis(1, None, counter))
    return axes


def lay_out(w, axes, order, alignment, ragged, gaps=False):
    """Gives the axes extents and strides, the last of `order` innermost. Returns the number of elements."""
    stride = w.pick(2, 3) if gaps else 1
    for axis in reversed(order):
        cut = w.random.randrange(axis.size) if ragged and w.chance(0.7) else 0
        axis.extent = axis.span - (cut // alignment * alignment if w.chance(0.6) else cut)
        axis.stride = stride
        stride = -(-stride * axis.extent // alignment) * alignment + w.pick(0, 0, 0, alignment)
    return 1 + sum((axis.extent - 1) * axis.stride for axis in axes)


class Pointers:
    """A tile of pointers into a new buffer, and its mask."""

    def __init__(self, w, dtype, shape, writes=False, small=False, along=None, tolerance=0, shared=False):
        self.w, self.rank, self.conditions, self.twins = w, len(shape), [], []
        axes = choose_axes(w, shape, writes and not shared, along or {})
        order = axes if w.chance(0.65) else w.random.sample(axes, len(axes))
        alignment = w.pick(16, 16, 16, 16, 4, 1)
        size = lay_out(w, axes, order, alignment, ragged=w.chance(0.6), gaps=w.chance(0.04))
        offset = GUARD + (w.pick(1, 2, 3) if w.chance(0.1) else 0)
        self.buffer = Buffer(w.array(dtype, offset + size + GUARD, small), offset, tolerance)
        self.address = self.build_address(self.base(dtype, small), axes, writes)
        for twin in self.twins:
            twin.offset = self.buffer.offset

    def base(self, dtype, small):
        w = self.w
        base = w.argument("p", self.buffer)
        if w.chance(0.03):
            self.twins.append(replace(self.buffer, storage=w.array(dtype, self.buffer.storage.size, small)))
            form = w.pick("tl.where({0}, {1}, {2})", "({1} if {0} else {2})")
            return form.format(f"{w.programs[0].name} % 2 == 0", base, w.argument("p", self.twins[0]))
        # Nothing is known of a pointer that was an integer, so offsets are computed in 64 bits.
        return f"{base}.to(tl.int64).to({base}.dtype)" if w.chance(0.01) else base

    def build_address(self, base, axes, writes):
        w = self.w
        counters = [axis.counter for axis in axes if axis.counter]
        loop = w.loops[-1] if w.loops else None
        carried = loop and loop.depth == w.depth - 1 and loop.counter in counters and w.chance(0.5)
        terms, step = [base], None
        for axis in axes:
            if w.chance(0.03):
                self.buffer.offset += (axis.extent - 1) * axis.stride
                axis.stride = -axis.stride
            stride = "1" if axis.stride == 1 and w.chance(0.6) else w.number(axis.stride)
            if carried and axis.counter is loop.counter:
                step = f"{axis.size} * {stride}"
                self.bound(axis)
                index = self.index(axis, "0")
            else:
                index = self.varied_index(axis, writes, may_load=not carried)
            terms.append(index if stride == "1" else f"{index} * {stride}")
        if axes and w.chance(0.05):
            shift = w.pick(1, 16, 32)
            self.buffer.offset += shift
            terms.append(w.number(-shift))
        address = " + ".join(terms) if w.chance(0.6) or not axes else f"{base} + ({' + '.join(terms[1:])})"
        name = w.name("at")
        if not carried:
            w.line(f"{name} = {address}")
            return name
        w.lines.insert(loop.header, "    " * loop.depth + f"{name} = {address}")
        loop.header += 1
        loop.last_lines.append(f"{name} += {step}")
        return name

    def index(self, axis, origin):
        if axis.position is None:
            return f"({origin})"
        ramp = f"tl.arange(0, {axis.size})"
        ramp = ramp if origin == "0" else f"{origin} + {ramp}"
        if self.w.chance(0.04):
            ramp = f"tl.max_contiguous(tl.multiple_of({ramp}, {axis.size}), {axis.size})"
        return spread(ramp, axis.position, self.rank)

    def bound(self, axis):
        if axis.extent == axis.span and self.w.chance(0.8):
            return
        extent = self.w.number(axis.extent)
        if axis.counter and self.w.chance(0.3):
            index, extent = self.index(axis, "0"), f"{extent} - {axis.origin}"
        else:
            index = self.index(axis, axis.origin)
        negated = "~tl.to_tensor({0} >= {1})"  # Of a constant, `~` would give an integer.
        form = self.w.pick(*["{0} < {1}"] * 9, "{0} <= {1} - 1", "{1} > {0}", "{1} - 1 >= {0}", negated)
        self.conditions.append(form.format(index, extent))

    def varied_index(self, axis, writes, may_load):
        w, index = self.w, self.index(axis, axis.origin)
        if not writes and w.chance(0.06):
            form = w.pick("({0} % {1})", "({0} % {1})", "tl.where({0} < {1}, {0}, 0)", "tl.minimum({0}, {1} - 1)")
            return form.format(index, w.number(axis.extent))
        if not writes and w.chance(0.03):
            # Negative runs, which `//` and `%` round towards zero.
            extent, below = w.number(axis.extent), f"({index} - {w.number(w.pick(3, 16, axis.span))})"
            return f"(({w.pick(below, f'{below} // {w.number(w.pick(2, 16))}')} % {extent} + {extent}) % {extent})"
        if not writes and w.chance(0.04):
            shifted = f"({index} - {w.number(w.pick(1, 3, 16))})"
            self.conditions += [f"{shifted} >= 0", f"{shifted} < {w.number(axis.extent)}"]
            return shifted
        if may_load and not writes and axis.counter and w.chance(0.06):
            order = w.argument("p", Buffer(w.data.permutation(axis.counter.count).astype(np.int32)))
            index = self.index(axis, f"tl.load({order} + {axis.counter.name}) * {axis.size}")
            self.conditions += [f"{index} < {w.number(axis.extent)}"] * (axis.extent < axis.span)
            return index
        if may_load and w.chance(0.06):
            permutation = np.resize(w.data.permutation(axis.extent), axis.span).astype(w.pick(np.int32, np.int64))
            self.bound(axis)
            return f"tl.load({w.argument('p', Buffer(permutation))} + {index})"
        self.bound(axis)
        if w.chance(0.03):
            return f"({w.number(axis.extent - 1)} - {index})"
        return f"{index}.to(tl.int64)" if axis.position is not None and w.chance(0.08) else index

    def mask(self, extra=None):
        conditions = self.conditions + ([str(extra)] if extra else [])
        return ", mask=" + " & ".join(f"({condition})" for condition in conditions) if conditions else ""


class Block:
    """A block of a new buffer, reached through a descriptor from the host or the kernel, or a block pointer."""

    @staticmethod
    def suits(dtype, shape):
        return 1 <= len(shape) <= 3 and dtype != "int1" and max(shape) <= 256 and shape[-1] * bytes_of(dtype) % 16 == 0

    def __init__(self, w, dtype, shape, writes=False, small=False, along=None):
        axes = choose_axes(w, shape, writes, along or {})
        size = lay_out(w, axes, axes, 16 // bytes_of(dtype), ragged=w.chance(0.6))
        buffer = Buffer(w.array(dtype, size + 2 * GUARD, small), GUARD)
        extents, strides, self.shape = ([getattr(axis, key) for axis in axes] for key in ("extent", "stride", "size"))
        shifts = [w.pick(" - 16", " + 16", " - 3", " + 1") if not writes and w.chance(0.08) else "" for _ in axes]
        form = w.pick("host", "host", "kernel", "pointer") if len(axes) <= 5 else "pointer"
        if form != "pointer" and shifts[-1]:
            shifts[-1] = w.pick(" - 16", " + 16")  # a descriptor's blocks must start on 16 bytes
        offsets = f"[{', '.join(axis.origin + shift for axis, shift in zip(axes, shifts, strict=True))}]"
        if form == "host":
            buffer.descriptor = extents, strides, self.shape
            name = w.argument("d", buffer)
        else:
            name = w.name("at")
            view = f"{w.argument('p', buffer)}, [{', '.join(map(w.number, extents))}], "
            view += f"[{', '.join([*map(w.number, strides[:-1]), '1'])}]"
        if form == "pointer":
            order = tuple(reversed(range(len(axes))))
            w.line(f"{name} = tl.make_block_ptr({view}, {offsets}, {self.shape}, {order})")
            self.load = f'tl.load({name}, boundary_check={order}, padding_option="zero")'
            self.store = f"tl.store({name}, {{}}, boundary_check={order})"
            return
        if form == "kernel":
            w.line(f"{name} = tl.make_tensor_descriptor({view}, {self.shape})")
        self.load, self.store = f"{name}.load({offsets})", f"{name}.store({offsets}, {{}})"
        if dtype in ("int32", "uint32") and w.chance(0.4):
            self.store = f"{name}.atomic_{w.pick('add', 'max', 'xor')}({offsets}, {{}})"


def reshaped(expression, shape, wanted):
    return expression if list(shape) == list(wanted) else f"{expression}.reshape({list(wanted)})"


def existing_mask(w, shape):
    masks = [value for value in w.values if value.dtype == "int1" and value.shape == tuple(shape)]
    return w.pick(*masks) if masks and w.chance(0.3) else None


def load(w, dtype, shape, small=False, along=None):
    small = small or dtype == "int1" or w.chance(0.3)
    if w.chance(0.15) and Block.suits(dtype, shape):
        block = Block(w, dtype, shape, small=small, along=along)
        return w.define(reshaped(block.load, block.shape, shape), dtype, shape, small=small)
    pointers = Pointers(w, dtype, shape, small=small, along=along)
    mask = pointers.mask(existing_mask(w, shape))
    fills = ["", ", other=0.0"] if dtype in FP8 else ["", ", other=0", ", other=0", ", other=1"]
    fills += [f", other={v.name}" for v in w.values if v.dtype == dtype and v.shape in ((), shape) and v.small]
    hint = w.pick(', eviction_policy="evict_last"', ', cache_modifier=".cg"') if w.chance(0.05) else ""
    return w.define(
        f"tl.load({pointers.address}{mask}{w.pick(*fills) if mask else ''}{hint})", dtype, shape, small=small
    )


def store(w, value, tolerance=0):
    if not tolerance and w.chance(0.12) and Block.suits(value.dtype, value.shape):
        block = Block(w, value.dtype, value.shape, writes=True)
        w.line(block.store.format(reshaped(str(value), value.shape, block.shape)))
        return
    pointers = Pointers(w, value.dtype, value.shape, writes=True, tolerance=tolerance)
    w.line(f"tl.store({pointers.address}, {value}{pointers.mask(existing_mask(w, value.shape))})")


class Slab:
    """Memory of this program's own for `tiles` dense tiles, which two arguments may both reach."""

    def __init__(self, w, dtype, shape, tiles=1):
        self.w, self.size = w, math.prod(shape)
        self.start, stride = "", tiles * self.size
        for program in w.programs:
            self.start += f" + {program.name} * {stride}"
            stride *= program.count
        buffer = Buffer(w.array(dtype, stride + 2 * GUARD, small=True), GUARD)
        self.bases = [w.argument("p", buffer)]
        if w.chance(0.5):
            self.bases.append(f"{w.argument('p', Buffer(buffer.storage, GUARD - 16))} + 16")
        ramps = [spread(f"tl.arange(0, {side})", axis, len(shape)) for axis, side in enumerate(shape)]
        self.offsets = " + ".join(f"{ramp} * {math.prod(shape[axis + 1 :])}" for axis, ramp in enumerate(ramps))

    def at(self, offsets=None, tile="0"):
        return f"{self.w.pick(*self.bases)}{self.start} + ({tile}) * {self.size} + ({offsets or self.offsets})"
