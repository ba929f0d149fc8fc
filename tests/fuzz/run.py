"""Runs the libFuzzer targets, starting from what the compiler reads and writes for some random kernels.

PYTHONPATH=python python tests/fuzz/run.py build/address --seconds 60
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import tilework
import tilework.language as tl

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "python"))

from random_kernels.comparison import check, source_of  # noqa: E402
from random_kernels.kernels import generate  # noqa: E402

TARGETS = sorted(path.stem for path in HERE.glob("*.cpp"))
LONGEST_INPUT = 12_000


@tilework.jit
def put(out, value):
    tl.store(out, value)


def value_of(entry):
    head = re.match(rb"tilework cache \d+ (\d+)\n", entry)
    return entry[head.end() + int(head[1]) : -16]


def first_inputs(folder):
    os.environ.update(TILEWORK_CACHE_DIR=f"{folder}/cache", TILEWORK_DUMP_DIR=f"{folder}/dump")
    kernels = [kernel for kernel in map(generate, range(300)) if len(kernel.lines) < 12][:40]
    for kernel in kernels:
        check(kernel, "sm_90a")
    for kernel in kernels[:8]:
        check(kernel, "cpu")
    tilework.autotune([tilework.Config({}, num_warps=n) for n in (1, 2)], [])(put)[1](np.zeros(1), 1)

    def files(pattern):
        return [path.read_bytes() for path in sorted(Path(folder).rglob(pattern))]

    sources = [source_of(kernel) for kernel in kernels] + [
        path.read_text() for path in HERE.parents[1].glob("examples/*.py")
    ]
    return {
        "source": [text.encode() for source in sources for text in [source, *source.split(".jit\n")[1:]]],
        "ir": files("*.ir"),
        "ptx": files("*.ptx"),
        "object": files("*.o"),
        "cache": [value_of(entry) for entry in files("*.tilework")],
    }


def fuzz(build, target, seconds):
    command = [build / f"fuzz_{target}", build / "corpus" / target, f"-max_total_time={seconds}", "-timeout=60"]
    command += [f"-max_len={LONGEST_INPUT}", f"-artifact_prefix={build}/{target}-", "-print_final_stats=1"]
    command += ["-print_funcs=0"]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        print(
            f"{target} failed:", *(line for line in result.stderr.splitlines() if not re.match(r"#\d", line)), sep="\n"
        )
    else:
        print(f"{target}: {re.search(r'executed_units: ([0-9]+)', result.stderr)[1]} inputs", flush=True)
    return result.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path, help="the folder with the fuzzers, which also keeps their inputs")
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--only", choices=TARGETS, action="append")
    options = parser.parse_args()
    if not (options.build / "corpus").exists():
        with tempfile.TemporaryDirectory() as folder:
            for target, inputs in first_inputs(folder).items():
                corpus = options.build / "corpus" / target
                corpus.mkdir(parents=True)
                for number, data in enumerate(data for data in inputs if len(data) <= LONGEST_INPUT):
                    (corpus / f"first-{number}").write_bytes(data)
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(lambda target: fuzz(options.build, target, options.seconds), options.only or TARGETS))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
