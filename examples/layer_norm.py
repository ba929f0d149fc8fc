"""Layer normalisation and its gradients. A tile is exactly as wide as a row, so no access needs a mask."""

import device
import numpy as np

import tilework
import tilework.language as tl

EPSILON = 1e-5


@tilework.jit
def mean(row):
    return tl.sum(row) / row.numel


@tilework.jit
def normalised(row):
    """Also gives the factor by which the row was scaled."""
    centred = row - mean(row)
    factor = tl.rsqrt(mean(centred * centred) + EPSILON)
    return centred * factor, factor


@tilework.jit
def forward(x, weight, bias, out, WIDTH: tl.constexpr):
    column = tl.arange(0, WIDTH)
    at = tl.program_id(0) * WIDTH + column
    unit, _ = normalised(tl.load(x + at))
    tl.store(out + at, unit * tl.load(weight + column) + tl.load(bias + column))


@tilework.jit
def backward(x, weight, d_out, d_x, d_weight, d_bias, rows, WIDTH: tl.constexpr):
    """Each program sums over its share of the rows, so that few atomic additions remain."""
    column = tl.arange(0, WIDTH)
    weights = tl.load(weight + column)
    d_weights = d_biases = tl.zeros([WIDTH], tl.float32)
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        at = row * WIDTH + column
        unit, factor = normalised(tl.load(x + at))
        d_row = tl.load(d_out + at)
        d_unit = d_row * weights
        tl.store(d_x + at, (d_unit - mean(d_unit) - unit * mean(d_unit * unit)) * factor)
        d_weights += d_row * unit
        d_biases += d_row
    tl.atomic_add(d_weight + column, d_weights, sem="relaxed")
    tl.atomic_add(d_bias + column, d_biases, sem="relaxed")


def reference(x, weight, bias, d_out):
    deviation = np.sqrt(x.var(1, keepdims=True, dtype=np.float64) + EPSILON)
    unit, d_unit = (x - x.mean(1, keepdims=True)) / deviation, d_out * weight
    d_x = (d_unit - d_unit.mean(1, keepdims=True) - unit * (d_unit * unit).mean(1, keepdims=True)) / deviation
    return unit * weight + bias, d_x, (d_out * unit).sum(0), d_out.sum(0, dtype=np.float64)


if __name__ == "__main__":
    (rows, programs), width = device.choose(gpu=(8192, 512), cpu=(1024, 16), otherwise=(24, 5)), 768
    x, out, d_out, d_x = (device.random(rows, width) for _ in range(4))
    weight, bias = device.random(width), device.random(width)
    d_weight, d_bias = 0 * weight, 0 * bias

    forward[(rows,)](x, weight, bias, out, width)
    backward[(programs,)](x, weight, d_out, d_x, d_weight, d_bias, rows, width)

    expected = reference(*map(device.to_numpy, (x, weight, bias, d_out)))
    for result, wanted in zip((out, d_x, d_weight, d_bias), expected, strict=True):
        np.testing.assert_allclose(device.to_numpy(result), wanted, atol=1e-5 * abs(wanted).max())
    print(f"layer norm and its gradients are right on {device.NAME}")
