"""Run by test_compat.py under `tilework run`: torch.compile generates Triton code, and traces a user's kernel."""

import logging

import torch
import triton
import triton.language as tl
from triton.language.extra.libdevice import log1p, rsqrt

FACTOR: tl.constexpr = tl.constexpr(2)


@triton.constexpr_function
def doubled(n):
    return 2 * n


@triton.autotune([triton.Config({"BLOCK": 16}), triton.Config({"BLOCK": 32})], key=[])
@triton.jit
def kernel(x, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if n > 2:
        tl.store(out + at, log1p(rsqrt(tl.load(x + at, at < n))) * doubled(FACTOR), at < n)


def model(x, rows):
    out = torch.empty_like(x)
    kernel[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, out, x.numel())
    y = torch.softmax(out[rows] ** 1.5, 1)
    return y.cumsum(1).atan(), y.var(0), y.argmax(1), torch.sort(y).values


class Refuse(logging.Handler):
    def emit(self, record):
        raise SystemExit(record.getMessage())


if __name__ == "__main__":
    from torch._higher_order_ops.triton_kernel_wrap import identify_mutated_tensors
    from torch._inductor.utils import run_and_get_code

    logging.getLogger("torch._dynamo").addHandler(Refuse(logging.WARNING))
    torch._inductor.config.cpu_backend = "triton"
    torch.manual_seed(0)
    x, rows = torch.rand(5, 20) + 0.1, torch.tensor([4, 0, 2])
    assert identify_mutated_tensors(kernel, {"x": x, "out": x.clone(), "n": 2}, {}) == ["out"]
    results, (code,) = run_and_get_code(torch.compile(model, fullgraph=True), x, rows)
    torch.testing.assert_close(results, model(x, rows))
    print("kernels:", code.count("async_compile.triton("))
