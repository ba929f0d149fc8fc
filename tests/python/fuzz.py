"""Compares targets with the interpreter on random kernels, and prints a shrunken kernel for each failure.

PYTHONPATH=python python tests/python/fuzz.py cpu,sm_90a 0 1000
"""

import argparse
import collections
import importlib.util
import os
import resource
import sys
import time
from functools import cache, partial

from random_kernels.comparison import DISCARDED, compare, describe, run
from random_kernels.kernels import FAMILIES, generate
from random_kernels.shrinking import shrink
from random_kernels.workers import alone, in_parallel

from tilework import _core

MOST_DISCARDED = 0.05


def parse():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "targets", help='"all", or some of cpu, sm_90a, gfx942, checker and cuda (the real GPU), with commas'
    )
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("end", type=int, nargs="?", help="the seed after the last (default: only the first is run)")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="processes (default: all cores)")
    parser.add_argument("--seconds", type=float, help="start no seed after this long")
    parser.add_argument("--whole", action="store_true", help="print failing kernels without shrinking them")
    parser.add_argument("--brief", action="store_true", help="print one line for each failure")
    parser.add_argument("--assemble", action="store_true", help="also make machine code for a simulated GPU")
    parser.add_argument("--short", action="store_true", help="write kernels of one statement, loads and stores apart")
    parser.add_argument("--family", choices=FAMILIES.values(), help="write only kernels of this family")
    parser.add_argument("--quick", action="store_true", help="for cpu, have LLVM generate code without optimising")
    return parser.parse_args()


def targets_present():
    # In a child, since a process that has started the driver cannot fork workers that use it.
    has_gpu = alone(
        lambda _: [_core.cuda_device_count() + _core.hip_device_count() > 0], None
    ) is True and importlib.util.find_spec("torch")
    return ["cpu", "sm_90a", "gfx942", "checker"] + ["cuda"] * bool(has_gpu)


def stop_llvm_optimising():
    """LLVM takes three quarters of the time, and Tilework's own output stays the same."""
    from llvmlite import binding

    import tilework.runtime.llvm

    if binding.llvm_version_info >= (22,):
        binding.set_option("llvm", "-combiner-disabled")

    @cache
    def machine_for(triple):
        return binding.Target.from_triple(triple).create_target_machine(opt=0, reloc="pic", codemodel="small")

    def compile_object(text, triple):
        with binding.create_context() as context, binding.parse_assembly(text, context) as module:
            module.verify()
            return machine_for(triple).emit_object(module)

    tilework.runtime.llvm.compile_object = compile_object


def seeds_of(options):
    start = time.monotonic()
    for seed in range(options.first, options.end or options.first + 1):
        if options.seconds and time.monotonic() - start > options.seconds:
            return
        yield seed


def main():
    options = parse()
    os.environ.update(TILEWORK_CACHE_MB="0", OPENBLAS_NUM_THREADS="1")
    os.environ.setdefault("OMP_NUM_THREADS", "2")
    targets = targets_present() if options.targets == "all" else options.targets.split(",")
    if options.quick:
        stop_llvm_optimising()
    write = partial(generate, short=options.short, family=options.family)
    work = partial(compare, run_on_target=partial(run, assemble=options.assemble))
    outcomes = {target: collections.Counter() for target in targets}
    results = in_parallel(lambda seed, some: work(write(seed), some), seeds_of(options), targets, options.jobs)
    for seed, target, failure in results:
        outcomes[target][failure.kind if failure else "agree"] += 1
        if not failure or (failure.kind == "too-large" and options.end):
            continue
        print(f"seed {seed} on {target}: {failure.report.splitlines()[0]}", flush=True)
        if options.brief:
            continue
        kernel = write(seed)
        if not options.whole and failure.kind not in DISCARDED:
            on_target, on_checker = (lambda k, name=name: alone(work, k, [name]) for name in (target, "checker"))
            kernel, failure = shrink(kernel, failure, on_target, None if on_checker(kernel) else on_checker)
        print(describe(kernel), failure.report, "", sep="\n\n", flush=True)

    passes = True
    for target, counts in outcomes.items():
        discarded = sum(counts[kind] for kind in DISCARDED)
        passes &= counts["agree"] + discarded == counts.total() and discarded <= MOST_DISCARDED * counts.total()
        print(f"{target}: seeds {options.first} to {options.first + counts.total() - 1}, {dict(counts)}")
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{1e3 * (usage.ru_utime + usage.ru_stime) / max(1, counts.total()):.0f} ms of CPU time for each seed")
    return 0 if passes else 1


if __name__ == "__main__":
    sys.exit(main())
