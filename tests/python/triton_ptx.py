"""Compiles a kernel with real Triton, which needs no GPU, and runs its PTX on our simulator."""

from dataclasses import dataclass

import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from tilework import _core

TYPE_NAMES = {
    "bfloat16": "bf16",
    "float16": "fp16",
    "float32": "fp32",
    "float64": "fp64",
    "float8_e4m3fn": "fp8e4nv",
    "float8_e5m2": "fp8e5",
    "int8": "i8",
    "int32": "i32",
    "int64": "i64",
}
SWIZZLE_BYTES = [0, 32, 64, 128]


@dataclass
class Descriptor:
    array: np.ndarray
    block: list


def type_of(value):
    if isinstance(value, Descriptor):
        return f"tensordesc<{TYPE_NAMES[value.array.dtype.name]}{value.block}>"
    if isinstance(value, np.ndarray):
        return "*" + TYPE_NAMES[value.dtype.name]
    return "fp32" if isinstance(value, float) else "i32"


def is_aligned(value):
    if isinstance(value, np.ndarray):
        return value.ctypes.data % 16 == 0
    return isinstance(value, int) and value % 16 == 0


def parameters_of(value, tensor_maps):
    if isinstance(value, np.ndarray):
        return [np.uint64(value.ctypes.data).tobytes()]
    if not isinstance(value, Descriptor):
        return [(np.float32 if isinstance(value, float) else np.int32)(value).tobytes()]
    array, layout = value.array, next(tensor_maps)
    dimensions = list(zip(array.shape, array.strides, layout["block_size"], strict=True))[::-1]
    encoded = _core.simulated_tensor_map(
        array.ctypes.data, array.itemsize, SWIZZLE_BYTES[layout["swizzle"]], dimensions
    )
    strides = [np.int64(stride // array.itemsize).tobytes() for stride in array.strides]
    return [encoded, *(np.int32(extent).tobytes() for extent in array.shape), *strides]


def run(kernel, grid, *arguments, num_warps=4, num_stages=3, edit=lambda ptx: ptx, **constants):
    """Launches on dense NumPy arrays, specialising as Triton's launcher does. `edit` may damage the PTX first."""
    values = dict(zip(kernel.arg_names, arguments, strict=False))
    for parameter in kernel.params[: len(arguments)]:
        value = values[parameter.name]
        if parameter.is_constexpr or (isinstance(value, int) and value == 1):
            constants[parameter.name] = values.pop(parameter.name)
    signature = {name: type_of(values[name]) if name in values else "constexpr" for name in kernel.arg_names}
    facts = {(kernel.arg_names.index(name),): [["tt.divisibility", 16]] for name in values if is_aligned(values[name])}
    compiled = triton.compile(
        ASTSource(kernel, signature, constants, facts),
        target=GPUTarget("cuda", 90, 32),
        options={"num_warps": num_warps, "num_stages": num_stages},
    )
    metadata = compiled.metadata
    tensor_maps = iter(metadata.tensordesc_meta)
    parameters = [part for value in values.values() for part in parameters_of(value, tensor_maps)]
    scratch_pointers = [bytes(8)] * 2
    arrays = {name: value.array if isinstance(value, Descriptor) else value for name, value in values.items()}
    memory = [
        (name, array.ctypes.data, array.nbytes) for name, array in arrays.items() if isinstance(array, np.ndarray)
    ]
    ptx = edit(compiled.asm["ptx"])
    threads = 32 * metadata.num_warps
    _core.simulate(
        ptx, metadata.name, (*grid, 1, 1)[:3], threads, metadata.shared, parameters + scratch_pointers, memory
    )
