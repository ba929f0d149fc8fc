"""The exceptions that Tilework raises."""


class Error(Exception):
    """Any failure. `str()` gives the full report, with the source line and a caret."""

    code: str = ""
    """Names the cause, such as "shape-mismatch". It never changes once released."""
    message: str = ""
    """The cause alone."""
    file: str | None = None
    line: int | None = None
    column: int | None = None
    """Counted from 1."""


class KernelError(Error):
    """A mistake in a kernel or a launch."""


class StaticAssertionError(KernelError):
    """A `static_assert` that does not hold."""


class OutOfResources(Error):
    """Valid, but more than the device or the compiler can hold."""


class SetupError(Error):
    """A missing or failing driver, assembler or file."""


class AssemblerError(SetupError):
    """NVIDIA's assembler refused the code."""


class InternalError(Error):
    """A bug in Tilework."""


def kernel_error(code: str, message: str) -> KernelError:
    """For a mistake that Python code finds; the traceback gives its place."""
    error = KernelError(f"{message} [{code}]")
    error.code, error.message = code, message
    return error
