"""tilework.trace, on the simulator, and tilework.doctor."""

import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from measuring_support import added, command, json_of, line_of, matmul

import tilework
import tilework.language as tl


def multiply(**options):
    a, c = np.ones((256, 256), np.float16), np.zeros((256, 256), np.float16)
    with tilework.trace(**options) as report:
        compiled = matmul[2, 2](a, a, c, 256, 256, 256, 128, 128, num_warps=8)
    assert (c == 256).all()
    return report, compiled


def tracks_of(report):
    tracks = {}
    for event in report["traceEvents"]:
        if event["ph"] == "X":
            tracks.setdefault((event["pid"], event["tid"]), []).append(event)
    return tracks


def test_each_warp_group_has_its_copies_products_and_waits_in_order():
    report, _ = multiply(blocks=1)
    first, second, producer = tracks_of(report).values()
    for track in first, second, producer:
        assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-9 for a, b in pairwise(track))
    copies = [event for event in producer if event["cat"] == "load"]
    products = [event for event in first if event["cat"] == "product"]
    assert len(products) % 4 == 0 and len(copies) == 2 * len(products) > 0
    assert Counter(event["name"] for event in first) == Counter(event["name"] for event in second)
    assert {"wait for data", "wait for products", "product 128x128x64", "store by tma"} <= {
        event["name"] for event in first
    }
    assert (copies[0]["args"]["bytes"], copies[0]["args"]["line"]) == (16384, line_of("left", matmul))
    assert all(copy["ts"] < product["ts"] for copy, product in zip(copies[1::2], products, strict=True))
    assert report["launches"] == [
        {
            "name": "matmul",
            "grid": [2, 2, 1],
            "is_timed": False,
            "events": len(first + second + producer),
            "events_dropped": 0,
        }
    ]


def test_a_full_track_drops_its_last_events():
    whole, short = (multiply(blocks=2, events=count)[0] for count in (1000, 5))
    assert [len(track) for track in tracks_of(short).values()] == [5] * 6
    assert short["launches"][0]["events_dropped"] == whole["launches"][0]["events"] - 30


def test_traced_code_assembles_cleanly_and_other_code_has_no_marks(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWORK_DUMP_DIR", str(tmp_path))
    matmul.clear_cache()
    multiply()
    matmul.clear_cache()
    logs = [
        path.read_text()
        for path in tmp_path.glob("*/ptxas.log")
        if "tw_track" in (path.parent / "kernel.ptx").read_text()
    ]
    assert len(logs) == 1 and " 0 bytes spill stores" in logs[0] and "C75" not in logs[0]
    assert "tw_track" not in matmul.warmup(*[tl.float16] * 3, 256, 256, 256, target="sm_90a").asm["ptx"]


def test_only_the_first_launch_of_a_matching_kernel_is_traced():
    x = np.ones(1024, np.float32)
    with tilework.trace("^add$") as report:
        assert (added(added(x, x), x) == 3).all()
    assert [[event["name"] for event in track] for track in tracks_of(report).values()] == [
        ["load by threads"] * 2 + ["store by threads"]
    ] * 4
    assert multiply(kernels="add")[0]["launches"] == []
    with pytest.raises(tilework.KernelError, match="bad-option"):
        multiply(blocks=0)


def test_the_command_saves_a_timeline(tmp_path):
    (tmp_path / "script.py").write_text("from measuring_support import *\nadded(np.ones(512), np.ones(512))\n")
    assert "simulated" in command("trace", "script.py", cwd=tmp_path).stdout
    assert len(tracks_of(json.loads((tmp_path / "trace.json").read_text()))) == 2


def test_the_doctor_gives_a_remedy_for_each_thing_missing(tmp_path):
    checks = tilework.doctor()["checks"]
    assert [name for name, check in checks.items() if not check["works"]] in ([], ["gpu"])
    absent = {f"TILEWORK_{name}": str(tmp_path / "absent") for name in ("LIBCUDA", "PTXAS", "NVRTC", "LLVM")}
    report = json_of("doctor", env=absent | {"TILEWORK_CACHE_MB": "0"}, status=1)
    for name in "cpu", "llvm", "gpu", "assembler", "nvrtc", "cache":
        assert not report["checks"][name]["works"] and report["checks"][name]["remedy"], name
    assert "absent" in report["checks"]["assembler"]["found"]
