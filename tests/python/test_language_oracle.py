"""Compares result types with those of Triton's front end, where Triton is installed. It needs no GPU."""

import itertools
import re

import pytest
from language_support import NUMPY_TYPES, define

import tilework
import tilework.language as tl

triton = pytest.importorskip("triton")
pytestmark = pytest.mark.filterwarnings("ignore:Value .* exceeds the maximum bitwidth")

NAMES = [repr(dtype) for dtype in NUMPY_TYPES]
TILES = [f"tl.full([32, 32], 1, {name})" for name in NAMES]
LITERALS = ["True", "3", "-3", "3000000000", "2**40", "0.5", "1e300"]

BINARY = ["x + y", "x / y", "x // y", "x % y", "x & y", "x >> y", "x < y"]
BINARY += ["tl.maximum(x, y)", "tl.where(tl.arange(0, 32) < 3, x, y)"]
UNARY = ["-x", "~x", "tl.abs(x)", "tl.sum(x, 0)", "tl.max(x, 0)", "tl.min(x, 0, True)[0]", "tl.argmax(x, 0)"]
UNARY += ["tl.cumsum(x)", "tl.cumprod(x)", "tl.xor_sum(x, 0)", "tl.dot(x, x)", "tl.sigmoid(x)", "tl.cdiv(x, 3)"]
UNARY += ["tl.clamp(x, x, x)", "tl.fma(x, x, x)", "tl.softmax(x)", "tl.flip(x, 0)", "tl.rand(1, x)", "tl.randint(1, x)"]


def result_types(expression, operands, jit, language, translate):
    """The dtype's name for each choice of operands, or None where the front end refuses it."""
    seen = []
    types = []

    def record(dtype):
        seen.append(str(dtype))

    keep = record if language is tl else triton.constexpr_function(record)
    for values in operands:
        code = expression
        for name, value in zip("xy", values, strict=False):
            code = re.sub(rf"\b{name}\b", f"({value})", code)
        kernel = define(f"@jit\ndef kernel():\n    keep(({code}).dtype)", jit=jit, tl=language, keep=keep)["kernel"]
        try:
            translate(kernel)
            types.append(seen.pop())
        except (triton.CompilationError, RuntimeError, tilework.KernelError):
            types.append(None)
    return types


def translate_with_triton(kernel):
    from triton._C.libtriton import ir
    from triton.backends.compiler import GPUTarget
    from triton.compiler.compiler import ASTSource, make_backend

    target = GPUTarget("cuda", 90, 32)
    backend = make_backend(target)
    options = backend.parse_options({})
    context = ir.context()
    ir.load_dialects(context)
    source = ASTSource(kernel, {})
    source.make_ir(target, options, backend.get_codegen_implementation(options), backend.get_module_map(), context)


@pytest.mark.parametrize("expression", BINARY + UNARY)
def test_what_triton_accepts_has_the_same_type(expression):
    operands = [(tile,) for tile in TILES]
    if expression in BINARY:
        operands = [*itertools.combinations_with_replacement(TILES, 2), *itertools.product(TILES, LITERALS)]
    theirs = result_types(expression, operands, triton.jit, triton.language, translate_with_triton)
    ours = result_types(expression, operands, tilework.jit, tl, lambda kernel: kernel.warmup(target="interpreter"))
    assert any(theirs)
    assert [case for case in zip(operands, theirs, ours, strict=True) if case[1] not in (None, case[2])] == []
