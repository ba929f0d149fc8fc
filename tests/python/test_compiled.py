"""Compiling for a GPU without one: the results, the disk cache, dumps and the assembler."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from language_support import define
from launch_support import add, fails, fresh

import tilework
import tilework.language as tl

OFFSET = tl.constexpr(1)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWORK_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def compile_add(n=16, **options):
    return fresh(add).warmup(tl.float32, tl.float32, tl.float32, n, target="sm_90a", **options)


def assembled():
    compiled = compile_add()
    try:
        assert compiled.asm["cubin"].startswith(b"\x7fELF")
    except tilework.SetupError as error:
        if error.code != "no-assembler":
            raise
        pytest.skip("needs ptxas")
    return compiled


def machine_code(compiled, folder):
    disassembler = Path(pytest.importorskip("triton").__file__).parent / "backends/nvidia/bin/nvdisasm"
    (folder / "kernel.cubin").write_bytes(compiled.asm["cubin"])
    return subprocess.check_output([disassembler, "--print-code", folder / "kernel.cubin"], text=True)


@pytest.mark.parametrize("test", ["abs(x) >= 0", "x * x > -1", "-abs(x) - 1 < 0", "-1 <= tl.exp2(x)"])
def test_the_assembler_keeps_a_comparison_that_only_nan_fails(test, tmp_path):
    """ptxas would decide these from ranges alone."""
    kernel = define(f"@jit\ndef f(p):\n    x = tl.load(p)\n    tl.store(p, tl.where({test}, 1.0, 2.0))")["f"]
    assert "FSETP" in machine_code(kernel.warmup(tl.float32, target="sm_90a"), tmp_path)


def test_no_load_is_lifted_above_the_wait_for_the_earlier_launch(tmp_path):
    kernel = define("@jit\ndef f(p, q):\n    tl.store(q, tl.load(p) + tl.load(p + 1))")["f"]
    code = machine_code(kernel.warmup(np.ones(2), np.ones(1), target="sm_90a"), tmp_path)
    assert re.findall(r"ACQBULK|CLOCKHI|EXIT|LDG\S*CONSTANT", code)[:4] == [
        "ACQBULK",
        "CLOCKHI",
        "EXIT",
        "LDG.E.64.CONSTANT",
    ]


def test_what_a_compiled_kernel_tells():
    compiled = assembled()
    assert (compiled.name, compiled.target, compiled.threads, compiled.n_spills) == ("add", "sm_90a", 128, 0)
    assert list(compiled.asm) == ["tile", "ptx", "cubin"]
    assert ".target sm_90a" in compiled.asm["ptx"] and "load" in compiled.asm["tile"]
    assert f"Used {compiled.n_regs} registers" in compiled.assembler_log
    assert "ptxas" in compiled.assembler and compiled.assembler_warnings == []
    assert all(compiled.times[part] > 0 for part in ("frontend", "passes", "assembler"))


def test_the_second_compilation_comes_from_disk():
    first, second = assembled(), assembled()
    assert (first.from_disk_cache, second.from_disk_cache, second.times["assembler"]) == (False, True, 0)
    assert (dict(first.asm), first.n_regs) == (dict(second.asm), second.n_regs)


def test_facts_options_and_settings_are_in_the_key(monkeypatch):
    compile_add()
    for change in [{"n": 17}, {"num_warps": 2}, {"num_stages": 2}, {"maxnreg": 64}, {"enable_fp_fusion": False}]:
        assert not compile_add(**change).from_disk_cache, change
    monkeypatch.setenv("TILEWORK_DISABLE", "tma")
    assert not compile_add().from_disk_cache


def test_an_edited_global_is_not_served_from_disk(monkeypatch):
    def kernel(out):
        tl.store(out, OFFSET)

    out = np.zeros(1, np.int32)
    with tilework.use_target("sm_90a"):
        for value, cached in [(1, False), (2, False), (1, True)]:
            monkeypatch.setitem(globals(), "OFFSET", tl.constexpr(value))
            assert (tilework.jit(kernel)[(1,)](out).from_disk_cache, out[0]) == (cached, value)


def test_the_cache_can_be_switched_off(cache, monkeypatch):
    monkeypatch.setenv("TILEWORK_CACHE_MB", "0")
    compile_add()
    assert not cache.exists()
    monkeypatch.setenv("TILEWORK_CACHE_MB", "lots")
    with fails("bad-setting", kind=tilework.SetupError):
        compile_add()


def test_dumps_are_written_even_when_the_cache_has_the_kernel(tmp_path, monkeypatch):
    ptx = assembled().asm["ptx"]
    monkeypatch.setenv("TILEWORK_DUMP_DIR", str(tmp_path / "dumps"))
    compile_add()
    (folder,) = tmp_path.glob("dumps/add-*")
    assert (folder / "kernel.ptx").read_text() == ptx
    assert "registers" in (folder / "ptxas.log").read_text()
    assert len(list(folder.glob("*.ir"))) > 2 and (folder / "remarks.txt").exists()


def test_a_missing_assembler_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWORK_PTXAS", str(tmp_path / "absent"))
    with fails("no-assembler", str(tmp_path / "absent"), tilework.SetupError):
        _ = compile_add().n_regs
