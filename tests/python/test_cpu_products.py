"""Random loops of products, where the CPU target flips tiles, borrows them and skips their edges.

All numbers are small integers, so the interpreter's results are matched exactly.
"""

import importlib.util
import random

import numpy as np
import pytest

import tilework

SOURCE = """
import tilework
import tilework.language as tl

@tilework.jit
def kernel(a, b, e, ids, out, early, M, N, K, a0, a1, b0, b1, e0, e1,
           BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m, n = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    total, side = tl.zeros((BM, BN), tl.float32), tl.zeros((BM, BK), tl.float32)
    row, column = tl.zeros((BM,), tl.float32), tl.zeros((BN,), tl.float32)
    for done in range(0, K, BK):
        k = done + tl.arange(0, BK)
        {body}
    {ending}
    tl.store(out + m[:, None] * 128 + n[None, :], total, {mask})
"""
STEPS = [
    "total = tl.dot(x, y, total)",
    "total += tl.dot(x, y)",
    "s = tl.dot(x, y); row = tl.maximum(row, tl.max(s, 1)); total += s - row[:, None]",
    "s = tl.where(m[:, None] >= n[None, :] + done, tl.dot(x, y), 1); column += tl.sum(s, 0); total += s",
    "side = tl.dot(tl.minimum(tl.abs(tl.dot(x, y)), 3).to(x.dtype), y.T, side)",
    "total = tl.dot(x, y, total) + {extra}",
    "row += tl.sum(total, 1) + tl.argmax(total, 1)",
    "if done == BK: total = tl.dot(x, y, total)",
    "for _ in range(done // BK): total = tl.dot(x, y, total)",
    "tl.store(early + m[:, None] * 128 + n[None, :], total, (m[:, None] < M - 1) & (n[None, :] < N))",
]
ENDINGS = [
    "pass",
    "total -= tl.max(total, 1)[:, None]",
    "total -= tl.sum(total, 0)[None, :]",
    "total = tl.cumsum(total, 0)",
    "total += row[:, None] + tl.sum(side, 1)[:, None] + column[None, :]",
]
MASKS = ["(m[:, None] < M) & (n[None, :] < N)"] * 2 + ["m[:, None] < M", "n[None, :] < N", "None"]


def random_source(rng):
    def load(array, down, across):
        forms = {"m": ["m", "m", "(m % M)", "tl.load(ids + m, m < M, 0)"], "n": ["n", "n", "(n % N)"], "k": ["k"]}
        at = f"{rng.choice(forms[down])}[:, None] * {array}0 + {rng.choice(forms[across])}[None, :] * {array}1"
        inside = f"({down}[:, None] < {down.upper()}) & ({across}[None, :] < {across.upper()})"
        turn = rng.choice(["", "", ".T"])
        return f"tl.load({array} + ({at}){turn}, ({inside}){turn}, {rng.choice([0, 0, 1])}){turn}"

    body = [f"x, y = {load('a', 'm', 'k')}, {load('b', 'k', 'n')}"]
    body += [step.format(extra=load("e", "m", "n")) for step in rng.choices(STEPS, k=rng.randint(1, 3))]
    return SOURCE.format(body="\n        ".join(body), ending=rng.choice(ENDINGS), mask=rng.choice(MASKS))


@pytest.mark.parametrize("seed", range(60))
def test_a_loop_of_products_agrees_with_the_interpreter(seed, tmp_path):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    source, path = random_source(rng), tmp_path / "products.py"
    path.write_text(source)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)

    m, n, k = rng.choice([2, 37, 64, 100]), rng.choice([3, 20, 64, 77]), rng.choice([7, 32, 96, 100])
    tile = rng.choice([16, 32, 64]), rng.choice([16, 32, 64]), rng.choice([16, 32])
    dtype = rng.choice([np.float32, np.float32, np.float16])
    inputs = [numbers.integers(-1, 2, size).astype(dtype, rng.choice("CF")) for size in [(m, k), (k, n), (m, n)]]
    strides = [stride // x.itemsize for x in inputs for stride in x.strides]
    ids, grid = numbers.integers(m, size=m), (tilework.cdiv(m, tile[0]), tilework.cdiv(n, tile[1]))
    got, want = np.zeros((2, 2, 128, 128), np.float32)
    for target, outputs in [("cpu", got), ("interpreter", want)]:
        with tilework.use_target(target):
            module.kernel[grid](*inputs, ids, *outputs, m, n, k, *strides, *tile)
    np.testing.assert_array_equal(got, want, source)
