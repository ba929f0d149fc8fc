"""Matrix products."""

from typing import Any

import tilework.language as tl
from tilework.cutile.conversions import astype, unify
from tilework.cutile.dtypes import (
    DType,
    bfloat16,
    float8_e4m3fn,
    float8_e5m2,
    float16,
    float32,
    float64,
    int8,
    int32,
    tfloat32,
    uint8,
)
from tilework.cutile.errors import refuse
from tilework.cutile.shapes import reshape, zeros
from tilework.cutile.tiles import Shape, Tile, as_tile, common_shape, flag

_SUMS = {
    **dict.fromkeys([float16, float8_e4m3fn, float8_e5m2], (float32, float16)),
    **dict.fromkeys([bfloat16, float32, tfloat32], (float32,)),
    **dict.fromkeys([int8, uint8], (int32,)),
    float64: (float64,),
}


def _sum_types(x: Tile, y: Tile) -> tuple[DType, ...]:
    if x.dtype not in _SUMS or (x.dtype is not y.dtype and {x.dtype, y.dtype} != {int8, uint8}):
        refuse("type-mismatch", f"a product takes floats of one type or 8-bit integers, not {x.dtype} and {y.dtype}")
    return _SUMS[x.dtype]


def _product_shape(x: Tile, y: Tile) -> Shape:
    if min(x.ndim, y.ndim) < 2 or x.shape[-1] != y.shape[-2]:
        refuse("shape-mismatch", f"a product takes [..., M, K] and [..., K, N], not {x} and {y}")
    return (*common_shape(x.shape[:-2], y.shape[:-2]), x.shape[-2], y.shape[-1])


def _of_bytes(left: Any, right: Any, total: Any) -> Any:
    """Targets multiply signed bytes, so an unsigned one is 128 plus a signed one."""
    if left.dtype == tl.uint8:
        total += 128 * tl.sum(right.to(tl.int32), -2, keep_dims=True)
        left = (left ^ 128).to(tl.int8)
    if right.dtype == tl.uint8:
        total += 128 * tl.sum(left.to(tl.int32), -1, keep_dims=True)
        right = (right ^ 128).to(tl.int8)
    return tl.dot(left, right, total)


def mma(x: Tile, y: Tile, /, acc: Tile, *, use_fast_acc: bool = False) -> Tile:
    """`x @ y + acc`, in the type of `acc`. `use_fast_acc` lets tensor cores keep fp8 sums in fewer bits throughout."""
    x, y, acc = as_tile(x), as_tile(y), as_tile(acc)
    if acc.dtype not in (allowed := _sum_types(x, y)):
        refuse("type-mismatch", f"{x.dtype} is summed in {' or '.join(map(str, allowed))}, not in {acc.dtype}")
    if acc.shape != (shape := _product_shape(x, y)):
        refuse("shape-mismatch", f"this product has the shape {shape}, but its accumulator is {acc}")
    is_fast = flag(use_fast_acc, "use_fast_acc")
    if is_fast and not x.dtype.native.is_fp8():
        refuse("type-mismatch", f"use_fast_acc is for 8-bit floats, not {x.dtype}")
    left, right = (tl.broadcast_to(tile._native, shape[:-2] + tile.shape[-2:]) for tile in (x, y))
    if acc.dtype is int32:
        return Tile(_of_bytes(left, right, acc._native), int32)
    precision = "tf32" if x.dtype is tfloat32 else "ieee"
    run = None if is_fast else x.shape[-1]
    return Tile(tl.dot(left, right, acc._native, precision, max_num_imprecise_acc=run), acc.dtype)


def matmul(x: Tile, y: Tile, /) -> Tile:
    """`x @ y` in the operands' common type. As in NumPy, one of a single axis is a vector."""
    x, y = unify(as_tile(x), as_tile(y))
    left, right = x[None, :] if x.ndim == 1 else x, y[:, None] if y.ndim == 1 else y
    *batch, rows, columns = shape = _product_shape(left, right)
    product = mma(left, right, zeros(shape, _sum_types(x, y)[0]))
    return reshape(astype(product, x.dtype), (*batch, *[rows] * (x.ndim > 1), *[columns] * (y.ndim > 1)))
