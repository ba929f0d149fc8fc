"""Kernels call CUDA C++ functions. NVRTC needs no GPU, and other targets translate its PTX."""

import ml_dtypes
import numpy as np
import pytest

import tilework
import tilework.language as tl
from tilework.language.extra.cuda import call_device

SOURCE = tl.constexpr("""
namespace mine {
template <typename T> __device__ T same(T x) { return x; }
template <int kSlope> __device__ float leaky(float x) { return x > 0 ? x : x / kSlope; }
}
__device__ int guarded(const int* table, int i, int n) {
  if (i < 0) return -1;
  if (i >= n) return table[n - 1] * 10;
  return i % 2 ? table[i] : table[i] + table[0];
}
__device__ int collatz(int n) {
  int steps = 0;
  for (; n != 1; ++steps) n = n % 2 ? 3 * n + 1 : n / 2;
  return steps;
}
__constant__ int kPrimes[] = {2, 3, 5, 7};
__device__ int prime(int i) { return kPrimes[i & 3]; }
__device__ void mark(int* out, int i) { if (i % 3 == 0) out[i] = i; }
__device__ __noinline__ double apart(double x) { return pow(x, 2.5) + sin(x); }
""")


@tilework.jit
def apply(x, out, NAME: tl.constexpr, TEXT: tl.constexpr = SOURCE):
    at = tl.arange(0, 256)
    tl.store(out + at, call_device(TEXT, NAME, [tl.load(x + at)], out.dtype.element_ty))


def applied(name, x, dtype=None, **options):
    out = np.zeros(256, dtype or x.dtype)
    apply[(1,)](x, out, name, **options)
    return out


@pytest.mark.parametrize(
    "dtype",
    [
        "bool",
        "int8",
        "uint16",
        "int32",
        "uint64",
        "float16",
        "float32",
        "float64",
        ml_dtypes.bfloat16,
        ml_dtypes.float8_e5m2,
    ],
)
def test_every_type_passes_through(target, dtype):
    x = (np.arange(256) * 37 - 4000).astype(dtype) if dtype != "bool" else np.arange(256) % 3 == 0
    assert applied("mine::same", x).tobytes() == x.tobytes()


def test_arguments_and_results_convert_as_in_cpp(target):
    x = np.arange(-128, 128, dtype=np.int8)
    np.testing.assert_array_equal(applied("mine::leaky<4>", x, np.float64), np.where(x > 0, x, x / 4))


def test_branches_guard_memory(target):
    @tilework.jit
    def look_up(table, out, n):
        at = tl.arange(0, 16)
        tl.store(
            out + at, call_device(SOURCE, "guarded", (table, (at - 2) * tl.where(at == 15, 1 << 26, 1), n), tl.int32)
        )
        call_device(SOURCE, "mark", (out + 16, at))

    out = np.zeros(32, np.int32)
    look_up[(1,)](np.array([5, 6, 7], np.int32), out, 3)
    assert out.tolist() == [-1, -1, 10, 6, 12] + [70] * 11 + [i * (i % 3 == 0) for i in range(16)]


@pytest.mark.targets("sm_90a", "cuda")
def test_loops_and_tables_run_on_a_gpu(target):
    x = np.arange(1, 257, dtype=np.int32)
    assert applied("collatz", x)[[0, 2, 26]].tolist() == [0, 7, 111]
    assert applied("prime", x)[:5].tolist() == [3, 5, 7, 2, 3]


@pytest.mark.targets("interpreter", "cpu")
def test_other_targets_refuse_a_loop(target):
    with pytest.raises(tilework.KernelError, match="unsupported-ptx"):
        applied("collatz", np.ones(256, np.int32))


@pytest.mark.targets("sm_90a")
def test_functions_that_stay_apart_assemble(target):
    @tilework.jit
    def twice(x):
        at = x + tl.arange(0, 256)
        once = call_device(SOURCE, "apart", [tl.load(at)], tl.float64)
        tl.store(at, call_device(SOURCE, "apart", [once.to(tl.float32)], tl.float32))

    compiled = twice.warmup(np.ones(256), grid=(1,))
    assert ".func" in compiled.asm["ptx"] and compiled.asm["cubin"].startswith(b"\x7fELF")


@pytest.mark.targets("sm_90a")
def test_a_pure_function_keeps_the_fast_schedule(target):
    @tilework.jit
    def product(a, b, c, K):
        i = tl.arange(0, 64)
        total = tl.zeros((64, 64), tl.float32)
        for k in range(0, K, 64):
            total += tl.dot(tl.load(a + i[:, None] * K + k + i), tl.load(b + (k + i)[:, None] * 64 + i))
        tl.store(c + i[:, None] * 64 + i, call_device(SOURCE, "mine::leaky<4>", [total], tl.float32))

    a, c = np.ones((64, 256), np.float16), np.zeros((64, 64), np.float32)
    compiled = product[(1,)](a, -a, c, 256)
    assert (c == -64).all()
    assert not [remark for remark in compiled.remarks if "pinned" in remark]
    assert ("wgmma.mma_async" in compiled.asm["ptx"]) == (target == "sm_90a")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "f",
            "\n__device__ int f(int x) { return y; }",
            r'(?s)source.cu\(2\): error: identifier "y".*call_device\(TEXT',
        ),
        ("g", "__device__ int f(int x) { return x; }", 'identifier "g" is undefined'),
        ("f", "__device__ int f(int x) { return x; }\n__global__ void k() {}", "give only __device__ code"),
    ],
)
def test_mistakes_in_the_source_are_quoted(name, text, message):
    with pytest.raises(tilework.KernelError, match=message) as caught:
        applied(name, np.ones(256, np.int32), TEXT=text)
    assert caught.value.code == "cuda-source"


def test_an_edited_header_is_read_again(tmp_path):
    for block, value in enumerate((1, 2)):
        (tmp_path / "mine.h").write_text(f"__device__ int f(int) {{ return {value}; }}")
        out = applied("f", np.ones(256, np.int32), TEXT=f'#include "{tmp_path}/mine.h"', num_warps=1 + block)
        assert (out == value).all()


def test_a_missing_nvrtc_is_named(monkeypatch):
    monkeypatch.setenv("TILEWORK_NVRTC", "/no/libnvrtc.so")
    with pytest.raises(tilework.SetupError, match=r"(?s)NVRTC was not found.*/no/libnvrtc.so"):
        applied("abs", np.ones(256, np.int32))
