"""Checks and times kernels under Tilework, beside Triton and the PyTorch call where they are installed.

Every config is checked against a float64 result first. Each compiler's fastest then takes turns with the others.
"""

import argparse
import importlib.util
import json
import os
import re
import statistics
import sys
import tempfile
import time
from functools import partial

from cases import CASES
from machine import Machine, best_device, load_kernels, torch

import tilework


def check(machine, case, run, expected):
    """Returns the host's time for the launch."""
    case.out[...] = case.initial
    start = time.perf_counter()
    run()
    elapsed = time.perf_counter() - start
    error = abs(machine.exact(case.out) - expected)
    typical = (expected**2).mean() ** 0.5
    tolerance = 6e-3 if case.out.itemsize == 2 else 2e-5
    has_tensor_cores = machine.device == "cuda" or tilework.current_target().startswith("sm_")
    if case.flops and case.out.itemsize == 4 and has_tensor_cores:
        tolerance = 2e-3  # They round float32 to tf32, and truncate as they add.
    overall = float((error**2).mean() ** 0.5 / typical)
    worst = float((error / (abs(expected) + typical)).max())
    if not (overall <= tolerance and worst <= 16 * tolerance):
        raise ArithmeticError(f"relative error {overall:.2g} overall and {worst:.2g} at worst")
    return elapsed


def median_seconds(machine, runs, rounds):
    samples = [[machine.seconds(run) for run in runs.values()] for _ in range(rounds)]
    return dict(zip(runs, map(statistics.median, zip(*samples, strict=True)), strict=True))


def measure(machine, case, compilers, rounds, with_inductor):
    expected = case.expected()
    result = {"flops": case.flops, "bytes": case.bytes, "first_launch": {}, "config": {}, "failures": [], "seconds": {}}
    contenders = {}
    for name, kernels in compilers.items():
        correct = {}
        for index, config in enumerate(case.configs):
            run = partial(case.launch, kernels, **config)
            try:
                result["first_launch"].setdefault(name, check(machine, case, run, expected))
                correct[index] = run
            except Exception as error:  # The remaining figures are still wanted.
                result["failures"].append({"compiler": name, "config": config, "error": str(error)})
        if correct and rounds:
            seconds = median_seconds(machine, correct, min(rounds, 5))
            best = min(seconds, key=seconds.get)
            contenders[name], result["config"][name] = correct[best], case.configs[best]
    if rounds and torch:
        case.library()
        contenders["pytorch"] = case.library
    if rounds and with_inductor and not case.flops:
        contenders["torch.compile"] = torch.compile(case.library, dynamic=False)
        contenders["torch.compile"]()
    if rounds and contenders:
        result["seconds"] = median_seconds(machine, contenders, rounds)
    return result


def describe(name, result):
    line = f"{name:25}"
    if ours := result["seconds"].get("tilework"):
        line += (
            f"{(result['flops'] or result['bytes']) / ours / 1e9:10.1f} {'GFLOP/s' if result['flops'] else 'GB/s':8}"
        )
        line += "".join(f"{t / ours:6.2f}x {who} " for who, t in result["seconds"].items() if who != "tilework")
    line += " first launch " + ", ".join(f"{who} {1e3 * t:.0f} ms" for who, t in result["first_launch"].items())
    return line + "".join(f"\n  FAILED {f['compiler']} {f['config']}: {f['error']}" for f in result["failures"])


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression that selects cases")
    parser.add_argument("--device", choices=["cuda", "cpu"], default=best_device())
    parser.add_argument("--scale", choices=["gpu", "cpu", "tiny"], help="the sizes; by default, to suit the target")
    parser.add_argument("--rounds", type=int, help="timings of each contender; 0 only checks results")
    parser.add_argument("--no-triton", action="store_true")
    parser.add_argument("--torch-compile", action="store_true", help="also time it on the memory-bound cases")
    parser.add_argument("--json", metavar="FILE", help="write all figures here")
    args = parser.parse_args()
    args.cases = [name for name in CASES if re.search(args.pattern, name)]
    if not args.cases:
        parser.error(f"no case matches {args.pattern!r}; there are {', '.join(CASES)}")
    if args.device == "cuda" and best_device() != "cuda":
        parser.error("--device cuda needs a GPU and PyTorch")
    if args.torch_compile and not torch:
        parser.error("--torch-compile needs PyTorch")
    args.scale = args.scale or (
        "gpu" if args.device == "cuda" else "cpu" if tilework.current_target() == "cpu" else "tiny"
    )
    args.rounds = (3 if args.scale == "tiny" else 15) if args.rounds is None else args.rounds
    return args


def main():
    args = parse_arguments()
    machine = Machine(args.device, args.scale)
    with_triton = args.device == "cuda" and not args.no_triton and importlib.util.find_spec("triton")
    print(f"{machine}, target {'cuda' if args.device == 'cuda' else tilework.current_target()}, {args.scale} sizes")
    results = {}
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TILEWORK_CACHE_DIR=f"{cache}/tilework", TRITON_CACHE_DIR=f"{cache}/triton")
        compilers = {name: load_kernels(name) for name in ["tilework", "triton"][: 2 if with_triton else 1]}
        for name in args.cases:
            results[name] = measure(machine, CASES[name](machine), compilers, args.rounds, args.torch_compile)
            print(describe(name, results[name]), flush=True)
    if args.json:
        with open(args.json, "w") as file:
            json.dump(results, file, indent=1)
    return any(failure["compiler"] == "tilework" for result in results.values() for failure in result["failures"])


if __name__ == "__main__":
    sys.exit(main())
