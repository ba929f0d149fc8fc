"""Checks and times models under torch.compile, forward and backward, with Tilework in Triton's place.

On a GPU it does the same with Triton, and adds FlexAttention. Each case and compiler gets a process with empty caches.
These compile at the same time, and then take turns at being timed. Only PyTorch is needed, but for --pretrained.
"""

import argparse
import copy
import fcntl
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import models
import torch
import torch.nn.functional as F

# The model, the batch and the number of tokens or the side of an image.
MODELS = {
    "gpt2": {
        "gpu": (models.Gpt2, 8, 1024),
        "cpu": (models.Gpt2, 1, 128),
        "tiny": (partial(models.Gpt2, 1, 64, 2, 203), 2, 32),
    },
    "llama": {
        "gpu": (models.Llama, 2, 2048),
        "cpu": (partial(models.Llama, 4, 512, 8), 2, 128),
        "tiny": (partial(models.Llama, 1, 128, 4, 208), 2, 32),
    },
    "resnet18": {
        "gpu": (models.ResNet18, 64, 224),
        "cpu": (models.ResNet18, 4, 96),
        "tiny": (partial(models.ResNet18, 4, 10), 4, 40),
    },
}
MASKS = {
    "flex-causal": lambda batch, head, i, j: i >= j,
    "flex-window": lambda batch, head, i, j: (i >= j) & (i - j < 1024),
}
ATTENTION_SHAPE = (2, 16, 4096, 128)


def relative_errors(results, exact):
    return [
        float((a.detach().to(b.dtype) - b.detach()).norm() / b.detach().norm())
        for a, b in zip(results, exact, strict=True)
    ]


class ModelCase:
    """The exact results are eager's in the next wider type."""

    def __init__(self, name, args):
        make, batch, size = MODELS[name][args.scale]
        # In bf16, so many of ResNet's ReLUs flip that even eager's gradients are mostly noise.
        is_narrow = args.device == "cuda" and name != "resnet18"
        self.dtype, self.wider = (torch.bfloat16, torch.float32) if is_narrow else (torch.float32, torch.float64)
        self.model = make().to(args.device, self.dtype)
        self.batch = [
            self.cast(part.to(args.device), self.dtype) for part in models.random_batch(self.model, batch, size)
        ]
        compiled = torch.compile(self.model, fullgraph=True, dynamic=False, mode=args.mode)
        self.timed = {"step": partial(self.step, compiled, self.batch)}

    @staticmethod
    def cast(tensor, dtype):
        return tensor.to(dtype) if tensor.is_floating_point() else tensor

    @staticmethod
    def step(model, batch):
        loss = model(*batch)
        return loss.detach(), *torch.autograd.grad(loss, list(model.parameters()))

    def eager(self, dtype):
        return self.step(copy.deepcopy(self.model).to(dtype), [self.cast(part, dtype) for part in self.batch])


class AttentionCase:
    dtype, wider = torch.bfloat16, torch.float32

    def __init__(self, name, args):
        from torch.nn.attention.flex_attention import create_block_mask, flex_attention

        self.mask, self.length = MASKS[name], ATTENTION_SHAPE[2]
        *self.inputs, self.gradient = (
            torch.randn(ATTENTION_SHAPE, dtype=self.dtype, device=args.device) for _ in range(4)
        )
        blocks = create_block_mask(self.mask, None, None, self.length, self.length, device=args.device)
        attend = partial(
            torch.compile(flex_attention, fullgraph=True, dynamic=False, mode=args.mode), block_mask=blocks
        )
        leaves = [tensor.detach().requires_grad_() for tensor in self.inputs]
        self.timed = {"step": partial(self.step, attend, leaves), "forward": partial(attend, *leaves)}

    def step(self, attend, leaves):
        out = attend(*leaves)
        return out.detach(), *torch.autograd.grad(out, leaves, self.gradient.to(out.dtype))

    def eager(self, dtype):
        at = torch.arange(self.length, device=self.gradient.device)
        attend = partial(F.scaled_dot_product_attention, attn_mask=self.mask(0, 0, at[:, None], at))
        return self.step(attend, [tensor.to(dtype, copy=True).requires_grad_() for tensor in self.inputs])


