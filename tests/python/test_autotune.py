"""`autotune`, `Config` and `heuristics`."""

import copy
import itertools
import math

import numpy as np
import pytest
from launch_support import fails

import tilework
import tilework.language as tl
from tilework import Config
from tilework.tools.tensor_descriptor import TensorDescriptor


@tilework.jit
def bump(x, n, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK <= 256)
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, tl.load(x + at, at < n) + 1, at < n)


def grid(meta):
    return (tilework.cdiv(meta["n"], meta["BLOCK"]),)


def blocks(*sizes, **options):
    return [Config({"BLOCK": size}, **options) for size in sizes]


def scripted(*milliseconds):
    """A do_bench that runs the trial, and reports these times in turn."""
    times = itertools.cycle(milliseconds)
    return lambda trial, quantiles: trial() or [next(times)] * len(quantiles)


def test_an_in_place_kernel_runs_once_as_far_as_anyone_can_tell(target):
    tuned, x = tilework.autotune(blocks(32, 64, 128), ["n"])(bump), np.arange(200, dtype=np.int32)
    tuned[grid](x[50:], 100)
    np.testing.assert_array_equal(x, np.arange(200) + np.repeat([0, 1, 1, 0], 50))
    assert tuned.configs_timings[tuned.best_config] == min(tuned.configs_timings.values()) < math.inf


@pytest.mark.filterwarnings("ignore:the configs of")
def test_what_only_a_losing_config_writes_is_undone(target):
    @tilework.autotune(blocks(8, 64), [], do_bench=scripted(1, 2))
    @tilework.jit
    def fill(out, BLOCK: tl.constexpr):
        tl.store(out + tl.arange(0, BLOCK), 1)

    out = np.zeros(64, np.int32)
    fill[(1,)](out)
    assert out.sum() == 8


def test_the_key_is_the_named_arguments_and_the_element_types():
    tuned = tilework.autotune(blocks(32, 64), ["n", "absent"], do_bench=scripted(2, 1, 1, 2, 2, 1))(bump)
    chosen = []
    for n, dtype in [(8, "int32"), (9, "int32"), (8, "int32"), (8, "float32")]:
        tuned[grid](np.zeros(9, dtype), n)
        chosen.append(tuned.best_config.kwargs["BLOCK"])
    here = tilework.current_target()
    assert chosen == [64, 32, 64, 64]
    assert list(tuned.cache) == [(8, "int32", here), (9, "int32", here), (8, "fp32", here)]


def test_a_config_that_cannot_work_is_skipped():
    tuned, x = tilework.autotune(blocks(512, 64), [])(bump), np.zeros(4, np.int32)
    tuned[grid](x, 4)
    assert (tuned.best_config, tuned.configs_timings[blocks(512)[0]]) == (blocks(64)[0], math.inf)
    with fails("no-valid-config") as caught:
        tilework.autotune(blocks(512, 1024), [])(bump)[grid](x, 4)
    assert caught.value.line == bump.fn.__code__.co_firstlineno + 2


def test_a_mistake_is_not_skipped():
    x = np.zeros(4, np.int32)
    with fails("duplicate-argument", "BLOCK"):
        tilework.autotune(blocks(32, 64), [])(bump)[grid](x, 4, BLOCK=16)
    with fails("bad-option"):
        tilework.autotune(blocks(32) + blocks(64, num_warps=5), [])(bump)[grid](x, 4)
    with fails("unknown-argument"):
        tilework.autotune(blocks(32), [], reset_to_zero=["y"])(bump)
    with fails("bad-kernel"):
        tilework.autotune(blocks(32), [])(bump.fn)
    with tilework.use_target("interpreter"), fails("out-of-bounds"):
        tilework.autotune(blocks(1, 2), [], do_bench=scripted(1))(bump)[grid](x, 5)
    assert not x.any()


def test_reset_to_zero_fires_only_when_tuning(target):
    tuned, x = tilework.autotune(blocks(32, 64), [], reset_to_zero=["x"])(bump), np.full(4, 7, np.int32)
    tuned[grid](x, 4)
    tuned[grid](x, 4)
    assert x.tolist() == [2] * 4


