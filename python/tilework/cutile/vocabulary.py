"""What the compiler's evaluator asks while it runs a cuTile function; src/frontend/vocabulary.cpp lists the questions.

The evaluator holds a tile as its own, with no wrapper, so each answer wraps what it is given and unwraps its result.
"""

import builtins
import dataclasses
import operator
from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce, wraps
from types import MethodType
from typing import Any, NamedTuple

import tilework.language as tl
from tilework import _core
from tilework import cutile as ct
from tilework.cutile import printing
from tilework.cutile.arrays import Array
from tilework.cutile.dtypes import dtype_of_number, find_dtype, tfloat32
from tilework.cutile.errors import refuse
from tilework.cutile.functions import definition_of
from tilework.cutile.places import offset
from tilework.cutile.shapes import scalar
from tilework.cutile.tiles import Tile
from tilework.errors import Error

_BINARY = {
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow", "@": "matmul",
    "&": "and_", "|": "or_", "^": "xor", "<<": "lshift", ">>": "rshift",
    "==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge",
}  # fmt: skip
_UNARY = {"-": "neg", "+": "pos", "~": "invert", "not": "not_"}


class _Record(NamedTuple):
    """A frozen dataclass."""

    kind: Any
    parts: tuple[Any, ...]


def _mapped(change: Callable[[Any], Any], items: Any) -> Any:
    return getattr(items, "_make", tuple)(map(change, items))


def _wrapped(value: Any) -> Any:
    if isinstance(value, _core.KernelObject):
        return Tile(value) if value._kind == "tensor" else _Closure(value)
    if isinstance(value, _Record):
        made = object.__new__(value.kind)
        for part, item in zip(dataclasses.fields(made), value.parts, strict=True):
            object.__setattr__(made, part.name, _wrapped(item))
        return made
    return _mapped(_wrapped, value) if isinstance(value, tuple) else value


def _unwrapped(value: Any) -> Any:
    if isinstance(value, Tile):
        return value if value.dtype is tfloat32 else value._native
    if isinstance(value, _Closure):
        return value.native
    if dataclasses.is_dataclass(type(value)) and value.__dataclass_params__.frozen:
        return _Record(type(value), tuple(_unwrapped(getattr(value, f.name)) for f in dataclasses.fields(value)))
    return _mapped(_unwrapped, value) if isinstance(value, tuple | list) else value


@dataclasses.dataclass
class _Closure:
    native: Any

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return invoke(self.native, *args, **kwargs)


