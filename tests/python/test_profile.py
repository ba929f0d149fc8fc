"""tilework.profile finds a program's kernels and operators; its verdicts follow from their times."""

from collections import Counter

import numpy as np
import pytest
import torch
from measuring_support import add, json_of, use_round_ceilings

import tilework
from tilework.measuring.calls import Call
from tilework.measuring.ceilings import Ceilings
from tilework.measuring.device import Host
from tilework.measuring.verdicts import judge
from tilework.measuring.work import Work


@pytest.fixture(autouse=True)
def _round_ceilings(monkeypatch):
    use_round_ceilings(monkeypatch)


def call(name, seconds, reads="", writes="", gigaflop=0, **more):
    """Each letter is an array of a gigabyte, which takes a second to move."""
    reads, writes = ({ord(letter): 1e9 for letter in letters} for letters in (reads, writes))
    work = Work(Counter({"f32": gigaflop * 1e9} if gigaflop else {}), reads=Counter(reads), writes=Counter(writes))
    return Call(name, "tilework", 0, 0, seconds, work=work, reads=reads, writes=writes, **more)


def judged(*calls, idle=0):
    return judge(list(calls), idle + sum(call.seconds for call in calls), Ceilings(Host()))


def test_verdicts_follow_amdahls_law_and_are_ranked():
    found = judged(
        call("at its roofline", 50, "ab", "c", gigaflop=4500),
        call("tiny", 0.5, gigaflop=1),
        call("untuned", 10, "d", "e"),
        call("tuned", 30, "fg", "h", gigaflop=1000, is_tuned=True),
        idle=9.5,
    )
    kernels = [(kernel["name"], kernel["verdict"], kernel["gain_if_perfect"]) for kernel in found["kernels"]]
    assert kernels == [
        ("tuned", "hand-write", pytest.approx(100 / 80)),
        ("untuned", "tune", pytest.approx(100 / 92)),
        ("at its roofline", "leave", pytest.approx(100 / 95)),
        ("tiny", "leave", pytest.approx(100 / 99.51)),
    ]
    assert (found["kernels"][0]["share_of_time"], found["kernels"][0]["share_of_roofline"]) == pytest.approx(
        (0.3, 1 / 3)
    )


@pytest.mark.parametrize(("later", "fused_gigabytes"), [("z", 4), ("d", 5), ("de", 6)])
def test_fusing_saves_what_nothing_later_reads(later, fused_gigabytes):
    chain = [call("add", 3, "cr", "d"), call("relu", 2, "d", "e"), call("scale", 3, "eg", "o")]
    found = judged(call("product", 10, "ab", "c", gigaflop=1000), *chain, call("next", 10, later, "p", gigaflop=1000))
    (fusion,) = found["fusions"]
    assert (fusion["kernels"], fusion["fused_bytes"]) == (["add", "relu", "scale"], fused_gigabytes * 1e9)
    assert fusion["gain"] == pytest.approx(28 / (20 + fused_gigabytes))
    assert {kernel["name"] for kernel in found["kernels"] if kernel["verdict"] == "fuse"} == {"add", "relu", "scale"}


def test_kernels_that_share_nothing_are_no_run():
    assert judged(call("one", 2, "a", "b"), call("other", 2, "c", "d"))["fusions"] == []


def test_pytorchs_operators_stand_beside_ours():
    x, weight, bias = torch.randn(256, 512), torch.randn(1024, 512), torch.randn(1024)
    size = 256 * 1024 * 4
    with tilework.profile() as report:
        for _ in range(3):
            hidden = torch.nn.functional.linear(x, weight, bias).view(-1)
            out = torch.empty_like(hidden)
            add[(1024,)](hidden, hidden, out, hidden.numel())
            torch.mul(out.relu_(), 2, out=hidden)
    kernels = {kernel["name"]: kernel for kernel in report["kernels"]}
    assert {name: kernel["calls"] for name, kernel in kernels.items()} == dict.fromkeys(
        ["aten::linear", "add", "aten::relu_", "aten::mul"], 3
    )
    assert kernels["aten::linear"]["work"]["products"] == {"f32": 3 * 2 * 256 * 512 * 1024}
    assert kernels["aten::linear"]["work"]["least_bytes"] == 3 * (x.nbytes + weight.nbytes + bias.nbytes + size)
    assert kernels["aten::relu_"]["work"]["least_bytes"] == 3 * 2 * size
    assert kernels["aten::mul"]["work"]["least_bytes"] == pytest.approx(3 * 2 * size, abs=32)
    assert (report["fusions"][0]["kernels"], report["fusions"][0]["runs"]) == (["add", "aten::relu_", "aten::mul"], 3)
    assert 0 < sum(kernel["share_of_time"] for kernel in kernels.values()) <= 1 + 1e-9
    assert "aten::linear" in str(report) and "Work by source line" in report.html()


def test_a_training_step_counts_its_convolutions_and_attention():
    image, kernel = torch.randn(2, 3, 16, 16), torch.randn(8, 3, 3, 3, requires_grad=True)
    q = torch.randn(1, 2, 64, 32)
    with tilework.profile() as report:
        torch.nn.functional.conv2d(image, kernel).sum().backward()
        torch.nn.functional.scaled_dot_product_attention(q, q, q, is_causal=True)
    products = {kernel["name"]: kernel["work"]["products"].get("f32") for kernel in report["kernels"]}
    assert products["aten::conv2d"] == 2 * (2 * 8 * 14 * 14) * 27 == products["aten::convolution_backward"] / 2
    assert products["aten::scaled_dot_product_attention"] == 2 * 2 * 64 * 64 * 32


def test_launches_are_ordinary_again_after_an_error():
    x = np.ones(256, np.float32)
    with pytest.raises(tilework.KernelError, match="missing-argument"), tilework.profile():
        add[(1,)](x)
    with tilework.profile() as report:
        pass
    add[(1,)](x, x, x, 256)
    assert (x == 2).all() and str(report) == "No kernel ran."


def test_the_command_runs_triton_source_and_keeps_its_status(tmp_path):
    lines = ["import sys, numpy, triton, triton.language as tl", "@triton.jit", "def put(x):", "    tl.store(x, 1.0)"]
    lines += ["put[(1,)](numpy.zeros(1))", "print('noise')", "sys.exit(int(sys.argv[1]))"]
    (tmp_path / "script.py").write_text("\n".join(lines))
    report = json_of("profile", "--no-pytorch", tmp_path / "script.py", 3, status=3)
    assert [(kernel["name"], kernel["work"]["least_bytes"]) for kernel in report["kernels"]] == [("put", 8)]


@pytest.mark.parametrize("is_ours_outside", [True, False])
def test_pytorchs_own_profiler_goes_first(is_ours_outside):
    x, blocks = np.ones(256, np.float32), [tilework.profile(), torch.profiler.profile(acc_events=True)]
    outer, inner = blocks if is_ours_outside else blocks[::-1]
    with pytest.warns(RuntimeWarning, match="torch.profiler was in use"), outer as first, inner as second:
        add[(1,)](x, x, x, 256)
        torch.ones(8).relu()
    ours, theirs = (first, second) if is_ours_outside else (second, first)
    assert [kernel["name"] for kernel in ours["kernels"]] == ["add"]
    assert "aten::relu" in [event.name for event in theirs.events()]
