"""Each kind of argument arrives intact."""

import enum
from collections import namedtuple

import ml_dtypes
import numpy as np
import pytest
from launch_support import add, fails, put, python_functions_called_by

import tilework
import tilework.language as tl
from tilework.tools.tensor_descriptor import TensorDescriptor

ELEMENTS = {
    "bool": tl.int1,
    **{name: getattr(tl, name) for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")},
    **{name: getattr(tl, name) for name in ("float16", "bfloat16", "float32", "float64")},
    "float8_e4m3fn": tl.float8e4nv,
    "float8_e5m2": tl.float8e5,
}
OUT_OF_BOUNDS = {"interpreter": "out-of-bounds"}
checks_bounds = pytest.mark.targets("interpreter", "sm_90a", "gfx942")


@tilework.jit
def copy_at(x, out, at, TYPE: tl.constexpr = None):
    if TYPE is not None:
        tl.static_assert(x.dtype.element_ty == TYPE)
    tl.store(out, tl.load(x + at))


@tilework.jit
def put_typed(out, value, TYPE: tl.constexpr):
    tl.static_assert(value.dtype == TYPE)
    tl.store(out, value)


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class OldDLPack(OnlyDLPack):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.mark.parametrize("name", ELEMENTS)
def test_numpy_element_types(target, name):
    x = np.array([0, 0, 1], getattr(ml_dtypes, name, name))
    copy_at[(1,)](x, x, 2, ELEMENTS[name])
    assert x.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (True, "bool"),
        (1, "int32"),
        (-(2**31), "int32"),
        (2**31, "int64"),
        (-(2**63), "int64"),
        (2**64 - 1, "uint64"),
        (0.125, "float32"),
        (np.int64(-7), "int32"),
        (np.float16(1.5), "float32"),
        (np.bool_(True), "bool"),
        (enum.IntEnum("Mode", "A B").B, "int32"),
    ],
)
def test_scalars_take_tritons_types(target, value, name):
    out = np.zeros(1, name)
    put_typed[(1,)](out, value, ELEMENTS[name])
    assert out[0] == value


@pytest.mark.parametrize(
    ("name", "value"),
    [("float16", 42.0), ("bfloat16", -3), ("float64", 0.1), ("int8", -128), ("uint16", 65535), ("int64", -1)],
)
def test_an_annotation_sets_the_type(target, name, value):
    @tilework.jit
    def kernel(out, before: tl.int8, value: ELEMENTS[name], after: tl.int8, TYPE: tl.constexpr):
        put_typed(out, value, TYPE)
        tl.store(out + 1, before + after)

    out = np.zeros(2, getattr(ml_dtypes, name, name))
    kernel[(1,)](out, 2, value, 3, ELEMENTS[name])
    assert out.tolist() == [value, 5]


@pytest.mark.parametrize("value", [256, -1, 0.5])
def test_a_value_must_fit_its_annotation(value):
    @tilework.jit
    def kernel(value: tl.uint8):
        pass

    with fails("bad-argument", "uint8"):
        kernel[(1,)](value)


def test_constants_that_python_calls_equal_are_kept_apart():
    @tilework.jit
    def kernel(C: tl.constexpr):
        pass

    constants = [1, 1.0, True, 0.0, -0.0, "1", (1,), (1.0,), [1], ((1,), 1), ((1, 1),), None, 2**70, tl.int32, put]
    compiled = [kernel[(1,)](constant) for constant in constants]
    assert len(set(compiled)) == len(constants)
    assert [kernel[(1,)](constant) for constant in constants] == compiled
    assert kernel[(1,)](tl.constexpr(1)) is compiled[0]


def test_tuples_go_element_by_element(target):
    @tilework.jit
    def kernel(job, extra):
        tl.store(job.out, tl.load(job.inputs[0] + job.inputs[1]) * extra[0] + extra[2])

    out = np.zeros(1, np.float32)
    kernel[(1,)](namedtuple("Job", "inputs out")((np.arange(9.0), 4), out), (0.5, None, tl.constexpr(3)))
    assert out[0] == 5


def test_many_arguments(target):
    @tilework.jit
    def kernel(out, values):
        for i in tl.static_range(len(values)):
            tl.store(out + i, values[i])

    out = np.zeros(130, np.int32)
    kernel[(1,)](out, tuple(range(130)))
    assert out.tolist() == list(range(130))


@checks_bounds
def test_a_kernel_may_reach_its_views_storage_and_no_further(target):
    x, out = np.arange(12.0), np.zeros(1)
    view = x.reshape(3, 4)[1:2, ::-1]
    for at in (-7, 4):
        copy_at[(1,)](view, out, at)
        assert out[0] == 7 + at
    with fails(OUT_OF_BOUNDS.get(target, "sim-out-of-range")):
        copy_at[(1,)](view, out, 5)


def test_overlapping_views_keep_the_order_of_accesses(target):
    @tilework.jit
    def kernel(a, b):
        before = tl.load(a + 1)
        tl.store(b, before + 5)
        tl.store(a, tl.load(a + 1))

    x = np.zeros(2, np.int32)
    kernel[(1,)](x, x[1:])
    assert x.tolist() == [5, 5]


@pytest.mark.parametrize("wrap", [lambda array: array, OnlyDLPack])
def test_read_only_arrays_can_only_be_read(wrap):
    frozen, out = np.frombuffer(bytes([9, 8]), np.uint8), np.zeros(1, np.uint8)
    copy_at[(1,)](wrap(frozen), wrap(out), 1)
    assert out[0] == 8
    with fails("read-only", "writes to 'out'"):
        copy_at[(1,)](wrap(out), wrap(frozen), 0)


