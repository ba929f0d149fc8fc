"""The text, the arguments and the live values of the kernel being written."""

import math
import random
from contextlib import contextmanager
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np

NUMPY_TYPES = {
    "int1": np.bool_,
    **{f"{sign}int{bits}": np.dtype(f"{sign}int{bits}").type for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "float16": np.float16,
    "bfloat16": ml_dtypes.bfloat16,
    "float32": np.float32,
    "float64": np.float64,
    "float8e4nv": ml_dtypes.float8_e4m3fn,
    "float8e5": ml_dtypes.float8_e5m2,
}
INTEGERS = [name for name in NUMPY_TYPES if "int" in name and name != "int1"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
FP8 = ["float8e4nv", "float8e5"]
ARITHMETIC = INTEGERS + FLOATS + ["int32", "float32", "float32", "float16", "bfloat16"]
ANY_TYPE = ARITHMETIC + FP8 + ["int1"]
SIDES = [1, 2, 4, 8, 16, 16, 32, 32, 64, 64, 128, 256]
ODD_SIDES = [3, 5, 6, 7, 12, 17, 24, 33, 48, 80, 100]
SMALL = 3


def bytes_of(dtype):
    return np.dtype(NUMPY_TYPES[dtype]).itemsize


@dataclass
class Value:
    name: str
    dtype: str
    shape: tuple
    small: bool = False  # holds only integers from -SMALL to SMALL
    is_dot: bool = False  # a target may fold an addition into it
    used: bool = False

    def __str__(self):
        self.used = True
        return self.name


@dataclass
class Buffer:
    storage: np.ndarray
    offset: int = 0  # of the argument within the storage
    tolerance: float = 0  # relative to 1 + |expected|
    descriptor: tuple | None = None  # shape, strides and block shape; arguments may share a storage


@dataclass
class Counter:
    """A program id or a loop's index, which stays below `count`."""

    name: str
    count: int


@dataclass
class Loop:
    counter: Counter
    header: int  # the index of its first line
    depth: int
    may_continue: bool = True
    last_lines: list = field(default_factory=list)


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.data = np.random.default_rng(seed)
        self.lines = []
        self.arguments = {}
        self.values = []
        self.programs = []
        self.loops = []
        self.depth = 1
        self.names = 0
        self.types = {}  # of each name that `define` has set
        self.most_elements = self.pick(256, 256, 2048, 2048, 8192)
        self.has_odd_sizes = self.chance(0.25)
        self.sides = [self.pick(*(ODD_SIDES if self.has_odd_sizes and self.chance(0.6) else SIDES)) for _ in range(3)]

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def line(self, text):
        self.lines.append("    " * self.depth + text)

    def define(self, expression, dtype, shape, **facts):
        value = Value(self.name("v"), dtype, tuple(shape), **facts)
        self.line(f"{value.name} = {expression}")
        self.values.append(value)
        self.types[value.name] = dtype, value.shape
        return value

    def argument(self, prefix, value):
        name = self.name(prefix)
        self.arguments[name] = value
        return name

    def number(self, value):
        """An integer that is known either at compile time or at launch."""
        return str(value) if self.chance(0.3) else self.argument("n", value)

    def fits(self, shape):
        return math.prod(1 << (side - 1).bit_length() for side in shape) <= self.most_elements

    def axis(self, axis, shape):
        """The same axis, counted from either end."""
        return axis - len(shape) * self.chance(0.2)

    def shape(self):
        rank = self.pick(0, 1, 1, 1, 2, 2, 2, 2, 2, 3)
        if rank == 1 and self.chance(0.3):
            return (min(self.most_elements, self.pick(512, 1024, 4096)) - self.has_odd_sizes * self.pick(0, 1, 24),)
        shape = [self.pick(*self.sides) for _ in range(rank)]
        while not self.fits(shape):
            shape[shape.index(max(shape))] //= 2
        return tuple(shape)

    def array(self, dtype, size, small):
        numpy_type = NUMPY_TYPES[dtype]
        if dtype == "int1":
            return self.data.random(size) < 0.7
        if small:
            return self.data.integers(0 if dtype[0] == "u" else -SMALL, SMALL + 1, size).astype("f").astype(numpy_type)
        if dtype in INTEGERS:
            limits = np.iinfo(numpy_type)
            values = self.data.integers(limits.min, limits.max, size, numpy_type, endpoint=True)
            return values >> self.data.integers(0, limits.bits, size, numpy_type)
        values = self.data.normal(0, 1, size) * 2.0 ** self.data.integers(-6, 7, size)
        if self.chance(0.3):
            special = self.data.random(size) < 0.02
            values[special] = self.data.choice([np.nan, np.inf, -np.inf, -0.0, 3e9, -7e4, 2.5, 1e-7], special.sum())
        with np.errstate(all="ignore"):
            return values.astype(numpy_type)

    @contextmanager
    def block(self, header):
        """Values defined inside are forgotten at its end."""
        self.line(header)
        outer, start = len(self.values), len(self.lines)
        self.depth += 1
        yield
        if len(self.lines) == start:
            self.line("pass")
        self.depth -= 1
        del self.values[outer:]

    def cast(self, value, dtype):
        if value.dtype == dtype:
            return value
        pair = {value.dtype, dtype}
        through = ".to(tl.float32)" if pair & set(FP8) and not pair & {"float16", "bfloat16", "float32"} else ""
        small = value.small and (dtype[0] != "u" or value.dtype[0] == "u")
        return self.define(f"{value}{through}.to(tl.{dtype})", dtype, value.shape, small=small)

    def shrunk(self, value, dtype):
        """A small value that depends on `value`."""
        if not value.small or (dtype[0] == "u" and value.dtype[0] != "u"):
            whole = self.cast(value, "int32")
            expression = f"{whole} & {SMALL}" if dtype[0] == "u" else f"{whole} % {SMALL + 1}"
            value = self.define(expression, "int32", value.shape, small=True)
        result = self.cast(value, dtype)
        result.small = True
        return result
