"""The workloads. Each takes a Machine and returns a Case."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from machine import torch

from tilework import cdiv, next_power_of_2

F = torch and torch.nn.functional


@dataclass
class Case:
    launch: Callable  # Takes the kernels and one config's keywords.
    configs: list[dict]
    out: Any
    expected: Callable  # In float64.
    library: Callable  # The PyTorch call that a user would make instead.
    flops: int = 0
    bytes: int = 0  # Each input read once and each output written once.
    initial: Any = math.nan  # What `out` holds before a checked launch.


def configs(names, *rows):
    return [dict(zip(names.split(), row, strict=True)) for row in rows]


def bytes_of(*arrays):
    return sum(array.nbytes for array in arrays)


def softmax_of(xp, scores):
    shares = xp.exp(scores - xp.amax(scores, axis=-1, keepdims=True))
    return shares / shares.sum(axis=-1, keepdims=True)


def axpy(m):
    n = m.sizes(gpu=100_000_000, cpu=10_000_000, tiny=5000)
    x, y, out = (m.normal(n, dtype="float32") for _ in range(3))
    return Case(
        lambda k, **c: k.memory.axpy[(cdiv(n, c["BLOCK"]),)](x, y, out, 1.5, n, **c),
        configs("BLOCK num_warps", (1024, 4), (4096, 8)),
        out,
        lambda: 1.5 * m.exact(x) + m.exact(y),
        lambda: torch.add(y, x, alpha=1.5, out=out),
        bytes=bytes_of(x, y, out),
    )


def swiglu(m):
    rows, width = m.sizes(gpu=(8192, 14336), cpu=(512, 14336), tiny=(3, 1200))
    both, out = m.normal(rows, 2 * width), m.normal(rows, width)
    gate, value = both[:, :width], both[:, width:]
    return Case(
        lambda k, **c: k.memory.swiglu[rows, cdiv(width, c["BLOCK"])](both, out, width, **c),
        configs("BLOCK num_warps", (1024, 4), (2048, 4)),
        out,
        lambda: m.exact(gate) / (1 + m.xp.exp(-m.exact(gate))) * m.exact(value),
        lambda: F.silu(gate) * value,
        bytes=bytes_of(both, out),
    )


def layer_norm(m):
    rows, width = m.sizes(gpu=(16384, 5120), cpu=(1024, 5120), tiny=(5, 640))
    x, weight, bias, out = m.normal(rows, width), m.normal(width), m.normal(width), m.normal(rows, width)

    def expected():
        centred = m.exact(x) - m.exact(x).mean(axis=1, keepdims=True)
        return centred / ((centred**2).mean(axis=1, keepdims=True) + 1e-5) ** 0.5 * m.exact(weight) + m.exact(bias)

    return Case(
        lambda k, **c: k.memory.layer_norm[(rows,)](x, weight, bias, out, width, width, 1e-5, **c),
        configs("BLOCK num_warps", *((next_power_of_2(width), warps) for warps in (4, 8))),
        out,
        expected,
        lambda: F.layer_norm(x, [width], weight, bias),
        bytes=bytes_of(x, out),
    )


def long_softmax(m, extra=0):
    rows, width = m.sizes(gpu=(4096, 32000 + extra), cpu=(256, 32000 + extra), tiny=(2, 5000 + extra))
    x, out = m.normal(rows, width), m.normal(rows, width)
    return Case(
        lambda k, **c: k.memory.long_softmax[(rows,)](x, out, width, **c),
        configs("BLOCK num_warps", (2048, 8), (8192, 16), (8192, 32)),
        out,
        lambda: softmax_of(m.xp, m.exact(x)),
        lambda: torch.softmax(x, 1, out=out),
        bytes=bytes_of(x, out),
    )


def rotary(m):
    batch, tokens, heads = m.sizes(gpu=(4, 4096, 40), cpu=(1, 1024, 40), tiny=(2, 3, 10))
    x, out = (m.normal(batch, tokens, heads, 128) for _ in range(2))
    cos, sin = (m.normal(tokens, 1, 64, dtype="float32") for _ in range(2))

    def rotate(x):
        low, high = x[..., :64], x[..., 64:]
        return m.xp.concatenate([low * cos - high * sin, high * cos + low * sin], axis=-1)

    def launch(k, **c):
        k.memory.rotary[tokens, batch, cdiv(heads, c["HEADS"])](x, cos, sin, out, *m.strides(x)[:3], heads, 64, **c)

    choices = configs("HEADS num_warps", (8, 2), (64, 8))
    return Case(launch, choices, out, lambda: rotate(m.exact(x)), lambda: rotate(x), bytes=bytes_of(x, out))


def column_sum(m):
    rows, columns = m.sizes(gpu=(8000, 16384), cpu=(2000, 4096), tiny=(150, 80))
    x, out = m.normal(rows, columns), m.normal(columns, dtype="float32")
    return Case(
        lambda k, **c: k.memory.column_sum[(cdiv(columns, c["COLUMNS"]),)](x, out, rows, columns, **c),
        configs("ROWS COLUMNS num_warps", (128, 32, 4), (128, 64, 8)),
        out,
        lambda: m.exact(x).sum(axis=0),
        lambda: torch.sum(x, 0, dtype=torch.float32, out=out),
        bytes=bytes_of(x),
    )


def gather_rows(m):
    entries, count = m.sizes(gpu=(1_000_000, 300_000), cpu=(100_000, 30_000), tiny=(50, 21))
    table, ids, out = m.normal(entries, 256), m.integers(entries, count), m.normal(count, 256)
    return Case(
        lambda k, **c: k.memory.gather_rows[(cdiv(count, c["ROWS"]),)](table, ids, out, count, 256, **c),
        configs("ROWS num_warps", (8, 4), (32, 8)),
        out,
        lambda: m.exact(table[ids]),
        lambda: torch.index_select(table, 0, ids, out=out),
        bytes=2 * bytes_of(out),
    )


TILES = configs("BM BN BK num_warps num_stages", (128, 128, 64, 4, 4), (128, 256, 64, 8, 3))
SKINNY_TILES = configs("BM BN BK num_warps num_stages", (16, 64, 256, 4, 4), (16, 64, 128, 4, 5))


def tile_count(rows, columns, config):
    return (cdiv(rows, config["BM"]) * cdiv(columns, config["BN"]),)


def strided_matmul(m, style, transposed=False, extra=0, rows=None, tiles=TILES):
    """`extra` lengthens the rows of all three matrices."""
    usual_rows, columns, depth = m.sizes(gpu=(6144, 4096, 5120), cpu=(768, 1024, 1280), tiny=(144, 272, 208))
    rows, columns, depth = rows or usual_rows, (2 if rows else 1) * columns + extra, depth + extra
    a = m.normal(depth, rows).T if transposed else m.normal(rows, depth)
    b, c, start = m.normal(depth, columns), m.normal(rows, columns), m.normal(rows, columns)
    strides = m.strides(a) + m.strides(b) + m.strides(c)
    adds = style == "accumulating"

    def launch(k, **config):
        getattr(k.matmul, style)[tile_count(rows, columns, config)](a, b, c, rows, columns, depth, *strides, **config)

    return Case(
        launch,
        tiles,
        c,
        lambda: m.exact(a) @ m.exact(b) + adds * m.exact(start),
        lambda: c.addmm_(a, b) if adds else torch.mm(a, b, out=c),
        flops=2 * rows * columns * depth,
        initial=start if adds else math.nan,
    )


def split_matmul(m):
    """The sums are float32. The library call rounds them to the factors' type, and adds them to nothing."""
    rows, columns, depth = m.sizes(gpu=(512, 1024, 32768), cpu=(256, 256, 16384), tiny=(80, 144, 400))
    a, b, c = m.normal(rows, depth), m.normal(depth, columns), m.normal(rows, columns, dtype="float32")
    return Case(
        lambda k, **t: k.matmul.split[*tile_count(rows, columns, t), 8](a, b, c, rows, columns, depth, **t),
        TILES,
        c,
        lambda: m.exact(a) @ m.exact(b),
        lambda: torch.mm(a, b),
        flops=2 * rows * columns * depth,
        initial=0,
    )


