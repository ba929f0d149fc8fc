"""Times what a user waits for: the first result, a launch and autotuning. Each compiler gets fresh processes."""

import argparse
import importlib
import importlib.util
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time

from machine import Machine, best_device, load_kernels


def milliseconds(machine, run):
    start = time.perf_counter()
    run()
    machine.wait()
    return 1e3 * (time.perf_counter() - start)


def microseconds_each(machine, run, batch=100):
    """The host's time. A batch is too short to fill the device's queue."""
    samples = []
    for _ in range(31):
        machine.wait()
        start = time.perf_counter()
        for _ in range(batch):
            run()
        samples.append(1e6 * (time.perf_counter() - start) / batch)
    return statistics.median(samples)


def measure_launches(machine, compiler):
    x, y, out = (machine.normal(16, dtype="float32") for _ in range(3))
    machine.wait()
    start = time.perf_counter()
    kernels = load_kernels(compiler)
    axpy = kernels.memory.axpy
    axpy[(1,)](x, y, out, 2.0, 16, BLOCK=16)
    machine.wait()
    yield "import to first result", 1e3 * (time.perf_counter() - start), "ms"
    assert abs(out - (2 * x + y)).max() < 1e-5
    yield "launch", microseconds_each(machine, lambda: axpy[(1,)](x, y, out, 2.0, 16, BLOCK=16)), "us"
    yield "launch of an empty grid", microseconds_each(machine, lambda: axpy[(0,)](x, y, out, 2.0, 16, BLOCK=16)), "us"
    yield from measure_tuning(machine, importlib.import_module(compiler), kernels.matmul.wrapped)


def measure_tuning(machine, compiler, matmul):
    n = machine.sizes(gpu=2048, cpu=128)
    a, b, c = (machine.normal(n, n) for _ in range(3))
    choices = itertools.product((64, 128), (64, 128, 256), (32, 64), (4, 8))
    configs = [compiler.Config({"BM": bm, "BN": bn, "BK": bk}, num_warps=warps) for bm, bn, bk, warps in choices]
    tuned = compiler.autotune(configs, key=["M", "N", "K"])(matmul)

    def grid(meta):
        return (-(-n // meta["BM"]) * -(-n // meta["BN"]),)

    def multiply():
        tuned[grid](a, b, c, n, n, n, n, 1, n, 1, n, 1)

    yield f"tuning {len(configs)} configs", milliseconds(machine, multiply), "ms"
    assert abs(machine.exact(c) - machine.exact(a) @ machine.exact(b)).max() < 0.05 * n**0.5
    if machine.device == "cuda":
        yield "tuned launch", microseconds_each(machine, multiply), "us"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-triton", action="store_true")
    parser.add_argument("--in-process", metavar="COMPILER", help="measure one compiler here, with the cache as it is")
    args = parser.parse_args()
    device = best_device()
    if args.in_process:
        for name, value, unit in measure_launches(
            Machine(device, "gpu" if device == "cuda" else "cpu"), args.in_process
        ):
            print(f"  {name:25}{value:9.2f} {unit}", flush=True)
        return
    with_triton = device == "cuda" and not args.no_triton and importlib.util.find_spec("triton")
    for compiler in ["tilework", "triton"][: 2 if with_triton else 1]:
        with tempfile.TemporaryDirectory() as cache:
            settings = {"TILEWORK_CACHE_DIR": cache, "TRITON_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"}
            for state in ("empty", "warm"):
                print(f"{compiler}, {state} cache", flush=True)
                subprocess.run(
                    [sys.executable, __file__, "--in-process", compiler], env=os.environ | settings, check=True
                )


if __name__ == "__main__":
    main()
