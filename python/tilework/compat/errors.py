"""Triton's names for our exceptions."""

from tilework.errors import AssemblerError, Error, KernelError, OutOfResources, StaticAssertionError

__all__ = [
    "CompilationError",
    "CompileTimeAssertionFailure",
    "InterpreterError",
    "OutOfResources",
    "PTXASError",
    "TritonError",
    "UnsupportedLanguageConstruct",
]

TritonError = Error
CompilationError = InterpreterError = UnsupportedLanguageConstruct = KernelError
CompileTimeAssertionFailure = StaticAssertionError
PTXASError = AssemblerError
