"""How long a C++ kernel's file takes to compile, and an ahead-of-time program to run from start to end."""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples/cpp"


def median_seconds(runs: int, *command: object) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tileworkc")
    tileworkc = parser.parse_args().tileworkc
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-std=c++20", "-O2", f"-I{ROOT}/include", "-c", "-o", f"{folder}/kernel.o"]
        print(f"compiling cpp_kernel.cpp: {median_seconds(5, 'c++', *flags, EXAMPLES / 'cpp_kernel.cpp'):.2f} s")

        compiled, program = f"{folder}/compiled.o", f"{folder}/program"
        signature = "*fp32, *fp32:noalias, i32, BLOCK=1024"
        subprocess.run(
            [tileworkc, EXAMPLES / "kernels.py", "-k", "softmax", "-s", signature, "-o", compiled], check=True
        )
        source = EXAMPLES / "ahead_of_time.c"
        subprocess.run(["cc", "-O2", f"-I{folder}", source, compiled, "-lstdc++", "-lm", "-o", program], check=True)
        print(f"running ahead_of_time.c: {1e3 * median_seconds(51, program):.1f} ms")


if __name__ == "__main__":
    main()
