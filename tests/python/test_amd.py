"""AMD's GPUs, on the simulator and through LLVM. TILEWORK_TEST_TARGETS runs all tests on them."""

import os
import re
import shutil
import subprocess
import sys
from functools import partial

import ml_dtypes
import numpy as np
import pytest
from gpu_support import says
from installation import ROOT, run
from language_support import compute
from launch_support import fails, fresh, put
from random_kernels import comparison
from random_kernels.kernels import generate

import tilework
import tilework.language as tl

GPUS = ["gfx90a", "gfx942", "gfx1100"]
BF16, FP8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn


@pytest.fixture(params=GPUS)
def gpu(request):
    with tilework.use_target(request.param):
        yield request.param


@pytest.fixture
def read(tmp_path):
    """Runs one of LLVM's tools on a kernel's code object."""

    def output_of(tool, option, compiled):
        path = next(filter(None, (shutil.which(f"{tool}-{version}") for version in range(30, 18, -1))), None)
        if not path:
            pytest.skip(f"needs {tool} from LLVM 19 or later")
        (tmp_path / "code").write_bytes(compiled.asm["hsaco"])
        result = subprocess.run([path, option, tmp_path / "code"], capture_output=True, text=True, check=True)
        assert not result.stderr
        return result.stdout

    return output_of


@tilework.jit
def matmul(a, b, c, K, b_k, b_n, M: tl.constexpr, N: tl.constexpr, BK: tl.constexpr, PRECISION: tl.constexpr):
    m, n = tl.arange(0, M)[:, None], tl.arange(0, N)[None, :]
    total = tl.zeros((M, N), c.dtype.element_ty)
    for done in range(0, K, BK):
        k = done + tl.arange(0, BK)
        left = tl.load(a + m * K + k[None, :], k[None, :] < K)
        right = tl.load(b + n * b_n + k[:, None] * b_k, k[:, None] < K)
        total = tl.dot(left, right, total, PRECISION, out_dtype=total.dtype)
    tl.store(c + m * N + n, total)


def multiply(dtype, M=64, N=64, K=208, BK=64, precision=None, order="F", **options):
    random = np.random.default_rng(0)
    a = random.integers(-4, 5, (M, K)).astype(dtype)
    b = random.integers(-4, 5, (K, N)).astype(dtype, order)
    c = np.ones((M, N), {np.int8: np.int32, np.float64: np.float64}.get(dtype, np.float32))
    compiled = matmul[(1,)](a, b, c, K, *((1, K) if order == "F" else (N, 1)), M, N, BK, precision, **options)
    np.testing.assert_array_equal(c, a.astype(np.float64) @ b.astype(np.float64))
    assert compiled.shared <= 64 << 10
    return compiled


@pytest.mark.parametrize(
    ("dtype", "precision", "instructions"),
    [
        (np.float16, None, ["mfma_f32_16x16x16f16", "mfma_f32_16x16x16_f16", "wmma_f32_16x16x16_f16"]),
        (BF16, None, ["mfma_f32_16x16x16bf16_1k", "mfma_f32_16x16x16_bf16", "wmma_f32_16x16x16_bf16"]),
        (FP8, None, ["mfma_f32_16x16x16f16", "mfma_f32_16x16x16_f16", "wmma_f32_16x16x16_f16"]),
        (np.int8, None, ["mfma_i32_16x16x16i8", "mfma_i32_16x16x32_i8", "wmma_i32_16x16x16_iu8"]),
        (np.float32, None, ["mfma_f32_16x16x4f32", "mfma_f32_16x16x4_f32", None]),
        (np.float32, "tf32", ["mfma_f32_16x16x4f32", "mfma_f32_16x16x8_xf32", None]),
        (np.float64, None, ["mfma_f64_16x16x4f64", "mfma_f64_16x16x4_f64", None]),
    ],
)
def test_each_type_gets_the_chips_own_instruction_or_a_remark(gpu, read, dtype, precision, instructions):
    compiled = multiply(dtype, BK=32 if dtype == np.float64 else 64, precision=precision)
    code, wanted = read("llvm-objdump", "-d", compiled), instructions[GPUS.index(gpu)]
    assert set(re.findall(r"v_((?:mfma|wmma)\w+)", code)) == {wanted} - {None}
    assert set(re.findall(r"global_load_(\w+)", code)) == {"b128" if gpu == "gfx1100" else "dwordx4"}
    assert says(compiled, "emulated") == (not wanted or dtype == FP8)


