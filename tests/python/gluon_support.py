"""Shared by the tests of explicit kernels."""

import textwrap

import numpy as np
from language_support import define

from tilework import gluon
from tilework.gluon import language as gl
from tilework.gluon.language.nvidia import ampere, hopper

ROWS = gl.BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0])
COLUMNS = gl.BlockedLayout([2, 1], [16, 2], [1, 4], [0, 1])
PLAIN = gl.SwizzledSharedLayout(1, 1, 1, [1, 0])


@gluon.jit
def places(array, shape: gl.constexpr, layout: gl.constexpr):
    """The pointers to a whole row-major matrix."""
    rows = gl.arange(0, shape[0], gl.SliceLayout(1, layout))
    return array + rows[:, None] * shape[1] + gl.arange(0, shape[1], gl.SliceLayout(0, layout))[None, :]


@gluon.jit
def new_barrier(count: gl.constexpr = 1):
    barrier = gl.allocate_shared_memory(gl.int64, [1], ampere.mbarrier.MBarrierLayout())
    ampere.mbarrier.init(barrier, count)
    return barrier


NAMES = {name: getattr(hopper, name) for name in hopper.__all__} | {"gl": gl, "gluon": gluon}
NAMES |= {"places": places, "new_barrier": new_barrier}
NAMES |= {"ROWS": gl.constexpr(ROWS), "COLUMNS": gl.constexpr(COLUMNS), "PLAIN": gl.constexpr(PLAIN)}


def launch(body, *, helpers="", grid=1, options=None, constants=None, **arguments):
    """Runs a kernel with this body and these parameters. `constants` become globals."""
    text = f"{textwrap.dedent(helpers)}\n@gluon.jit\ndef kernel({', '.join(arguments)}):\n"
    text += textwrap.indent(textwrap.dedent(body).strip(), "    ") + "\n"
    names = NAMES | {name: gl.constexpr(value) for name, value in (constants or {}).items()}
    return define(text, **names)["kernel"][(grid,)](**arguments, **options or {})


def numbers(*shape, dtype=np.float32):
    """Small integers, which every type holds and whose products are exact."""
    return np.random.default_rng(sum(shape)).integers(-4, 5, shape).astype(dtype)


def counting(*shape, dtype=np.int32):
    return np.arange(np.prod(shape), dtype=dtype).reshape(shape).copy()