def test_the_order_of_hooks():
    events = []
    tuned = tilework.autotune(
        blocks(32, 64, pre_hook=lambda named: events.append(f"config {named['BLOCK']}")),
        [],
        pre_hook=lambda named, reset_only=False: events.append("reset" if reset_only else "before"),
        post_hook=lambda named, exception: events.append(f"after {named['x'][0]} {exception}"),
        do_bench=scripted(2, 1),
    )(bump)
    for _ in range(2):
        tuned[grid](np.zeros(4, np.int32), 4)
    trials = ["config 32", "before", "after 1 None", "config 64", "before", "after 1 None"]
    assert events == ["config 32", "config 64", *trials, "reset", "config 64", "config 64"]


def test_a_configs_hook_may_reshape_descriptors(target):
    def reshape(named):
        named["x"].block_shape = [named["BLOCK"]]

    @tilework.autotune(blocks(16, 32, pre_hook=reshape), [])
    @tilework.jit
    def kernel(x, n, BLOCK: tl.constexpr):
        x.store([tl.program_id(0) * BLOCK], x.load([tl.program_id(0) * BLOCK]) + tl.full([BLOCK], 1, tl.int32))

    x = np.zeros(64, np.int32)
    kernel[grid](TensorDescriptor.from_tensor(x, [1]), 64)
    assert x.tolist() == [1] * 64


def test_pruning():
    def early(configs, named, **keywords):
        assert (len(named["x"]), keywords["n"]) == (4, 4)
        return configs[1:]

    pruning = {"early_config_prune": early, "perf_model": lambda BLOCK, **rest: abs(BLOCK - 20), "top_k": 2}
    tuned = tilework.autotune(blocks(16, 32, 64, 128), [], pruning)(bump)
    tuned[grid](np.zeros(4, np.int32), n=4)
    assert list(tuned.configs_timings) == blocks(32, 64)
    assert len(tuned.warmup(np.zeros(4, np.int32), n=4)) == 2
    with fails("no-valid-config"):
        tilework.autotune(blocks(16, 32), [], {"early_config_prune": lambda *a, **k: []})(bump)[grid](np.zeros(1), 1)


def test_one_config_is_not_timed():
    tuned = tilework.autotune(blocks(32, num_warps=2), [], do_bench=lambda *a, **k: pytest.fail("timed"))(bump)
    assert tuned[grid](np.zeros(4, np.int32), 4).metadata.num_warps == 2


