"""How compile time grows with a kernel's size, and how soon a runaway kernel is refused. It needs no GPU.

Times are seconds of CPU, the assembler's included, with an empty cache. A power of 1 is linear growth.
"""

import argparse
import linecache
import math
import os
import re
import resource
import tempfile

from growing_kernels import KERNELS

import tilework
import tilework.language as tl

FOREVER = "for a in tl.static_range(9999):\n  for b in tl.static_range(9999):"
RUNAWAYS = {
    "operations": f"{FOREVER} n += b",
    "calls": f"{FOREVER} n = tl.minimum(n, tl.cdiv(n, 3))",
    "constants": f"{FOREVER} c: tl.constexpr = {' + '.join('ab' * 500)}",
    "Python": f"{FOREVER} math.sqrt(b)",
    "tuples": f"t: tl.constexpr = (1,) * 60000\n {FOREVER} t[1:] == t",
    "strings": f"t = 'a' * 10**6\n {FOREVER} t + 'b'",
    "branches": "".join(f"v{i} = n\n " for i in range(5000)) + f"{FOREVER}\n   if n: n += 1",
    "recursion": "kernel(n + 1)",
    "source": "# A comment.\n " * 500_000 + "pass",
}


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def compile_seconds(kernel: tilework.JITFunction, target: str, size: int) -> tuple[float, float]:
    """Tilework's own, and in all."""
    start = cpu_seconds()
    compiled = kernel.warmup(tl.float32, tl.float32, 1024, N=size, target=target)
    times = compiled.times  # This runs the assembler.
    return times["frontend"] + times["passes"], cpu_seconds() - start


def show_growth(kernel: tilework.JITFunction, target: str, sizes: list[int]) -> None:
    seconds = [compile_seconds(kernel, target, size) for size in sizes]
    power = math.log(max(seconds[-1][1], 0.01) / max(seconds[-2][1], 0.01), sizes[-1] / sizes[-2])
    cells = "".join(f"{total:8.2f} ({own:5.2f})" for own, total in seconds)
    print(f"{kernel.__name__:12}{target:8}{cells}{power:7.1f}", flush=True)


def show_refusal(name: str, body: str) -> None:
    source, scope = f"@jit\ndef kernel(n):\n {body}\n", {"jit": tilework.jit, "tl": tl, "math": math}
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    exec(compile(source, name, "exec"), scope)
    start = cpu_seconds()
    try:
        scope["kernel"].warmup(5, target="interpreter")
    except tilework.OutOfResources as error:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(f"{name:12}{error.code:20}{cpu_seconds() - start:6.2f} s, {peak} MB at most so far", flush=True)
    else:
        raise AssertionError(f"{name} was not refused")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="of the kernels' names, or 'runaway'")
    parser.add_argument("--sizes", type=int, nargs="+", default=[64, 256, 1024], help="two or more powers of two")
    parser.add_argument("--targets", nargs="+", default=["cpu", "sm_90a"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TILEWORK_CACHE_DIR"] = cache
        print(f"{'':20}{''.join(f'{size:8} (ours)' + ' ' for size in args.sizes)} power")
        for kernel in KERNELS:
            for target in args.targets if re.search(args.pattern, kernel.__name__) else ():
                show_growth(kernel, target, args.sizes)
        for name, body in RUNAWAYS.items() if re.search(args.pattern, "runaway") else ():
            show_refusal(name, body)


if __name__ == "__main__":
    main()
