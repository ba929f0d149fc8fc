"""Layouts written as in CuTe: nested shapes, with a stride for each extent."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from tilework.gluon.language.bases import Shape, basis_of, inverse, log2
from tilework.gluon.language.layouts import LANES, DistributedLinearLayout
from tilework.gluon.language.primitives import plain, refuse
from tilework.gluon.language.shared_layouts import SharedLayout


def _images(shape: Any, stride: Any) -> list[int]:
    """What each bit of a coordinate adds. The first extent counts fastest."""
    if isinstance(shape, list) and isinstance(stride, list) and len(shape) == len(stride):
        return [image for pair in zip(shape, stride, strict=True) for image in _images(*pair)]
    if not isinstance(shape, int) or not isinstance(stride, int):
        refuse("bad-layout", f"the shape {shape} and the stride {stride} must be nested alike")
    if stride != 0 and shape != 1:
        log2(stride, "a stride")
    return [stride << bit for bit in range(log2(shape))]


def _modes(shape: Any, stride: Any) -> list[list[int]]:
    _images(shape, stride)
    pairs = zip(shape, stride, strict=True) if isinstance(shape, list) else [(shape, stride)]
    return [_images(*pair) for pair in pairs]


def cute_layout(shape: Any, stride: Any, tile: Shape) -> DistributedLinearLayout:
    """A layout for registers, from (thread, value) to the place in `tile`, counted with the first axis fastest."""
    modes, tile = _modes(plain(shape), plain(stride)), plain(tile)
    if len(modes) != 2:
        refuse("bad-layout", "the shape of a layout for registers is (threads, values)")
    if max(modes[0] + modes[1], default=0) >> sum(map(log2, tile)):
        refuse("bad-layout", f"the strides {plain(stride)} reach beyond a tile of shape {tile}")
    threads, values = ([basis_of(image, tile[::-1])[::-1] for image in mode] for mode in modes)
    return DistributedLinearLayout(values, threads[: log2(LANES)], threads[log2(LANES) :], [], list(tile))


@dataclass(frozen=True, eq=False)
class CuteSharedLayout(SharedLayout):
    """A layout for shared memory, with one mode for each axis and strides in elements.

    `swizzle` is CuTe's (bits, base, shift), of an offset in elements: the `bits` bits from `base + shift` on are XORed
    into those from `base` on.
    """

    shape: Any
    stride: Any
    swizzle: Any = (0, 0, 0)

    def __post_init__(self) -> None:
        modes = _modes(self.shape, self.stride)
        object.__setattr__(self, "rank", len(modes))
        if len(self.swizzle) != 3 or min(self.swizzle) < 0 or self.swizzle[2] < self.swizzle[0]:
            refuse("bad-layout", f"a swizzle is (bits, base, shift) with shift >= bits, not {self.swizzle}")
        if inverse([image for mode in modes for image in mode]) is None:
            refuse("bad-layout", f"the strides {self.stride} must give each element one place, and leave no gaps")

    def _offsets(self, shape: Shape, element_bytes: int) -> list[int]:
        modes = _modes(self.shape, self.stride)
        if (own := [1 << len(mode) for mode in modes]) != list(shape):
            refuse("bad-layout", f"the layout is for the shape {own}, not {list(shape)}")
        bits, base, shift = self.swizzle
        images = (image for mode in reversed(modes) for image in mode)
        return [(image ^ (image >> shift & (1 << bits) - 1 << base)) * element_bytes for image in images]