@pytest.mark.filterwarnings("ignore:the configs of")
def test_heuristics_inside_and_outside_of_autotune(target):
    @tilework.heuristics({"n": lambda named: len(named["out"])})
    @tilework.autotune(blocks(8, 16), ["n"])
    @tilework.heuristics({"TWICE": lambda named: 2 * named["BLOCK"], "num_warps": lambda named: named["TWICE"] // 16})
    @tilework.jit
    def kernel(out, n, BLOCK: tl.constexpr, TWICE: tl.constexpr):
        tl.store(out + n - 1, TWICE)

    out = np.zeros(3, np.int32)
    compiled = kernel[(1,)](out)
    block = kernel.fn.best_config.kwargs["BLOCK"]
    assert (out.tolist(), compiled.metadata.num_warps) == ([0, 0, 2 * block], block // 8)


@tilework.jit
def add_up(x, out, n, BLOCK: tl.constexpr):
    total = tl.zeros([BLOCK], tl.int32)
    for first in range(0, n, BLOCK):
        total += tl.load(x + first + tl.arange(0, BLOCK))
    tl.store(out, tl.load(out) + tl.sum(total))


@pytest.mark.targets("sm_90a", "cuda")
def test_the_winner_is_also_tried_with_the_other_schedules(target, tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWORK_DUMP_DIR", str(tmp_path))
    add_up.clear_cache()
    tuned, out = tilework.autotune(blocks(128, 256), [])(add_up), np.zeros(1, np.int32)
    tuned[(1,)](np.ones(1024, np.int32), out, 1024)
    assert out == 1024
    assert sorted("-lookahead" in path.read_text() for path in tmp_path.glob("*/options.txt")) == [False, False, True]
    assert tuned.best_config in tuned.configs


@pytest.mark.targets("sm_90a", "cuda")
@pytest.mark.parametrize("schedule", ["+lookahead", "-lookahead"])
def test_a_config_can_name_its_schedule(target, schedule):
    tuned = tilework.autotune(blocks(128, schedule=schedule), [])(add_up)
    remarks = tuned[(1,)](np.ones(256, np.int32), np.zeros(1, np.int32), 256).remarks
    assert any("one trip ahead" in remark for remark in remarks) == (schedule == "+lookahead")
    with fails("bad-option"):
        tilework.autotune(blocks(128, schedule=schedule[1:]), [])(add_up)[(1,)](*np.ones((2, 128), np.int32), 128)


def test_mistakes_in_the_tuning_itself():
    with fails("bad-option", "Config objects"):
        tilework.autotune([{"BLOCK": 32}], [])(bump)
    with fails("bad-option", "milliseconds"):
        tilework.autotune(blocks(32, 64), [], do_bench=lambda *_, **__: None)(bump)[grid](np.zeros(8, np.int32), 8)


@tilework.jit
def increment(sources, targets, n, also, BLOCK: tl.constexpr):
    source = tl.load(sources + tl.program_id(0)).to(tl.pointer_type(tl.int32))
    target = tl.load(targets + tl.program_id(0)).to(tl.pointer_type(tl.int32))
    for first in range(0, n, BLOCK):
        at = first + tl.arange(0, BLOCK)
        tl.store(target + at, tl.load(source + at, at < n) + 1, at < n)


def table_of(rows):
    return np.array([row.ctypes.data for row in rows], np.int64)


@pytest.mark.targets("cpu")
@pytest.mark.parametrize("is_one_table", [True, False])
def test_an_update_through_a_table_of_pointers_is_not_tuned(target, is_one_table):
    rows = np.zeros((2, 100), np.int32)
    table = table_of(rows)
    with pytest.warns(RuntimeWarning, match="increment is not tuned.*'targets'"):
        tilework.autotune(blocks(16, 32), [])(increment)[(2,)](
            table, table if is_one_table else table_of(rows), 100, None
        )
    assert (rows == 1).all()


def test_an_update_through_a_difference_of_addresses_runs_once(target):
    @tilework.autotune(blocks(1, 2), [])
    @tilework.jit
    def count(first, second, BLOCK: tl.constexpr):
        tl.atomic_add(first + (second.to(tl.int64) - first.to(tl.int64)) // 4, 1)

    first, second = np.zeros(1, np.int32), np.zeros(1, np.int32)
    count[(1,)](first, second)
    assert (first, second) == (0, 1)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_can_have_other_configs(duplicate):
    tuned, x = tilework.autotune(blocks(32), ["n"])(bump), np.zeros(100, np.int32)
    twin = duplicate(tuned)
    twin.configs, twin.cache = blocks(64), {}
    for kernel in tuned, twin:
        kernel[grid](x, 100)
    assert (x == 2).all() and [kernel.best_config.kwargs["BLOCK"] for kernel in (tuned, twin)] == [32, 64]


def test_an_update_through_an_integer_is_not_tuned():
    @tilework.autotune(blocks(1, 2), [])
    @tilework.jit
    def count(address, BLOCK: tl.constexpr):
        tl.atomic_add(address.to(tl.int64).to(tl.pointer_type(tl.int32)), 1)

    total = np.zeros(1, np.int32)
    with tilework.use_target("cpu"), pytest.warns(RuntimeWarning, match="count is not tuned.*'address'"):
        count[(1,)](total.ctypes.data)
    assert total == 1


@pytest.mark.targets("cpu")
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("safety", ["apart", "argument", "post_hook"])
def test_a_table_of_pointers_is_tuned_where_that_is_safe(target, safety):
    rows = np.zeros((2, 100), np.int32)
    sources = np.zeros_like(rows) if safety == "apart" else rows
    tables = np.stack([table_of(sources), table_of(rows)])
    post_hook = (lambda *_, **__: rows.fill(0)) if safety == "post_hook" else None
    tuned = tilework.autotune(blocks(16, 32), [], post_hook=post_hook)(increment)
    tuned[(2,)](*tables, 100, rows if safety == "argument" else None)
    assert (rows == 1).all() and max(tuned.configs_timings.values()) < math.inf


@pytest.mark.targets("cpu", "interpreter", "sm_90a", "gfx942")  # On a GPU, the launch has a copy of the array.
@pytest.mark.filterwarnings("error")
def test_reset_to_zero_leaves_what_others_write_to_the_storage_meanwhile(target):
    x = np.full((2, 8), 7, np.int32)

    def while_another_thread_writes(trial, quantiles):
        trial()
        x[1] = 5
        return 1

    tuned = tilework.autotune(blocks(32, 64), [], reset_to_zero=["x"], do_bench=while_another_thread_writes)(bump)
    tuned[grid](x[0], 8)
    assert x.tolist() == [[1] * 8, [5] * 8]
