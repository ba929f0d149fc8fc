"""Puts the examples' arrays on the best device: a GPU through PyTorch, or else the host."""

import importlib.util
import statistics
import time

import numpy as np

import tilework

ON_GPU = False
if importlib.util.find_spec("torch"):
    import torch

    ON_GPU = torch.cuda.is_available()

NAME = torch.cuda.get_device_name() if ON_GPU else tilework.current_target()


def choose(gpu, cpu, otherwise):
    """The interpreter and the simulator need small problems."""
    return gpu if ON_GPU else cpu if NAME == "cpu" else otherwise


def multiprocessors():
    return torch.cuda.get_device_properties("cuda").multi_processor_count if ON_GPU else 3


def random(*shape, dtype=np.float32):
    if ON_GPU:
        return torch.randn(shape, device="cuda", dtype=getattr(torch, np.dtype(dtype).name))
    return np.random.default_rng().standard_normal(shape, np.float32).astype(dtype)


def to_numpy(array):
    return (array.cpu().numpy() if ON_GPU else array).astype(np.float32)


def seconds(launch):
    batch = 20 if ON_GPU else 1
    samples = []
    for _ in range(5):
        start = time.perf_counter()
        for _ in range(batch):
            launch()
        if ON_GPU:
            torch.cuda.synchronize()
        samples.append((time.perf_counter() - start) / batch)
    return statistics.median(samples)