def batched_matmul(m):
    batch, rows, columns, depth = m.sizes(gpu=(32, 2048, 1024, 1024), cpu=(8, 512, 512, 256), tiny=(2, 128, 256, 128))
    a, b, c = m.normal(batch, rows, depth), m.normal(batch, columns, depth), m.normal(batch, rows, columns)

    def launch(k, **config):
        k.matmul.batched[columns // config["BN"], rows // config["BM"], batch](a, b, c, rows, columns, depth, **config)

    return Case(
        launch,
        TILES,
        c,
        lambda: m.exact(a) @ m.exact(b).swapaxes(1, 2),
        lambda: torch.bmm(a, b.mT, out=c),
        flops=2 * batch * rows * columns * depth,
    )


def gathered_matmul(m):
    rows, columns, depth = m.sizes(gpu=(8000, 4096, 4096), cpu=(1000, 1024, 1024), tiny=(150, 144, 192))
    a, ids = m.normal(2 * rows, depth), m.integers(2 * rows, rows)
    b, c = m.normal(columns, depth), m.normal(rows, columns)
    return Case(
        lambda k, **t: k.matmul.gathered[tile_count(rows, columns, t)](a, ids, b, c, rows, columns, depth, **t),
        TILES,
        c,
        lambda: m.exact(a[ids]) @ m.exact(b).T,
        lambda: torch.mm(a[ids], b.T, out=c),
        flops=2 * rows * columns * depth,
    )


def experts_matmul(m):
    """The library makes one call for each expert."""
    unit, columns, depth = m.sizes(gpu=(250, 4096, 4096), cpu=(30, 1024, 1024), tiny=(5, 256, 128))
    lengths = [unit * share for share in (3, 5, 2, 0, 8, 4, 6, 4)]
    runs = [slice(end - length, end) for length, end in zip(lengths, itertools.accumulate(lengths), strict=True)]
    counts, rows = m.integers(1, len(lengths), dtype="int32"), sum(lengths)
    for expert, length in enumerate(lengths):
        counts[expert] = length
    a, b, c = m.normal(rows, depth), m.normal(len(runs), columns, depth), m.normal(rows, columns)

    def launch(k, **t):
        grid = columns // t["BN"], rows // t["BM"] + len(runs)
        k.matmul.experts[grid](a, counts, b, c, columns, depth, len(runs), **t)

    return Case(
        launch,
        TILES,
        c,
        lambda: m.xp.concatenate([m.exact(a[run]) @ m.exact(b[i]).T for i, run in enumerate(runs)]),
        lambda: [torch.mm(a[run], b[i].T, out=c[run]) for i, run in enumerate(runs)],
        flops=2 * rows * columns * depth,
    )


def dequantising_matmul(m):
    """The library call multiplies by weights that were unpacked beforehand."""
    rows, columns, depth = m.sizes(gpu=(512, 8192, 8192), cpu=(256, 1024, 1024), tiny=(48, 144, 256))
    group = 128
    a, c = m.normal(rows, depth), m.normal(rows, columns)
    packed, scales = m.integers(256, depth // 2, columns, dtype="uint8"), m.normal(depth // group, 1, columns)
    levels = m.exact(m.xp.stack([packed & 15, packed >> 4], axis=1)).reshape(-1, group, columns) - 8
    weights = m.cast(levels * m.exact(scales), m.real).reshape(depth, columns)

    def launch(k, **t):
        k.matmul.dequantising[tile_count(rows, columns, t)](a, packed, scales, c, rows, columns, depth, group, **t)

    return Case(
        launch,
        configs("BM BN BK num_warps num_stages", (128, 128, 64, 4, 3), (256, 128, 64, 8, 3)),
        c,
        lambda: m.exact(a) @ m.exact(weights),
        lambda: torch.mm(a, weights, out=c),
        flops=2 * rows * columns * depth,
    )


def attention(m, style, dim, causal, group):
    batch, heads, length = m.sizes(gpu=(2, 32, 4096), cpu=(1, 8, 1024), tiny=(1, group, 256))
    length -= 24 * (style == "masked")
    # In memory the token comes before the head, as a projection leaves it.
    q, out = (m.normal(batch, length, heads, dim).swapaxes(1, 2) for _ in range(2))
    key, v = (m.normal(batch, length, heads // group, dim).swapaxes(1, 2) for _ in range(2))
    scalars = (*m.strides(q), *m.strides(key), length, group, math.log2(math.e) / math.sqrt(dim), causal, dim)

    def expected():
        position = m.cast(m.xp.arange(length), "int32")
        seen = position[None, :] <= position[:, None] + (0 if causal else length)
        result = m.exact(out)
        for h in range(heads):
            scores = m.exact(q[:, h]) @ m.exact(key[:, h // group]).swapaxes(1, 2) / math.sqrt(dim)
            result[:, h] = softmax_of(m.xp, m.xp.where(seen, scores, -math.inf)) @ m.exact(v[:, h // group])
        return result

    def launch(k, **c):
        getattr(k.attention, style)[cdiv(length, c["BM"]), heads, batch](q, key, v, out, *scalars, **c)

    return Case(
        launch,
        configs("BM BN num_warps num_stages", (128, 64, 8, 3), (128, 128, 8, 2), (64, 64, 4, 3)),
        out,
        expected,
        lambda: F.scaled_dot_product_attention(q, key, v, is_causal=causal, enable_gqa=group > 1),
        flops=(2 if causal else 4) * batch * heads * length**2 * dim,
    )


CASES = {
    "axpy": axpy,
    "swiglu": swiglu,
    "layer_norm": layer_norm,
    "long_softmax": long_softmax,
    "long_softmax_odd": partial(long_softmax, extra=1),
    "rotary": rotary,
    "column_sum": column_sum,
    "gather_rows": gather_rows,
    "matmul_wrapped": partial(strided_matmul, style="wrapped"),
    "matmul_transposed": partial(strided_matmul, style="wrapped", transposed=True),
    "matmul_ragged": partial(strided_matmul, style="wrapped", extra=-8),
    "matmul_unaligned": partial(strided_matmul, style="wrapped", extra=-3),
    "matmul_skinny": partial(strided_matmul, style="wrapped", rows=16, tiles=SKINNY_TILES),
    "matmul_block_pointers": partial(strided_matmul, style="block_pointers"),
    "matmul_accumulating": partial(strided_matmul, style="accumulating"),
    "matmul_split": split_matmul,
    "matmul_batched": batched_matmul,
    "matmul_gathered": gathered_matmul,
    "matmul_experts": experts_matmul,
    "matmul_dequantising": dequantising_matmul,
    "attention_masked": partial(attention, style="masked", dim=64, causal=False, group=1),
    "attention_dense": partial(attention, style="block_pointers", dim=128, causal=False, group=1),
    "attention_grouped": partial(attention, style="masked", dim=128, causal=True, group=4),
    "attention_block_pointers": partial(attention, style="block_pointers", dim=128, causal=True, group=1),
}
