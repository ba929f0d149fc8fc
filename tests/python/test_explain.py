"""tilework.explain names the cause of a slow kernel, at its line."""

import re
from pathlib import Path

import pytest
from measuring_support import add, command, json_of, line_of, matmul

import tilework
import tilework.language as tl
from tilework.measuring import advice

HALF, SINGLE = tl.float16, tl.float32


@tilework.jit
def strided(x, out):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    even = tl.load(x + 2 * at)  # slow
    tl.store(out + at, even)


@tilework.jit
def gathering(a, rows, b, c, K):
    i = tl.arange(0, 128)
    total = tl.zeros((128, 128), tl.float32)
    for k in range(0, K, 64):
        left = tl.load(a + tl.load(rows + i)[:, None] * K + k + tl.arange(0, 64))  # slow
        total = tl.dot(left, tl.load(b + (k + tl.arange(0, 64))[:, None] * 128 + i), total)
    tl.store(c + i[:, None] * 128 + i, total)


@tilework.jit
def spilling(x, n):
    at = tl.arange(0, 65536)
    total = tl.load(x + at)  # slow
    for _ in range(n):
        total = total / tl.sum(total)
    tl.store(x + at, total)


@tilework.jit
def storing(a, b, K):
    i = tl.arange(0, 64)
    total = tl.zeros((64, 64), tl.float32)
    for k in range(0, K, 64):
        left = tl.load(a + i[:, None] * K + k + i)  # slow
        total = tl.dot(left, tl.load(b + (k + i)[:, None] * 64 + i), total)
        tl.store(a + i[:, None] * K + k + i, total)


@tilework.jit
def breaking(a, b, c, K):
    i = tl.arange(0, 64)
    total = tl.zeros((64, 64), tl.float32)
    for k in range(0, K, 64):
        left = tl.load(a + i[:, None] * K + k + i)  # slow
        total = tl.dot(left, tl.load(b + (k + i)[:, None] * 64 + i), total)
        if tl.max(total) > 100:
            break
    tl.store(c + i[:, None] * 64 + i, total)


def explained(kernel, *arguments, target="sm_90a", **options):
    (found,) = tilework.explain(kernel.warmup(*arguments, target=target, **options))["kernels"]
    return found


def advised(found):
    return [(note["line"], f"{note['text']}. {note['advice']}") for note in found["notes"] if note["advice"]]


@pytest.mark.parametrize(
    ("kernel", "arguments", "marker", "words"),
    [
        (strided, [SINGLE, SINGLE], "slow", "4 bytes a thread at a time: it is strided.*stride of 1"),
        (gathering, [HALF, tl.int32, HALF, SINGLE, 1024], "slow", "without TMA: .*TMA cannot gather"),
        (spilling, [SINGLE, 3], "slow", r"spills \d+ bytes; this f32\[65536\] alone takes 64 registers.*smaller tiles"),
        (matmul, [*[SINGLE] * 3, 64, 64, 64, 64, 64, "ieee"], "product", "off the tensor cores: .*full fp32.*tf32"),
        (matmul, [*[HALF] * 3, 64, 64, 64, 8, 4], "product", "off the tensor cores: it is smaller.*16 rows"),
        (storing, [HALF, HALF, 1024], "slow", "not pipelined: it must follow a store.*out of the loop"),
    ],
)
def test_a_planted_cause_is_named_at_its_line(kernel, arguments, marker, words):
    notes = advised(explained(kernel, *arguments))
    assert [text for line, text in notes if line == line_of(marker, kernel) and re.search(words, text)], notes


@pytest.mark.parametrize("chip", ["sm_90a", "sm_80"])
def test_a_break_is_named_as_what_stops_a_pipeline(chip):
    notes = advised(explained(breaking, HALF, HALF, SINGLE, 1024, target=chip))
    assert [text for line, text in notes if line == line_of("slow", breaking) and "`break`" in text], notes


def test_a_fast_kernel_is_described_and_gets_no_advice():
    found = explained(matmul, HALF, HALF, HALF, 4096, 4096, 4096, 128, 256, num_warps=8, num_stages=4)
    texts = {(note["line"], note["topic"]): note["text"] for note in found["notes"]}
    assert advised(found) == []
    assert texts[line_of("left", matmul), "memory"] == "load of 16384 bytes through TMA, 4 stages deep"
    assert "wgmma.mma_async.sync.aligned.m64n256k16" in texts[line_of("product", matmul), "product"]
    assert [fact["warps"] for fact in found["facts"] if fact["kind"] == "role"] == [8, 4]
    used = found["resources"]
    assert (used["threads"], used["spill_bytes"], used["blocks_per_multiprocessor"]) == (384, 0, 1)
    assert list(found["stages"]) == ["tile", "optimised", "roles", "scheduled", "threads", "ptx"]

    plain = explained(add, SINGLE, SINGLE, SINGLE, 1 << 20, 1024)
    assert advised(plain) == [] and plain["resources"]["occupancy"] == 1
    assert {fact["vector_bytes"] for fact in plain["facts"] if "vector_bytes" in fact} == {16}


def test_conversions_and_their_bank_conflicts_are_shown():
    @tilework.jit
    def transpose(x, out):
        at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)
        tl.store(out + at, tl.trans(tl.load(x + at)))

    (note,) = [note for note in explained(transpose, SINGLE, SINGLE)["notes"] if note["topic"] == "layout"]
    assert re.fullmatch(
        r"layout conversion within each block, through \d+ bytes .*, with no bank conflicts", note["text"]
    )


def test_the_cpu_has_strided_accesses_named_too():
    found = explained(strided, SINGLE, SINGLE, target="cpu")
    assert [line for line, _ in advised(found)] == [line_of("slow", strided)]
    assert list(found["stages"]) == ["tile", "optimised", "llvm"]


def test_every_reason_in_a_remark_has_advice():
    source = "".join(path.read_text() for path in (Path(__file__).parents[2] / "src/gpu").glob("*.cpp"))
    source += (Path(__file__).parents[2] / "src/nvidia/compile.cpp").read_text()
    patterns = [
        r'refuse\("([^"]+)"',
        r'whyNot = [^;"]*"([^"]+)"',
        r'whyNot = [^;]*: "([^"]+)"',
        r'not (?:pipelined|persistent): ([^"{]+)"',
    ]
    reasons = {reason for pattern in patterns for reason in re.findall(pattern, source)}
    known = [*advice.ADVICE, *advice.HARMLESS]
    assert len(reasons) > 15
    assert [reason for reason in reasons if not any(start in reason for start in known)] == []
    assert [start for start in known if start not in source] == []


def test_the_command_explains_what_runs_on_the_cpu_as_for_a_gpu(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from measuring_support import *\nfor _ in 1, 2:\n    assert added(np.ones(4096), np.ones(4096))[9] == 2\n"
    )
    (kernel,) = json_of("explain", script)["kernels"]
    assert (kernel["name"], kernel["target"], kernel["constants"]["BLOCK"]) == ("add", "sm_90a", "256")
    assert "tl.store(out + at" in command("explain", script).stdout
    assert ".entry add(" in command("explain", "--stage", "ptx", script).stdout
    assert "the stages are tile" in command("explain", "--stage", "sass", script).stderr
    assert json_of("explain", "--kernel", "other", script)["kernels"] == []
