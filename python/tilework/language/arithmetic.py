"""Elementwise operations and the matrix product."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tilework.language.constants import PropagateNan
from tilework.language.dtypes import dtype, float32
from tilework.language.tensors import Tile, native

if TYPE_CHECKING:
    from tilework.language.values import tensor


@native
def add(x: Tile, y: Tile, sanitize_overflow: bool = True) -> tensor:
    """`x + y`."""


@native
def sub(x: Tile, y: Tile, sanitize_overflow: bool = True) -> tensor:
    """`x - y`."""


@native
def mul(x: Tile, y: Tile, sanitize_overflow: bool = True) -> tensor:
    """`x * y`."""


@native
def cdiv(x: Tile, div: Tile) -> tensor:
    """`x / div` rounded up, for positive operands."""


@native
def where(condition: Tile, x: Tile, y: Tile) -> tensor:
    """`x` where `condition` holds, else `y`. Both are always computed."""


@native
def minimum(x: Tile, y: Tile, propagate_nan: PropagateNan = PropagateNan.NONE) -> tensor:
    """The smaller of each pair. Beside a NaN it gives the other operand by default."""


@native
def maximum(x: Tile, y: Tile, propagate_nan: PropagateNan = PropagateNan.NONE) -> tensor:
    """The larger of each pair. Beside a NaN it gives the other operand by default."""


@native
def clamp(x: Tile, min: Tile, max: Tile, propagate_nan: PropagateNan = PropagateNan.NONE) -> tensor:
    """Limits `x` to the range from `min` to `max`."""


@native
def sigmoid(x: Tile) -> tensor:
    """`1 / (1 + exp(-x))`."""


@native
def dot(
    input: Tile,
    other: Tile,
    acc: Tile = None,
    input_precision: str | None = None,
    allow_tf32: bool | None = None,
    max_num_imprecise_acc: int | None = None,
    out_dtype: dtype | None = None,
) -> tensor:
    """`input @ other + acc`, of matrices or of batches of them.

    int8 gives int32, fp64 gives fp64, and the rest fp32, or for fp16 and fp8 an `out_dtype` of fp16. fp32 operands use
    "tf32" unless `input_precision` is "tf32x3" or "ieee", or `allow_tf32` is false. A GPU sums fp8 products with fewer
    bits, over at most `max_num_imprecise_acc` terms.
    """


@native
def dot_scaled(
    lhs: Tile,
    lhs_scale: Tile,
    lhs_format: str,
    rhs: Tile,
    rhs_scale: Tile,
    rhs_format: str,
    acc: Tile = None,
    fast_math: bool = False,
    lhs_k_pack: bool = True,
    rhs_k_pack: bool = True,
    out_dtype: dtype = float32,
) -> tensor:
    """A `dot` of numbers that share a scale for each 32 or 16 terms. It multiplies in bf16, or in fp16 if either is.

    The formats are "e2m1", two to a byte with the first lowest, "e4m3", "e5m2", "bf16" and "fp16". Scales are None, or
    of shape [M, K // 32] and [N, K // 32]: floats, or bytes that stand for `2 ** (byte - 127)` and 255 for NaN.
    """


@native
def map_elementwise(scalar_fn: Any, *args: Tile, pack: int = 1) -> Any:
    """Applies a jit function of scalars, which may branch, to each element or each `pack` of them."""


@native
def inline_asm_elementwise(asm: str, constraints: str, args: Any, dtype: Any, is_pure: bool, pack: int) -> Any:
    """Runs PTX on each `pack` elements of `args`, and gives a tile for the dtype or for each in a tuple of them.

    `$0`, `$1`... are the registers that `constraints` lists, results first. Targets other than GPUs translate it.
    """
