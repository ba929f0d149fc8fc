"""The internals of Triton that `torch.compile` calls, beyond compiling and launching."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from tilework.compat.wrappers import type_canonicalisation_dict
from tilework.tools.tensor_descriptor import TensorDescriptor


def reload_kernel(path: str, name: str) -> Any:
    """Unpickles a kernel from a file that Inductor generated, without the decorator that Inductor put above `jit`."""
    tree = ast.parse(Path(path).read_text())
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef) and statement.name == name:
            del statement.decorator_list[:-1]
    scope = {"__name__": Path(path).stem, "__file__": path}
    exec(compile(tree, path, "exec"), scope)
    return scope[name]


def mangle_type(value: Any) -> Any:
    """How a signature spells the type of an argument."""
    if isinstance(value, TensorDescriptor):
        return f"tensordesc<{mangle_type(value.base)[1:]}{list(value.block_shape)}>"
    if hasattr(value, "data_ptr"):
        return "*" + type_canonicalisation_dict[str(value.dtype).removeprefix("torch.")]
    if isinstance(value, bool | float):
        return "u1" if isinstance(value, bool) else "fp32"
    if isinstance(value, int):
        return "i32" if -(2**31) <= value < 2**31 else "i64" if value < 2**63 else "u64"
    return tuple(map(mangle_type, value)) if isinstance(value, tuple) else "constexpr"


def native_specialize_impl(backend: Any, value: Any, *flags: bool) -> tuple[Any, None]:
    """An argument's type, and no promise about its value: the launcher finds the facts."""
    return mangle_type(value), None


def find_paths_if(tree: Any, test: Callable[[tuple[int, ...], Any], bool]) -> list[tuple[int, ...]]:
    """The positions of the leaves of nested sequences that pass a test."""

    def search(node: Any, path: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        if isinstance(node, list | tuple):
            for i, item in enumerate(node):
                yield from search(item, (*path, i))
        elif test(path, node):
            yield path

    return list(search(tree, ()))


def get_iterable_path(tree: Any, path: Sequence[int]) -> Any:
    return get_iterable_path(tree[path[0]], path[1:]) if path else tree


class _Node:
    """An operation, value, block or region of MLIR. A function here is also its own region and block."""

    def __init__(self, name: str = "", operands: Sequence["_Node"] = (), block: "_Node | None" = None) -> None:
        self.name, self.operands, self.block = name, operands, block

    def id(self) -> int:
        return id(self)

    def get_name(self) -> str:
        return self.name

    def get_num_operands(self) -> int:
        return len(self.operands)

    def get_operand(self, index: int) -> "_Node":
        return self.operands[index]

    def get_num_results(self) -> int:
        return 0

    def get_num_regions(self) -> int:
        return 0

    def get_block(self) -> "_Node | None":
        return self.block


class Graph(_Node):
    """Stands for a kernel's MLIR: a function of its arrays, with one store to each that it may write."""

    def __init__(self, name: str, signature: Mapping[str, Any], written: Sequence[str]) -> None:
        super().__init__("tt.func")
        self.symbol = name
        self.arguments: list[_Node] = []
        self.body = []
        for parameter, spelling in signature.items():
            if not isinstance(spelling, str) or not spelling.startswith(("*", "tensordesc")):
                continue
            # A descriptor comes with its extents and strides.
            leaves = [_Node() for _ in range(1 if spelling.startswith("*") else 3 + 2 * spelling.count(","))]
            self.arguments += leaves
            if parameter in written:
                self.body.append(_Node("tt.store", leaves[:1], self))
        self.body.append(_Node("tt.return", (), self))

    def verify(self) -> bool:
        return True

    def walk(self, visit: Callable[[_Node], object]) -> None:
        for operation in [*self.body, self]:
            visit(operation)

    def get_str_attr(self, name: str) -> str:
        return self.symbol

    def get_num_regions(self) -> int:
        return 1

    def get_region(self, index: int) -> "Graph":
        return self

    def get_parent(self) -> "Graph":
        return self

    def get_num_arguments(self) -> int:
        return len(self.arguments)

    def get_argument(self, index: int) -> _Node:
        return self.arguments[index]


class InterpretedFunction:
    """PyTorch asks whether a kernel is one of these. None ever is."""


libtriton = SimpleNamespace(ir=SimpleNamespace(context=object, load_dialects=lambda context: None))
