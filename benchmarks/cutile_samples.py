"""Checks five samples from a checkout of NVIDIA/cutile-python, and times two of them beside kernels in Triton's source.

Each result is compared with one in float64. The twins are those of kernels/, with the same tiles. Without a GPU the
samples run on what TILEWORK_TARGET names, at smaller sizes.
"""

import argparse
import importlib
import math
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from machine import Machine, best_device, load_kernels, torch
from throughput import median_seconds

import tilework

F = torch.nn.functional
TOLERANCES = {torch.float32: 2e-5, torch.float16: 1e-3, torch.bfloat16: 6e-3}


def check(name, actual, expected):
    error = (actual.double() - expected).abs()
    typical = expected.square().mean().sqrt()
    overall, worst = float(error.square().mean().sqrt() / typical), float((error / (expected.abs() + typical)).max())
    is_right = overall <= TOLERANCES[actual.dtype] and worst <= 16 * TOLERANCES[actual.dtype]
    print(f"{name:52}{'ok' if is_right else 'WRONG':6} relative error {overall:.1e} overall, {worst:.1e} at worst")
    return is_right


def as_tf32(x):
    """Rounded to 11 significant bits, with ties to even."""
    fraction, exponent = torch.frexp(x.double())
    return torch.ldexp(torch.round(fraction * 2048), exponent - 11)


def exact_attention(q, k, v, causal):
    return F.scaled_dot_product_attention(q.double(), k.double(), v.double(), is_causal=causal, enable_gqa=True)


def check_samples(m, samples):
    rows, columns = m.sizes(gpu=(1000, 2500), cpu=(1000, 2500), tiny=(70, 1100))
    a, b = (m.normal(rows, columns, dtype="float32") for _ in range(2))
    for gathers in (False, True):
        for x, y in ((a, b), (a.ravel()[1:], b.ravel()[1:])):
            total = samples.VectorAddition.vec_add(x, y, gathers)
            yield check(f"vector add, {x.ndim} axes{', gathered' * gathers}", total, x.double() + y.double())
    for x in (a, a.half()):
        yield check(f"transpose, {x.dtype}", samples.Transpose.cutile_transpose(x), x.double().T)

    rows, columns, depth = m.sizes(gpu=(1000, 520, 712), cpu=(1000, 520, 712), tiny=(136, 264, 72))
    for dtype, exact in (("float16", m.exact), ("float32", as_tf32)):
        a, b = m.normal(rows, depth, dtype=dtype), m.normal(depth, columns, dtype=dtype)
        for persistent in (False, True):
            product = samples.MatMul.cutile_matmul(a, b, persistent)
            yield check(f"matmul, {dtype}{', persistent' * persistent}", product, exact(a) @ exact(b))

    rows, columns = m.sizes(gpu=(1024, 2100), cpu=(1024, 2100), tiny=(70, 1100))
    inputs = [m.normal(*shape, dtype="bfloat16").requires_grad_() for shape in ((rows, columns), [columns], [columns])]
    exact = [x.detach().double().requires_grad_() for x in inputs]
    ours, theirs = samples.LayerNorm.cutile_layer_norm(*inputs, 1e-5), F.layer_norm(exact[0], [columns], *exact[1:])
    upstream = m.normal(rows, columns, dtype="bfloat16")
    ours.backward(upstream)
    theirs.backward(upstream.double())
    yield check("layer norm", ours.detach(), theirs.detach())
    for name, x, y in zip(("input", "weight", "bias"), inputs, exact, strict=True):
        yield check(f"layer norm, gradient of the {name}", x.grad, y.grad)

    for causal, length in ((False, 256), (True, 256), (False, 200), (True, 200)):
        q, k, v = (m.normal(1, heads, length, 64, dtype="float16") for heads in (2, 1, 1))
        out = samples.AttentionFMHA.cutile_fmha(q, k, v, query_group_size=2, causal=causal)
        yield check(f"attention, {length} tokens{', causal' * causal}", out, exact_attention(q, k, v, causal))


