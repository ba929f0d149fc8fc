"""Arrays past 2^31 and 2^32 elements are addressed rightly by kernels that hold no casts."""

import mmap

import numpy as np
import pytest
from language_support import assert_same, define, whole_numbers

import tilework
import tilework.language as tl
from tilework.tools.tensor_descriptor import TensorDescriptor

# A GPU would be given a copy, where the host backs only the pages that are touched.
pytestmark = [pytest.mark.usefixtures("target"), pytest.mark.targets("cpu", "interpreter", "sm_90a", "gfx942")]

ROWS, PITCH = 64, 2**26 + 2**22
CORNER = whole_numbers((ROWS, 32), np.int8, limit=50)


@pytest.fixture
def huge():
    array = np.ndarray((ROWS, PITCH), np.int8, mmap.mmap(-1, ROWS * PITCH, mmap.MAP_PRIVATE))
    array[:, -32:] = CORNER
    return array


# Each copies the last 32 columns of `x` to `out`, with this many programs.
COPIES = {
    "a row for each program": (ROWS, "tl.store(out + pid * 32 + n, tl.load(x + pid * pitch + pitch - 32 + n))"),
    "a clamp": (
        1,
        "tl.store(out + at, tl.load(x + tl.maximum(tl.minimum(m * pitch + pitch - 32 + n, 64 * pitch), 0)))",
    ),
    "a tile": (1, "tl.store(out + at, tl.load(x + (m * pitch + (pitch - 32 + n))))"),
    "a constant pitch": (1, "tl.store(out + at, tl.load(x + m * PITCH + PITCH - 32 + n))"),
    "a masked offset": (1, "i = (m + 1) * pitch - 32 + n; tl.store(out + at, tl.load(x + i, i < size))"),
    "a mask of a product": (1, "i = (m + 1) * pitch - 32 + n; tl.store(out + at, tl.load(x + i, i < rows * pitch))"),
    "rows from memory": (1, "tl.store(out + at, tl.load(x + tl.load(order + m) * pitch + pitch - 32 + n))"),
    "rows that wrap": (1, "tl.store(out + at, tl.load(x + (m + rows) % rows * pitch + pitch - 32 + n))"),
    "a helper": (1, "tl.store(out + at, tl.load(x + start(m, pitch) + n))"),
    "a choice": (1, "tl.store(out + at, tl.load(x + tl.where(m < rows, start(m, pitch), 0) + n))"),
    "a branch": (
        ROWS,
        "i = 0\n if pid < rows: i = start(pid, pitch)\n tl.store(out + pid * 32 + n, tl.load(x + i + n))",
    ),
    "a counter": (1, "for r in range(rows): tl.store(out + r * 32 + n, tl.load(x + start(r, pitch) + n))"),
    "a carried offset": (
        1,
        "i = pitch - 32 + n\n for r in range(rows): tl.store(out + r * 32 + n, tl.load(x + i)); i += pitch",
    ),
    "a carried pointer": (
        1,
        "p = x + pitch - 32 + n\n for r in range(rows): tl.store(out + r * 32 + n, tl.load(p)); p += pitch",
    ),
    "a block pointer": (
        1,
        "p = tl.make_block_ptr(x, (rows, pitch), (pitch, 1), (0, pitch - 32), (64, 32), (1, 0))\n"
        " tl.store(out + at, tl.load(p, boundary_check=(0, 1)))",
    ),
    "a descriptor": (
        1,
        "tl.store(out + at, tl.make_tensor_descriptor(x, (rows, pitch), (pitch, 1), (64, 32)).load((0, pitch - 32)))",
    ),
    "an odd tile": (
        1,
        "k = tl.arange(0, 65)[:, None]; tl.store(out + at, tl.load(x + start(k, pitch) + n, k < 64)[:64])",
    ),
    "a product": (
        1,
        "total = tl.zeros((64, 32), tl.int32)\n for k in range(0, rows, 32):\n"
        "  total += tl.dot((m == k + n).to(tl.int8), tl.load(x + start(k + n[:, None], pitch) + n))\n"
        " tl.store(out + at, total)",
    ),
}


@tilework.jit
def start(row, pitch):
    return row * pitch + pitch - 32


@pytest.mark.parametrize("form", COPIES)
def test_reading(huge, form):
    programs, body = COPIES[form]
    source = (
        "@jit\ndef kernel(x, out, order, rows, pitch, size, PITCH: tl.constexpr):\n"
        " pid, m, n = tl.program_id(0), tl.arange(0, 64)[:, None], tl.arange(0, 32)\n"
        f" at = m * 32 + n\n {body}\n"
    )
    out, order = np.zeros_like(CORNER), np.arange(ROWS, dtype=np.int32)
    define(source, start=start)["kernel"][(programs,)](huge, out, order, ROWS, PITCH, huge.size, PITCH)
    assert_same(out, CORNER)


def test_writing(huge):
    @tilework.jit
    def kernel(x, words, descriptor, pitch):
        m, n = tl.arange(0, 64)[:, None], tl.arange(0, 32)
        tl.store(x + m * pitch + n, descriptor.load((0, pitch - 32)))
        tl.atomic_add(words + m * (pitch // 4) + 8, m)
        descriptor.store((0, 64), tl.load(x + m * pitch + n))

    kernel[(1,)](huge, huge.view(np.int32), TensorDescriptor.from_tensor(huge, [64, 32]), PITCH)
    assert_same(huge[:, :32], CORNER)
    assert_same(huge[:, 32], np.arange(ROWS), np.int8)
    assert_same(huge[:, 64:96], CORNER)


@pytest.mark.parametrize(
    "index, mask, expected",
    [
        ("i", "i + far >= 8", range(8)),
        ("i * (far // 2)", "i * (far // 2) < 8", [0] + [-1] * 7),
        ("i", "-far - i * 2 < 0", range(8)),
    ],
)
def test_a_mask_does_not_wrap_where_the_arrays_are_small(index, mask, expected):
    body = f"i = tl.arange(0, 8); tl.store(out + i, tl.load(x + {index}, {mask}, -1))"
    out = np.zeros(8, np.int8)
    define(f"@jit\ndef f(x, out, far):\n    {body}")["f"][(1,)](np.arange(8, dtype=np.int8), out, 2**31 - 1)
    assert out.tolist() == list(expected)
