"""Checks the explicit examples, and times them beside the automatic schedules of kernels/."""

import argparse
import importlib
import math
import sys
from functools import partial
from pathlib import Path

from machine import Machine, best_device, load_kernels, torch
from throughput import median_seconds

import tilework


def matmul(m, twins):
    rows, columns, depth = m.sizes(gpu=(6144, 4096, 5120), tiny=(256, 512, 256))
    a, b, c = (m.normal(*shape) for shape in ((rows, depth), (depth, columns), (rows, columns)))
    scalars = rows, columns, depth, *a.stride(), *b.stride(), *c.stride(), 128, 256, 64
    automatic = partial(twins.matmul.block_pointers[(rows // 128 * (columns // 256),)], a, b, c, *scalars, num_warps=8)
    explicit = partial(importlib.import_module("explicit_matmul").multiply, a, b, c)
    return explicit, automatic, c[-256:], a[-256:].double() @ b.double(), 2 * c.numel() * depth


def attention(m, twins):
    heads, length, dim = *m.sizes(gpu=(64, 4096), tiny=(2, 384)), 128
    q, k, v, out = (m.normal(1, heads, length, dim) for _ in range(4))
    scalars = *q.stride(), *k.stride(), length, 1, math.log2(math.e) / dim**0.5, False, dim, 128, 128
    automatic = partial(twins.attention.block_pointers[length // 128, heads, 1], q, k, v, out, *scalars, num_warps=8)
    explicit = partial(importlib.import_module("explicit_attention").attend, q[0], k[0], v[0], out[0])
    expected = torch.nn.functional.scaled_dot_product_attention(*(each[:, -1:].double() for each in (q, k, v)))
    return explicit, automatic, out[:, -1:], expected, 4 * q.numel() * length


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=25, help="timings of each kernel, on a GPU")
    args = parser.parse_args()
    sys.path.insert(1, str(Path(__file__).parents[1] / "examples"))
    m = Machine(best_device(), "gpu" if best_device() == "cuda" else "tiny")
    with tilework.use_target("sm_90a"):
        for case in matmul, attention:
            explicit, automatic, out, expected, flops = case(m, load_kernels("tilework"))
            for run in explicit, automatic:
                out[...] = math.nan
                run()
                torch.testing.assert_close(out.double(), expected, rtol=1e-2, atol=1e-2 * expected.std().item())
            print(f"{case.__name__}: both are right")
            if m.device == "cuda":
                seconds = median_seconds(m, {"explicit": explicit, "automatic": automatic}, args.rounds)
                print(
                    "".join(f"  {name:10}{flops / each / 1e12:6.0f} TFLOP/s\n" for name, each in seconds.items()),
                    end="",
                )


if __name__ == "__main__":
    main()
