"""Arrays that the C++ launcher cannot read by itself, which are all but NumPy's and a recent PyTorch's."""

import sys
from typing import Any

HOST = -1
ANY_DEVICE = -2
FIRST_HIP_DEVICE = 256
"""A device's number is its CUDA ordinal, or this plus its HIP ordinal."""
_DEFAULT_STREAMS = {2: 1, 13: 1, 10: 0}  # How DLPack spells them for kDLCUDA, kDLCUDAManaged and kDLROCM.


class Placeholder:
    """Stands for an aligned array that overlaps no other, when compiling without launching."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype

    def data_ptr(self) -> int:
        return 0


def stand_in(value: Any) -> Any:
    """A placeholder if `value` is a dtype of ours, NumPy's or PyTorch's, and otherwise `value`."""
    if isinstance(value, type) and any(base.__name__ == "generic" for base in value.__mro__):
        return Placeholder(value.__name__)
    return Placeholder(value) if any(base.__name__ == "dtype" for base in type(value).__mro__) else value


def without_memory(value: Any) -> Any:
    """An argument with placeholders for its arrays, so that keeping it keeps none of them alive."""
    if isinstance(value, tuple | list):
        return tuple(map(without_memory, value))
    if hasattr(value, "block_shape") and hasattr(value, "base"):
        descriptor = object.__new__(type(value))
        vars(descriptor).update(vars(value), base=without_memory(value.base))
        return descriptor
    is_array = hasattr(value, "data_ptr") or hasattr(value, "__dlpack__")
    return Placeholder(getattr(value, "dtype", None)) if is_array else value


def describe(array: Any) -> Any:
    """A DLPack capsule; or the address, element type, device and storage; or else why no kernel can take it."""
    if not hasattr(array, "data_ptr"):
        return _export(array)
    element = str(array.dtype).removeprefix("torch.")
    if isinstance(array, Placeholder):
        return 0, element, ANY_DEVICE, (0, 0)
    # Wrappers that give a tensor another element type keep it as `base`.
    owner = array if hasattr(array, "untyped_storage") else getattr(array, "base", array)
    device = getattr(owner, "device", None)
    kind = getattr(device, "type", None)
    if kind not in ("cpu", "cuda", None):
        return f"kernels cannot run on the device '{device}'"
    place = ANY_DEVICE if device is None or kind is None else HOST if kind == "cpu" else _number_of(device.index)
    try:
        storage = owner.untyped_storage() if hasattr(owner, "untyped_storage") else None
        extent = None if storage is None else (storage.data_ptr(), storage.nbytes())
        if storage is not None and array.data_ptr() == 0 and owner.numel() > 0:
            return "the tensor has elements but no memory; it is fake, or its storage has been freed"
        return array.data_ptr(), element, place, extent
    except (RuntimeError, NotImplementedError) as error:
        return f"the tensor has no plain memory: {error}"


def geometry(array: Any) -> Any:
    """A DLPack capsule; or the extents and then the strides; or else why the array has none."""
    if not hasattr(array, "data_ptr"):
        return _export(array)
    if hasattr(array, "shape") and hasattr(array, "stride"):
        return *array.shape, *array.stride()
    return "this kernel needs an array with a shape and strides, not only an address"


def pytorch_uses_hip() -> bool:
    """Whether PyTorch is imported and built for ROCm, where its "cuda" devices are AMD's."""
    return bool(getattr(getattr(sys.modules.get("torch"), "version", None), "hip", None))


def _number_of(ordinal: int) -> int:
    return ordinal + FIRST_HIP_DEVICE if pytorch_uses_hip() else ordinal


def _export(array: Any) -> Any:
    kind, device = array.__dlpack_device__()
    # The library makes this stream wait until the array is ready.
    stream = (current_stream(array, device) or _DEFAULT_STREAMS[kind]) if kind in _DEFAULT_STREAMS else None
    try:
        try:
            return array.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
        except TypeError:
            return array.__dlpack__(stream=stream)
    except BufferError as error:
        return f"the array cannot be shared through DLPack: {error}"


def pytorch_stream(device: int) -> int:
    """PyTorch's current stream, or 0 for the default stream if it has not used a GPU."""
    torch = sys.modules.get("torch")
    return int(torch._C._cuda_getCurrentRawStream(device)) if torch is not None and torch.cuda.is_initialized() else 0


def current_stream(array: Any, device: int) -> int | None:
    """The stream on which the array's library queues its work; None if it does not tell, as JAX does not."""
    device %= FIRST_HIP_DEVICE
    if array is None or hasattr(array, "data_ptr"):
        return pytorch_stream(device)
    if any(base.__module__.partition(".")[0] == "cupy" for base in type(array).__mro__):
        return int(sys.modules["cupy"].cuda.get_current_stream(device).ptr)
    return None


def default_device() -> int:
    """For a launch whose arguments do not say: PyTorch's current GPU if it has used one, else the host."""
    torch = sys.modules.get("torch")
    return _number_of(torch.cuda.current_device()) if torch is not None and torch.cuda.is_initialized() else HOST


def fill_with_zeros(array: Any) -> None:
    if hasattr(array, "zero_"):
        array.detach().zero_()
    else:
        array[...] = 0
