"""Tells PyTorch which arguments a kernel reads and writes, in the form of the MLIR that it expects to analyse."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tilework import _core


def _parameters_of(values: Sequence[str]) -> set[str]:
    """A tuple's items are named after their parameter."""
    return {re.split(r"\W", value)[0] for value in values}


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
    """Stands for a kernel's MLIR: a function of its run-time arguments, which loads and stores through some."""

    def __init__(self, name: str, signature: Mapping[str, Any], translation: _core.Translation) -> None:
        super().__init__("tt.func")
        self.symbol = name
        self.arguments: list[_Node] = []
        self.body = []
        read, written = _parameters_of(translation.read()), _parameters_of(translation.written())
        # PyTorch may fuse an epilogue into a kernel's only store, so several must not look like one.
        stores = min(translation.write_count(), 2) if len(written) == 1 else 1
        for parameter, spelling in signature.items():
            # A descriptor comes with its extents and strides.
            is_descriptor = isinstance(spelling, str) and spelling.startswith("tensordesc")
            leaves = [_Node() for _ in range(3 + 2 * spelling.count(",") if is_descriptor else 1)]
            self.arguments += leaves
            if parameter in read:
                self.body.append(_Node("tt.load", leaves[:1], self))
            if parameter in written:
                self.body += [_Node("tt.store", leaves[:1], self) for _ in range(max(stores, 1))]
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
