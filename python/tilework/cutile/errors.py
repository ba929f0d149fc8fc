"""cuTile's exceptions. Each is a `tilework.Error`, with its code and its place."""

from typing import NoReturn

from tilework import errors


class TileError(errors.Error):
    """Any failure to compile or launch a kernel."""


class TileTypeError(TileError, errors.KernelError):
    """An operation does not take these types, shapes or arguments."""


class TileValueError(TileError, errors.KernelError):
    """A constant is out of range."""


class TileSyntaxError(TileError, errors.KernelError):
    """Python that a kernel cannot run, or a name without a value."""


class TileStaticAssertionError(TileError, errors.StaticAssertionError):
    """A `static_assert` or `ensure_constant` that does not hold."""


class TileStaticEvalError(TileError, errors.KernelError):
    """Python raised while it evaluated a static expression."""


class TileUnsupportedFeatureError(TileError, errors.OutOfResources):
    """Valid, but more than the device or the compiler can hold."""


class TileRecursionError(TileError, errors.OutOfResources):
    """A recursion that does not end at compile time."""


class TileInternalError(TileError, errors.InternalError):
    """A bug in Tilework."""


class TileCompilerExecutionError(TileError, errors.AssemblerError):
    """NVIDIA's assembler refused the code."""


class _BadLaunch(TileTypeError, TypeError, ValueError):
    """cuTile reports a launch's own mistakes with Python's exceptions."""


_BY_CODE: dict[str, type[TileError]] = {
    **dict.fromkeys(["syntax-error", "unsupported-syntax", "undefined-name", "no-source"], TileSyntaxError),
    **dict.fromkeys(["literal-out-of-range", "division-by-zero", "zero-step"], TileValueError),
    **dict.fromkeys(["bad-argument", "bad-grid", "argument-count", "missing-argument", "mixed-devices"], _BadLaunch),
    "static-eval": TileStaticEvalError,
    "recursion-too-deep": TileRecursionError,
}
_BY_CLASS: dict[type, type[TileError]] = {
    errors.KernelError: TileTypeError,
    errors.StaticAssertionError: TileStaticAssertionError,
    errors.OutOfResources: TileUnsupportedFeatureError,
    errors.InternalError: TileInternalError,
    errors.AssemblerError: TileCompilerExecutionError,
}


def as_tile_error(error: errors.Error) -> errors.Error:
    """The same report in cuTile's class for it, if there is one."""
    kind = _BY_CODE.get(error.code) or _BY_CLASS.get(type(error))
    if kind is None:
        return error
    converted = kind(*error.args)
    vars(converted).update(vars(error))
    return converted


def refuse(code: str, message: str) -> NoReturn:
    """The compiler adds the place in the kernel."""
    raise errors.kernel_error(code, message)
