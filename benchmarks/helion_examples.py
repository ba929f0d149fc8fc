"""Checks the kernels in the folder `examples` of Helion's repository, and times Helion's autotuner on them.

Each kernel runs with its default config and with seeded random ones from the autotuner's search space. Without a GPU,
TILEWORK_TARGET says where. With --tune the autotuner searches those configs, and on a GPU does so with Triton too.
"""

import argparse
import importlib.util
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
import torch.nn.functional as F

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
ROWS, COLUMNS, DEPTH, TOKENS = (4096, 4096, 2048, 2048) if DEVICE == "cuda" else (136, 192, 128, 128)
HEADS = 16 if DEVICE == "cuda" else 1

HELION_DEFAULTS = {
    "HELION_AUTOTUNE_LOG_LEVEL": "WARNING",
    "HELION_AUTOTUNE_PROGRESS_BAR": "0",
    "HELION_AUTOTUNE_COMPILE_TIMEOUT": "20",
    "HELION_AUTOTUNE_BENCHMARK_SUBPROCESS": "0",  # Starting one would outweigh a search as short as these.
}


def values(*shape, dtype=torch.float16):
    return torch.randn(shape, dtype=dtype, device=DEVICE)


def rows(dtype=torch.float16):
    return values(ROWS, COLUMNS, dtype=dtype)


def indices(limit, *shape):
    return torch.randint(limit, shape, device=DEVICE)


def heads():
    return [values(2, HEADS, TOKENS, 64) for _ in range(3)]


def rms_norm_with_gradient():
    """Helion takes this kernel's mean over the next power of two of the columns."""
    columns = 1 << (COLUMNS - 1).bit_length()
    gradient, x = values(2, ROWS, columns)
    return gradient, x, values(columns), (x.float().square().mean(1, keepdim=True) + 1e-5).rsqrt()


def rms_norm_gradient(gradient, x, weight, _):
    return torch.func.vjp(lambda x: F.rms_norm(x, weight.shape, weight, 1e-5), x)[1](gradient)[0]


def int4_product(a, packed):
    return a @ torch.stack([packed << 4 >> 4, packed >> 4], 1).flatten(0, 1).to(a.dtype)


