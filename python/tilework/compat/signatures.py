"""Triton's way to spell the types of arguments, and a kernel described by them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import compress
from types import SimpleNamespace
from typing import Any

import tilework.language as tl
from tilework.compat.accesses import Graph
from tilework.compat.wrappers import type_canonicalisation_dict
from tilework.errors import kernel_error
from tilework.runtime.arrays import Placeholder
from tilework.runtime.jit import JITFunction
from tilework.tools.tensor_descriptor import TensorDescriptor

Path = tuple[int, ...]
"""A parameter's position, and then positions in the tuples within it."""

EXAMPLE = "tilework.example"
"""An attribute with the value that an integer is expected to have. It promises nothing."""


def mangle_type(value: Any) -> Any:
    """How a signature spells the type of an argument."""
    if isinstance(value, TensorDescriptor):
        return f"tensordesc<{mangle_type(value.base)[1:]}{list(value.block_shape)}>"
    if hasattr(value, "data_ptr") or hasattr(value, "__dlpack__"):
        return "*" + type_canonicalisation_dict[str(value.dtype).removeprefix("torch.")]
    if isinstance(value, bool | float):
        return "u1" if isinstance(value, bool) else "fp32"
    if isinstance(value, int):
        return "i32" if -(2**31) <= value < 2**31 else "i64" if value < 2**63 else "u64"
    return tuple(map(mangle_type, value)) if isinstance(value, tuple) else "constexpr"


def signature_of(kernel: JITFunction, arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {p.name: "constexpr" if p.is_constexpr else mangle_type(arguments[p.name]) for p in kernel.params}


def name_for(kernel: JITFunction, arguments: Mapping[str, Any]) -> str:
    """What the `repr` that was given to `jit` calls the code for these arguments."""
    signature = signature_of(kernel, arguments)
    constants = {name: arguments[name] for name, kind in signature.items() if kind == "constexpr"}
    name = kernel.repr(SimpleNamespace(constants=constants, signature=signature))
    if not (isinstance(name, str) and name and name.isprintable()):
        raise kernel_error("bad-option", f"the repr of {kernel.__name__} must give a name, not {name!r}")
    return name


def native_specialize_impl(backend: Any, value: Any, *flags: bool) -> tuple[Any, None]:
    """An argument's type, and no promise about its value: the launcher finds the facts."""
    return mangle_type(value), None


def find_paths_if(tree: Any, test: Callable[[Path, Any], bool]) -> list[Path]:
    """The positions of the leaves of nested sequences that pass a test."""

    def search(node: Any, path: Path) -> Iterator[Path]:
        if isinstance(node, list | tuple):
            for i, item in enumerate(node):
                yield from search(item, (*path, i))
        elif test(path, node):
            yield path

    return list(search(tree, ()))


def get_iterable_path(tree: Any, path: Sequence[int]) -> Any:
    return get_iterable_path(tree[path[0]], path[1:]) if path else tree


class ASTSource:
    """A kernel with a type for each parameter, such as "*fp32", "i64", "tensordesc<fp16[64, 64]>" or "constexpr".

    Keys are the parameters' names; those of `constexprs` and `attrs` may also be positions, each in a tuple.
    `[["tt.divisibility", 16]]` in `attrs` promises that an address or an integer is a multiple of 16.
    """

    def __init__(
        self,
        fn: JITFunction,
        signature: Mapping[str, Any],
        constexprs: Mapping[Any, Any] | None = None,
        attrs: Mapping[Any, Any] | None = None,
    ) -> None:
        self.fn = fn
        self.name = fn.__name__
        self.signature = dict(signature)
        self.constants = {self._path(key): value for key, value in (constexprs or {}).items()}
        self.attrs = {self._path(key): value for key, value in (attrs or {}).items()}

    def _path(self, key: Any) -> Path:
        return (self.fn.arg_names.index(key),) if isinstance(key, str) else key if isinstance(key, tuple) else (key,)

    def _attribute(self, path: Path, name: str, default: int) -> int:
        return int(dict(self.attrs.get(path, ())).get(name, default))

    def _divisors(self) -> dict[str, int]:
        return {name: self._attribute((i,), "tt.divisibility", 1) for i, name in enumerate(self.fn.arg_names)}

    def _has_descriptors(self) -> bool:
        return "tensordesc<" in str(self.signature)

    def _example(self, spelling: Any, path: Path) -> Any:
        """An argument of that type."""
        if path in self.constants:
            return tl.constexpr(self.constants[path])
        if isinstance(spelling, tuple):
            items = [self._example(item, (*path, i)) for i, item in enumerate(spelling)]
            return getattr(spelling, "_make", tuple)(items)
        if spelling.startswith("tensordesc<"):
            element, _, extents = spelling.removeprefix("tensordesc<").partition("[")
            block = [int(extent) for extent in extents.partition("]")[0].split(",")]
            return TensorDescriptor(Placeholder(element), block, [64] * (len(block) - 1) + [1], block)
        dtype = tl.str_to_ty(spelling)
        if isinstance(dtype, tl.pointer_type):
            return Placeholder(dtype.element_ty)
        if dtype.is_floating() or dtype.is_bool():
            return 1.0 if dtype.is_floating() else True
        return self._attribute(path, EXAMPLE, 3 * self._attribute(path, "tt.divisibility", 1))

    def _typed_kernel(self) -> tuple[JITFunction, dict[str, Any]]:
        """The kernel with the signature for its annotations, and arguments for it."""
        kernel = JITFunction(
            self.fn.__wrapped__,
            do_not_specialize=self.fn.do_not_specialize,
            do_not_specialize_on_alignment=self.fn.do_not_specialize_on_alignment,
            debug=self.fn.debug,
        )
        kernel.source = self.fn.source
        arguments = {}
        for param in kernel.params:
            spelling = self.signature.get(param.name, "constexpr")
            if (param.num,) in self.constants:
                param.annotation, param.is_constexpr = tl.constexpr, True
            elif spelling == "constexpr":
                continue
            elif isinstance(spelling, str) and not spelling.startswith("tensordesc"):
                param.annotation = tl.str_to_ty(spelling)
            arguments[param.name] = self._example(spelling, (param.num,))
        return kernel, arguments

    def make_ir(self, target: Any, options: Any, codegen_fns: Any, module_map: Any, context: Any) -> Graph:
        """For PyTorch, which asks only what the kernel reads and writes.

        Some versions pass all but tensors as constants, with any value; what is written must not depend on that.
        """
        kinds = [self.signature[name] for name in self.fn.arg_names]
        constants = {path: value for path, value in self.constants.items() if "constexpr" in str(kinds[path[0]])}
        kernel, arguments = ASTSource(self.fn, self.signature, constants)._typed_kernel()
        is_listed = [(i,) not in self.constants or str(kind).startswith("tensordesc") for i, kind in enumerate(kinds)]
        given = dict(compress(zip(self.fn.arg_names, kinds, strict=True), is_listed))
        return Graph(self.name, given, kernel._translate(target._tilework_name(), **arguments))
