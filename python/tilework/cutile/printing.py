"""Printing at run time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import tilework.language as tl
from tilework.cutile.conversions import astype
from tilework.cutile.dtypes import float64, int64
from tilework.cutile.errors import refuse
from tilework.cutile.tiles import Tile, as_tile
from tilework.language.tensors import helper, native

_MOST_SCALARS = 32  # That a GPU's printf takes.
_FORMAT = r"(?P<layout>[-+ #0]*\d{0,2}(?:\.\d{1,2})?)(?:hh|h|ll|l)?(?P<letter>[diuoxXeEfFgGaA])"


@dataclass
class Field:
    """A tile with printf's conversion for each element."""

    tile: Tile
    conversion: str


@dataclass
class Text:
    """An f-string with tiles in it."""

    pieces: list[str | Field]


@native
def _print_scalars(format: str, *scalars: Any) -> None: ...


@helper
def _print_tile(x: Any, conversion: Any) -> None:
    if len(x.shape) == 0:
        _print_scalars(conversion, x)
    else:
        _print_scalars("[")
        for row in range(x.shape[0]):
            if row > 0:
                _print_scalars(", ")
            at = tl.full([1 for _ in x.shape], row, tl.int32)
            _print_tile(tl.reshape(tl.gather(x, at, 0), x.shape[1:]), conversion)
        _print_scalars("]")


def field(tile: Tile, specification: str = "") -> Field:
    usual = "f" if tile.dtype.is_float else "d" if tile.dtype.is_signed else "u"
    found = re.fullmatch(_FORMAT, specification) or re.fullmatch(_FORMAT, specification + usual)
    if not found or (found["letter"] in "diuoxX") == tile.dtype.is_float:
        refuse("invalid-argument", f"{tile} cannot be printed with the format '{specification}'")
    if tile.dtype.is_float:
        return Field(astype(tile, float64), f"%{found['layout']}{found['letter']}")
    wide = astype(tile, int64)
    if found["letter"] not in "di" and tile.dtype.bitwidth < 64:
        wide &= (1 << tile.dtype.bitwidth) - 1
    return Field(wide, f"%{found['layout']}ll{found['letter']}")


def pieces_of(value: Any) -> Iterator[str | Field]:
    if isinstance(value, Text):
        yield from value.pieces
    elif isinstance(value, tuple):
        yield "("
        for index, item in enumerate(value):
            yield ", " if index else ""
            yield from [repr(item)] if isinstance(item, str) else pieces_of(item)
        yield ",)" if len(value) == 1 else ")"
    else:
        yield field(value) if isinstance(value, Tile) else str(value)


def _emit(pieces: list[str | Field]) -> None:
    """Scalars and the text around them leave together, so that other blocks cannot cut in."""
    text, scalars = "", list[Any]()
    for piece in pieces:
        if isinstance(piece, str):
            text += piece.replace("%", "%%").replace("\0", "\\0")
            continue
        if piece.tile.shape or len(scalars) == _MOST_SCALARS:
            _print_scalars(text, *scalars)
            text, scalars = "", []
        if piece.tile.shape:
            _print_tile(piece.tile._native, piece.conversion)
        else:
            text += piece.conversion
            scalars.append(piece.tile._native)
    _print_scalars(text, *scalars)


def print(*args: Any, sep: str = " ", end: str = "\n") -> None:
    """Prints at run time, from each block. A tile appears as nested lists."""
    pieces = [piece for value in args for piece in (sep, *pieces_of(value))]
    _emit([*pieces[1:], end])


def printf(format: str, *args: Any) -> None:
    """Prints by a C format, whose conversion for a tile applies to each element."""
    if not isinstance(format, str):
        refuse("invalid-argument", f"a format is a string, not {format!r}")
    pieces: list[str | Field] = []
    values = list(args)
    for index, part in enumerate(re.split(r"(%[^%a-zA-Z]*[hl]*.?)", format)):
        if index % 2 == 0 or part == "%%":
            pieces.append(part.replace("%%", "%"))
        elif values:
            pieces.append(field(as_tile(values.pop(0)), part[1:]))
        else:
            refuse("argument-mismatch", f"the format has more conversions than the {len(args)} values")
    if values:
        refuse("argument-mismatch", f"the format has fewer conversions than the {len(args)} values")
    _emit(pieces)
