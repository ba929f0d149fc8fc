"""Triton's launch options, hooks and settings, and code with its calling convention."""

import os
import struct

import numpy as np
import pytest
from launch_support import add, fails, fresh, put, python_functions_called_by

import tilework
import tilework.language as tl
from tilework import _core, knobs
from tilework.compat import cache

HOPPER = tilework.backends.GPUTarget("cuda", 90, 32)


@tilework.jit
def rotate(values, arrived, out):
    program, programs = tl.program_id(0), tl.num_programs(0)
    tl.store(values + program, program * 10)
    tl.atomic_add(arrived, 1, sem="release")
    while tl.atomic_add(arrived, 0, sem="acquire") < programs:
        pass
    tl.store(out + program, tl.load(values + (program + 1) % programs))


def test_all_programs_of_a_cooperative_launch_are_live(target):
    """More than the simulated chip holds, and than there are cores."""
    values, arrived, out = np.zeros(70, np.int32), np.zeros(1, np.int32), np.zeros(70, np.int32)
    rotate[(70,)](values, arrived, out, launch_cooperative_grid=True)
    assert out.tolist() == np.roll(np.arange(70) * 10, -1).tolist()


@tilework.jit
def product(a, b, c, K, WIDTH: tl.constexpr):
    rows, depth = tl.program_id(0) * 64 + tl.arange(0, 64), tl.arange(0, 64)
    total = tl.zeros((64, 64), tl.float32)
    for k in range(0, K, 64):
        left = tl.load(a + rows[:, None] * WIDTH + k + depth)
        total = tl.dot(left, tl.load(b + (k + depth[:, None]) * 64 + depth), total)
    tl.store(c + rows[:, None] * 64 + depth, total / (rows[:, None] // K + 1))


def test_a_cooperative_kernel_is_pinned():
    types = tl.float16, tl.float16, tl.float32
    usual, pinned = (product.warmup(*types, 128, 128, target="sm_90a", launch_cooperative_grid=c) for c in (0, 1))
    assert usual.threads > 128 and any("persistent" in remark for remark in usual.remarks)
    assert pinned.threads == 128 and not any("persistent" in remark for remark in pinned.remarks)


def launch_plainly(compiled, grid, *arguments):
    """As Triton's launcher would."""
    arrays = [value for value in arguments if isinstance(value, np.ndarray)]
    packed = [struct.pack("i", v) if isinstance(v, int) else struct.pack("Q", v.ctypes.data) for v in arguments]
    memory = [("array", array.ctypes.data, array.nbytes) for array in arrays]
    metadata = compiled.metadata
    _core.simulate(compiled.asm["ptx"], metadata.name, grid, 32 * metadata.num_warps, metadata.shared, packed, memory)


def test_a_cubin_has_tritons_calling_convention():
    signature = {"a": "*fp16", "b": "*fp16", "c": "*fp32", "K": "i32", "WIDTH": "constexpr"}
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(4)}
    compiled = tilework.compile(tilework.compiler.ASTSource(product, signature, {"WIDTH": 128}, aligned), HOPPER)
    assert compiled.asm["cubin"].startswith(b"\x7fELF") and "wgmma" in compiled.asm["ptx"]
    random = np.random.default_rng(0)
    a, b = (random.integers(-3, 4, shape).astype(np.float16) for shape in ((256, 128), (128, 64)))
    c = np.zeros((256, 64), np.float32)
    launch_plainly(compiled, (4, 1, 1), a, b, c, 128)
    np.testing.assert_allclose(c, a.astype(np.float32) @ b / (np.arange(256)[:, None] // 128 + 1), rtol=1e-6)


def test_a_cubin_assumes_only_what_was_promised():
    signature = {"x": "*fp32", "y": "*fp32", "out": "*fp32", "n": "i32", "BLOCK": "constexpr"}
    compiled = tilework.compile(tilework.compiler.ASTSource(add, signature, {"BLOCK": 1024}), HOPPER)
    memory = np.arange(1002, dtype=np.float32)
    launch_plainly(compiled, (1, 1, 1), memory[1:], memory[1:], memory[2:], 999)
    assert memory[2:1001].tolist() == (2 * np.arange(1, 1000)).tolist()


def test_options_reach_the_assembler(monkeypatch):
    def log(**options):
        return fresh(put).warmup(tl.int32, 0, target="sm_90a", **options).assembler_log

    with fails("assembler-failed", "no-such-option", tilework.AssemblerError):
        log(ptx_options="--opt-level 1  --no-such-option")
    monkeypatch.setenv("PTXAS_OPTIONS", "--another-option")
    with fails("assembler-failed", "another-option", tilework.AssemblerError):
        log()
    assert "registers" in log(ptx_options="--opt-level 1")


def test_the_architecture_and_libraries_must_be_ours():
    put.warmup(tl.int32, 0, target="sm_90a", arch="sm90", extern_libs={"libdevice": "/anywhere"})
    with fails("bad-option", "'sm80'"):
        put.warmup(tl.int32, 0, target="sm_90a", arch="sm80")
    with fails("bad-option", "'libnvshmem_device', but Tilework links no LLVM bitcode"):
        put[(1,)](np.zeros(1), 0, extern_libs={"libnvshmem_device": "x.bc"})
    with fails("bad-option", "ptx_options must be a string"):
        put[(1,)](np.zeros(1), 0, ptx_options=3)


def test_the_default_for_fusing_can_be_changed():
    @tilework.jit
    def multiply_add(x):
        tl.store(x, tl.load(x) * tl.load(x + 1) + tl.load(x + 2))

    with knobs.language.scope():
        knobs.language.default_fp_fusion = False
        usual, fused = (multiply_add.warmup(tl.float32, target="sm_90a", enable_fp_fusion=e) for e in (None, True))
    assert "mul.rn.f32" in usual.asm["ptx"] and "mul.rn.f32" not in fused.asm["ptx"]


def test_always_compiling_skips_the_disk_cache():
    fresh(put).warmup(tl.int16, 0, target="sm_90a")
    assert fresh(put).warmup(tl.int16, 0, target="sm_90a").from_disk_cache
    with knobs.compilation.scope():
        knobs.compilation.always_compile = True
        assert not fresh(put).warmup(tl.int16, 0, target="sm_90a").from_disk_cache


def test_resetting_knobs_restores_their_variables(monkeypatch):
    monkeypatch.setenv("TRITON_F32_DEFAULT", "ieee")
    language = knobs.language.copy()
    language.fp32_default = "tf32"
    assert language.knobs["fp32_default"] == "tf32"
    assert language.reset().fp32_default == os.environ["TRITON_F32_DEFAULT"] == "ieee"


def test_launch_hooks_surround_a_launch_and_cost_nothing_once_removed():
    out, seen = np.zeros(1, np.int32), []
    kernel = fresh(
        put, launch_metadata=lambda grid, metadata, args: {"work": (grid, metadata.num_warps, args["value"])}
    )
    kernel = tilework.heuristics({"value": lambda args: 7})(kernel)

    def note(description):
        seen.append((description.get()["name"], description.get()["work"], out[0]))

    for chain in knobs.runtime.launch_enter_hook, knobs.runtime.launch_exit_hook:
        chain.add(note)
    kernel[2, 3](out, num_warps=2)
    kernel.warmup(out)
    for chain in knobs.runtime.launch_enter_hook, knobs.runtime.launch_exit_hook:
        chain.remove(note)
    assert seen == [("put", ((2, 3, 1), 2, 7), value) for value in (0, 7)]
    put[(1,)](out, 3)
    assert python_functions_called_by(lambda: put[(1,)](out, 3)) == []


def test_the_compile_hook_hears_of_each_variant_once():
    kernel, x, seen = fresh(add), np.zeros(65, np.float32), []
    with knobs.runtime.scope():
        knobs.runtime.jit_post_compile_hook = lambda **said: seen.append(said)
        kernel.warmup(x, x, x, 64)
        for view in x, x, x[1:]:
            kernel[(1,)](view, x, x, 64)
    assert [(said["fn"].name, said["is_manual_warmup"]) for said in seen] == [("add", True), ("add", False)]
    assert seen[0]["compile"]["constants"] == {(4,): 64} and "n: i32" in seen[0]["repr"]
    assert knobs.runtime.jit_post_compile_hook is None


class Nested(cache.FileCacheManager):
    def __init__(self, key):
        super().__init__(f"nested/{key}")


def test_a_cache_manager_can_be_replaced(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TRITON_CACHE_MANAGER", f"{__name__}:Nested")
    manager = cache.get_cache_manager("key")
    assert manager.get_file("a.txt") is None
    assert manager.put("text", "a.txt") == manager.get_file("a.txt") == str(tmp_path / "nested/key/a.txt")
    assert [path.read_text() for path in (tmp_path / "nested/key").iterdir()] == ["text"]


def test_a_cache_key_follows_helpers(monkeypatch):
    @tilework.jit
    def caller(out):
        put(out, 1)

    before = caller.cache_key
    assert before == fresh(caller).cache_key
    monkeypatch.setitem(globals(), "put", add)
    assert caller.cache_key != before


@tilework.jit
def total(x, out, n, BLOCK: tl.constexpr):
    sums = tl.zeros([BLOCK], tl.float64)
    for first in range(0, n, BLOCK):
        sums += tl.load(x + first + tl.arange(0, BLOCK))
    tl.store(out + tl.program_id(0), tl.sum(sums))


@pytest.mark.targets("cpu", "sm_90a")
def test_helions_precompiling_fills_the_cache_for_any_grid(target):
    """The calls are those that Helion makes in a child process."""
    torch = pytest.importorskip("torch")
    kernel, x, out = fresh(total), torch.ones(96, dtype=torch.float64), torch.zeros(256, dtype=torch.float64)
    *_, device, backend, bind = kernel.device_caches[x.device]
    bound, kinds, options = bind(x, out, 96, BLOCK=32, num_warps=2)
    signature = {name: kind for name, (kind, _) in zip(bound, kinds, strict=True)}
    attrs = {(i,): backend.parse_attr(text) for i, (_, text) in enumerate(kinds) if isinstance(text, str)}
    source = kernel.ASTSource(kernel, signature, {(3,): 32}, attrs)
    kernel.compile(source, target=device, options=vars(backend.parse_options(options)))
    for programs in 2, 256:
        assert kernel[(programs,)](x, out, 96, BLOCK=32, num_warps=2).from_disk_cache
    assert (out == 96).all()


def test_pytorchs_profiler_sees_kernels_by_name():
    torch = pytest.importorskip("torch")
    x = torch.ones(64)
    add[(1,)](x, x, x, 64)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        add[(1,)](x, x, x, 64)
        add[(1,)](x, x, x, 64)
    assert {event.key: event.count for event in profile.key_averages()}["add"] == 2
    assert python_functions_called_by(lambda: add[(1,)](x, x, x, 64)) == []