def _answer(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def answer(*args: Any, **kwargs: Any) -> Any:
        return _unwrapped(function(*map(_wrapped, args), **{name: _wrapped(value) for name, value in kwargs.items()}))

    return answer


def parameters(kernel: Any, *values: Any) -> Any:
    return tuple(kind.received(value) for kind, value in zip(kernel._kinds, values, strict=True))


def ellipsis() -> Any:
    return ...


def _equal(left: Any, right: Any) -> Any:
    """Tuples are compared item by item, at run time if they must be."""
    if isinstance(left, tuple) and isinstance(right, tuple):
        pairs = (scalar(_equal(*pair), "an item of a compared tuple") for pair in zip(left, right, strict=True))
        return len(left) == len(right) and reduce(operator.and_, pairs, True)
    are_numbers = [isinstance(value, Tile | int | float) for value in (left, right)]
    return are_numbers[0] == are_numbers[1] and left == right


@_answer
def operate(symbol: str, *operands: Any) -> Any:
    if symbol == "not" and isinstance(operands[0], Tile):
        return ~ct.bool_(scalar(operands[0], "the operand of 'not'"))
    if symbol in ("in", "not in") and isinstance(operands[1], tuple):
        found: Any = False
        for candidate in operands[1]:
            found = found is True or found | scalar(_equal(operands[0], candidate), "a sought value")
        return found if symbol == "in" else ct.bitwise_not(found)
    if symbol in ("==", "!=") and any(value is None or isinstance(value, str | tuple) for value in operands):
        return _equal(*operands) if symbol == "==" else ct.bitwise_not(_equal(*operands))
    try:
        return getattr(operator, (_UNARY if len(operands) == 1 else _BINARY)[symbol])(*operands)
    except (TypeError, KeyError):
        refuse("type-mismatch", f"cannot apply '{symbol}' to {' and '.join(map(repr, operands))}")


@_answer
def attribute(owner: Any, name: str) -> Any:
    if isinstance(owner, int | float) and (hasattr(Tile, name) or name == "dtype") and not hasattr(owner, name):
        owner = dtype_of_number(owner)(owner)
    if isinstance(_unwrapped(owner), _Record) and isinstance(found := getattr(type(owner), name, None), property):
        return invoke(found.fget, owner)
    try:
        return getattr(owner, name)
    except AttributeError:
        refuse("unknown-attribute", f"{owner!r} has no attribute '{name}'")


def _chosen(index: Any, choices: tuple[Any, ...]) -> Any:
    """The native scalar at a run-time index."""
    return reduce(lambda rest, at: tl.where(index == at, choices[at], rest), range(1, len(choices)), choices[0])


@_answer
def item(owner: Any, index: Any) -> Any:
    if isinstance(owner, Array):
        refuse("invalid-index", "an array has no items; use ct.load or ct.gather")
    if not (isinstance(owner, tuple) and owner and all(isinstance(array, Array) for array in owner)):
        return owner[index]
    if len({(array.dtype, array.ndim) for array in owner}) > 1:
        refuse("type-mismatch", "a run-time index chooses among arrays of one type and rank")
    choose = partial(_chosen, offset(scalar(index, "an index")))
    bases, extents, strides = zip(*(array._values() for array in owner), strict=True)
    return Array(choose(bases), *([*map(choose, zip(*parts, strict=True))] for parts in (extents, strides)))


@_answer
def set_item(owner: Any, index: Any, value: Any) -> None:
    if not (dataclasses.is_dataclass(owner) and hasattr(owner, "__setitem__")):
        refuse("invalid-assignment", f"cannot assign to a part of {owner!r}; use ct.store, ct.scatter or ct.insert")
    invoke(owner.__setitem__, index, value)


def resolve(callee: Any) -> Any:
    if isinstance(callee, _Record) and callable(record := _wrapped(callee)):
        callee = record.__call__
    if isinstance(callee, MethodType) and (definition := definition_of(callee.__func__)):
        return MethodType(definition, _unwrapped(callee.__self__))
    return definition_of(callee) or find_dtype(callee) or callee


def _of_tiles(callee: Any, *args: Any) -> Any:
    """Those of Python's own functions that no method of a tile can answer."""
    if callee in (min, max):
        return reduce(ct.minimum if callee is min else ct.maximum, args)
    return {float: ct.float32, int: ct.int32, bool: ct.bool_}[callee](*args)


@_answer
def call(callee: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not callable(callee):
        refuse("not-callable", f"{callee!r} cannot be called")
    if callee is builtins.print:
        callee = printing.print
    elif any(callee is own for own in (min, max, float, int, bool)) and any(isinstance(arg, Tile) for arg in args):
        callee = partial(_of_tiles, callee)
    try:
        return callee(*args, **kwargs)
    except TypeError as error:
        refuse("argument-mismatch", str(error))


def invoke(callee: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Calls from Python what a kernel could call."""
    callee = resolve(_unwrapped(callee))
    if not isinstance(callee, _core.KernelObject) and not hasattr(callee, "source"):
        return _wrapped(call(callee, *args, **kwargs))
    keywords = {name: _unwrapped(value) for name, value in kwargs.items()}
    return _wrapped(_core.call_in_kernel(callee, *map(_unwrapped, args), **keywords))


@_answer
def quote(callee: Any, caller: Any, names: tuple[str, ...], values: tuple[Any, ...], *texts: str) -> Any:
    fn = caller.fn
    scope = dict(fn.__globals__)
    for name, cell in zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True):
        with suppress(ValueError):
            scope[name] = cell.cell_contents
    scope.update(zip(names, values, strict=True))
    try:
        return callee.takes_source(*(partial(eval, f"({text}\n)", scope) for text in texts))
    except Error:
        raise
    except Exception as error:
        refuse("static-eval", f"{callee.__name__} raised {type(error).__name__}: {error}")


@_answer
def field(value: Any, label: str, layout: str) -> Any:
    """Of an f-string. `layout` is what follows the value, such as ":.2f"."""
    if isinstance(value, Tile):
        return printing.Text([label, printing.field(value, layout.removeprefix(":"))])
    pieces = list(printing.pieces_of(value))
    if all(isinstance(piece, str) for piece in pieces):
        return label + ("{" + (layout or ("!r" if label else "")) + "}").format(value)
    if layout:
        refuse("invalid-argument", f"a format applies to a tile or a constant, not to {value}")
    return printing.Text([label, *pieces])


@_answer
def join(*parts: Any) -> Any:
    if all(isinstance(part, str) for part in parts):
        return "".join(parts)
    return printing.Text([piece for part in parts for piece in printing.pieces_of(part)])
