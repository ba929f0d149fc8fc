"""A product with a bias and ReLU in cuTile's language. Under `tilework run`, `import cuda.tile as ct` does as well."""

import device
import numpy as np

import tilework.cutile as ct

TILE = 128, 128, 64


@ct.kernel
def dense(x, weights, bias, out, tile: ct.Constant):
    rows, columns, depth = tile
    left = x.tiled_view((rows, depth), padding_mode=ct.PaddingMode.ZERO)
    right = weights.tiled_view((depth, columns), padding_mode=ct.PaddingMode.ZERO)
    total = ct.zeros((rows, columns), ct.float32)
    for step in range(left.num_tiles(1)):
        total = ct.mma(left.load((ct.bid(0), step)), right.load((step, ct.bid(1))), total)
    total += ct.load(bias, ct.bid(1), columns)
    ct.store(out, (ct.bid(0), ct.bid(1)), ct.maximum(total, 0).astype(out.dtype))


def apply(x, weights, bias, out):
    grid = ct.cdiv(out.shape[0], TILE[0]), ct.cdiv(out.shape[1], TILE[1])
    ct.launch(None, grid, dense, (x, weights, bias, out, TILE))


if __name__ == "__main__":
    size = device.choose(gpu=4000, cpu=1000, otherwise=136)
    dtype = device.choose(gpu=np.float16, cpu=np.float32, otherwise=np.float16)
    x, weights, out = (device.random(size, size, dtype=dtype) for _ in range(3))
    bias = device.random(size, dtype=dtype)
    apply(x, weights, bias, out)

    expected = np.maximum(device.to_numpy(x) @ device.to_numpy(weights) + device.to_numpy(bias), 0)
    np.testing.assert_allclose(device.to_numpy(out), expected, rtol=1e-3, atol=1e-2)
    rate = 2 * size**3 / device.seconds(lambda: apply(x, weights, bias, out)) / 1e9
    print(f"{dtype.__name__} dense layer of {size} x {size} on {device.NAME}: right, {rate:,.2f} GFLOP/s")
