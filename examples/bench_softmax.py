"""A benchmark for `tilework bench examples/bench_softmax.py`: the fused softmax beside NumPy's or PyTorch's."""

import device
import numpy as np
from fused_softmax import softmax

import tilework


def inputs(rows, width):
    return device.random(rows, width)


def fused(x):
    out = np.empty_like(x) if isinstance(x, np.ndarray) else x.new_empty(x.shape)
    softmax[(x.shape[0],)](x, out, x.shape[1])
    return out


def library(x):
    if not isinstance(x, np.ndarray):
        return x.softmax(1)
    shares = np.exp(x - x.max(1, keepdims=True))
    return shares / shares.sum(1, keepdims=True)


contenders = {"tilework": fused, "library": library}
reference = library
sizes = [(device.choose(gpu=16384, cpu=1024, otherwise=4), width) for width in (256, 1024, 4096)]

if __name__ == "__main__":
    print(
        tilework.bench(
            contenders, inputs, sizes, reference=reference, roofline=device.choose(gpu=True, cpu=True, otherwise=False)
        )
    )
