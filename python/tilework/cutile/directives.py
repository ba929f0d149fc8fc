"""The grid, assertions, promises, and Python that runs at compile time."""

from collections.abc import Callable
from importlib import import_module
from itertools import islice
from typing import Any

import tilework.language as tl
from tilework.cutile.arithmetic import named
from tilework.cutile.dtypes import bool_, int32
from tilework.cutile.errors import refuse
from tilework.cutile.shapes import scalar
from tilework.cutile.tiles import Compound, Operand, Tile, as_tile, integer, integer_tile

Expression = Callable[[], Any]
_MOST_STATIC_TRIPS = 1000


def bid(axis: int) -> Tile:
    """This block's index along an axis of the grid."""
    return Tile(tl.program_id(integer(axis, "an axis")), int32)


def num_blocks(axis: int) -> Tile:
    """The grid's extent along an axis."""
    return Tile(tl.num_programs(integer(axis, "an axis")), int32)


def grid_dependency_control_wait() -> None:
    """Waits for the launch before this one."""
    import_module("tilework.language.extra.cuda").gdc_wait()


def grid_dependency_control_launch_dependents() -> None:
    """Allows the next launch to start."""
    import_module("tilework.language.extra.cuda").gdc_launch_dependents()


def assume_divisible_by(x: Operand, divisor: int) -> Operand:
    """`x`, an integer scalar, with that promise. `tilework check` tests it."""
    tile, divisor = integer_tile(scalar(x, "x"), "x"), integer(divisor, "divisor")
    if divisor < 1 or (tile._native._known_integer or 0) % divisor:
        refuse("invalid-argument", f"{x} cannot be a multiple of {divisor}")
    return Tile(tl.multiple_of(tile._native, divisor), tile.dtype) if isinstance(x, Tile) else x


def assert_(cond: Operand, /, message: str | None = None) -> None:
    """Stops the launch unless every element is true."""
    if as_tile(cond).dtype is not bool_:
        refuse("type-mismatch", f"assert_ takes bool_, not {cond}")
    tl.device_assert(as_tile(cond)._native, message or "assertion failed")


def _is_constant(value: Any) -> bool:
    if isinstance(value, Tile):
        return value._native._known_integer is not None
    return all(map(_is_constant, value)) if isinstance(value, tuple) else not isinstance(value, Compound)


def ensure_constant(value: Any, /) -> Any:
    """`value`, which must be known at compile time."""
    if not _is_constant(value):
        refuse("static-assert", f"{value} is not a constant")
    return value


def _keyword(function: Callable[..., Any]) -> Callable[..., Any]:
    """Its arguments are Python's to evaluate, and it gets a function for each."""

    def misused(*arguments: Any) -> Any:
        refuse("unsupported-syntax", f"{function.__name__} must be called directly, in a kernel")

    vars(misused)["takes_source"] = function
    return named(misused, function.__name__, function.__doc__ or "")


@_keyword
def static_eval(expr: Expression, /) -> Any:
    """Has Python itself evaluate an expression, at compile time."""
    return expr()


@_keyword
def static_assert(condition: Expression, message: Expression | None = None, /) -> None:
    """Refuses the kernel unless the condition, evaluated as by `static_eval`, is true."""
    if not condition():
        reason = message and message()
        refuse("static-assert", "static assertion failed" + ("" if reason is None else f": {reason}"))


@_keyword
def static_iter(iterable: Expression, /) -> tuple[Any, ...]:
    """Unrolls a `for` over the items of an expression that is evaluated as by `static_eval`."""
    items = tuple(islice(iterable(), _MOST_STATIC_TRIPS + 1))
    if len(items) > _MOST_STATIC_TRIPS:
        refuse("static-eval", f"static_iter takes at most {_MOST_STATIC_TRIPS} items; use range() for long loops")
    return items
