"""tileworkc, and the functions that it makes."""

import contextlib
import ctypes
import inspect
import os
import re
import runpy
import sys
from ctypes import c_int, c_void_p

import ml_dtypes
import numpy as np
import pytest
from installation import ROOT, exports_of, install, libraries_of, run, with_ptxas

import tilework
import tilework.language as tl
from tilework.language.extra import libdevice
from tilework.language.tensors import helper

EXAMPLES = ROOT / "examples/cpp/kernels.py"
SCALARS = {
    "i1": (ctypes.c_bool, np.bool_, True),
    "i8": (ctypes.c_int8, np.int8, -128),
    "i16": (ctypes.c_int16, np.int16, -32768),
    "i32": (ctypes.c_int32, np.int32, -(2**31)),
    "i64": (ctypes.c_int64, np.int64, -(2**63)),
    "u8": (ctypes.c_uint8, np.uint8, 255),
    "u16": (ctypes.c_uint16, np.uint16, 65535),
    "u32": (ctypes.c_uint32, np.uint32, 2**32 - 1),
    "u64": (ctypes.c_uint64, np.uint64, 2**64 - 1),
    "fp32": (ctypes.c_float, np.float32, -0.1),
    "fp64": (ctypes.c_double, np.float64, -0.1),
    "fp16": (ctypes.c_uint16, np.float16, -0.1),
    "bf16": (ctypes.c_uint16, ml_dtypes.bfloat16, -0.1),
    "fp8e4nv": (ctypes.c_uint8, ml_dtypes.float8_e4m3fn, -0.1),
    "fp8e5": (ctypes.c_uint8, ml_dtypes.float8_e5m2, -0.1),
}
SOURCE = """
import triton
import triton.language as tl

@triton.jit
def put(out, value):
    tl.store(out, value)

@triton.jit
def copy(x, out, n, stride, MARK: tl.constexpr = 0, BLOCK: tl.constexpr = 64):
    tl.device_assert(n != 13, "unlucky")
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        tl.store(out + at, tl.load(x + at * stride, at < n) + MARK, at < n)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ahead")
    install(folder)
    (folder / "kernels.py").write_text(SOURCE)
    return folder


@pytest.fixture(scope="module")
def tileworkc(folder):
    return lambda *words, **options: run(folder / "bin/tileworkc", *words, cwd=folder, **options)


@pytest.fixture(scope="module")
def library(tileworkc, folder):
    puts = [
        word for name in SCALARS for word in ("-k", "put", "-n", f"put_{name}", "-g", "1", "-s", f"*{name}, {name}")
    ]
    tileworkc(
        "kernels.py", *puts,
        "-k", "copy", "-g", "1", "-s", "*i32, *i32, i32, i32",
        "-k", "copy", "-n", "sized", "-g", "1", "-s", "*i32[n * stride], *i32[n], i32, i32, debug=True",
        "-k", "copy", "-n", "picky", "-g", "min(n, 1)",
        "-s", "*i32:16, *i32, i32:16, i32:1, MARK=100", "-s", "*i32:8, *i32, i32, i32:1, MARK=200",
        "-t", "sse4.2,avx2", "-o", "libkernels.so",
    )  # fmt: skip
    return ctypes.CDLL(str(folder / "libkernels.so"))


def call(function, *arguments, device=-1):
    """The error, if any."""
    function.restype = ctypes.c_char_p
    passed = [c_void_p(item.ctypes.data) if isinstance(item, np.ndarray) else item for item in arguments]
    error = function(c_int(device), None, *passed)
    return error and error.decode()


def aligned(count):
    values = np.arange(count + 4, dtype=np.int32)
    return values[-values.ctypes.data % 16 // 4 :][:count]


@pytest.mark.parametrize("name", SCALARS)
def test_every_scalar_type_arrives_intact(library, name):
    in_c, dtype, value = SCALARS[name]
    wanted, out = np.array([value], dtype), np.zeros(1, dtype)
    assert call(library[f"put_{name}"], out, in_c.from_buffer_copy(wanted.tobytes())) is None
    assert out.tobytes() == wanted.tobytes()


@pytest.mark.parametrize("name", ["copy", "sized"])
def test_some_variant_takes_every_launch(library, name):
    x = aligned(1000)
    for skip, n, stride in [(0, 128, 1), (0, 128, 2), (0, 77, 1), (1, 64, 1), (3, 5, 7), (0, 0, 1)]:
        out = np.zeros(n + 1, np.int32)
        assert call(library[name], x[skip:], out, n, stride) is None
        assert out.tolist() == [*x[skip::stride][:n], 0]
    overlapping = aligned(256)
    assert call(library[name], overlapping, overlapping[64:], 192, 1) is None
    assert overlapping[192:].tolist() == overlapping[:64].tolist()


def test_a_negative_stride_walks_backward(library):
    x, out = aligned(100), aligned(100)
    assert call(library.copy, x[99:], out, 100, -1) is None
    assert out.tolist() == x[::-1].tolist()


def test_the_first_signature_whose_promises_hold_is_used(library):
    x, out = aligned(64), aligned(64)
    for skip, n, mark in [(0, 16, 100), (0, 17, 200), (2, 16, 200)]:
        assert call(library.picky, x[skip:], out, n, 1) is None
        assert out[0] == x[skip] + mark


def test_errors_name_their_cause(library):
    x, out = aligned(64), aligned(64)
    assert re.search("'x' having an address that is a multiple of 8.*misaligned", call(library.picky, x[1:], out, 4, 1))
    assert "misaligned-pointer" in call(library.copy, c_void_p(x.ctypes.data + 1), out, 4, 1)
    assert "'stride' being 1" in call(library.picky, x, out, 4, 2)
    assert "(-4, 1, 1)" in call(library.picky, x, out, -4, 1)
    assert "'x' of copy has -4 elements" in call(library.sized, x, out, 4, -1)
    assert re.search(r"(?s)unlucky.*kernels.py:11.*device_assert", call(library.sized, x, out, 13, 1))
    assert "not compiled for any GPU, only for avx2, sse4.2" in call(library.copy, x, out, 4, 1, device=0)
    assert "'out' of copy has 4 elements, and it is NULL" in call(library.sized, x, None, 4, 1)
    assert call(library.sized, None, None, 0, 1) is None
    assert "unknown-target" in call(library.copy, x, out, 4, 1, device=-2)


def test_a_library_needs_and_exports_nothing_more(library, folder):
    header = (folder / "kernels.h").read_text()
    assert "copy(int device, void* stream, const int32_t* x, int32_t* out, int32_t n, int32_t stride);" in header
    functions = set(re.findall(r"const char\* (\w+)\(", header))
    assert {name for name in exports_of(folder / "libkernels.so") if not name.startswith("tw_launch_")} == functions
    assert libraries_of(folder / "libkernels.so") <= {"linux-vdso", "libc", "libm", "libdl", "ld-linux-x86-64"}


def test_a_damaged_library_is_refused(library, folder):
    """One byte of each package's IR changes."""
    (folder / "libdamaged.so").write_bytes((folder / "libkernels.so").read_bytes().replace(b"store %", b"stork %"))
    assert re.search(
        "checksum is wrong.*damaged-file", call(ctypes.CDLL(str(folder / "libdamaged.so")).put_i32, aligned(1), 1)
    )


