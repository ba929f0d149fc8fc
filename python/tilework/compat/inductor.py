"""What Inductor knows about a kernel that it has generated, and how such a kernel travels between processes."""

import ast
import copy
import linecache
import math
import sys
import warnings
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import starmap, zip_longest
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from tilework.compat.signatures import ASTSource

OLDEST_PYTORCH, NEWEST_PYTORCH = (2, 11), (2, 16)
_WARPS_PER_MULTIPROCESSOR = 64


@cache
def _warn_if_unsupported(version: str) -> None:
    release = tuple(int(part) for part in version.split(".")[:2] if part.isdigit())
    if not OLDEST_PYTORCH <= release <= NEWEST_PYTORCH:
        supported = " to ".join(f"{major}.{minor}" for major, minor in (OLDEST_PYTORCH, NEWEST_PYTORCH))
        warnings.warn(
            f"Tilework supports torch.compile with PyTorch {supported}, and this is {version}, so it may fail. "
            "Kernels that are launched directly are not affected. [unsupported-pytorch]",
            RuntimeWarning,
            stacklevel=1,
        )


def check_version() -> None:
    """Warns, once, if the PyTorch that is compiling is one that has not been tested."""
    if "torch._dynamo" in sys.modules:
        _warn_if_unsupported(str(sys.modules["torch"].__version__))


def _clone_with_descriptors(tuner: Any, written: list[str], exclude: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Inductor's arguments for a trial. It can copy only tensors itself."""

    def for_trial(name: str | None, argument: Any) -> Any:
        if name in written:
            argument, tensor = copy.copy(argument), argument.base
            argument.base = tensor.new_empty_strided(tensor.shape, tensor.stride()).copy_(tensor)
        return argument

    positional, keywords = type(tuner).maybe_clone_args(tuner, exclude, *args, **kwargs)
    named = zip_longest(tuner.fn.arg_names[: len(positional)], positional)
    return list(starmap(for_trial, named)), {name: for_trial(name, value) for name, value in keywords.items()}


@dataclass
class Promises:
    """What code that another launcher starts may assume, beside the divisibilities in its signature."""

    alias_classes: dict[str, int] = field(default_factory=dict)
    """Arrays of different classes do not overlap. One without a class may overlap any."""
    non_negative: set[str] = field(default_factory=set)
    offsets_fit_32_bits: bool = False
    has_few_programs: bool = False


class Generated:
    """A kernel in a module of Inductor's, with the decorator there that describes it."""

    def __init__(self, tuner: Any) -> None:
        self._tuner = tuner
        self.is_users: bool = tuner.custom_kernel or tuner.heuristic_type.name == "USER_AUTOTUNE"
        self.needs_binary = bool(tuner.inductor_meta.get("store_cubin"))
        """AOTInductor and `cpp_wrapper` have no other way to launch."""

    @staticmethod
    def find(src: ASTSource) -> "Generated | None":
        tuner = src.fn.__wrapped__.__globals__.get(src.name)
        return Generated(tuner) if hasattr(tuner, "inductor_meta") else None

    def protect_from_tuning(self, src: ASTSource, written: list[str]) -> None:
        """Inductor times a user's configs itself, and would give them copies only of what `restore_value` names."""
        if not self.is_users:
            return
        tuner, parameters = self._tuner, {name.partition(".")[0] for name in written}
        kinds = {name: str(kind) for name, kind in src.signature.items() if name in parameters}
        arrays = [name for name, kind in kinds.items() if kind.startswith("*")]
        tuner.mutated_arg_names = list(dict.fromkeys([*tuner.mutated_arg_names, *arrays]))
        if descriptors := [name for name, kind in kinds.items() if kind.startswith("tensordesc")]:
            known = tuner.maybe_clone_args.args[1] if isinstance(tuner.maybe_clone_args, partial) else []
            tuner.maybe_clone_args = partial(_clone_with_descriptors, tuner, [*known, *descriptors])

    def promises(self, src: ASTSource, num_warps: int) -> Promises:
        if self.is_users:
            return Promises()
        # Inductor picks 64-bit indices itself wherever 32 bits might not do.
        sizes = {name for name in src.signature if name.endswith("numel") or "numel_" in name}
        return Promises(self._alias_classes(src), sizes, True, self._has_few_programs(src, num_warps))

    def _alias_classes(self, src: ASTSource) -> dict[str, int]:
        """Unless the kernel changes a tensor of the model's, what it writes overlaps no other argument."""
        if any(not name.startswith(("in_out_ptr", "ws_ptr")) for name in self._tuner.mutated_arg_names):
            return {}
        return {name: 1 if name.startswith(("in_ptr", "arg_")) else 2 + i for i, name in enumerate(src.signature)}

    def _has_few_programs(self, src: ASTSource, num_warps: int) -> bool:
        sizes, multiprocessors = self._tuner.size_hints, self._tuner.device_props.multi_processor_count
        if not isinstance(sizes, dict) or not multiprocessors:
            return False
        blocks = {src.fn.arg_names[path[0]]: value for path, value in src.constants.items()}
        programs = math.prod(math.ceil(sizes.get(axis, 1) / blocks.get(f"{axis.upper()}BLOCK", 1)) for axis in "xyz")
        return bool(2 * programs * num_warps <= multiprocessors * _WARPS_PER_MULTIPROCESSOR)


class DetachedKernel:
    """A generated kernel after pickling. Its module's text travels with it, and is run only if it is needed."""

    fn = __globals__ = used_global_vals = None

    def __init__(self, kernel: Any) -> None:
        self.__name__: str = kernel.__name__
        self.arg_names, self.src, self.repr = kernel.arg_names, kernel.src, kernel.repr
        self.params = [SimpleNamespace(num=p.num, name=p.name, is_constexpr=p.is_constexpr) for p in kernel.params]
        self._path: str = kernel.__wrapped__.__code__.co_filename
        self._text = "".join(linecache.getlines(self._path))

    @cached_property
    def _kernel(self) -> Any:
        tree = ast.parse(self._text)
        for statement in tree.body:
            if isinstance(statement, ast.FunctionDef) and statement.name == self.__name__:
                del statement.decorator_list[:-1]  # Inductor's, above `jit`.
        linecache.cache[self._path] = len(self._text), None, self._text.splitlines(True), self._path
        scope = {"__name__": Path(self._path).stem, "__file__": self._path}
        exec(compile(tree, self._path, "exec"), scope)
        return scope[self.__name__]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_kernel"}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name != "__wrapped__":
            raise AttributeError(f"a pickled kernel has no attribute {name!r}")
        return getattr(self._kernel, name)
