"""Mistakes in explicit kernels are refused at compile time, or found by the checker, at their lines."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from gluon_support import counting, launch

import tilework
from tilework.gluon import language as gl
from tilework.gluon.nvidia.hopper import TensorDescriptor

EXAMPLES = Path(__file__).parents[2] / "examples"

# The example, a text in it or in its ring and what replaces that, the finding, and a text on each of its lines.
PLANTED = {
    "no wait for the load": (
        "matmul", "            ring.acquire(use)\n", "",
        "missing-wait", ["tma.async_copy_global_to_shared(", "total = warpgroup_mma(left"],
    ),
    "no wait for the product": (
        "matmul", "        total = warpgroup_mma_wait(0, [total])\n        ring.release(use - 1)\n", "",
        "missing-wait", ["parts = total.to(", "total = warpgroup_mma(left"],
    ),
    "no wait for the store": (
        "matmul", "            tma.store_wait(0)\n", "",
        "missing-wait", ["outgoing.store(", "tma.async_copy_shared_to_global("],
    ),
    "no fence": (
        "attention", "        fence_async_shared()\n", "",
        "missing-fence", ["tma.async_copy_shared_to_global(", "outgoing.index(0).store("],
    ),
    "a slot released too early": (
        "matmul", "total = warpgroup_mma_wait(1, [total])", "total = warpgroup_mma_wait(2, [total])",
        "missing-wait", ["tma.async_copy_global_to_shared(", "total = warpgroup_mma(left"],
    ),
    "a phase that never flips": (
        "attention", "(turn + 1 - half) % 2", "1",
        "mbarrier-phase", ["mbarrier.arrive(turns", "mbarrier.wait(turns"],
    ),
    "a slot never released": (
        "attention", "        q.ring.release(done)\n", "",
        "deadlock", ["mbarrier.wait(self.slot("],
    ),
    "too many readers counted": (
        "matmul", "readers=2", "readers=3",
        "deadlock", ["mbarrier.wait(self.slot(self.full", "mbarrier.wait(self.slot(self.empty", "gl.warp_specialize("],
    ),
    "too many bytes expected": (
        "matmul", "a.block_type.nbytes + b.block_type.nbytes", "2 * b.block_type.nbytes",
        "deadlock", ["mbarrier.wait(self.slot(self.full"],
    ),
    "an mbarrier not initialised": (
        "attention", "make_barriers(2, 1)", "gl.allocate_shared_memory(gl.int64, [2, 1], mbarrier.MBarrierLayout())",
        "mbarrier-misuse", ["mbarrier.wait(turns"],
    ),
    "no wait before the end": (
        "attention", "    tma.store_wait(pendings=0)\n", "",
        "missing-wait", ["tma.async_copy_shared_to_global("],
    ),
}  # fmt: skip


@pytest.mark.parametrize("bug", PLANTED)
def test_a_planted_bug_is_found_at_its_line(bug, tmp_path, monkeypatch):
    example, old, new, code, lines = PLANTED[bug]
    text = (EXAMPLES / f"explicit_{example}.py").read_text()
    assert text.count(old) == 1
    (script := tmp_path / "planted.py").write_text(text.replace(old, new))
    monkeypatch.syspath_prepend(EXAMPLES)
    with tilework.check(raises=False) as report, pytest.raises(AssertionError, match="Not equal"):
        runpy.run_path(str(script), run_name="__main__")
    [finding] = report.findings
    assert finding["code"] == code, str(report)
    assert all(line in site["source"] for line, site in zip(lines, finding["sites"][: len(lines)], strict=True)), str(
        report
    )
    assert f"{finding['sites'][0]['file']}:{finding['sites'][0]['line']}" in str(report)


def test_the_checker_sees_stray_accesses_and_unwritten_buffers():
    with tilework.check(raises=False) as report:
        launch("gl.store(places(x, [32, 64], ROWS), 1)", x=counting(31, 64))
        launch(
            "gl.store(places(x, [8, 8], ROWS), gl.allocate_shared_memory(gl.int32, [8, 8], PLAIN).load(ROWS))",
            x=counting(8, 8),
        )
    assert [finding["code"] for finding in report.findings] == ["out-of-bounds", "unwritten-shared"]


START = """
buffer = gl.allocate_shared_memory(gl.float16, [2, 64, 64], gl.NVMMASharedLayout(128, 16))
tile = gl.zeros([64, 64], gl.float16, ROWS)
sums = gl.zeros([64, 64], gl.float32, gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16]))
plain = gl.allocate_shared_memory(gl.float16, [64, 64], PLAIN)
halved = tma.make_tensor_descriptor(x, [n // 2, 64], [64, 1], [64, 64], PLAIN)
"""
HELPERS = """
@gluon.jit
def take(*anything):
    pass

@gluon.jit
def fork():
    gl.warp_specialize([(take, ()), (take, ())], [1], [24])  # mistake
"""


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("gl.arange(0, 8, ROWS)", "bad-layout", "2 axes"),
        (
            "gl.arange(0, 8, gl.BlockedLayout([1], [32], [8], [0]))",
            "bad-layout",
            "for 8 warps, and this code runs on 4",
        ),
        ("gl.convert_layout(tile, PLAIN)", "bad-layout", "in registers"),
        ("gl.convert_layout(tile, COLUMNS, assert_trivial=True)", "bad-layout", "not trivial"),
        ("gl.convert_layout(n, ROWS)", "invalid-argument", "a tile"),
        (
            "gl.zeros([64, 64], gl.int8, gl.BlockedLayout([1, 1], [1, 32], [4, 1], [1, 0], [[1, 0]]))",
            "unsupported",
            "cluster",
        ),
        ("gl.allocate_shared_memory(gl.int8, [8, 8], ROWS)", "bad-layout", "shared memory needs"),
        ("gl.allocate_shared_memory(gl.int8, [8, 6], PLAIN)", "bad-layout", "power of two"),
        ("gl.allocate_shared_memory(gl.int8, [n, 8], PLAIN)", "not-constexpr", "compile time"),
        ("buffer.index(2)", "invalid-argument", "from 0 to 1"),
        ("buffer.index(0).index(n)", "not-constexpr", "part of the layout"),
        ("buffer.index(0).slice(8, 16, 1)", "invalid-argument", "multiple"),
        ("buffer.store(tile)", "shape-mismatch", "shared memory"),
        ("plain.store(sums)", "type-mismatch", "fp32"),
        ("mbarrier.init(buffer, 1)", "invalid-argument", "one int64"),
        ("mbarrier.wait(new_barrier(), 0.5)", "invalid-argument", "integer scalar"),
        ("tma.async_copy_shared_to_global(descriptor, [0], buffer.index(0))", "invalid-argument", "2 coordinates"),
        (
            "tma.async_copy_shared_to_global(descriptor, [0, 0], plain.permute([1, 0]))",
            "unsupported-layout",
            "contiguous",
        ),
        (
            "tma.async_copy_shared_to_global(halved, [0, 0], plain)",
            "unsupported",
            "sums and products",
        ),
        ("warpgroup_mma(plain, plain, sums)", "unsupported-layout", "eight rows"),
        ("warpgroup_mma(tile, tile, sums)", "invalid-argument", "in shared memory"),
        ("warpgroup_mma(tile, plain, tile)", "bad-layout", "version [3, 0]"),
        ("warpgroup_mma(tile, plain.slice(0, 32), sums)", "shape-mismatch", "[M, K]"),
        ("warpgroup_mma_wait(0)", "invalid-argument", "deps"),
        ("gl.store(x, gl.sum(tl.dot(tile, gl.load(places(x, [64, 64], ROWS)))))", "unsupported", "not tl.dot"),
        ("gl.warp_specialize([(take, ()), (take, (tile,))], [1], [24])", "invalid-argument", "cannot take a tile"),
        ("gl.warp_specialize([(take, ()), (take, ())], [3], [24])", "invalid-argument", "power of two"),
        ("gl.warp_specialize([(take, ()), (take, ())], [1, 1], [24])", "invalid-argument", "each of the 1 workers"),
        ("gl.warp_specialize([(take, ()), (take, ())], [16], [128])", "out-of-registers", "leave under 24"),
        ("gl.warp_specialize([(take, ()), (take, ()), (take, ())], [16, 16])", "device-limit", "36 warps"),
        ("gl.warp_specialize([(fork, ()), (take, ())], [1], [24])", "invalid-argument", "inside another"),
        ("gl.nvidia.blackwell.allocate_tensor_memory()", "unsupported", "tensor memory"),
    ],
)
def test_refused_at_its_line(line, code, words):
    x = np.zeros((64, 64), np.float16)
    descriptor = TensorDescriptor.from_tensor(x, [64, 64], gl.NVMMASharedLayout(128, 16))
    with pytest.raises(tilework.Error, match=re.escape(words)) as caught:
        launch(f"{START}{line}  # mistake", helpers=HELPERS, x=x, n=5, descriptor=descriptor)
    assert caught.value.code == code
    assert "# mistake" in str(caught.value).splitlines()[2]


@pytest.mark.parametrize(
    ("gpu", "line"),
    [("sm_80", "fence_async_shared()"), ("sm_75", "new_barrier()"), ("sm_100", "warpgroup_mma(tile, plain, sums)")],
)
def test_what_a_gpu_lacks(gpu, line):
    with tilework.use_target(gpu), pytest.raises(tilework.KernelError) as caught:
        launch(START + line, x=np.zeros(8, np.float16), n=2)
    assert caught.value.code == "unsupported-gpu"


def test_too_much_shared_memory():
    with pytest.raises(tilework.OutOfResources, match="needs 262144 bytes"):
        launch("gl.allocate_shared_memory(gl.int32, [256, 256], PLAIN)")


def test_an_ordinary_kernel_on_a_cpu_has_no_shared_memory():
    @tilework.jit
    def kernel(x):
        gl.allocate_shared_memory(gl.int8, [8], gl.SwizzledSharedLayout(1, 1, 1, [0]))

    with tilework.use_target("cpu"), pytest.raises(tilework.KernelError, match=r"under @gluon\.jit"):
        kernel[(1,)](counting(1))
