"""tilework.bench checks before it times, and saved runs can be compared."""

import copy
import html.parser
from pathlib import Path

import numpy as np
import pytest
import torch
from measuring_support import add, added, command, json_of, matmul, use_round_ceilings

import tilework
from tilework.measuring.ceilings import Ceilings
from tilework.measuring.device import Contention, Host

STORED = Path(__file__).parent / "stored/bench-1.json"


def pair(n):
    return np.arange(n, dtype=np.float32), np.ones(n, np.float32)


def statuses(report):
    return [{name: entry["status"] for name, entry in case["contenders"].items()} for case in report["cases"]]


def bench(contenders, inputs=pair, sizes=(1024,), **options):
    return tilework.bench(contenders, inputs, sizes, **{"rounds": 3, "roofline": False} | options)


def test_contenders_take_turns_and_share_the_counted_work(monkeypatch):
    use_round_ceilings(monkeypatch)
    order = []

    def logged(name, function):
        return lambda *arguments: order.append(name) or function(*arguments)

    report = bench(
        {"ours": logged("a", added), "numpy": logged("b", np.add)}, sizes=[1 << 16, 32], ragged=[], roofline=True
    )
    assert "".join(order[4:12]) == "abbaabba"
    large, small = report["cases"]
    assert large["work"]["least_bytes"] == 12 << 16
    for entry in large["contenders"].values():
        assert len(entry["samples"]) == 3 and entry["seconds"] == sorted(entry["samples"])[1]
        assert entry["bytes_per_second"] * entry["seconds"] == pytest.approx(12 << 16)
        assert (entry["bound"], entry["least_seconds"]) == ("memory", pytest.approx((12 << 16) / 1e9))
    assert small["contenders"]["ours"]["bound"] == "launch"
    assert (report["status"], report["machine"]["versions"]["tilework"]) == ("passed", tilework.__version__)


