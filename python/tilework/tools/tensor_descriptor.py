"""Descriptors made on the host."""

from collections.abc import Sequence
from typing import Any

from tilework.errors import kernel_error

_MAX_RANK = 5


def strides_of(tensor: Any) -> Sequence[int]:
    """In elements."""
    strides: Sequence[int] = (
        tensor.stride() if hasattr(tensor, "stride") else [s // tensor.itemsize for s in tensor.strides]
    )
    return strides


class TensorDescriptor:
    """An array with its shape and strides, which a kernel loads and stores in blocks.

    Reads outside the shape give `padding`, "zero" or "nan", and writes there are dropped. Strides count elements.
    On a GPU the blocks move by TMA if the address and the strides are multiples of 16 bytes.
    """

    def __init__(
        self, base: Any, shape: Sequence[int], strides: Sequence[int], block_shape: Sequence[int], padding: str = "zero"
    ) -> None:
        self.base = base
        self.shape = shape
        self.strides = strides
        self.block_shape = block_shape
        self.padding = padding
        if problem := self._problem():
            raise kernel_error("bad-descriptor", f"a descriptor's {problem}")

    @staticmethod
    def from_tensor(tensor: Any, block_shape: Sequence[int], padding: str = "zero") -> "TensorDescriptor":
        """Takes the shape and strides of a PyTorch, NumPy or CuPy array."""
        return TensorDescriptor(tensor, tensor.shape, strides_of(tensor), block_shape, padding)

    def _problem(self) -> str | None:
        rank = len(self.shape)
        if not 1 <= rank <= _MAX_RANK:
            return f"rank must be from 1 to {_MAX_RANK}, not {rank}"
        if len(self.strides) != rank or len(self.block_shape) != rank:
            return f"strides and block shape must have {rank} entries, as its shape has"
        if self.strides[-1] != 1:
            return f"last stride must be 1, not {self.strides[-1]}"
        if self.padding not in ("zero", "nan"):
            return f"padding must be 'zero' or 'nan', not {self.padding!r}"
        if self.padding == "nan" and "float" not in str(self.base.dtype):
            return f"padding can be 'nan' only for floats, not for {self.base.dtype}"
        return None

    def __repr__(self) -> str:
        return f"TensorDescriptor(shape={list(self.shape)}, block_shape={list(self.block_shape)})"
