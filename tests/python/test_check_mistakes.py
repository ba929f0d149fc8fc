"""The checker finds each planted mistake, alone, at the line marked `# here`, with its other site at `# and`."""

import numpy as np
import pytest
from check_support import findings_of, floats, ints, kernel_of, zeros
from launch_support import fails

import tilework
from tilework.tools.tensor_descriptor import TensorDescriptor


def read_only(array):
    array.flags.writeable = False
    return array


def case(name, code, body, **arguments):
    return pytest.param(code, body, arguments, id=name)


LOCKED = """
while tl.atomic_cas(lock, 0, 1, {acquire}) == 1:
    pass
old = tl.load(total)  # here
tl.store(total, old + 1 if pid == 0 else 1, pid == 0)  # and
tl.store(out + pid, old)
tl.atomic_xchg(lock, 0, {release})
"""


def locked(name, acquire="", release=""):
    body = LOCKED.format(acquire=acquire, release=release)
    return case(name, "race", body, lock=ints(0), total=ints(0), out=ints(0, 0))


# fmt: off
MISTAKES = [
    case("store with no mask", "out-of-bounds", "tl.store(out + at, 1)  # here", out=zeros(13)),
    case("mask off by one", "out-of-bounds", """
        v = tl.load(x + at, at <= n, 0)  # here
        tl.store(out + at, v, at < n)""", x=floats(13), out=zeros(13), n=13),
    case("negative index", "out-of-bounds", """
        v = tl.load(x + at - 1)  # here
        tl.store(out + at, v)""", x=floats(16), out=zeros(16)),
    case("swapped strides", "out-of-bounds", """
        v = tl.load(x + tl.arange(0, 2)[:, None] + i[None, :] * 8)  # here
        tl.store(out + pid, tl.sum(v))""", x=floats(2, 8), out=zeros(2)),
    case("index from memory", "out-of-bounds", """
        row = tl.load(rows + pid)
        tl.store(out + at, tl.load(x + row * 8 + i))  # here""", rows=ints(1, 2), x=floats(2, 8), out=zeros(16)),
    case("one trip too many", "out-of-bounds", """
        for _ in range(n + 1):
            tl.atomic_add(x + i, 1)  # here
            x += 8""", x=floats(3, 8), n=3),
    case("into another argument", "out-of-bounds", """
        gap = (out.to(tl.int64) - x.to(tl.int64)) // 4
        tl.store(x + gap + at, 1)  # here""", x=floats(16), out=zeros(16)),
    case("block pointer with no boundary check", "out-of-bounds", """
        block = tl.make_block_ptr(out, (n,), (1,), (pid * 8,), (8,), (0,))
        tl.store(block, i.to(tl.float32))  # here""", out=zeros(13), n=13),
    case("descriptor larger than its array", "out-of-bounds", """
        tl.store(out + at, d.load([pid * 8]))  # here""",
        d=TensorDescriptor(floats(12), [16], [1], [8]), out=zeros(16)),
    case("wider type", "out-of-bounds", "tl.store(x.to(tl.pointer_type(tl.float64)) + at, 1)  # here", x=floats(16)),
    case("null pointer from a table", "out-of-bounds", """
        p = tl.load(table + pid).to(tl.pointer_type(tl.float32))
        tl.store(p + i, 1)  # here""", table=zeros(2, dtype=np.int64)),
    case("pointer chosen by where", "out-of-bounds", """
        tl.store(tl.where(pid == 0, x, out) + at, 1)  # here""", x=floats(16), out=zeros(8)),
    case("store past a slice", "outside-view", "tl.store(out + at, 1)  # here", out=zeros(32)[8:21]),
    case("store between rows", "outside-view", "tl.store(out + at, 1, at < 13)  # here", out=zeros(2, 8)[:, :5]),
    case("view taken as contiguous", "outside-view", """
        v = tl.load(x + at)  # here
        tl.store(out + at, v)  # and""", x=floats(32)[::2], out=zeros(16)),
    case("write to a read-only array", "read-only", "tl.store(x + at, 1)  # here", x=read_only(floats(16))),
    case("misaligned cast", "misaligned-access", """
        tl.store(out + pid, tl.load((x + 1).to(tl.pointer_type(tl.int32))))  # here""",
        x=zeros(8, dtype=np.int8), out=ints(0, 0)),
    case("no program id", "race", "tl.store(out + i, at)  # here  # and", out=zeros(8)),
    case("sum without an atomic", "race", """
        old = tl.load(total)  # and
        if pid == 1:
            tl.store(total, old + 1)  # here""", total=zeros(1)),
    case("shift in place", "race", """
        v = tl.load(x + at - 1, at > 0, 0)  # here
        tl.store(x + at, v)  # and""", x=floats(16)),
    case("arguments that overlap", "race", """
        v = tl.load(x + 15 - at, pid == 0, 0)  # and
        tl.store(out + at, v - 1, pid == 1)  # here""", **dict.fromkeys(["x", "out"], floats(16))),
    case("zeroing beside atomics", "race", """
        if pid == 0:
            tl.store(total, 0)  # and
        tl.atomic_add(total, 1)  # here""", total=zeros(1)),
    case("reading a total too soon", "race", """
        tl.atomic_add(total, 1)  # and
        tl.store(out + pid, tl.load(total, pid == 1, 0))  # here""", total=zeros(1), out=zeros(2)),
    case("a counter that nobody reads", "race", """
        tl.store(x + pid, 7, pid == 0)  # and
        tl.atomic_add(count, 1)
        tl.store(out + pid, tl.load(x))  # here""", x=zeros(2), count=ints(0), out=zeros(2)),
    locked("lock that does not acquire", acquire="sem='relaxed'"),
    locked("lock that does not release", release="sem='relaxed'"),
    case("store after unlocking", "race", """
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
        tl.atomic_xchg(lock, 0)
        tl.store(out, pid + 1)  # here  # and""", lock=ints(0), out=ints(0)),
    case("atomic of too narrow a scope", "race", "tl.atomic_add(total, 1, scope='cta')  # here  # and", total=ints(0)),
    case("half of a word", "race", """
        if pid == 0:
            tl.store(x, 1.1)  # and
        else:
            tl.store(x.to(tl.pointer_type(tl.int16)) + 1, 5)  # here""", x=zeros(1)),
    case("scatter with repeated indices", "race", "tl.store(out + at // 2, at + 1)  # here", out=zeros(8)),
    case("maximum over masked-off elements", "masked-value", """
        v = tl.load(x + at, at < n)  # here
        tl.store(out + pid, tl.max(v))  # and""", x=-floats(13), out=zeros(2), n=13),
    case("store with a wider mask", "masked-value", """
        v = tl.load(x + at, at < n)  # here
        tl.store(out + at, v * 2)  # and""", x=floats(13), out=zeros(16), n=13),
    case("product over masked-off elements", "masked-value", """
        k = tl.arange(0, 16)
        a = tl.load(x + k[:, None] * n + k[None, :], k[None, :] < n)  # here
        tl.store(out + pid, tl.sum(tl.dot(a, tl.full((16, 16), 1, tl.float32))))  # and""",
        x=floats(16, 13), out=zeros(2), n=13),
    case("reverse scan from masked-off elements", "masked-value", """
        v = tl.load(x + at, at < n)  # here
        tl.store(out + at, tl.cumsum(v, reverse=True), at < n)  # and""", x=floats(13), out=zeros(13), n=13),
    case("masked-off index", "masked-value", """
        index = tl.load(indices + at, at < 3)  # here
        v = tl.load(x + index)  # and
        tl.store(out + at, v, at < 3)""", indices=ints(2, 1, 0), x=floats(3), out=zeros(3)),
    case("masked-off bound", "masked-value", """
        length = tl.load(lengths + pid, pid < 1)  # here
        for _ in range(length):  # and
            tl.atomic_add(out, 1)""", lengths=ints(2), out=ints(0)),
    case("masked-off value carried round a loop", "masked-value", """
        total = tl.zeros([8], tl.float32)
        for first in range(0, n, 8):
            total += tl.load(x + first + i, first + i < n)  # here
        tl.store(out + at, total)  # and""", x=floats(13), out=zeros(16), n=13),
    case("offset that wraps into bounds", "offset-overflow", """
        start = pid * 4 * stride  # here
        tl.store(out + at, tl.load(x + start + i))  # and""", x=floats(8), out=zeros(16), stride=2**30),
    case("cast after the overflow", "offset-overflow", """
        start = (pid * 3 * stride).to(tl.int64)  # here
        tl.store(out + start + at, 1)  # and""", out=zeros(16), stride=2**30),
    case("offset cut to 32 bits", "offset-overflow", """
        start = tl.load(starts + pid).to(tl.int32)  # here
        tl.store(out + start + at, 1)  # and""", starts=np.array([0, 2**32]), out=zeros(16)),
    case("narrow index", "offset-overflow", """
        start = tl.load(rows + pid) * 8  # here
        tl.store(out + start + i, 1)  # and""", rows=np.array([1, 20], np.int8), out=zeros(32, 8)),
    case("cast to a narrow index", "offset-overflow", """
        offsets = (i * 20).to(tl.int8)  # here
        tl.store(out + 128 + offsets, 0)  # and""", out=zeros(256)),
    case("flip that keeps the old mask", "masked-value", """
        v = tl.load(x + i, i < 5)  # here
        tl.store(out + at, tl.flip(v), i < 5)  # and""", x=floats(5), out=zeros(16)),
    case("packed inline PTX on a masked-off element", "masked-value", """
        v = tl.load(x + i, i < 5).to(tl.float16)  # here
        twice = tl.inline_asm_elementwise("add.f16x2 $0, $1, $1;", "=r,r", [v], v.dtype, True, 2)
        tl.store(out + at, twice, i < 6)  # and""", x=floats(5), out=zeros(16)),
    case("scalar that is no multiple", "false-hint", """
        start = tl.multiple_of(pid * n, 8)  # here
        tl.store(out + start + i, 1)""", out=zeros(20), n=12),
    case("pointers that are not aligned", "false-hint", """
        p = tl.multiple_of(x + 1 + at, 16)  # here
        tl.store(out + at, tl.load(p))  # and""", x=floats(17), out=zeros(16)),
    case("run that wraps", "false-hint", """
        rolled = tl.max_contiguous((at + 3) % 16, 8)  # here
        tl.store(out + rolled, at)  # and""", out=zeros(16)),
    case("run that is not constant", "false-hint", """
        group = tl.max_constancy(at // 3, 4)  # here
        tl.store(out + at, tl.load(x + group))  # and""", x=floats(8), out=zeros(16)),
    case("descriptor offset that is not aligned", "false-hint", """
        tl.store(out + at, d.load([pid * 3]))  # here""",
        d=TensorDescriptor(floats(16), [16], [1], [8]), out=zeros(16)),
    case("assumption", "false-assume", "tl.assume(pid * n > 0)  # here", n=4),
    case("division", "division-by-zero", """
        share = at // tl.load(counts + pid)  # here
        tl.store(out + at, share)  # and""", counts=ints(2, 0), out=zeros(16)),
    case("remainder in a condition", "division-by-zero", """
        phase = pid % n  # here
        if phase == 1:  # and
            tl.store(out, 1)""", out=zeros(1), n=0),
    case("softmax of a row that is all masked", "nan", """
        v = tl.load(x + at, at < 8, float("-inf"))
        weights = tl.exp(v - tl.max(v))  # here
        tl.store(out + at, weights / tl.sum(weights))  # and""", x=floats(8), out=zeros(16), nan=True),
    case("NaN in an input", "nan", """
        v = tl.load(x + pid)  # here
        tl.store(out + pid, v * 0)  # and""", x=np.array([1, np.nan]), out=zeros(2), nan=True),
]
# fmt: on