def test_objects_link_together_and_are_reproducible(tileworkc, folder):
    for name, kind in ("first", "i32"), ("again", "i32"), ("second", "i16"):
        function = "second" if name == "second" else "first"
        tileworkc("kernels.py", "-k", "put", "-n", function, "-s", f"*{kind}, {kind}", "-o", f"{name}.o")
    assert (folder / "first.o").read_bytes() == (folder / "again.o").read_bytes()
    source = """
        #include "first.h"
        #include "second.h"
        int main(void) {
          int32_t a = 0;
          int16_t b = 0;
          return first(-1, 0, 1, 1, 1, &a, 40) || second(-1, 0, 1, 1, 1, &b, 2) ? 1 : a + b;
        }
    """
    (folder / "main.c").write_text(source)
    run("cc", "-Wall", "-Werror", "main.c", "first.o", "second.o", "-lstdc++", "-lm", "-o", "main", cwd=folder)
    assert run(folder / "main", check=False, env={}).returncode == 42


def test_a_gpu_gets_the_hopper_schedule_where_the_arguments_allow(tileworkc, folder):
    signature = "*fp16[M * K], *fp16[K * N], *fp16[M * N], i32, i32, i32"
    words = ["-k", "matmul", "-s", signature, "-g", "cdiv(M, BM), cdiv(N, BN)", "-t", "sm_90a", "-o", "libgpu.so"]
    tileworkc(EXAMPLES, *words, env=with_ptxas())
    headers = os.path.join(os.path.dirname(with_ptxas()["TILEWORK_PTXAS"]), "../include")
    run("cc", "-shared", "-fPIC", f"-I{headers}", ROOT / "tests/python/mock_cuda/driver.c", "-o", folder / "libcuda.so")
    script = """
import ctypes
driver, matmul = ctypes.CDLL("./libcuda.so"), ctypes.CDLL("./libgpu.so").matmul
matmul.restype = ctypes.c_char_p
log = (ctypes.c_char * 65536).in_dll(driver, "mock_log")
memory = ctypes.create_string_buffer(1 << 24)
start = -ctypes.addressof(memory) % 256 + ctypes.addressof(memory)
for device, shift, size in (1, 0, 1024), (1, 0, 1000), (1, 2, 1024), (-1, 0, 1024):
    log.value = b""
    arrays = [ctypes.c_void_p(start + (i << 22) + shift) for i in range(3)]
    print(matmul(device, ctypes.c_void_p(7), *arrays, size, size, size), log.value)
"""
    lines = run(sys.executable, "-c", script, cwd=folder, env={"TILEWORK_LIBCUDA": "./libcuda.so"}).stdout.splitlines()
    for line in lines[:3]:
        assert re.match("None .*launch device=1 .*stream=7", line)
    assert "load cubin" in lines[0]
    # Three tensor maps, and a persistent grid with a producer beside the eight warps.
    for line in lines[:2]:
        assert line.count("map type") == 3 and re.search("grid=[45],1,1 threads=384", line), line
    assert "map type" not in lines[2]
    assert "only for sm_90a" in lines[3]


