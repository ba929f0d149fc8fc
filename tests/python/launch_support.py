"""Shared by the tests of the runtime."""

import sys
from contextlib import contextmanager

import pytest

import tilework
import tilework.language as tl


@tilework.jit
def add(x, y, out, n, BLOCK: tl.constexpr = 64):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


@tilework.jit
def put(out, value):
    tl.store(out, value)


def fresh(kernel, **options):
    """The same kernel with nothing compiled yet."""
    return tilework.jit(kernel.fn, **options)


def python_functions_called_by(action):
    names = []
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        action()
    finally:
        sys.setprofile(None)
    return names[1:]


@contextmanager
def fails(code, match=None, kind=tilework.KernelError):
    with pytest.raises(kind, match=match) as caught:
        yield caught
    assert caught.value.code == code
