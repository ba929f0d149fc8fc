"""The little of Triton's native library that programs use."""

from types import SimpleNamespace
from typing import Any


class CublasLt:
    """What Triton's tests and tutorials compare their kernels with. PyTorch makes the calls."""

    def __init__(self, workspace: Any = None) -> None:
        pass

    def matmul(self, a: Any, b: Any, out: Any) -> None:
        """`b` is transposed."""
        import torch

        if a.is_cuda and a.itemsize > 1 and a.dtype == out.dtype:
            torch.matmul(a, b.T, out=out)
            return
        if a.is_cuda and a.itemsize == 1:
            # Triton asks cuBLAS for the tensor cores' own sums.
            one = torch.ones((), device=a.device)
            product = torch._scaled_mm(a, b.T, one, one, out_dtype=torch.float32, use_fast_accum=True)
        else:
            product = a.float() @ b.float().T
        largest = torch.finfo(out.dtype).max
        out.copy_(product.clamp(-largest, largest))


ir = SimpleNamespace(context=object, load_dialects=lambda context: None)
nvidia = SimpleNamespace(cublas=SimpleNamespace(CublasLt=CublasLt))