@pytest.mark.parametrize("order", "CF")
def test_a_large_tile_is_pipelined_through_swizzled_memory_without_spills(gpu, read, order):
    compiled = multiply(BF16, 128, 256, order=order, num_warps=8)
    assert compiled.n_spills == 0 and compiled.shared == 48 << 10
    code = read("llvm-objdump", "-d", compiled)
    steps = re.findall(r"\t(s_barrier|ds_(?:write|store)|global_load|v_mfma|v_wmma)", code)
    letters = "".join({"s": "|", "d": "w", "g": "l", "v": "m"}[step[0]] for step in steps)
    assert re.search(r"\|w+\|l+m+", letters) and "accvgpr" not in code
    assert set(re.findall(r"ds_(?:read|load)\w+", code)) == {"ds_load_b128" if gpu == "gfx1100" else "ds_read_b128"}
    moves = [fact for fact in compiled._variant.explain()["facts"] if fact["kind"] == "shared"]
    # Sixteen warps leave each lane four terms of a column, which fill half of each vector that the swizzle moves.
    writes_halves = gpu == "gfx1100" and order == "C"
    assert [fact["conflicts"] for fact in moves] == [1, 2 if writes_halves else 1, 1, 1]


@pytest.mark.parametrize("stages", [1, 2])
@pytest.mark.parametrize("K", [0, 16, 128])
def test_a_pipeline_takes_any_number_of_trips(gpu, stages, K):
    assert says(multiply(np.float16, K=K, num_stages=stages), "one trip ahead") == (stages > 1)


def test_a_config_that_is_too_large_is_split(gpu):
    assert says(multiply(np.float16, 128, 128, 256, 256, num_warps=8), "each product is split into 2")


def test_the_code_object_describes_its_kernel(gpu, read):
    compiled = multiply(np.float16, num_warps=2)
    header, notes = read("llvm-readobj", "--file-header", compiled), read("llvm-readobj", "--notes", compiled)
    assert "SharedObject" in header and f"MACH_AMDGCN_{gpu.upper()} " in header
    assert "R_AMDGPU" not in read("llvm-readobj", "--relocations", compiled)
    lanes = 32 if gpu == "gfx1100" else 64
    fields = dict(re.findall(r"\.(\w+): +(\S+)", notes))
    assert (fields["symbol"], fields["wavefront_size"]) == ("matmul.kd", str(lanes)) and "hidden_" not in notes
    numbers = [int(fields[key]) for key in ("max_flat_workgroup_size", "group_segment_fixed_size", "vgpr_count")]
    assert numbers == [2 * lanes, compiled.shared, compiled.n_regs]


def test_spills_are_reported(read):
    @tilework.jit
    def centre(x):
        row = tl.load(x + tl.arange(0, 1 << 19))
        tl.store(x + tl.arange(0, 1 << 19), row - tl.sum(row))

    compiled = centre.warmup(tl.float32, num_warps=1, target="gfx1100")
    notes = read("llvm-readobj", "--notes", compiled)
    assert 4 * compiled.n_spills == int(re.search(r"private_segment_fixed_size: (\d+)", notes)[1]) > 256


def test_the_disassembler_reads_each_shuffle_as_an_exchange_of_lanes(read):
    @tilework.jit
    def total(x):
        tl.store(x, tl.sum(tl.load(x + tl.arange(0, 64))))

    code = read("llvm-objdump", "-d", total.warmup(tl.int32, num_warps=1, target="gfx942"))
    found = re.findall(r"quad_perm:\S+|row_ror:\d+|swizzle\(\S+|ds_bpermute", code)
    swaps = ["quad_perm:[1,0,3,2]", "quad_perm:[2,3,0,1]", "swizzle(SWAP,4)", "row_ror:8", "swizzle(SWAP,16)"]
    assert sorted(found) == sorted([*swaps, "ds_bpermute"])


