"""A softmax that reads and writes each row once, where separate array operations would make five passes."""

import device
import numpy as np

import tilework
import tilework.language as tl


@tilework.heuristics({"BLOCK": lambda args: tilework.next_power_of_2(args["width"])})
@tilework.jit
def softmax(x, out, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + column
    row = tl.load(x + at, mask=column < width, other=-float("inf"))
    shares = tl.exp(row - tl.max(row))
    tl.store(out + at, shares / tl.sum(shares), mask=column < width)


if __name__ == "__main__":
    rows, width = device.choose(gpu=16384, cpu=2048, otherwise=16), 2000
    x, out = device.random(rows, width), device.random(rows, width)
    softmax[(rows,)](x, out, width)

    shares = np.exp(device.to_numpy(x))
    np.testing.assert_allclose(device.to_numpy(out), shares / shares.sum(1, keepdims=True), rtol=1e-5)
    rate = 2 * x.nbytes / device.seconds(lambda: softmax[(rows,)](x, out, width)) / 1e9
    print(f"softmax of {rows} x {width} on {device.NAME}: right, {rate:,.2f} GB/s")
