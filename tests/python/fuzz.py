"""Compares a target with the interpreter on random kernels, and prints a shrunken kernel for each failure.

PYTHONPATH=python python tests/python/fuzz.py sm_90a 0 1000
"""

import argparse
import collections
import os
import sys
import tempfile
from functools import partial

from random_kernels.comparison import check, describe, run, shrink
from random_kernels.kernels import generate


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("target", help='a value of TILEWORK_TARGET, or "cuda" for the real GPU')
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("end", type=int, nargs="?", help="the seed after the last (default: only the first is run)")
    parser.add_argument("--whole", action="store_true", help="print failing kernels without shrinking them")
    parser.add_argument("--brief", action="store_true", help="print one line for each failure")
    parser.add_argument("--assemble", action="store_true", help="also pass a simulated GPU's PTX through ptxas")
    options = parser.parse_args()

    run_on_target = partial(run, assemble=options.assemble)
    seeds = range(options.first, options.end or options.first + 1)
    failures = collections.Counter()
    for seed in seeds:
        kernel = generate(seed)
        if not (failure := check(kernel, options.target, run_on_target)):
            continue
        failures[failure.kind] += 1
        print(f"seed {seed}: {failure.report.splitlines()[0]}", flush=True)
        if not options.brief:
            if not options.whole and failure.kind != "invalid-kernel":
                kernel, failure = shrink(kernel, failure, options.target, run_on_target)
            print(describe(kernel), failure.report, "", sep="\n\n", flush=True)
    print(f"{len(seeds) - failures.total()} of {len(seeds)} kernels agree", dict(failures) or "")
    return 1 if failures else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="tilework-fuzz-") as cache:
        os.environ["TILEWORK_CACHE_DIR"] = cache
        sys.exit(main())
