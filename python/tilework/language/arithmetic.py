"""Elementwise operations and the matrix product."""

from __future__ import annotations

from tilework.language.constants import PropagateNan
from tilework.language.dtypes import dtype
from tilework.language.tensors import Tile, outside_kernel


def add(x: Tile, y: Tile, sanitize_overflow: bool = True) -> Tile:
    """`x + y`."""
    raise outside_kernel()


def sub(x: Tile, y: Tile, sanitize_overflow: bool = True) -> Tile:
    """`x - y`."""
    raise outside_kernel()


def mul(x: Tile, y: Tile, sanitize_overflow: bool = True) -> Tile:
    """`x * y`."""
    raise outside_kernel()


def cdiv(x: Tile, div: Tile) -> Tile:
    """`x / div` rounded up, for positive operands."""
    raise outside_kernel()


def where(condition: Tile, x: Tile, y: Tile) -> Tile:
    """`x` where `condition` holds, else `y`. Both are always computed."""
    raise outside_kernel()


def minimum(x: Tile, y: Tile, propagate_nan: PropagateNan = PropagateNan.NONE) -> Tile:
    """The smaller of each pair. Beside a NaN it gives the other operand by default."""
    raise outside_kernel()


def maximum(x: Tile, y: Tile, propagate_nan: PropagateNan = PropagateNan.NONE) -> Tile:
    """The larger of each pair. Beside a NaN it gives the other operand by default."""
    raise outside_kernel()


def clamp(x: Tile, min: Tile, max: Tile, propagate_nan: PropagateNan = PropagateNan.NONE) -> Tile:
    """Limits `x` to the range from `min` to `max`."""
    raise outside_kernel()


def sigmoid(x: Tile) -> Tile:
    """`1 / (1 + exp(-x))`."""
    raise outside_kernel()


def dot(
    input: Tile,
    other: Tile,
    acc: Tile = None,
    input_precision: str | None = None,
    allow_tf32: bool | None = None,
    max_num_imprecise_acc: int | None = None,
    out_dtype: dtype | None = None,
) -> Tile:
    """`input @ other + acc`. fp32 operands use "tf32" unless `input_precision` is "tf32x3" or "ieee"."""
    raise outside_kernel()
