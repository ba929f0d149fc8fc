"""Standing in for Triton: `tilework run`, and the host API that projects use."""

import gc
import os
import pickle
import runpy
import subprocess
import sys
import textwrap
import weakref
from pathlib import Path

import numpy as np
import pytest
from launch_support import add, fails, fresh, put
from measuring_support import use_round_ceilings

import tilework
import tilework.language as tl
from tilework.compat import driver, hooks, replacement

PROJECT = """
    import importlib, importlib.metadata, subprocess, sys
    import numpy as np
    import triton, triton.language as tl
    from triton.language.extra.cuda.libdevice import pow
    from triton.language.extra.hip.libdevice import pow as on_amd
    from triton.runtime import driver
    from triton.runtime.autotuner import OutOfResources

    @triton.jit
    def cube(x):
        tl.store(x, pow(tl.load(x), tl.standard._log2(8)))

    x = np.full(1, 2, np.float32)
    cube[(1,)](x)
    assert on_amd is pow is tl.extra.hip.libdevice.pow
    assert repr(tl.bfloat16) == "triton.language.bfloat16"
    assert driver.active is triton.runtime.driver.driver.active
    assert not hasattr(triton, "profiler") and not hasattr(triton.backends.compiler, "AttrsDescriptor")
    print(x, triton.__version__, importlib.metadata.version("triton"), tl.__name__, sys.argv[1:], flush=True)
    subprocess.run([sys.executable, "-c", "import triton; print(triton.jit.__module__)"], check=True)
"""


def python(*arguments, **settings):
    settings = os.environ | {"PYTHONPATH": str(Path(tilework.__file__).parents[1])} | settings
    return subprocess.run([sys.executable, *arguments], env=settings, capture_output=True, text=True)


@pytest.mark.parametrize("by_command", [True, False])
def test_a_project_and_its_children_get_tilework(tmp_path, by_command):
    script = tmp_path / "project.py"
    script.write_text(("" if by_command else "import tilework; tilework.replace_triton()") + textwrap.dedent(PROJECT))
    result = python(*(["-m", "tilework", "run"] if by_command else []), script, "--flag")
    assert result.stdout == "[8.] 3.6.0 3.6.0 tilework.language ['--flag']\ntilework.runtime.jit\n", result.stderr


@pytest.mark.parametrize("by_command", [True, False])
def test_another_version_can_be_claimed(tmp_path, by_command):
    code = "import importlib.metadata as m; print(m.version('triton')); import triton; print(triton.__version__)"
    command = (
        ["-m", "tilework", "run", "-c", code]
        if by_command
        else ["-c", f"import tilework; tilework.replace_triton(); {code}"]
    )
    assert (
        python(*command, TILEWORK_TRITON_VERSION="3.7.1", TILEWORK_CACHE_DIR=str(tmp_path)).stdout == "3.7.1\n3.7.1\n"
    )


def test_a_program_may_be_given_by_its_path(tmp_path):
    script = tmp_path / "start"
    script.write_text('#!/bin/sh\nexec "$@"\n')
    script.chmod(0o700)
    code = sys.executable, "-c", "import triton; print(triton.jit.__module__)"
    for command in code, (script, *code):
        assert python("-m", "tilework", "run", *command).stdout == "tilework.runtime.jit\n"


def test_a_name_is_searched_for_only_once():
    """Inductor looks up `triton.set_allocator` twice for each launch."""
    code = "import triton, tilework; print([m.set_allocator is vars(m)['set_allocator'] for m in (triton, tilework)])"
    assert python("-m", "tilework", "run", "-c", code).stdout == "[True, True]\n"


def test_modules_list_their_names():
    code = """
        from triton import *
        from triton.runtime import *
        from triton.runtime.jit import *
        import triton
        print(cdiv(3, 2), jit.__name__, language.__name__, Autotuner.__name__, KernelParam.__name__, bool(driver))
        print([name for name in ("jit", "knobs", "os", "sys", "Finder") if name in dir(triton)])
    """
    result = python("-m", "tilework", "run", "-c", textwrap.dedent(code))
    assert result.stdout == "2 jit tilework.language Autotuner KernelParam True\n['jit', 'knobs']\n", result.stderr