def test_fusion_can_be_switched_off(gpu, read):
    @tilework.jit
    def axpy(x):
        at = x + tl.arange(0, 64)
        tl.store(at, tl.load(at) * tl.load(at + 64) + tl.load(at + 128))

    for fuses in True, False:
        assert (
            "v_fma" in read("llvm-objdump", "-d", axpy.warmup(tl.float32, enable_fp_fusion=fuses, target=gpu))
        ) == fuses


def test_a_loop_that_only_one_wave_advances_is_no_deadlock(gpu):
    @tilework.jit
    def count_down(out):
        left, trips = tl.where(tl.arange(0, 256) == 255, 50, 0), 0
        while tl.max(left) > 0:
            left, trips = tl.maximum(left - 1, 0), trips + 1
        tl.store(out, trips)

    out = np.zeros(1, np.int32)
    count_down[(1,)](out)
    assert out[0] == 50


def test_a_kernel_knows_its_target(gpu):
    assert compute("tl.target_info.is_hip()") and not compute("tl.target_info.is_cuda()")
    assert compute("tl.target_info.is_hip_cdna3()") == (gpu == "gfx942")


def test_printing_reports_what_its_buffer_lost(capfd):
    @tilework.jit
    def chatter(out, count):
        for i in range(count):
            tl.device_print("i", i)

    with tilework.use_target("gfx1100"):
        assert chatter[(2,)](np.zeros(1), 2, num_warps=1).asm["hsaco"]
        assert capfd.readouterr().out.splitlines() == [f"pid ({p}, 0, 0) idx () i: {i}" for p in (0, 1) for i in (0, 1)]
        with pytest.warns(RuntimeWarning, match="the rest is lost"):
            chatter[(1,)](np.zeros(1), 210_000, num_warps=1)
    assert capfd.readouterr().out.endswith(f"i: {((1 << 20) - 1) // 5 - 1}\n")


def test_a_missing_linker_is_named_and_the_simulator_needs_none(monkeypatch, tmp_path):
    monkeypatch.setenv("TILEWORK_LLD", str(tmp_path / "absent"))
    for setting in "TILEWORK_CACHE_DIR", "TILEWORK_DUMP_DIR":
        monkeypatch.setenv(setting, str(tmp_path))
    out = np.zeros(1, np.int32)
    with tilework.use_target("gfx942"):
        compiled = fresh(put)[(1,)](out, 5)
    assert out[0] == 5 and len(list(tmp_path.glob("*/kernel.ll"))) == 1
    with fails("no-linker", "absent", tilework.SetupError):
        compiled.asm["hsaco"]


def test_explain_describes_the_products(gpu):
    assert "on the tensor cores" in str(tilework.explain(multiply(np.float16)))
    assert "no matrix instruction" in str(tilework.explain(multiply(np.float16, M=8)))


@pytest.mark.parametrize(("gpu", "first"), [("gfx90a", 2000), ("gfx942", 2030), ("gfx1100", 2060)], indirect=["gpu"])
def test_random_kernels_agree_with_the_interpreter_and_link(gpu, first):
    for seed in range(first, first + 20):
        failure = comparison.check(generate(seed), gpu, partial(comparison.run, assemble=True))
        assert not failure or failure.kind == "too-large", f"seed {seed}\n{failure.report}"


@pytest.mark.parametrize(("name", "family"), [("gfx942", "^attention_masked"), ("gfx1100", "^matmul_ra")])
def test_the_benchmarks_kernels_are_right(name, family):
    options = ["--device", "cpu", "--scale", "tiny", "--rounds", "0", "--no-triton"]
    settings = os.environ | {"TILEWORK_TARGET": name, "PYTHONPATH": str(ROOT / "python")}
    assert (
        "first launch" in run(sys.executable, ROOT / "benchmarks/throughput.py", family, *options, env=settings).stdout
    )


def test_roundings_that_a_result_depends_on_are_not_fused_away(gpu, read):
    @tilework.jit
    def both(x, narrow):
        at = tl.arange(0, 64)
        tl.store(narrow + at, tl.load(x + at) * tl.load(x + 64 + at))
        tl.store(x + at, tl.extra.libdevice.expm1(tl.load(x + at)))

    code = read("llvm-objdump", "-d", both.warmup(tl.float32, tl.float16, num_warps=1))
    assert "v_cvt_f16_f32" in code and "v_fma_mix" not in code
    assert not re.search(r"v_fma_f32 \w+, (\w+), \1, -1\.0", code)
