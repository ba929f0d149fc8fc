"""Run-time values as Python sees them: in annotations, in editors, and in the Python code that a kernel calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tilework import _core
from tilework.language import arithmetic, composites, dtypes, math, memory, reductions, shapes
from tilework.language.tensors import Tile


class _Kind(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, _core.KernelObject) and value._kind == cls.__name__


class tensor(metaclass=_Kind):
    """A run-time tile, scalar or pointer. It has Python's operators, and most functions of `tl` as methods."""

    dtype: dtypes.dtype | Any
    """Of its elements. That of a pointer has an `element_ty`."""
    type: composites.block_type | Any
    """The dtype of a scalar, and else a `block_type`."""
    shape: tuple[int, ...]
    numel: int
    T: tensor
    """With the last two axes swapped."""

    to = shapes.cast
    abs = math.abs
    ceil = math.ceil
    cos = math.cos
    erf = math.erf
    exp = math.exp
    exp2 = math.exp2
    floor = math.floor
    log = math.log
    log2 = math.log2
    rsqrt = math.rsqrt
    sin = math.sin
    sqrt = math.sqrt
    sqrt_rn = math.sqrt_rn
    cdiv = arithmetic.cdiv
    sigmoid = arithmetic.sigmoid
    advance = memory.advance
    atomic_add = memory.atomic_add
    atomic_and = memory.atomic_and
    atomic_cas = memory.atomic_cas
    atomic_max = memory.atomic_max
    atomic_min = memory.atomic_min
    atomic_or = memory.atomic_or
    atomic_xchg = memory.atomic_xchg
    atomic_xor = memory.atomic_xor
    store = memory.store
    argmax = reductions.argmax
    argmin = reductions.argmin
    associative_scan = reductions.associative_scan
    cumprod = reductions.cumprod
    cumsum = reductions.cumsum
    histogram = reductions.histogram
    max = reductions.max
    min = reductions.min
    reduce = reductions.reduce
    reduce_or = reductions.reduce_or
    softmax = reductions.softmax
    sort = reductions.sort
    sum = reductions.sum
    topk = reductions.topk
    xor_sum = reductions.xor_sum
    broadcast_to = shapes.broadcast_to
    cast = shapes.cast
    expand_dims = shapes.expand_dims
    flip = shapes.flip
    gather = shapes.gather
    item = shapes.item
    permute = shapes.permute
    ravel = shapes.ravel
    reshape = shapes.reshape
    split = shapes.split
    squeeze = shapes.squeeze
    trans = shapes.trans
    unsqueeze = shapes.unsqueeze
    view = shapes.view

    def logical_and(self, other: Tile) -> tensor:
        """`self and other`."""

    def logical_or(self, other: Tile) -> tensor:
        """`self or other`."""

    if TYPE_CHECKING:

        def _operator(self, other: Tile, /) -> tensor: ...
        def __neg__(self) -> tensor: ...
        def __invert__(self) -> tensor: ...
        def __getitem__(self, index: Any, /) -> tensor: ...
        def __index__(self) -> int: ...

        __add__ = __radd__ = _operator
        __sub__ = __rsub__ = _operator
        __mul__ = __rmul__ = _operator
        __truediv__ = __rtruediv__ = _operator
        __floordiv__ = __rfloordiv__ = _operator
        __mod__ = __rmod__ = _operator
        __and__ = __rand__ = _operator
        __or__ = __ror__ = _operator
        __xor__ = __rxor__ = _operator
        __lshift__ = __rlshift__ = _operator
        __rshift__ = __rrshift__ = _operator
        __lt__ = __le__ = __gt__ = __ge__ = _operator
        __eq__ = __ne__ = _operator  # type: ignore[assignment]


class tensor_descriptor(metaclass=_Kind):
    """A strided array that is read and written in blocks. Outside the array, loads give padding and writes nothing."""

    dtype: dtypes.dtype
    type: composites.tensor_descriptor_type
    block_type: composites.block_type
    block_shape: tuple[int, ...]
    shape: tuple[tensor, ...]
    strides: tuple[tensor, ...]

    load = memory.load_tensor_descriptor
    store = memory.store_tensor_descriptor

    def gather(self, x_offsets: Tile, y_offset: Tile) -> tensor:
        """The rows `x_offsets`, from column `y_offset` on. The block must have one row."""

    def scatter(self, value: Tile, x_offsets: Tile, y_offset: Tile) -> None:
        """Writes the rows that `gather` would read."""

    def atomic_add(self, offsets: Sequence[Tile], value: Tile) -> None:
        """Combines a block with memory, each element atomically, by the operation that the method is named for."""

    atomic_and = atomic_or = atomic_xor = atomic_min = atomic_max = atomic_add


class const:
    """As the annotation of a kernel's pointer, makes writing through it an error."""
