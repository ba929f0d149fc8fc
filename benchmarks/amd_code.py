"""Compiles the benchmarks' kernels for AMD's GPUs beside Triton, and compares the machine code. It needs no GPU.

Exits with 1 if Tilework spills where Triton does not.
"""

import argparse
import collections
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import triton
from cases import CASES
from machine import Machine, load_kernels
from triton.backends.compiler import GPUTarget

import tilework

LANES = {"gfx90a": 64, "gfx942": 64, "gfx1100": 32}
COUNTED = {"matrix": r"v_(mfma|wmma)_", "16-byte loads": r"(global|buffer)_load_(dwordx4|b128)"}


def run_llvm_tool(name, code_object, *options):
    """The newest that is installed, since an old one lacks these GPUs."""
    tool = next(filter(None, map(shutil.which, [f"{name}-{version}" for version in range(30, 18, -1)] + [name])))
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(code_object)
        return subprocess.run([tool, *options, file.name], check=True, capture_output=True, text=True).stdout


def describe(compiled, shared):
    notes = run_llvm_tool("llvm-readobj", compiled.asm["hsaco"], "--notes")
    code = run_llvm_tool("llvm-objdump", compiled.asm["hsaco"], "--disassemble")
    keys = {"registers": "vgpr_count", "spilled bytes": "private_segment_fixed_size"}
    figures = {name: int(re.search(rf"\.{key}: +(\d+)", notes)[1]) for name, key in keys.items()}
    return figures | {"LDS KB": shared >> 10} | {name: len(re.findall(word, code)) for name, word in COUNTED.items()}


def compile_instead_of_launching(target, results):
    """Makes the launches of both compilers add their figures to `results`."""
    gpu = GPUTarget("hip", target, LANES[target])
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_target=lambda: gpu, get_current_device=lambda: target, get_current_stream=lambda _: 0
        )
    )

    def compiler_for(kernel, grid):
        def compile_only(*args, **kwargs):
            compiled = kernel.run(*args, grid=grid, warmup=True, **kwargs)
            results.append(describe(compiled, compiled.metadata.shared))

        return compile_only

    triton.JITFunction.__getitem__ = tilework.KernelInterface.__getitem__ = compiler_for


def compare(cases, compilers, target):
    """Prints Tilework's figures with Triton's after each, and counts who spills."""
    results, tally = [], collections.Counter()
    compile_instead_of_launching(target, results)
    for name, case in cases:
        for config in case.configs:
            with tilework.use_target(target):
                for kernels in compilers:
                    case.launch(kernels, **config)
            half = len(results) // 2
            for ours, theirs in zip(results[:half], results[half:], strict=True):
                spills = ours["spilled bytes"] > 0, theirs["spilled bytes"] > 0
                tally[["neither", "only Triton", "only Tilework", "both"][2 * spills[0] + spills[1]]] += 1
                figures = "  ".join(f"{key} {ours[key]:>3}/{theirs[key]:<3}" for key in ours)
                print(f"{name:19} {' '.join(map(str, config.values())):18} {figures}", flush=True)
            results.clear()
    print(f"{target}: of {tally.total()} kernels, these spill: {dict(tally)}")
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression that selects cases")
    parser.add_argument("--targets", nargs="+", choices=LANES, default=list(LANES))
    args = parser.parse_args()
    machine = Machine("cpu", "tiny")
    cases = [(name, make(machine)) for name, make in CASES.items() if re.search(args.pattern, name)]
    if not cases:
        parser.error(f"no case matches {args.pattern!r}; there are {', '.join(CASES)}")
    compilers = [load_kernels("tilework"), load_kernels("triton")]
    return sum(compare(cases, compilers, target)["only Tilework"] for target in args.targets) > 0


if __name__ == "__main__":
    sys.exit(main())