def jagged_rows():
    lengths = indices(40, ROWS // 8) + 1
    return values(int(lengths.sum()), 32, dtype=torch.float32), F.pad(lengths.cumsum(0), (1, 0))


def jagged_softmax(x, offsets):
    return torch.cat([part.softmax(0) for part in x.split(offsets.diff().tolist())])


# By file and function: what makes the arguments, and what gives the first result from them in float32.
CASES = {
    "add.add": (lambda: (rows(), rows()), torch.add),
    "softmax.softmax_two_pass": (lambda: [rows()], lambda x: x.softmax(1)),
    "rms_norm.rms_norm_fwd": (lambda: (rows(), values(COLUMNS)), lambda x, w: F.rms_norm(x, w.shape, w, 1e-5)),
    "rms_norm.rms_norm_bwd": (rms_norm_with_gradient, rms_norm_gradient),
    "layer_norm.layer_norm_fwd": (lambda: (rows(), [COLUMNS], values(COLUMNS), values(COLUMNS)), F.layer_norm),
    "cross_entropy.cross_entropy": (lambda: (rows(torch.float32), indices(COLUMNS, ROWS)), F.cross_entropy),
    "embedding.embedding": (lambda: (indices(ROWS, 4, TOKENS), rows()), F.embedding),
    "jagged_softmax.jagged_softmax_kernel": (jagged_rows, jagged_softmax),
    "matmul.matmul": (lambda: (values(ROWS, DEPTH), values(DEPTH, COLUMNS)), torch.matmul),
    "bmm.bmm": (lambda: (values(3, ROWS // 2, DEPTH), values(3, DEPTH, COLUMNS // 2)), torch.bmm),
    "int4_gemm.matmul_bf16_int4": (
        lambda: (values(ROWS, DEPTH, dtype=torch.bfloat16), indices(256, DEPTH // 2, COLUMNS).to(torch.int8)),
        int4_product,
    ),
    "attention.attention": (heads, F.scaled_dot_product_attention),
}


def load(folder, name):
    file, function = name.split(".")
    spec = importlib.util.spec_from_file_location(f"example_{file}", Path(folder, f"{file}.py"))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, function)


def widened(value):
    return value.float() if isinstance(value, torch.Tensor) and value.is_floating_point() else value


def is_right(results, exact):
    """Within a few roundings of its type, measured against the largest value."""
    result = results[0] if isinstance(results, tuple) else results
    tolerance = max(4 * torch.finfo(result.dtype).eps, 1e-5) * exact.abs().max()
    return bool((result.float() - exact).abs().max() <= tolerance)


def offer_a_gpus_choices():
    """For host tensors, Helion leaves descriptors out of its search and cannot count multiprocessors."""
    import helion

    helion._compat._supports_tensor_descriptor = lambda: True
    helion.runtime.get_num_sm = lambda device, **options: 3


def check(bound, configs, arguments, exact):
    import triton

    report = {"right": 0, "too large": 0, "wrong": 0}
    for config in configs:
        try:
            outcome = "right" if is_right(bound.compile_config(config)(*arguments), exact) else "wrong"
        except triton.OutOfResources:
            outcome = "too large"
        except triton.TritonError as error:
            outcome = "wrong"
            print(error, file=sys.stderr)
        if outcome == "wrong":
            print(f"wrong with {config!r}", file=sys.stderr)
        report[outcome] += 1
    return report


def tune(bound, configs, arguments, exact):
    import triton
    from helion.autotuner import FiniteSearch

    start = time.perf_counter()
    winner = bound.compile_config(FiniteSearch(bound, arguments, configs).autotune())
    seconds = time.perf_counter() - start
    right = is_right(winner(*arguments), exact)
    milliseconds = triton.testing.do_bench(lambda: winner(*arguments), return_mode="median")
    return {"right": int(right), "wrong": int(not right), "tuning s": seconds, "winner ms": milliseconds}


def run_case(name, args):
    from helion.autotuner.config_generation import ConfigGeneration

    torch.manual_seed(args.seed)
    random.seed(args.seed)
    make_arguments, reference = CASES[name]
    arguments = tuple(make_arguments())
    bound = load(args.examples, name).bind(arguments)
    configs = [bound.config_spec.default_config()]
    # Helion's workers cannot start persistent kernels on host tensors.
    overrides = {"pid_type": "flat"} if DEVICE == "cpu" and args.tune else {}
    configs += [ConfigGeneration(bound.config_spec, overrides=overrides).random_config() for _ in range(args.configs)]
    return (tune if args.tune else check)(bound, configs, arguments, reference(*map(widened, arguments)))


def listed(figures):
    return ", ".join(f"{what} {value:.3g}" for what, value in figures.items())


def serve(names, args):
    if DEVICE == "cpu" and not args.tune:
        offer_a_gpus_choices()
    results = {}
    for name in names:
        results[name] = run_case(name, args)
        print(f"{name:38}{args.serve:10}{listed(results[name])}", flush=True)
    Path(args.json).write_text(json.dumps(results))


def run_with(compiler):
    """In a process with empty caches."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {f"{owner}_CACHE_DIR": f"{folder}/{owner}" for owner in ("HELION", "TRITON", "TILEWORK")}
        if DEVICE == "cpu":
            settings["HELION_DISABLE_AUTOTUNER_HEURISTICS"] = "1"  # They ask which GPU this is.
        if compiler == "triton":
            settings["HELION_AUTOTUNE_IGNORE_ERRORS"] = "1"  # It refuses some configs in a way that ends the search.
        prefix = ["-m", "tilework", "run"] if compiler == "tilework" else []
        command = [sys.executable, *prefix, __file__, *sys.argv[1:], "--serve", compiler, "--json", f"{folder}/results"]
        subprocess.run(command, env=HELION_DEFAULTS | os.environ | settings, check=True)
        return json.loads(Path(folder, "results").read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", help="the folder")
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression that selects kernels")
    parser.add_argument("--configs", type=int, default=15, help="how many random ones")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--json", metavar="FILE", help="write all figures here")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    args = parser.parse_args()
    names = [name for name in CASES if re.search(args.pattern, name)]
    if not names:
        parser.error(f"no kernel matches {args.pattern!r}; there are {', '.join(CASES)}")
    if args.serve:
        serve(names, args)
        return True
    results = {"tilework": run_with("tilework")}
    if args.tune and DEVICE == "cuda":
        results["triton"] = run_with("triton")
        ours, theirs = (sum(case["tuning s"] for case in cases.values()) for cases in results.values())
        print(
            f"Tuning took {ours:.1f} s with Tilework and {theirs:.1f} s with Triton: {theirs / ours:.2f} times faster."
        )
    if args.json:
        Path(args.json).write_text(json.dumps(results, indent=1))
    return all(case["right"] and not case["wrong"] for case in results["tilework"].values())


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
