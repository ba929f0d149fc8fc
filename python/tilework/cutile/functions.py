"""The plain Python functions that kernels call, as the compiler inlines them."""

import ast
import linecache
import sys
from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any

from tilework import _core
from tilework import cutile as ct
from tilework.cutile.errors import refuse

_RUN_BY_PYTHON = {"tilework", "numpy", "torch", *sys.stdlib_module_names}


def function(func: Any = None, /, *, host: bool = False, tile: bool = True) -> Any:
    """Says where a function may be called. Kernels can call a function without this too."""
    if func is None:
        return lambda decorated: function(decorated, host=host, tile=tile)

    @wraps(func)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        if not (tile if _core.is_compiling() else host):
            refuse("outside-kernel", f"{func.__name__} cannot be called {'in' if host else 'outside'} a kernel")
        return func(*args, **kwargs)

    vars(guarded)["_inlined"] = (guarded, func) if tile else None
    return func if host and tile else guarded


def _text_of_lambda(fn: FunctionType) -> str:
    """As a `def`. Of the lambdas on its line, it is the innermost that has its parameters and its instructions."""
    code = fn.__code__
    spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if a and b and c is not None and d]
    candidates = [
        node
        for node in ast.walk(ast.parse("".join(linecache.getlines(code.co_filename, fn.__globals__))))
        if isinstance(node, ast.Lambda)
        and node.lineno == code.co_firstlineno
        and tuple(arg.arg for arg in node.args.posonlyargs + node.args.args) == code.co_varnames[: code.co_argcount]
        and all((node.lineno, node.col_offset) <= a and b <= (node.end_lineno, node.end_col_offset) for a, b in spans)
    ]
    if not candidates or (len(candidates) > 1 and not spans):
        refuse("no-source", f"cannot find the source of the lambda at {code.co_filename}:{code.co_firstlineno}")
    return f"def anonymous({ast.unparse(candidates[-1].args)}): return {ast.unparse(candidates[-1].body)}"


def source_of(fn: Any) -> _core.Source:
    source = _core.Source(fn, _text_of_lambda(fn)) if fn.__code__.co_name == "<lambda>" else _core.Source(fn)
    source.vocabulary = ct.vocabulary
    return source


class _Definition:
    """What the compiler takes for a jit function."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        self.fn = fn
        self.source = source_of(fn)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return ct.vocabulary.invoke(self, *args, **kwargs)


def definition_of(callee: Any) -> _Definition | None:
    """Nothing for what Python itself runs at compile time."""
    if not isinstance(callee, FunctionType):
        return None
    # `wraps` copies these attributes to other functions, so each says whom it is about.
    wrapper, inner = vars(callee).get("_inlined") or (None, None)
    if wrapper is callee:
        return definition_of(inner)
    if callee.__globals__.get("__name__", "").partition(".")[0] in _RUN_BY_PYTHON:
        return None
    known = vars(callee).get("_definition")
    if known is None or known.fn is not callee:
        known = vars(callee)["_definition"] = _Definition(callee)
    return known
