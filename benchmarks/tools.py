"""What the measuring tools cost. On a GPU, tracing is measured too."""

import argparse
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from cases import CASES
from machine import Machine, best_device, load_kernels

import tilework
from tilework.measuring.launches import Launch, intercepting

CANDIDATE = """
import numpy as np
import tilework
import tilework.language as tl

@tilework.jit
def scale(x, out, n):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + at, tl.load(x + at, at < n) * {factor}, at < n)

def mine(x):
    out = np.empty_like(x)
    scale[(tilework.cdiv(len(x), 1024),)](x, out, len(x))
    return out

contenders = dict(mine=mine)
reference = lambda x: x * {factor}
inputs = lambda n: np.ones(n, np.float32)
sizes = [100_000]
"""


def candidate_seconds():
    """Each candidate is new to the disk cache, and the first pays for the ceilings."""
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(6):
            path = Path(folder, "candidate.py")
            path.write_text(CANDIDATE.format(factor=time.time() % 1000))
            start = time.perf_counter()
            assert tilework.bench_file(path)["status"] == "passed"
            times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def profiling_cost(machine, step):
    def seconds():
        machine.wait()
        time.sleep(0.2)  # A GPU that has rested is faster for a while, so both contenders get the same rest.
        start = time.perf_counter()
        for _ in range(100 if machine.device == "cuda" else 2):
            step()
        machine.wait()
        return time.perf_counter() - start

    ratios = []
    for _ in range(5 if machine.device == "cuda" else 15):
        plain = seconds()
        with tilework.profile():
            ratios.append(seconds() / plain)
    return statistics.median(ratios) - 1


def tracing_cost(launch):
    """From the device's own times for the kernel."""
    import torch

    def kernel_seconds(start):
        with torch.profiler.profile() as profile, intercepting(start):
            for _ in range(15):
                launch()
            torch.cuda.synchronize()
        events = [event for event in profile.events() if event.device_type.name == "CUDA" and "Mem" not in event.name]
        return statistics.median(event.device_time for event in events)

    def waiting(launch):
        Launch.start(launch)
        torch.cuda.synchronize()

    return kernel_seconds(lambda launch: launch.native.trace(4, 16384)) / kernel_seconds(waiting) - 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default=best_device())
    device = parser.parse_args().device
    machine, kernels = Machine(device, "gpu" if device == "cuda" else "cpu"), load_kernels("tilework")
    print(machine)
    cases = {name: CASES[name](machine) for name in ("layer_norm", "matmul_transposed", "attention_dense")}
    launches = {name: partial(case.launch, kernels, **case.configs[0]) for name, case in cases.items()}

    def step():
        for name, launch in launches.items():
            launch()
            cases[name].library()

    step()
    print(f"profiling these, each beside PyTorch's operator: {', '.join(cases)}: {profiling_cost(machine, step):+.1%}")
    for name, launch in launches.items() if device == "cuda" else ():
        print(f"tracing {name}: {tracing_cost(launch):+.1%}")
    print(f"checking and timing a candidate in a child process: {candidate_seconds():.2f} s")


if __name__ == "__main__":
    main()
