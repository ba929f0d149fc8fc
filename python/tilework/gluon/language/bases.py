"""Layouts as linear maps over GF(2).

A *basis* is the coordinates that one bit of some number contributes: of a register's, a lane's or an offset's. An
element's *index* is its place in row-major order.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import xor
from typing import Any

from tilework.gluon.language.primitives import refuse

Basis = list[int]
Shape = Sequence[int]


def log2(number: Any, what: str = "an extent") -> int:
    if not isinstance(number, int) or number < 1 or number & (number - 1):
        refuse("bad-layout", f"{what} must be a power of two, not {number!r}")
    return number.bit_length() - 1


def along(axis: int, rank: int, first: int, end: int) -> list[Basis]:
    """The steps along an axis from `first`, doubling, to below `end`."""
    return [[1 << bit if each == axis else 0 for each in range(rank)] for bit in range(log2(first), log2(end))]


def clipped(bases: Iterable[Basis], shape: Shape) -> list[Basis]:
    return [[step % extent for step, extent in zip(basis, shape, strict=True)] for basis in bases]


def index_of(basis: Basis, shape: Shape) -> int:
    return reduce(lambda index, pair: index * pair[1] + pair[0], zip(basis, shape, strict=True), 0)


def basis_of(index: int, shape: Shape) -> Basis:
    basis = []
    for extent in reversed(shape):
        index, step = divmod(index, extent)
        basis.append(step)
    return basis[::-1]


def combine(images: Sequence[int], selector: int) -> int:
    """The XOR of the images that the bits of `selector` pick."""
    return reduce(xor, (image for bit, image in enumerate(images) if selector >> bit & 1), 0)


def inverse(images: Sequence[int]) -> list[int] | None:
    """The images of the inverse map, if the numbers of as many bits as there are images are permuted."""
    rows = [(image, 1 << bit) for bit, image in enumerate(images)]
    for bit in range(len(rows)):
        pivot = next((row for row in range(bit, len(rows)) if rows[row][0] >> bit & 1), None)
        if pivot is None:
            return None
        rows[bit], rows[pivot] = rows[pivot], rows[bit]
        image, source = rows[bit]
        rows = [(i ^ image, s ^ source) if row != bit and i >> bit & 1 else (i, s) for row, (i, s) in enumerate(rows)]
    return [source for _, source in rows] if all(image >> len(rows) == 0 for image in images) else None


def require_order(order: Any) -> None:
    if not isinstance(order, list) or sorted(order) != list(range(len(order))):
        refuse("bad-layout", f"an order must name each axis once, and {order!r} does not")


def require_one_block(layout: Any) -> None:
    """Other layouts can be made, so that a file which has them can be imported."""
    while hasattr(layout, "parent"):
        layout = layout.parent
    if getattr(layout, "cga_layout", None) or getattr(layout, "block_bases", None):
        refuse("unsupported", "a tile cannot be spread over the blocks of a cluster")
