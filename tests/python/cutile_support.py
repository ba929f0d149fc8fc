"""Shared by the tests of cuTile's language."""

import numpy as np
from language_support import NUMPY_TYPES, define

import tilework.cutile as ct


def launch(kernel, *arguments, grid=(1,)):
    """By subscript, which the `target` fixture redirects to a GPU."""
    return kernel[grid](*arguments)


def kernel_of(body, parameters="x, y, out", **names):
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    return define(f"@ct.kernel\ndef kernel({parameters}):\n{lines}", ct=ct, np=np, **names)["kernel"]


def compute(expression, *arrays, **names):
    """Loads each array as one tile, and gives what an expression in x, y and z makes of them."""
    inputs, seen = "xyz"[: len(arrays)], []
    loads = "".join(f"{n} = ct.load({n}, {(0,) * a.ndim}, {a.shape})\n" for n, a in zip(inputs, arrays, strict=True))
    body = f"{loads}result = ct.reshape({expression}, -1)\n"
    probe = f"{loads}result = {expression}\nct.static_eval(seen.append((result.dtype, result.shape)))"
    kernel_of(probe, ", ".join(inputs), seen=type("Log", (), {"append": seen.append}), **names).warmup(*arrays)
    dtype, shape = seen[0]
    out = np.zeros(shape, NUMPY_TYPES[dtype.native])
    kernel = kernel_of(f"{body}ct.store(out, 0, result.astype(out.dtype))", ", ".join([*inputs, "out"]), **names)
    launch(kernel, *arrays, out.reshape(-1))
    return out


def assert_same(actual, expected):
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(actual.astype(np.float64), expected.astype(np.float64))
