"""Lets tests written for NumPy arrays run on a real GPU."""

import copy
import ctypes

import numpy as np
import torch

from tilework.tools.tensor_descriptor import TensorDescriptor

ALIGNMENT = 256


def bytes_of(owner):
    low, high = np.lib.array_utils.byte_bounds(owner)
    return torch.from_numpy(np.ctypeslib.as_array((ctypes.c_uint8 * (high - low)).from_address(low))), low


class Mirror:
    """Copies whole storages, so that views keep their aliasing and their alignment."""

    def __init__(self, device):
        self.device = device
        self.storages = {}

    def move(self, value):
        if isinstance(value, np.ndarray):
            return self.move_array(value)
        if isinstance(value, TensorDescriptor):
            moved = copy.copy(value)
            moved.base = self.move(value.base)
            return moved
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return type(value)(*map(self.move, value))
        return type(value)(map(self.move, value)) if type(value) in (tuple, list) else value

    def move_array(self, array):
        dtype = getattr(torch, array.dtype.name)
        owner = array
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        if owner.size == 0:
            return torch.empty(array.shape, dtype=dtype, device=self.device)
        host, low = bytes_of(owner)
        lead = low % ALIGNMENT
        if low not in self.storages:
            # As PyTorch's cache would round it, which is switched off under NVIDIA's sanitizer.
            size = lead + len(host)
            buffer = torch.empty(size + -size % 16, dtype=torch.uint8, device=self.device)[:size]
            buffer[lead:] = host
            self.storages[low] = (owner, host, buffer)
        storage = self.storages[low][2].untyped_storage()
        offset = (lead + array.ctypes.data - low) // array.itemsize
        strides = [max(stride, 0) // array.itemsize for stride in array.strides]
        return torch.empty(0, dtype=dtype, device=self.device).set_(storage, offset, array.shape, strides)

    def copy_back(self):
        for low, (owner, host, buffer) in self.storages.items():
            if owner.flags.writeable:
                host.copy_(buffer[low % ALIGNMENT :])


def launch_on_device(kernel, grid, device="cuda"):
    def launch(*args, **kwargs):
        mirror = Mirror(device)
        compiled = kernel.run(*mirror.move(args), grid=grid, **{k: mirror.move(v) for k, v in kwargs.items()})
        mirror.copy_back()
        return compiled

    return launch
