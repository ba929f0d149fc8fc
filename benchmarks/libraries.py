"""Times operators of Liger-Kernel and flash-linear-attention on a GPU, under Tilework and under Triton.

Both packages must be installed. Each compiler gets a process of its own, and their results must agree.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch

import tilework

Tensors = tuple[torch.Tensor, ...]
Case = tuple[Callable[..., Tensors], Tensors]
TOKENS = 8192


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def rms_norm(tokens: int) -> Case:
    from liger_kernel.ops.rms_norm import LigerRMSNormFunction

    return lambda x, weight: (LigerRMSNormFunction.apply(x, weight, 1e-6),), (normal(tokens, 4096), normal(4096))


def rope(tokens: int) -> Case:
    from liger_kernel.ops.rope import LigerRopeFunction

    angles = normal(1, tokens, 64).repeat(1, 1, 2)
    cos, sin = angles.cos(), angles.sin()
    heads = tuple(normal(1, tokens, count, 128).transpose(1, 2) for count in (32, 8))
    return lambda q, k: LigerRopeFunction.apply(q, k, cos, sin), heads


def swiglu(tokens: int) -> Case:
    from liger_kernel.ops.swiglu import LigerSiLUMulFunction

    return lambda a, b: (LigerSiLUMulFunction.apply(a, b),), (normal(tokens, 14336), normal(tokens, 14336))


def cross_entropy(tokens: int) -> Case:
    from liger_kernel.ops.cross_entropy import LigerCrossEntropyFunction

    labels = torch.randint(128256, (tokens // 2,), device="cuda")
    return lambda x: LigerCrossEntropyFunction.apply(x, labels, None)[:1], (normal(tokens // 2, 128256),)


def chunked_gla(tokens: int) -> Case:
    from fla.ops.gla import chunk_gla

    q, k, v, gates = (normal(4, tokens // 2, 8, 128) for _ in range(4))
    return lambda *inputs: chunk_gla(*inputs)[:1], (q, k, v, torch.nn.functional.logsigmoid(gates) / 16)


CASES = [rms_norm, rope, swiglu, cross_entropy, chunked_gla]


def stepper(case: Callable[[int], Case], tokens: int) -> Callable[[], Tensors]:
    """One forward and backward pass. Some operators work in place, so each pass gets copies."""
    torch.manual_seed(0)
    operator, originals = case(tokens)

    def step() -> Tensors:
        inputs = [original.clone().requires_grad_() for original in originals]
        outputs = operator(*inputs)
        return *outputs, *torch.autograd.grad(outputs, inputs, [output.detach().clone() for output in outputs])

    return step


def microseconds_by_kernel(step: Callable[[], Tensors], rounds: int = 20) -> dict[str, float]:
    """The device's time in one pass, for each kernel that is not PyTorch's own. The median of all passes."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(rounds):
            step()
        torch.cuda.synchronize()
    samples: dict[str, list[float]] = {}
    for event in profile.events():
        if event.device_type == torch.autograd.DeviceType.CUDA and event.name.isidentifier():
            samples.setdefault(event.name, []).append(event.device_time)
    launches = {name: max(len(times) // rounds, 1) for name, times in samples.items()}
    return {
        name: sum(statistics.median(times[i :: launches[name]]) for i in range(launches[name]))
        for name, times in samples.items()
    }


def measure(pattern: str, into: Path) -> None:
    results = {}
    for case in CASES:
        if re.search(pattern, case.__name__):
            step = stepper(case, TOKENS)
            ends = [tensor.detach().flatten()[-(1 << 20) :].float().cpu() for tensor in step()]
            results[case.__name__] = ends, microseconds_by_kernel(step)
    torch.save(results, into)


def compare(ours: Path, theirs: Path) -> None:
    print(f"{'microseconds':48}{'Tilework':>10}{'Triton':>10}{'speed':>8}")
    for (name, (results, times)), (expected, their_times) in zip(
        torch.load(ours).items(), torch.load(theirs).values(), strict=True
    ):
        for result, wanted in zip(results, expected, strict=True):
            assert (result - wanted).norm() <= 0.01 * wanted.norm(), f"{name} differs"
        rows = {name: (sum(times.values()), sum(their_times.values()))}
        rows |= {f"  {kernel}": (times[kernel], their_times[kernel]) for kernel in times}
        for label, (time, their_time) in rows.items():
            print(f"{label[:48]:48}{time:10.1f}{their_time:10.1f}{their_time / time:8.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="of the operators' names")
    parser.add_argument("--into", type=Path, help="measure in this process the compiler that the file is named for")
    args = parser.parse_args()
    if args.into:
        if args.into.name == "tilework":
            tilework.replace_triton()
        return measure(args.pattern, args.into)
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "tilework"), Path(folder, "triton")
        for path in paths:
            subprocess.run([sys.executable, __file__, args.pattern, "--into", path], check=True)
        compare(*paths)


if __name__ == "__main__":
    main()