def matmul(m, samples, twins):
    rows, columns, depth = m.sizes(gpu=(6144, 4096, 5120), cpu=(768, 1024, 1280), tiny=(256, 512, 256))
    a, b, c = (m.normal(*shape, dtype="bfloat16") for shape in ((rows, depth), (depth, columns), (rows, columns)))
    grid, tile = (rows // 128 * (columns // 256),), (128, 256, 64)
    scalars = (rows, columns, depth, *a.stride(), *b.stride(), *c.stride(), *tile)
    runs = {"cuTile": (samples.MatMul.matmul_kernel, grid, (a, b, c, *tile), {})}
    for name in ("block_pointers", "wrapped"):
        runs[name] = getattr(twins.matmul, name), grid, (a, b, c, *scalars), {"num_warps": 8}
    return SimpleNamespace(runs=runs, out=c[:256], expected=a[:256].double() @ b.double(), flops=2 * c.numel() * depth)


def attention(m, samples, twins, dim, causal):
    batch, heads, length = m.sizes(gpu=(2, 32, 4096), cpu=(1, 8, 1024), tiny=(1, 2, 384))
    q, k, v, out = (m.normal(batch, heads, length, dim, dtype="bfloat16") for _ in range(4))
    arguments = (q, k, v, out, dim**-0.5, 0, dim, heads, 128, 128, 1, causal, True)
    runs = {"cuTile": (samples.AttentionFMHA.fmha_kernel, (length // 128, batch * heads), arguments, {})}
    arguments = (q, k, v, out, *q.stride(), *k.stride(), length, 1, math.log2(math.e) / dim**0.5, causal, dim, 128, 128)
    for name in ("block_pointers", "masked"):
        runs[name] = getattr(twins.attention, name), (length // 128, heads, batch), arguments, {"num_warps": 8}
    expected = exact_attention(q[-1:, -1:], k[-1:, -1:], v[-1:, -1:], causal)
    return SimpleNamespace(runs=runs, out=out[-1:, -1:], expected=expected, flops=(4 - 2 * causal) * q.numel() * length)


TIMED = {
    "matmul": matmul,
    **{
        f"attention, head size {dim}{', causal' * causal}": partial(attention, dim=dim, causal=causal)
        for dim in (64, 128)
        for causal in (False, True)
    },
}


def compare(m, title, case, rounds, shows_remarks):
    launches = {}
    for name, (kernel, grid, arguments, options) in case.runs.items():
        launches[name] = partial(kernel[grid], *arguments, **options)
        case.out[...] = math.nan
        compiled = launches[name]()
        yield check(f"{title}: {name}", case.out, case.expected)
        if shows_remarks:
            print(f"  {compiled.threads} threads, {compiled.n_regs} registers, {compiled.n_spills} words spilled")
            print("".join(f"  {remark}\n" for remark in compiled.remarks + compiled.assembler_warnings), end="")
    if rounds:
        seconds = median_seconds(m, launches, rounds)
        ours = seconds.pop("cuTile")
        speeds = ", ".join(f"{twin / ours:.3f} of the speed of {name}" for name, twin in seconds.items())
        print(f"==> {title}: {case.flops / ours / 1e9:.0f} GFLOP/s, {speeds}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--rounds", type=int, help="timings of each kernel; 0 only checks results")
    parser.add_argument("--remarks", action="store_true", help="print how each timed kernel was scheduled")
    args = parser.parse_args()
    if not (args.checkout / "samples/AttentionFMHA.py").exists():
        parser.error(f"{args.checkout} lacks cuTile's samples")
    tilework.replace_triton()
    sys.path[1:1] = [str(args.checkout / "samples"), str(Path(__file__).parents[1] / "scripts")]
    device = best_device()
    if device == "cpu":
        importlib.import_module("outside_suite.host_device").stand_in_for_gpu(None)
    names = ("VectorAddition", "Transpose", "MatMul", "LayerNorm", "AttentionFMHA")
    samples = SimpleNamespace(**{name: importlib.import_module(name) for name in names})
    m = Machine(device, "gpu" if device == "cuda" else "cpu" if tilework.current_target() == "cpu" else "tiny")
    rounds = (0 if m.scale == "tiny" else 15) if args.rounds is None else args.rounds
    print(f"{m}, target {'cuda' if device == 'cuda' else tilework.current_target()}, {m.scale} sizes")
    verdicts, twins = list(check_samples(m, samples)), load_kernels("tilework")
    for title, make in TIMED.items():
        verdicts += compare(m, title, make(m, samples, twins), rounds, args.remarks)
    return not all(verdicts)


if __name__ == "__main__":
    sys.exit(main())
