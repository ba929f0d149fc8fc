"""Watches the process's resident memory over many launches, and over many kernels that are compiled and dropped."""

import argparse
import gc
import linecache
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import tilework
import tilework.language as tl

SOURCE = """\
def scale(x, n, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(x + at, tl.load(x + at, at < n, 0) * 0 + {}, at < n)
"""


def resident_kilobytes() -> int:
    """Leaves out mapped files, whose pages the system may drop at any time, which would hide a leak."""
    gc.collect()
    status = Path("/proc/self/status").read_text()
    return sum(map(int, re.findall(r"^(?:RssAnon|VmSwap):\s*(\d+)", status, re.MULTILINE)))


def watch(title: str, count: int, step: Callable[[int], None]) -> None:
    """The first tenth fills the allocator's pools."""
    sizes = []
    for tenth in range(10):
        for number in range(tenth * count // 10, (tenth + 1) * count // 10):
            step(number)
        sizes.append(resident_kilobytes())
    growth = sizes[-1] - sizes[0]
    each = 1024 * growth / (0.9 * count)
    print(f"{title:34}{sizes[0]:8} KB after a tenth, then {growth:+6} KB: {each:7.2f} bytes each", flush=True)


def new_kernel(number: int) -> tilework.JITFunction:
    source, names = SOURCE.format(number), {"tl": tl}
    linecache.cache["<kernel>"] = (len(source), None, source.splitlines(keepends=True), "<kernel>")
    exec(compile(source, "<kernel>", "exec"), names)
    return tilework.jit(names["scale"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launches", type=int, default=1_000_000)
    parser.add_argument("--kernels", type=int, default=10_000)
    parser.add_argument("--targets", default="cpu,interpreter,sm_90a", help="also cuda, which needs PyTorch")
    options = parser.parse_args()
    for target in options.targets.split(","):
        x = __import__("torch").zeros(16, device="cuda") if target == "cuda" else np.zeros(16, np.float32)
        plain = new_kernel(1)
        tuned = tilework.autotune([tilework.Config({"BLOCK": n}) for n in (16, 32)], [])(new_kernel(1))

        def launch(number: int, x=x, plain=plain, tuned=tuned) -> None:
            if number % 2:
                plain[(1,)](x[:], number % 17, 16, num_warps=1)
            else:
                tuned[lambda meta: (1,)](x[:], number % 17)

        def compile_and_drop(number: int, x=x) -> None:
            new_kernel(number)[(1,)](x, 16, 16)
            assert x[15] == number

        with tilework.use_target("cpu" if target == "cuda" else target):
            # The simulator is too slow for as many.
            launches = options.launches // (20 if target == "sm_90a" else 1)
            watch(f"{target}, {launches:,} launches", launches, launch)
            watch(f"{target}, {options.kernels:,} kernels", options.kernels, compile_and_drop)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TILEWORK_CACHE_DIR"] = cache
        main()
