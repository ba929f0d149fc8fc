"""Descriptors for TMA, made on the host."""

from collections.abc import Sequence
from typing import Any

from tilework.gluon.language.nvidia.hopper import tma
from tilework.gluon.language.shared_layouts import SharedLayout
from tilework.language import dtype
from tilework.tools import tensor_descriptor

__all__ = ["TensorDescriptor"]


class TensorDescriptor(tensor_descriptor.TensorDescriptor):
    """An array whose blocks move between global and shared memory, where they have `layout`.

    The address and all strides but the last must be multiples of 16 bytes.
    """

    def __init__(
        self,
        base: Any,
        shape: Sequence[int],
        strides: Sequence[int],
        block_shape: Sequence[int],
        layout: SharedLayout,
        padding: str = "zero",
    ) -> None:
        self.layout = layout
        super().__init__(base, shape, strides, block_shape, padding)

    @staticmethod
    def from_tensor(  # type: ignore[override]
        tensor: Any, block_shape: Sequence[int], layout: SharedLayout, padding: str = "zero"
    ) -> "TensorDescriptor":
        """Takes the shape and strides of a PyTorch, NumPy or CuPy array."""
        return TensorDescriptor(
            tensor, tensor.shape, tensor_descriptor.strides_of(tensor), block_shape, layout, padding
        )

    def _problem(self) -> str | None:
        if not isinstance(self.layout, SharedLayout):
            return f"layout must be one for shared memory, not {self.layout!r}"
        if self.padding == "nan":
            return "padding must be 'zero' in an explicit kernel"
        if 0 in self.shape:
            return "shape must not be empty"
        return super()._problem()

    def _in_kernel(self, element: dtype) -> tma.tensor_descriptor:
        """The launcher fills in the run-time fields."""
        return tma.tensor_descriptor(None, (), (), tma.tensor_descriptor_type(element, self.block_shape, self.layout))