def test_the_best_variant_asks_for_multiples_of_no_more_than_16(tileworkc, folder):
    (folder / "packed.py").write_text(
        "import tilework\nimport tilework.language as tl\n\n@tilework.jit\ndef clear(x, K):\n"
        "    tl.store(x + tl.arange(0, 8)[:, None] * (K // 8) + tl.arange(0, 16)[None, :], 0)\n"
    )
    assert '"K" divisor=16 ' in tileworkc("packed.py", "-k", "clear", "-s", "*i8, i32", "--emit", "specialized").stdout


def test_stages_are_printed(tileworkc):
    def emit(target, stage):
        words = ["-k", "matmul", "-s", "*fp16:noalias, *fp16:noalias, *fp16:noalias, i32, i32, i32", "-t", target]
        return tileworkc(EXAMPLES, *words, "--emit", stage, env=with_ptxas()).stdout

    assert {"tile", "scheduled", "threads", "ptx", "remarks"} <= set(emit("sm_90a", "stages").split())
    assert " dot " in emit("cpu", "tile")
    assert "wgmma.mma_async" in emit("sm_90a", "ptx")
    assert "<16 x float>" in emit("avx512", "llvm")
    assert "vnni" in emit("avx512vnni", "llvm") and "vnni" not in emit("cpu", "llvm")
    assert "put(out, value)\n" in tileworkc("kernels.py").stdout


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("absent.py", 1, "cannot read absent.py"),
        ("kernels.py -k get -s i32 -o x.o", 1, "it has copy, put"),
        ("kernels.py -k put -s *i32 -o x.o", 1, "a type or a value for 'value'"),
        ("kernels.py -k put -s *i32,i32,i32 -o x.o", 1, "takes 2 positional arguments, not 3"),
        ("kernels.py -k put -s *i33,i32 -o x.o", 1, "no such type"),
        ("kernels.py -k put -s *i32,i23 -o x.o", 1, "no such type"),
        ("kernels.py -k put -s *i32,i32 -g value//0 -o x.o", 1, "a divisor must be positive"),
        ("kernels.py -k put -s *i32[cdiv(value,0)],i32 -o x.o", 1, "a divisor must be positive"),
        ("kernels.py -k put -s *i32,i32 -n write -o x.o", 1, "the C library has a 'write'"),
        ("kernels.py -k put -s *i32,i32 -n exp -o x.o", 1, "the C library has a 'exp'"),
        ("kernels.py -k put -s *i32:7,i32 -o x.o", 1, "':7' means nothing"),
        ("kernels.py -k put -s *i32[n],i32 -o x.o", 1, "no integer parameter 'n'"),
        ("kernels.py -k put -s i32,i32 -o x.o", 1, "kernels.py:7"),
        ("kernels.py -k put -s *i32,i32 -s *i64,i32 -o x.o", 1, "signature"),
        ("kernels.py -k put -s *i32,i32 -g value/2 -o x.o", 1, "a grid or a size is made of"),
        ("kernels.py -k put -s *i32,i32 -n int -o x.o", 1, "cannot be called 'int'"),
        ("kernels.py -k put -s *i32,i32 -t sm_1 -o x.o", 1, "no target 'sm_1'"),
        ("kernels.py -k copy -s *i32,*i32,i32,i32,i32 -o x.o", 1, "'MARK' is a constexpr"),
        ("kernels.py -k put -s *i32,i32 -e sass", 2, "the stages are tile"),
        ("kernels.py -k put -s *i32,i32 -o x.a", 2, ".o or .so"),
        ("kernels.py -s i32", 2, "must come after --kernel"),
        ("kernels.py --fast", 2, "no option --fast"),
    ],
)
def test_mistakes_are_named(tileworkc, folder, words, status, message):
    result = tileworkc(*words.split(), check=False)
    assert (result.returncode, message in result.stderr) == (status, True), result.stderr
    assert not list(folder.glob("x.*"))


