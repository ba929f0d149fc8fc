"""Shared by the tests of the checker."""

import textwrap

import numpy as np
from language_support import define

import tilework


def kernel_of(body, **arguments):
    """A kernel with those parameters. In its body `i` is arange(0, 8), and `at` is the program's part of a vector."""
    start = "pid = tl.program_id(0)\ni = tl.arange(0, 8)\nat = pid * 8 + i\n"
    text = f"def kernel({', '.join(arguments)}):\n" + textwrap.indent(start + textwrap.dedent(body).strip(), "    ")
    return tilework.jit(define(f"{text}\n")["kernel"])


def findings_of(body, grid=2, nan=False, **arguments):
    with tilework.check(raises=False, nan=nan) as report:
        kernel_of(body, **arguments)[grid](**arguments)
    assert report.launches == 1
    return report.findings


def floats(*shape):
    return np.arange(1, 1 + np.prod(shape), dtype=np.float32).reshape(shape).copy()


def ints(*values):
    return np.array(values, np.int32)


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)
