"""Shared by the tests of the language."""

import itertools
import linecache
import textwrap

import ml_dtypes
import numpy as np

import tilework
import tilework.language as tl

bf16, e4m3, e5m2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2

NUMPY_TYPES = {
    tl.int1: np.bool_,
    tl.int8: np.int8,
    tl.int16: np.int16,
    tl.int32: np.int32,
    tl.int64: np.int64,
    tl.uint8: np.uint8,
    tl.uint16: np.uint16,
    tl.uint32: np.uint32,
    tl.uint64: np.uint64,
    tl.float8e4nv: e4m3,
    tl.float8e5: e5m2,
    tl.float16: np.float16,
    tl.bfloat16: bf16,
    tl.float32: np.float32,
    tl.float64: np.float64,
}

_serial = itertools.count()
_MAX_RESULTS = 4
_RESULT_BYTES = 1 << 17


def define(source, **names):
    """Runs `source` as a notebook would, and returns its globals."""
    source = textwrap.dedent(source).lstrip("\n")
    path = f"<cell {next(_serial)}>"
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    scope = {"__name__": "cell", "jit": tilework.jit, "tl": tl, **names}
    exec(compile(source, path, "exec", dont_inherit=True), scope)
    return scope


@tilework.jit
def offsets(shape):
    """Each element's place in a row-major array."""
    total = 0
    for axis in tl.static_range(len(shape)):
        line = tl.reshape(tl.arange(0, shape[axis]), [1] * axis + [shape[axis]] + [1] * (len(shape) - axis - 1))
        total = total * shape[axis] + line
    return total


def compute(function, *arrays, **options):
    """Loads each array as one tile, and returns what a jit function, or an expression in x, y and z, makes of them.

    Each result has the dtype and shape that it had in the kernel.
    """
    if isinstance(function, str):
        function = define(f"@jit\ndef f({', '.join('xyz'[: len(arrays)])}):\n    return {function}")["f"]
    arrays = tuple(np.array(array, order="C") for array in arrays)
    shapes = tuple(array.shape for array in arrays)
    buffers = tuple(np.zeros(_RESULT_BYTES // 8, np.int64) for _ in range(_MAX_RESULTS))
    results = []

    def expect(index, dtype, shape):
        results.append(buffers[index].view(NUMPY_TYPES[dtype])[: np.prod(shape, dtype=int)].reshape(shape))

    @tilework.jit
    def kernel(inputs, outputs):
        returned = function(*[tl.load(inputs[i] + offsets(shapes[i])) for i in range(len(shapes))])
        tiles = returned if isinstance(returned, tuple) else (returned,)
        for i in tl.static_range(len(tiles)):
            expect(i, tiles[i].dtype, tiles[i].shape)
            tl.store(outputs[i].to(tl.pointer_type(tiles[i].dtype)) + offsets(tiles[i].shape), tiles[i])

    kernel[(1,)](arrays, buffers, **options)
    return results[0] if len(results) == 1 else tuple(results)


def assert_same(actual, expected, dtype=None):
    """Equal in dtype, shape and value, with NaN equal to itself and -0.0 different from 0.0."""
    expected = np.asarray(expected, dtype)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if actual.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
        return
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(np.signbit(actual) & (actual == 0), np.signbit(expected) & (expected == 0))


def whole_numbers(shape, dtype, limit=4, seed=0):
    """Small enough that sums and products of them are exact in any order."""
    low = 0 if np.dtype(dtype).kind in "bu" else -limit
    return np.random.default_rng(seed).integers(low, limit + 1, shape).astype(dtype)


def normal(shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)