def test_every_module_imports():
    imports = "".join(f"import triton.{name}\n" for name in [*replacement._ALIASES, *replacement._UNIONS])
    result = python("-m", "tilework", "run", "-c", f"{imports}exit(triton.compiler.errors.CompilationError.__name__)")
    assert (result.returncode, result.stderr) == (1, "KernelError\n")


def test_the_command_explains_itself():
    result = python("-m", "tilework", "run")
    assert (result.returncode, result.stderr.split()[:3]) == (2, ["usage:", "tilework", "run"])


def test_replacing_comes_before_importing(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", np)
    with fails("triton-imported", kind=tilework.SetupError):
        tilework.replace_triton()


def test_what_warmup_gives_can_be_launched():
    x, out = np.arange(100, dtype=np.float32), np.zeros(100, np.float32)
    compiled = add.warmup(x, x, out, 100, BLOCK=32, num_warps=2, grid=(1,))
    compiled._init_handles()
    assert compiled[(4, 1, 1)](x, x, out, 100) is compiled
    assert out.tolist() == (2 * x).tolist()


def test_what_a_launch_gives_describes_itself_and_launches_again():
    x, out = np.arange(100, dtype=np.float32), np.zeros(100, np.float32)
    kernel, argument = fresh(add), weakref.ref(x)
    with tilework.use_target("sm_90a"):
        compiled = kernel[(1,)](x, x, out, 100, BLOCK=32, num_warps=2)
        described = compiled.launch_metadata((2, 1, 1), 0, x, x, out, 100, 32)
        names = []
        around = described, lambda found: names.append(found.get()["name"]), None
        compiled.run(2, 1, 1, 0, compiled.function, compiled.packed_metadata, *around, x, x, out, 100, 32)
        assert (out.nonzero()[0].max(), names) == (63, ["add"])
        assert compiled[(4,)](x, x, out, 100) is compiled
    assert out.tolist() == (2 * x).tolist()
    assert compiled.metadata.target == tilework.backends.GPUTarget("cuda", 90, 32)
    assert (compiled.packed_metadata, compiled.n_max_threads) == ((2, 1, compiled.shared), 64)
    assert list(compiled.src.signature.values()) == ["*fp32", "*fp32", "*fp32", "i32", "constexpr"]
    assert (compiled.src.fn, compiled.src.constants) == (kernel, {(4,): 32})
    del x, described, around
    assert argument() is None


def test_a_pre_run_hook_gets_the_arguments_of_its_kernel():
    kernel, x, seen = fresh(add), np.ones(4, np.float32), []
    assert list(kernel.signature.parameters) == kernel.arg_names
    kernel.add_pre_run_hook(lambda x, y, out, n, **named: seen.append((n, named)) or x.fill(3))
    tilework.heuristics({"BLOCK": lambda _: 4})(kernel)[(1,)](x, x, x, 4)
    add[(1,)](x, x, x, 2, BLOCK=4)
    assert (x.tolist(), seen) == ([12, 12, 6, 6], [(4, {"BLOCK": 4})])
    del kernel
    gc.collect()  # Launches are fast again once it is gone.
    assert not hooks._hooked_functions


def test_the_memory_bandwidth_of_a_cpu_is_the_measured_one(monkeypatch):
    use_round_ceilings(monkeypatch)
    monkeypatch.setattr(driver, "_chosen", tilework.backends.CPUDriver())
    assert tilework.testing.get_dram_gbps() == 1


def test_compiling_from_types():
    signature = {"x": "*fp32", "y": "*fp32", "out": "*fp32", "n": "i64", "BLOCK": "constexpr"}
    source = tilework.compiler.ASTSource(
        add, signature, {"BLOCK": 512}, {(i,): [["tt.divisibility", 16]] for i in range(4)}
    )
    for_gpu = tilework.compile(source, tilework.backends.GPUTarget("cuda", 90, 32), {"num_warps": 2})
    assert ".reqntid 64" in for_gpu.asm["ptx"]
    assert "ld.global.v4" in for_gpu.asm["ptx"]
    x, out = np.arange(7, dtype=np.float32), np.zeros(7, np.float32)
    launched = tilework.compile(source)[(1,)](x, x, out, 7)
    assert 'i64 "n"' in launched.asm["tile"]
    assert out.tolist() == (2 * x).tolist()


def test_a_compiled_kernel_survives_inductors_pickling(tmp_path):
    script = tmp_path / "generated.py"
    script.write_text("import tilework as t\n@lambda k: [k]\n@t.jit\ndef put(out, n): t.language.store(out, n)")
    (kernel,) = runpy.run_path(script)["put"]
    compiled = tilework.compile(tilework.compiler.ASTSource(kernel, {"out": "*i32", "n": "i32"}))
    kernel.fn = None
    revived = object.__new__(tilework.compiler.CompiledKernel)
    vars(revived).update(pickle.loads(pickle.dumps(vars(compiled) | {"run": None})))
    revived._init_handles()
    out = np.zeros(1, np.int32)
    revived.run(1, 1, 1, 0, None, revived.packed_metadata, None, None, None, out, 7)
    assert (out[0], revived.hash) == (7, compiled.hash)


def test_a_kernel_takes_another_body():
    @tilework.jit
    def kernel(out, value):
        tl.store(out, value)

    out = np.zeros(1, np.int32)
    assert kernel.src == "def kernel(out, value):\n    tl.store(out, value)"
    kernel[(1,)](out, 3)
    kernel._unsafe_update_src(kernel.src.replace("store(out, value", "store(out, -value"))
    kernel[(1,)](out, 3)
    assert out[0] == -3


def test_reinterpreting_a_tensor():
    torch = pytest.importorskip("torch")
    out = torch.zeros(1, dtype=torch.int8)
    put[(1,)](tilework.reinterpret(out, tl.float8e5), 1.0)
    assert out.item() == 0x3C


def test_knobs_set_variables_within_a_scope(monkeypatch):
    monkeypatch.delenv("TRITON_DEBUG", raising=False)
    with tilework.knobs.runtime.scope():
        tilework.knobs.runtime.debug = True
        assert os.environ["TRITON_DEBUG"] == "1"
    assert tilework.knobs.runtime.debug is False
    with pytest.raises(AttributeError):
        tilework.knobs.runtime.add_stages_inspection_hook = print


def test_do_bench_summarises_milliseconds(monkeypatch):
    monkeypatch.setattr(tilework.runtime.driver, "_chosen", tilework.backends.CPUDriver())
    clock = [0.0]
    monkeypatch.setattr(tilework.testing.time, "perf_counter", lambda: clock[0])

    def work():
        clock[0] += 2**-9

    assert tilework.testing.do_bench(work, rep=10, return_mode="all") == [1000 / 512] * 5
    assert tilework.testing.do_bench(work, quantiles=[0.5, 0.2]) == [1000 / 512] * 2


def test_a_report_fills_its_table(tmp_path, capsys):
    table = tilework.testing.Benchmark(["m", "n"], [2, (3, 4)], "kind", [1, 10], ["one", "ten"], "area", {"plus": 0.5})
    report = tilework.testing.perf_report(table)(lambda m, n, kind, plus: (m * n * kind + plus, 0, 0))
    report.run(print_data=True, save_path=tmp_path, save_precision=1)
    assert (tmp_path / "area.csv").read_text().split() == ["m,n,one,ten", "2,2,4.5,40.5", "3,4,12.5,120.5"]
    assert capsys.readouterr().out.splitlines()[-1] == "3  4  12.5  120.5"


def test_an_autotuner_is_subclassed_as_in_triton():
    class Counting(tilework.runtime.Autotuner):
        launches = 0

        def run(self, *args, **kwargs):
            self.launches += 1
            return super().run(*args, **kwargs)

    configs = [tilework.Config({"BLOCK": block}, ir_override=None) for block in (8, 16)]
    kernel = Counting(add, add.arg_names, configs, ["n"], ["out"], None, prune_configs_by=None)
    x, out = np.ones(8, np.float32), np.ones(8, np.float32)
    kernel[(1,)](x, x, out, 8)
    assert (kernel.launches, kernel.base_fn, out.tolist()) == (1, add.fn, [2] * 8)
