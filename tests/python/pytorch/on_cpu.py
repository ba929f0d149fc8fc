"""Run by test_pytorch.py under `tilework run`: torch.compile generates Triton code, and traces users' kernels."""

import logging

import pytest
import torch
import triton
import triton.language as tl
from operations import assert_matches_eager, normalised, ordered, updated
from torch._higher_order_ops import triton_kernel_wrap
from torch._inductor.utils import run_and_get_code
from torch.library import triton_op, wrap_triton
from triton import cdiv, next_power_of_2
from triton.language import PropagateNan, pointer_type
from triton.language.core import get_int_dtype
from triton.language.extra.cuda import num_threads
from triton.language.extra.libdevice import log1p, rsqrt
from triton.language.target_info import is_hip
from triton.tools.tensor_descriptor import TensorDescriptor

FACTOR: tl.constexpr = tl.constexpr(2)


class Refuse(logging.Handler):
    def emit(self, record):
        pytest.fail(logging.Formatter().format(record))


torch._inductor.config.cpu_backend = "triton"
torch.utils._triton._device_supports_tma = lambda: True  # PyTorch 2.11 traces descriptors only beside a Hopper GPU.
# When it cannot analyse a kernel, PyTorch only warns, and takes every tensor to be written.
logging.getLogger("torch._dynamo").addHandler(Refuse(logging.WARNING))


def compiled_by_tilework(function, **options):
    def call(*arguments):
        results, sources = run_and_get_code(torch.compile(function, fullgraph=True, **options), *arguments)
        assert "@triton_heuristics." in sources[0] and "async_compile.cpp" not in sources[0]
        return results

    return call


@pytest.mark.parametrize("function", [normalised, ordered, updated])
def test_generated_kernels(function):
    assert_matches_eager(compiled_by_tilework(function), function)


@triton.constexpr_function
def doubled(n):
    return 2 * n