@contextmanager
def device_to_ourselves(folder):
    with open(Path(folder, "device"), "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()


def watch_inductor(folder):
    """Gives a list that gets the seconds of each compilation of a kernel, and of loading it."""
    import triton
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    seconds, launched = [], set()

    def timed(method, counts=lambda self: True):
        def call(self, *args, **kwargs):
            if not counts(self):
                return method(self, *args, **kwargs)
            start = time.perf_counter()
            result = method(self, *args, **kwargs)
            seconds.append(time.perf_counter() - start)
            return result

        return call

    def tune(self, *args, tune=CachingAutotuner.benchmark_all_configs, **kwargs):
        with device_to_ourselves(folder):
            return tune(self, *args, **kwargs)

    CachingAutotuner._precompile_config = timed(CachingAutotuner._precompile_config)
    CachingAutotuner._make_launchers = timed(CachingAutotuner._make_launchers)
    CachingAutotuner.benchmark_all_configs = tune
    if triton.jit.__module__.startswith("tilework"):
        # Its own launcher may compile another variant when it first sees the arguments.
        kernel = triton.compiler.CompiledKernel
        kernel.run = timed(kernel.run, lambda self: self not in launched and not launched.add(self))
    return seconds


def milliseconds(run, count):
    wait = torch.cuda.synchronize if torch.cuda.is_initialized() else lambda: None
    run()
    wait()
    start = time.perf_counter()
    for _ in range(count):
        run()
    wait()
    return 1e3 * (time.perf_counter() - start) / count


def count_kernels(sources):
    code = "".join(sources)
    return {"kernels": code.count("@triton_heuristics."), "other kernels": code.count("async_compile.cpp")}


def serve(name, args):
    """Compiles and checks one case, and then times it once for each line of input."""
    import triton
    from torch._inductor.utils import run_and_get_code

    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    is_ours = triton.jit.__module__.startswith("tilework")
    torch._inductor.config.cpu_backend = "triton" if is_ours else "cpp"
    torch.manual_seed(0)
    seconds = watch_inductor(args.folder)
    case = (ModelCase if name in MODELS else AttentionCase)(name, args)
    torch.backends.cudnn.allow_tf32 = False  # Only while checking.
    results, sources = run_and_get_code(case.timed["step"])
    with device_to_ourselves(args.folder):
        exact = case.eager(case.wider)
        error, eager_error = (
            torch.tensor(relative_errors(r, exact)).max().item() for r in (results, case.eager(case.dtype))
        )
        del results, exact
        torch.cuda.empty_cache()
    torch.backends.cudnn.allow_tf32 = True
    report = {
        **count_kernels(sources),
        "error": error,
        "eager's error": eager_error,
        "compiling": sum(seconds),
    }
    print(json.dumps(report), file=answers)
    for _ in sys.stdin:
        count = 1 if args.device == "cpu" else 10 if name in MODELS else 50
        print(json.dumps({what: milliseconds(run, count) for what, run in case.timed.items()}), file=answers)


class Contender:
    def __init__(self, case, compiler, folder):
        self.case, self.compiler, self.times = case, compiler, {}
        caches = {
            f"{owner}_CACHE_DIR": f"{folder}/{case}-{compiler}/{owner}"
            for owner in ("TORCHINDUCTOR", "TRITON", "TILEWORK")
        }
        prefix = ["-m", "tilework", "run"] if compiler == "tilework" else []
        self.process = subprocess.Popen(
            [sys.executable, *prefix, __file__, *sys.argv[1:], "--serve", case, "--folder", folder],
            env=os.environ | caches | {"TORCHINDUCTOR_COMPILE_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def receive(self):
        """Empty if the process has failed, which it has said why."""
        return json.loads(self.process.stdout.readline() or "{}")

    def time_once(self):
        if self.report and self.process.poll() is None:
            print(file=self.process.stdin, flush=True)
            for what, value in self.receive().items():
                self.times.setdefault(what, []).append(value)

    def figures(self):
        return self.report | {what: statistics.median(values) for what, values in self.times.items()}


def is_right(figures):
    """The worst relative error of any result or gradient may be thrice eager's, up to a tenth."""
    return bool(figures) and figures["error"] <= min(3 * figures["eager's error"] + 1e-5, 0.1)


def compare(cases, compilers, args, folder):
    contenders = [Contender(case, compiler, folder) for case in cases for compiler in compilers]
    for contender in contenders:
        contender.report = contender.receive()
    for _ in range(args.rounds):
        for contender in contenders:
            contender.time_once()
    for contender in contenders:
        contender.process.communicate()
    return {
        case: {c.compiler: c.figures() if c.process.returncode == 0 else {} for c in contenders if c.case == case}
        for case in cases
    }


def show(case, by_compiler):
    for compiler, figures in by_compiler.items():
        listed = ", ".join(f"{what} {value:.3g}" for what, value in figures.items())
        print(f"{case:12}{compiler:10}{'right' if is_right(figures) else 'WRONG' if figures else 'FAILED':7}{listed}")
    ours, theirs = by_compiler["tilework"], by_compiler.get("usual", {})
    shared = [what for what in ("compiling", "step", "forward") if ours.get(what) and theirs.get(what)]
    if shared:
        print(f"{case:12}{'ratio':17}" + ", ".join(f"{what} {ours[what] / theirs[what]:.3f}" for what in shared))


def check_pretrained():
    """Greedy decoding with the published weights, at a length that grows, so that the kernels' shapes are dynamic."""
    import tilework

    tilework.replace_triton()
    os.environ["USE_HUB_KERNELS"] = "0"  # Otherwise it wants to download kernels of its own.
    import transformers
    from torch._inductor import config
    from torch._inductor.utils import run_and_get_code

    config.cpu_backend = "triton"
    tokenizer = transformers.AutoTokenizer.from_pretrained("openai-community/gpt2")
    model = transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2").eval()

    @torch.no_grad()
    def continuation(forward):
        tokens = tokenizer("The quickest way to learn a language is", return_tensors="pt").input_ids
        for _ in range(32):
            tokens = torch.cat([tokens, forward(tokens, use_cache=False).logits[:, -1:].argmax(-1)], 1)
        return tokens[0].tolist()

    ours, sources = run_and_get_code(continuation, torch.compile(model, fullgraph=True, dynamic=True))
    is_same, counts = ours == continuation(model), count_kernels(sources)
    print(repr(tokenizer.decode(ours)), "right" if is_same else "WRONG", counts, sep="\n")
    return is_same and not counts["other kernels"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression that selects cases")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--scale", choices=["gpu", "cpu", "tiny"], help="the sizes; by default, to suit the device")
    parser.add_argument("--rounds", type=int, default=5, help="timings of each contender; 0 only checks results")
    parser.add_argument("--mode", help="of torch.compile, such as reduce-overhead")
    parser.add_argument(
        "--usual",
        action=argparse.BooleanOptionalAction,
        help="also run PyTorch as it comes, with Triton or on the CPU with C++; the default on a GPU",
    )
    parser.add_argument(
        "--pretrained", action="store_true", help="instead, decode with Hugging Face's GPT-2 on the CPU"
    )
    parser.add_argument("--json", metavar="FILE", help="write all figures here")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    parser.add_argument("--folder", help=argparse.SUPPRESS)
    args = parser.parse_args()
    on_gpu = args.device == "cuda"
    args.scale = args.scale or ("gpu" if on_gpu else "cpu")
    if args.serve:
        serve(args.serve, args)
        return True
    if args.pretrained:
        return check_pretrained()

    known = [*MODELS, *(MASKS if on_gpu else ())]
    cases = [name for name in known if re.search(args.pattern, name)]
    if not cases:
        parser.error(f"no case matches {args.pattern!r}; there are {', '.join(known)}")
    compilers = ["tilework", "usual"] if (on_gpu if args.usual is None else args.usual) else ["tilework"]
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name() if on_gpu else 'the CPU'}.", end=" ")
    print("Compiling kernels is in seconds, and the other times in milliseconds.", flush=True)
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for together in [cases] if on_gpu else [[case] for case in cases]:
            results |= compare(together, compilers, args, folder)
            for case in together:
                show(case, results[case])
    if args.json:
        Path(args.json).write_text(json.dumps(results, indent=1))
    return all(is_right(r["tilework"]) and not r["tilework"]["other kernels"] for r in results.values())


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