@pytest.mark.parametrize(("code", "body", "arguments"), MISTAKES)
def test_a_mistake_is_found_at_its_line(code, body, arguments):
    [finding] = findings_of(body, **arguments)
    assert finding["code"] == code
    cause, *others = finding["sites"]
    assert "# here" in cause["source"]
    assert ["# and" in site["source"] for site in others] == [True] * ("# and" in body)


@pytest.mark.parametrize(
    ("code", "body"),
    [
        ("assertion-failed", "assert pid < 1, 'too many programs'  # here"),
        ("deadlock", "while tl.atomic_cas(lock, 0, 1) == 1:  # here\n    pass"),
    ],
)
def test_a_launch_that_cannot_go_on_is_a_finding_and_an_error(code, body):
    with tilework.check(raises=False) as report, fails(code):
        kernel_of(body, lock=None)[2](ints(0))
    [finding] = report.findings
    assert (finding["code"], finding["sites"][0]["program"]) == (code, [1, 0, 0])
    assert "# here" in finding["sites"][0]["source"]


def test_a_finding_names_the_program_the_element_and_the_argument():
    body = "tl.store(out + tl.program_id(1) * 8 + tl.arange(0, 2)[:, None] * 4 + tl.arange(0, 4), 1)"
    [finding] = findings_of(body, grid=(1, 2), out=zeros(2, 7))
    assert finding["message"] == "a store writes offset 14 of 'out' of shape (2, 7), which is out of bounds"
    assert finding["argument"] == {"name": "out", "shape": [2, 7], "offset": 14}
    assert (finding["kernel"], finding["count"], finding["launch"]["grid"]) == ("kernel", 2, [1, 2, 1])
    [site] = finding["sites"]
    assert [site[key] for key in ("role", "line", "column", "program", "element")] == ["store", 5, 5, [0, 1, 0], [1, 2]]