@triton.autotune([triton.Config({"BLOCK": 16}), triton.Config({"BLOCK": 32})], key=[])
@triton.heuristics({"IS_LONG": lambda args: args["n"] > 2})
@triton.jit
def squash(x, out, n, BLOCK: tl.constexpr, IS_LONG: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if IS_LONG:
        tl.store(out + at, log1p(rsqrt(tl.load(x + at, at < n))) * doubled(FACTOR), at < n)


squash_heuristics_first = triton.heuristics(squash.fn.values)(triton.autotune(squash.configs, key=[])(squash.fn.fn))
squash_untuned = triton.heuristics({"BLOCK": lambda args: 16, "IS_LONG": lambda args: args["BLOCK"] > 2})(squash.fn.fn)


@pytest.mark.parametrize("kernel", [squash, squash_heuristics_first, squash_untuned])
def test_a_decorated_kernel_with_helpers_is_traced(kernel):
    def function(x):
        def grid(meta):
            return (triton.cdiv(x.numel(), meta["BLOCK"]),)

        out, again = torch.empty_like(x), torch.empty_like(x)
        kernel[grid](x.abs(), out, x.numel())
        kernel.run(out, again, n=x.numel(), grid=grid, warmup=False)
        return again + 1

    assert_matches_eager(compiled_by_tilework(function), function)


@triton.jit
def with_bare_names(x, out):
    value = tl.maximum(tl.load(x.to(pointer_type(tl.float32))), 0.0, PropagateNan.ALL).to(get_int_dtype(32, True))
    tl.store(out, value + cdiv(9, 4) + next_power_of_2(9) + is_hip() + num_threads())


def test_tritons_own_names_need_no_qualifying():
    def function(x):
        out = torch.empty_like(x)
        with_bare_names[(1,)](x, out)
        return out * 2

    for ours in function, compiled_by_tilework(function):
        assert ours(torch.full((1,), 7.5)).item() == 2 * (7 + 3 + 16 + 128)


@triton.autotune([triton.Config({"BLOCK": 16}), triton.Config({"BLOCK": 32})], key=[])
@triton.jit
def count_up(x, total, BLOCK: tl.constexpr):
    at = x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(at, tl.load(at) + 1)
    tl.atomic_add(total, BLOCK)


def test_inductors_tuning_leaves_no_trace():
    def function(x, total):
        count_up[lambda meta: (64 // meta["BLOCK"],)](x, total)
        return x * 2, total + 1

    doubled_x, total = compiled_by_tilework(function)(torch.zeros(64), torch.zeros(1))
    assert doubled_x.tolist() == [2] * 64 and total.item() == 65


@triton.jit
def scaled_power(x, scale, out, n, POWER: tl.constexpr, BLOCK: tl.constexpr = 64):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at, at < n)
    result = value * value * value if POWER == 3 else 3 * value * value
    if scale is not None:
        result *= tl.load(scale + at, at < n)
    tl.store(out + at, result, at < n)


@triton_op("tilework_tests::power", mutates_args=())
def power(x: torch.Tensor, scale: torch.Tensor | None, exponent: int) -> torch.Tensor:
    out = torch.empty_like(x)
    wrap_triton(scaled_power)[(triton.cdiv(x.numel(), 64),)](x, scale, out, x.numel(), exponent, 64)
    return out


power.register_autograd(
    lambda context, gradient: (power(*context.saved_tensors, gradient.contiguous(), 2), None, None),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(inputs[0]),
)


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return Cube.launch(x, None, 3)

    @staticmethod
    def backward(context, gradient):
        return Cube.launch(*context.saved_tensors, gradient.contiguous(), 2)

    @staticmethod
    def launch(x, scale, exponent):
        out = torch.empty_like(x)
        scaled_power[(triton.cdiv(x.numel(), 64),)](x, scale, out, x.numel(), POWER=exponent, BLOCK=64, num_warps=2)
        return out


@pytest.mark.parametrize("cube", [lambda x: power(x, None, 3), Cube.apply], ids=["triton_op", "function"])
def test_gradients_flow_through_a_users_kernel(cube):
    def arguments(_):
        return [torch.linspace(-1, 1, 150).reshape(10, 15).requires_grad_()]

    def function(x):
        return (cube(x.sin()).cos(),)

    for ours in function, compiled_by_tilework(function, dynamic=True):
        assert_matches_eager(ours, lambda x: ((x.sin() ** 3).cos(),), arguments)


@triton.jit
def accesses(read, both, written, added, unused, block, flag, SKIP: tl.constexpr):
    value = tl.load(read) + tl.load(both)
    tl.store(both, value)
    if flag > 5:
        tl.store(written + tl.load(read).to(tl.int32), value)
    tl.atomic_add(added, value)
    if not SKIP:
        tl.store(unused, value)
    block.store([0], block.load([0]))


@triton.jit
def choose_target(first, second, source, which, HOW: tl.constexpr):
    distance = which * (second.to(tl.int64) - first.to(tl.int64))
    if HOW == "offset":
        target = first + distance // 4
    else:
        target = (first.to(tl.int64) + distance).to(tl.pointer_type(tl.float32))
    tl.store(target + tl.arange(0, 16), tl.load(source + tl.arange(0, 16)))


@pytest.mark.parametrize("how", ["offset", "cast"])
def test_a_store_through_a_difference_of_addresses_is_seen(how):
    def function(x):
        first, second = torch.zeros(16), torch.zeros(16)
        choose_target[(1,)](first, second, x, 1, how)
        return first + 1, second + 1

    first, second = compiled_by_tilework(function)(torch.full((16,), 5.0))
    assert (first.unique().tolist(), second.unique().tolist()) == ([1], [6])
    arguments = dict.fromkeys(choose_target.arg_names[:3], first) | {"which": 3, "HOW": how}
    assert accessed(choose_target, arguments, {})[1] == ["first", "second"]


def accessed(kernel, arguments, descriptors):
    """The names of what PyTorch takes the kernel to read, if it asks, and to write."""
    if not hasattr(triton_kernel_wrap, "identify_accessed_tensors"):
        return None, triton_kernel_wrap.identify_mutated_tensors(kernel, arguments, descriptors)
    found = triton_kernel_wrap.identify_accessed_tensors(kernel, arguments, descriptors).read_writes
    return [access.name for access in found.reads], [access.name for access in found.writes]


def test_exactly_the_written_arguments_are_reported():
    """A store counts whatever the value of a scalar, and not in a branch that a constant rules out."""
    arguments = {name: torch.zeros(16) for name in accesses.arg_names[:6]} | {"flag": 0, "SKIP": True}
    describe = triton_kernel_wrap.create_tma_stable_metadata
    description = [16], "triton.tools.tensor_descriptor", "TensorDescriptor"
    described = {"block": describe(*description[: describe.__code__.co_argcount])}
    read, written = accessed(accesses, arguments, described)
    assert read in (None, ["read", "both", "added", "block"])
    assert written == ["both", "written", "added", "block"]


@triton.jit
def double_blocks(source, target):
    at = [tl.program_id(0) * 4, 0]
    target.store(at, 2 * source.load(at))


@triton.autotune([triton.Config({}, num_warps=2), triton.Config({}, num_warps=4)], key=[])
@triton.jit
def count_up_block(block):
    block.store([0, 0], block.load([0, 0]) + 1)


def test_inductors_tuning_leaves_no_trace_through_a_descriptor():
    def function(x):
        count_up_block[(1,)](TensorDescriptor.from_tensor(x, [16, 16]))
        return x * 2

    assert compiled_by_tilework(function)(torch.zeros(16, 16)).unique().tolist() == [2]


def test_a_users_kernel_changes_an_input_through_descriptors():
    def function(x, y):
        double_blocks[(3,)](TensorDescriptor.from_tensor(x + 1, [4, 64]), TensorDescriptor.from_tensor(y, [4, 64]))
        return y.sum(0)

    assert_matches_eager(compiled_by_tilework(function), function)


def test_each_kernel_appears_once_in_the_profile():
    function, x = torch.compile(lambda x: Cube.launch(x.sin(), None, 3)), torch.ones(8)
    function(x)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        function(x)
    counts = [event.count for event in profile.key_averages() if event.key.startswith(("triton_poi", "scaled_power"))]
    assert counts == [1, 1]


def test_an_unsupported_version_is_named(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.4.1+cu121")
    with pytest.warns(RuntimeWarning, match=r"supports .* 2\.11 to .*, and this is 2\.4\.1.*unsupported-pytorch"):
        triton.compile(
            triton.compiler.ASTSource(squash.fn.fn, {"x": "*fp32", "out": "*fp32", "n": "i32"}, {3: 8, 4: 1})
        )