def test_only_its_own_header_is_replaced(tileworkc, folder):
    words = ["kernels.py", "-k", "put", "-s", "*i32, i32", "-t", "sse4.2", "-o", "mine.o"]
    (folder / "mine.h").write_text("int mine;")
    assert "mine.h was not made by tileworkc" in tileworkc(*words, check=False).stderr
    assert (folder / "mine.h").read_text() == "int mine;" and not (folder / "mine.o").exists()
    for name in "old", "new_put":
        tileworkc(*words, "-n", name, "--header", "made.h")
    assert "new_put(" in (folder / "made.h").read_text()


def test_libdevice_reads_the_same_without_python(tileworkc, folder):
    """Its modules are Python files, which the library carries and reads by itself."""
    calls = []
    functions = {name: item for name, item in vars(libdevice).items() if isinstance(item, helper) and name[0] != "_"}
    for name, function in functions.items():
        arity = len(inspect.signature(function.fn).parameters)
        calls += [f"libdevice.{name}({', '.join([value] * arity)})" for value in ("tl.load(x)", "tl.load(n)")]
    source = "import tilework\nimport tilework.language as tl\nfrom tilework.language.extra import libdevice\n"
    source += "".join(f"@tilework.jit\ndef k{i}(x, n):\n    tl.store(x, {call})\n" for i, call in enumerate(calls))
    (folder / "maths.py").write_text(source)
    in_python = runpy.run_path(str(folder / "maths.py"))
    words = []
    for i in range(len(calls)):
        with contextlib.suppress(tilework.KernelError):
            in_python[f"k{i}"].warmup(tl.float32, tl.int32, target="interpreter")
            words += ["-k", f"k{i}", "-s", "*fp32, *i32"]
    assert len(words) // 4 >= len(functions) > 150
    assert tileworkc("maths.py", *words, "--emit", "tile").stdout.count(" store ") >= len(words) // 4
