"""The language has every public name, method and keyword that the installed Triton's has."""

import ast
import functools
import importlib
import inspect

import numpy as np
import pytest
from language_support import compute, define
from launch_support import fails

import tilework.language as tl
from tilework.language.extra.symbols import function_named

theirs = pytest.importorskip("triton.language")
pytest.importorskip("triton.language.extra.libdevice")

MODULES = ["", "math", "random", "target_info", "extra.cuda", "extra.libdevice"]
CLASSES = ["tensor", "tensor_descriptor", "constexpr", "dtype", "pointer_type", "block_type", "tuple_type"]
# This takes MLIR's builder.
ABSENT = {"to_ir"}


def find(root, path):
    return functools.reduce(getattr, filter(None, path.split(".")), root)


def public_names(module):
    own = [name for name, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
    functions = [name for name in own if callable(getattr(module, name)) and not name.startswith("_")]
    return {*getattr(module, "__all__", ()), *functions}


def parameters(function):
    """Each one's name, and whether it has a default."""
    signature = inspect.signature(getattr(function, "fn", function))
    return [(p.name, p.default is not p.empty) for p in signature.parameters.values() if not p.name.startswith("_")]


@pytest.mark.parametrize("path", MODULES)
def test_modules(path):
    names = public_names(find(theirs, path))
    assert len(names) > 4
    assert [name for name in names if not hasattr(find(tl, path), name)] == []


@pytest.mark.parametrize("path", MODULES)
def test_calls_that_suit_triton_suit_us(path):
    for name in public_names(find(theirs, path)):
        their, our = find(theirs, f"{path}.{name}"), find(tl, f"{path}.{name}")
        if not callable(their) or name in ("PropagateNan", "tensor", "tensor_descriptor"):
            continue
        wanted, given = parameters(their), parameters(our)
        assert all(optional for _, optional in given[len(wanted) :]), name
        assert len(given) >= len(wanted), name
        assert inspect.getdoc(our), name
        # Triton numbers the parameters of libdevice, and no two of its own lists of them agree.
        for (keyword, optional), ours in zip(wanted, given, strict=False) if path != "extra.libdevice" else ():
            assert ours in ((keyword, optional), (keyword, True)), name


@pytest.mark.parametrize("name", CLASSES)
def test_classes(name):
    our = getattr(tl, name)
    declared = set(dir(our)) | set(getattr(our, "__annotations__", ()))
    assert {member for member in dir(getattr(theirs, name)) if not member.startswith("_")} - ABSENT <= declared


@pytest.mark.parametrize(("name", "instance"), [("tensor", "p"), ("tensor_descriptor", "descriptor")])
def test_what_editors_offer_exists_in_kernels(name, instance):
    members = [member for member in [*vars(getattr(tl, name)), *getattr(tl, name).__annotations__] if member[0] != "_"]
    define(
        f"""
        @jit
        def kernel(p):
            descriptor = tl.make_tensor_descriptor(p, (8,), (1,), (8,))
            block = tl.make_block_ptr(p, (8,), (1,), (0,), (8,), (0,))
            p += tl.zeros((2, 2), tl.int32)
            for member in members:
                tl.static_assert(hasattr(block if member == "advance" else {instance}, member), member)
        """,
        members=tuple(members),
    )["kernel"].warmup(tl.float32)


@pytest.mark.parametrize("name", [*theirs.dtype.SINT_TYPES, *theirs.dtype.UINT_TYPES, *theirs.dtype.FP_TYPES])
def test_dtypes_answer_alike(name):
    their, our = theirs.dtype(name), tl.dtype(name)
    assert {key: str(value) for key, value in vars(their).items()}.items() <= {
        key: str(value) for key, value in vars(our).items()
    }.items()
    queries = [query for query in dir(their) if query.startswith("is_") and query not in ("is_dtype", "is_void")]
    for query in [*queries, "kind", "mangle", "codegen_name"]:
        assert str(getattr(our, query)()) == str(getattr(their, query)()), query


def test_each_symbol_of_libdevice_leads_to_its_function():
    checked = 0
    for function in ast.parse(inspect.getsource(importlib.import_module("triton.language.extra.cuda.libdevice"))).body:
        for node in ast.walk(function):
            if isinstance(node, ast.Constant) and str(node.value).startswith("__nv_"):
                assert function_named(node.value) is getattr(tl.extra.libdevice, function.name), node.value
                checked += 1
    assert checked > 300


def wrapper_of(symbol):
    @tl.core.extern
    def external(x, y, _semantic=None):
        table = {(tl.float32, tl.int32): (symbol, tl.float32)}
        return tl.core.extern_elementwise("", "", [x, y], table, is_pure=True, _semantic=_semantic)

    return define("@jit\ndef f(x):\n    return external(x, 3)", external=external)["f"]


def test_a_wrapper_of_libdevice(target):
    assert compute(wrapper_of("__nv_ldexpf"), np.float32([1.5, -2])).tolist() == [12, -16]


@pytest.mark.parametrize("symbol", ["my_function", "ldexp", "__nv_nothing", "__nv_tl", "__nv_helper", "__nv__bits"])
def test_a_symbol_that_we_lack(symbol):
    with fails("unknown-symbol", f"{symbol} is no function of libdevice") as caught:
        compute(wrapper_of(symbol), np.float32(1))
    assert caught.value.line == 3


def test_a_wrapper_given_other_types():
    with fails("type-mismatch", r"takes \(fp32, int32\), not \(fp64, int32\)"):
        compute(wrapper_of("__nv_ldexpf"), np.float64(1))