def test_a_product_is_bound_by_compute_and_its_tuning_is_told_apart(monkeypatch):
    use_round_ceilings(monkeypatch)
    tuned = tilework.autotune([tilework.Config({"BM": 32}), tilework.Config({"BM": 64})], ["M"])(matmul)

    def ours(a):
        c = np.empty_like(a)
        tuned[lambda meta: (len(a) // meta["BM"], len(a) // 64)](a, a, c, *[len(a)] * 3)
        return c

    report = bench(
        {"ours": ours},
        lambda n: np.ones((n, n), np.float32),
        [1024],
        reference=lambda a: a @ a,
        ragged=[],
        roofline=True,
    )
    entry = report["cases"][0]["contenders"]["ours"]
    assert (entry["status"], entry["bound"]) == ("right", "compute")
    assert entry["first_call_seconds"] >= entry["tune_seconds"] > 0
    assert "with re-reads" in str(report)


def test_mistakes_are_found_and_not_timed():
    kept = {}

    def whole_blocks_only(x, y):
        out = np.empty_like(x)
        add[(x.size // 256,)](x, y, out, x.size)
        return out

    def stale(x, y):
        return kept[x.size] if x.size in kept else kept.setdefault(x.size, x + y)

    contenders = {
        "ragged": whole_blocks_only,
        "stale": stale,
        "imprecise": lambda x, y: (x + y) * np.float32(1.0001),
        "one element": lambda x, y: x + y * (x != 5),
        "in place": lambda x, y: np.add(x, y, out=x),
        "flat": lambda x, y: (x + y)[1:],
        "raising": lambda x, y: 1 / 0,
    }
    report = bench(contenders, reference=np.add)
    timed, ragged = (case["contenders"] for case in report["cases"])
    assert (report["status"], report["cases"][1]["size"]) == ("failed", 1023)
    assert [name for name, entry in timed.items() if "seconds" in entry] == ["ragged"]
    assert (
        "255 of 1023 elements" in ragged["ragged"]["problem"]
        and "never have been written" in ragged["ragged"]["problem"]
    )
    assert "never have been written" in timed["stale"]["problem"]
    assert "relative error of 0.0001" in timed["imprecise"]["problem"]
    assert "5 for 6 at [5]" in timed["one element"]["problem"]
    assert timed["in place"]["problem"].startswith("input 0")
    assert "shape (1023,)" in timed["flat"]["problem"]
    assert (timed["raising"]["status"], timed["raising"]["problem"]) == (
        "failed",
        "ZeroDivisionError: division by zero",
    )
    assert np.empty.__name__ == "empty"


def test_without_a_reference_the_last_contender_serves():
    assert statuses(bench({"ours": added, "wrong": np.subtract, "numpy": np.add}, ragged=[])) == [
        {"ours": "right", "wrong": "wrong", "numpy": "unchecked"}
    ]
    assert statuses(bench({"ours": added}, ragged=[])) == [{"ours": "unchecked"}]


def problems(report):
    return {name: entry.get("problem") for name, entry in report["cases"][0]["contenders"].items()}


def test_inputs_are_checked_with_their_own_strides_and_overlaps():
    def strided(n):
        return tuple(array[::2] for array in pair(2 * n))

    report = bench({"ignores strides": added, "numpy": np.add}, strided, reference=np.add, ragged=[])
    assert statuses(report) == [{"ignores strides": "wrong", "numpy": "right"}]
    memory, seen = np.arange(20, dtype=np.float32), set()
    bench(
        {"looks": lambda x, y: seen.add((y.ctypes.data - x.ctypes.data, y.ctypes.data % 64, y.strides))},
        lambda _: (memory, memory[9::-3]),
    )
    assert seen == {(36, memory[9:].ctypes.data % 64, (-12,))}


@pytest.mark.parametrize("reference", [np.add, None])
def test_a_coarser_type_earns_no_wider_tolerance(reference):
    contenders = {"half": lambda x, y: (x + y).astype(np.float16), "numpy": np.add}
    assert "is float16 where float32 is expected" in problems(bench(contenders, reference=reference))["half"]
    assert bench(contenders, reference=reference, tolerance=2e-3)["status"] == "passed"
    assert bench({"half": contenders["half"]}, reference=contenders["half"])["status"] == "passed"


def test_results_that_nobody_wrote_are_not_right():
    def half_written(x, y):
        out = np.empty_like(x)
        out[:512] = 0
        return out

    assert "512 of 1024 elements" in problems(bench({"a": half_written, "b": half_written}))["a"]
    for idle in lambda x, y: None, lambda x, y: x * np.nan:
        assert statuses(bench({"a": idle, "b": idle}, ragged=[])) == [{"a": "unchecked", "b": "unchecked"}]
    out = np.zeros(1024, np.float32)
    sharing = {"idle": lambda x, y: out, "ours": lambda x, y: add[(4,)](x, y, out, 1024) and out}
    assert statuses(bench(sharing, ragged=[])) == [{"idle": "wrong", "ours": "unchecked"}]


def test_the_users_own_arrays_and_read_only_ones_may_be_returned():
    weights = np.ones(8, np.float32)

    def contender(x, y):
        return x + y, weights[2:], np.broadcast_to(y[0], (3,))

    assert statuses(bench({"a": contender}, reference=lambda x, y: (x + y, np.ones(6), np.ones(3)), ragged=[])) == [
        {"a": "right"}
    ]
    assert weights.tolist() == [1] * 8


def test_inputs_may_be_modules_or_results_of_autograd():
    layer = torch.nn.Linear(8, 8)

    def apply(module, inputs):
        return module(inputs[0])

    report = bench({"a": apply}, lambda n: (layer, [torch.randn(n, 8, requires_grad=True) * 2]), [32], reference=apply)
    assert statuses(report) == [{"a": "right"}] * 2 and layer.weight.dtype == torch.float32


def test_sizes_may_be_numpys():
    report = bench({"ours": added}, sizes=2 ** np.arange(10, 12), reference=np.add)
    assert [case["size"] for case in report["cases"]] == [1024, 2048, 1023]


def test_gradients_are_checked():
    def with_slope(slope):
        class Square(torch.autograd.Function):
            forward = staticmethod(lambda ctx, x: (ctx.save_for_backward(x), x * x)[1])
            backward = staticmethod(lambda ctx, grad: slope * grad * ctx.saved_tensors[0])

        return Square.apply

    def inputs(rows, columns):
        return torch.randn(rows, columns, dtype=torch.bfloat16, requires_grad=True)

    report = bench(
        {"right": with_slope(2), "wrong": with_slope(2.2)}, inputs, [{"rows": 4, "columns": 64}], reference=torch.square
    )
    assert statuses(report) == [{"right": "right", "wrong": "wrong"}] * 2
    assert report["cases"][1]["size"] == {"rows": 4, "columns": 63}
    assert report["cases"][0]["contenders"]["wrong"]["problem"].startswith("gradient 0")


@pytest.mark.parametrize("element", ["f32", "bf16", "i8", "other"])
def test_ceilings_are_measured_once(element, monkeypatch):
    monkeypatch.setattr(Contention, "is_busy", False)
    first = Ceilings(Host())
    found = first.operations_per_second(element), first.bytes_per_second, first.launch_seconds
    monkeypatch.setattr(Host, "seconds", None)
    again = Ceilings(Host())
    assert (again.operations_per_second(element), again.bytes_per_second, again.launch_seconds) == found
    assert min(found) > 0


def candidate(folder, body):
    path = folder / "candidate.py"
    lines = ["import ctypes, os, time", "import numpy as np", "from measuring_support import added", "print('noise')"]
    lines += [
        "def mine(x):",
        f"    {body}",
        "    return added(x, x)",
        "contenders = {'mine': mine}",
        "reference = lambda x: 2 * x",
    ]
    path.write_text(
        "\n".join([*lines, "inputs = lambda n: np.ones(n, np.float32)", "sizes = [512]", "roofline = False"])
    )
    return path


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("ctypes.string_at(8)", "crashed", "Segmentation fault"),
        ("os._exit(0)", "crashed", "exit status 0"),
        ("time.sleep(600)", "timed out", "no end after 8 s"),
    ],
)
def test_a_crash_or_a_hang_is_a_result(tmp_path, body, status, cause):
    report = json_of("bench", candidate(tmp_path, body), "--timeout", 8, status=1)
    assert (report["status"], report["stop"]["cause"]) == (status, cause)
    assert (report["stop"]["running"], report["stop"]["size"]) == ("mine", 512)


def test_the_command_saves_and_compares(tmp_path):
    run = json_of("bench", candidate(tmp_path, "pass"), "--rounds", 4, "--save", tmp_path / "old.json")
    assert tilework.Report.load(tmp_path / "old.json") == run
    assert len(run["cases"][0]["contenders"]["mine"]["samples"]) == 4
    broken = json_of("bench", candidate(tmp_path, "x = x + 1"), "--against", tmp_path / "old.json", status=1)
    assert [change["change"] for change in broken["changes"]] == ["broken", "broken"]
    (tmp_path / "empty.py").write_text("")
    assert "does not define contenders or inputs" in command("bench", tmp_path / "empty.py").stdout
    assert "cannot write" in command("bench", tmp_path / "empty.py", "--save", tmp_path / "no/such.json").stderr


@pytest.mark.parametrize(
    ("quartiles", "change"),
    [
        ([1.15, 1.2, 1.25], "slower"),
        ([1.0, 1.2, 1.3], "same"),
        ([1.03, 1.04, 1.05], "same"),
        ([0.7, 0.8, 0.9], "faster"),
    ],
)
def test_only_a_change_beyond_noise_counts(quartiles, change):
    old = tilework.Report.load(STORED)
    new = copy.deepcopy(old)
    for run, (low, median, high) in (old, [0.98, 1, 1.02]), (new, quartiles):
        run["cases"][0]["contenders"]["tilework"] |= {"seconds": median, "quartiles": [low, high]}
    report = tilework.compare(old, new)
    assert (report["changes"][0]["change"], report["status"]) == (change, "failed" if change == "slower" else "passed")


def test_a_run_of_format_1_still_opens(tmp_path):
    assert json_of("bench", STORED, "--against", STORED, "--html", tmp_path / "page.html")["status"] == "passed"
    assert "tilework  right" in command("bench", STORED).stdout
    assert (tmp_path / "page.html").read_text().count("<svg") == 2
    for text, message in (
        ('{"report": "bench", "version": 2}', "needs a newer"),
        ('{"report": "bench", "version": 1}', "without its cases"),
        ("[]", "no report"),
        ("{", "cannot read"),
    ):
        (tmp_path / "other.json").write_text(text)
        with pytest.raises(tilework.KernelError, match=message):
            tilework.Report.load(tmp_path / "other.json")


def test_names_and_source_stay_text():
    hostile = "<script>alert(1)</script>\x1b[2J"
    report = tilework.Report.load(STORED)
    for case in report["cases"]:
        case["contenders"][hostile] = case["contenders"]["tilework"] | {"problem": hostile}
        case["size"] = hostile
    for lines in report["sources"].values():
        lines.update(dict.fromkeys(lines, hostile))
    tags, texts = set(), []
    parser = html.parser.HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(report.html())
    assert {"svg", "code", "table"} <= tags and not tags & {"script", "link", "img", "a"}
    assert texts.count(hostile) > 5
    assert "\x1b" not in str(report)
