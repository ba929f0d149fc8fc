"""What only an NVIDIA GPU has."""

from typing import Any

import tilework.language as tl
from tilework.language.extra import libdevice
from tilework.language.tensors import Tile, helper, native

__all__ = [
    "call_device",
    "convert_custom_float8_sm70",
    "convert_custom_float8_sm80",
    "gdc_launch_dependents",
    "gdc_wait",
    "globaltimer",
    "libdevice",
    "num_threads",
    "num_warps",
    "smid",
]

__path__: list[str] = []  # In Triton this is a package, from which `libdevice` is imported as a module.


@native
def num_warps() -> int:
    """The launch's `num_warps`, as a constant."""


@native
def call_device(source: str, name: str, args: Any, dtype: tl.dtype | None = None) -> Any:
    """Calls the `__device__` function `name` of the CUDA C++ `source` on each element of `args`.

    The result is converted to `dtype`; without one there is none. NVRTC compiles the source.
    """


def num_threads() -> int:
    """32 times `num_warps()`."""
    return 32 * num_warps()


@helper
def globaltimer() -> Tile:
    """The GPU's clock, in nanoseconds."""
    return tl.inline_asm_elementwise("mov.u64 $0, %globaltimer;", "=l", [], tl.int64, is_pure=False, pack=1)


@helper
def smid() -> Tile:
    """The number of the multiprocessor that runs this program."""
    return tl.inline_asm_elementwise("mov.u32 $0, %smid;", "=r", [], tl.int32, is_pure=True, pack=1)


@helper
def convert_custom_float8_sm80(arg: Tile, dst_ty: tl.dtype, fp_downcast_rounding: str | None = None) -> Tile:
    """The same as `cast`, which converts to and from `float8e4b15` by itself."""
    return tl.cast(arg, dst_ty, fp_downcast_rounding)


convert_custom_float8_sm70 = convert_custom_float8_sm80


@helper
def gdc_wait() -> None:
    """Waits for the launch before this one. Every kernel has already done so as it started."""


@helper
def gdc_launch_dependents() -> None:
    """Allows the next launch to start early, which Tilework does not make use of."""