def test_a_race_names_both_programs():
    [finding] = findings_of("tl.store(out + tl.program_id(2) % 2, tl.program_id(2) + 1)", (1, 1, 3), out=zeros(2))
    assert [site["program"] for site in finding["sites"]] == [[0, 0, 2], [0, 0, 0]]
    assert finding["argument"] == {"name": "out", "shape": [2], "offset": 0}


def test_an_item_of_a_tuple_is_named():
    [finding] = findings_of("tl.store(pair[1] + at, 1)", pair=(zeros(16), zeros(3, 3)))
    assert finding["argument"] == {"name": "pair.1", "shape": [3, 3], "offset": 9}


def test_a_stray_store_is_not_made():
    memory = bytearray(64)
    [finding] = findings_of("tl.store(out + at, 1)", out=np.frombuffer(memory, np.int32, 13))
    assert (finding["code"], np.frombuffer(memory, np.int32).tolist()) == ("out-of-bounds", [1] * 13 + [0] * 3)


def test_pytorchs_views_are_known():
    torch = pytest.importorskip("torch")
    [finding] = findings_of("tl.store(out + at, 1)", out=torch.zeros(8, 4).T[:2])
    assert (finding["code"], finding["argument"]) == ("outside-view", {"name": "out", "shape": [2, 8], "offset": 2})