def test_dlpack_before_versions():
    x, out = np.arange(6, dtype=np.int16).reshape(2, 3).T, np.zeros(1, np.int16)
    copy_at[(1,)](OldDLPack(x), OldDLPack(out), 5, tl.int16)
    assert out[0] == 5


@pytest.mark.parametrize("dtype", ["complex64", ">f4", "object", "U3", "datetime64[s]", ml_dtypes.float8_e3m4])
def test_arrays_that_no_kernel_can_take(dtype):
    with fails("bad-argument", "argument 'out' of put: kernels cannot take arrays of"):
        put[(1,)](np.zeros(1, dtype), 0)


def test_a_misaligned_array():
    with fails("misaligned-pointer", "'out'"):
        put[(1,)](np.zeros(9, np.uint8)[1:].view(np.int32), 0)


@pytest.mark.targets("interpreter", "cpu", "sm_90a", "gfx942")
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_only_a_cpu_reads_a_misaligned_array(target, dtype):
    """Such as the weights that are mapped from GPT-2's file."""

    @tilework.jit
    def use(x, out, n):
        rows, columns = tl.arange(0, 32)[:, None], tl.arange(0, 32)
        at = rows * 32 + columns
        tl.store(out + at, tl.dot(tl.load(x + at), tl.load(x + at, at < n, 0)) + tl.load(x + at * 7 % 1024))

    values, out = (np.arange(1024) % 5).astype(dtype).reshape(32, 32), np.zeros((32, 32))
    x = np.frombuffer(b"..." + values.tobytes(), dtype, offset=3)
    if target not in ("interpreter", "cpu"):
        with fails("misaligned-pointer", "'x'"):
            use[(1,)](x, out, 1000)
    else:
        use[(1,)](x, out, 1000)
        at = np.arange(1024).reshape(32, 32)
        assert (out == values @ (values * (at < 1000)) + x[at * 7 % 1024]).all()


def test_empty_arrays(target):
    empty = np.zeros(0, np.float32)
    assert add[(1,)](empty, empty, empty, 0).name == "add"


@pytest.mark.parametrize("columns", [24, 21])
def test_descriptors(target, columns):
    @tilework.jit
    def double(source, sink):
        at = [tl.program_id(0) * 8, tl.program_id(1) * 16]
        sink.store(at, source.load(at) * 2 + 1)

    x, out = np.random.default_rng(0).random((10, columns), np.float32), np.zeros((16, 32), np.float32)
    double[2, 2](TensorDescriptor.from_tensor(x, [8, 16]), TensorDescriptor.from_tensor(out, [8, 16]))
    np.testing.assert_array_equal(out, np.pad(x, ((0, 6), (0, 32 - columns))) * 2 + 1)


def test_bad_descriptors():
    x = np.zeros((4, 4), np.int32)
    for arguments in [(x.T, [4, 4]), (x, [4]), (x, [4, 4], "one"), (x, [4, 4], "nan")]:
        with fails("bad-descriptor"):
            TensorDescriptor.from_tensor(*arguments)


class TestPyTorch:
    @pytest.fixture(params=["plain", "parameter", "subclass"])
    def tensor(self, request):
        """A subclass is read through its attributes, as tensors of older versions are."""
        torch = pytest.importorskip("torch")
        subclass = type("Subclass", (torch.Tensor,), {})
        wrap = {
            "plain": lambda t: t,
            "parameter": lambda t: torch.nn.Parameter(t, requires_grad=t.is_floating_point()),
            "subclass": lambda t: t.as_subclass(subclass),
        }
        return lambda make: wrap[request.param](make(torch))

    @pytest.mark.parametrize("name", ELEMENTS)
    def test_element_types(self, tensor, name):
        x = tensor(lambda torch: torch.tensor([0, 0, 1]).to(getattr(torch, name)))
        copy_at[(1,)](x, x, 2, ELEMENTS[name])
        assert x.float().tolist() == [1, 0, 1]

    @checks_bounds
    def test_the_storage_is_the_limit(self, target, tensor):
        view, out = tensor(lambda torch: torch.arange(12.0)[7:9]), np.zeros(1)
        for at in (-7, 4):
            copy_at[(1,)](view, out, at)
            assert out[0] == 7 + at
        with fails(OUT_OF_BOUNDS.get(target, "sim-out-of-range")):
            copy_at[(1,)](view, out, -8)

    def test_tensors_and_parameters_are_read_without_python(self):
        torch = pytest.importorskip("torch", minversion="2.11")
        x, out = torch.nn.Parameter(torch.ones(1)), torch.zeros(1)
        copy_at[(1,)](x, out, 0)
        assert python_functions_called_by(lambda: copy_at[(1,)](x, out, 0)) == []

    def test_a_sparse_tensor(self):
        with fails("bad-argument", "no plain memory"):
            put[(1,)](pytest.importorskip("torch").zeros(1).to_sparse(), 0)

    def test_tensors_without_usable_memory(self, tensor):
        for make in [
            lambda torch: torch.zeros(1, device="meta"),
            lambda torch: torch.zeros(1, dtype=torch.complex64),
        ]:
            with fails("bad-argument"):
                put[(1,)](tensor(make), 0)


def test_a_tensor_whose_memory_is_gone_is_refused():
    torch = pytest.importorskip("torch")
    freed = torch.zeros(8)
    freed.untyped_storage().resize_(0)
    with fails("bad-argument", "no memory"):
        put[(1,)](freed, 0)
