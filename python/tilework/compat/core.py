"""`language.core` and `language.standard`: the language again, with the private helpers that projects import."""

from typing import Any

import tilework.language as tl
from tilework.language import *  # noqa: F403
from tilework.language.aggregates import aggregate as _aggregate  # noqa: F401
from tilework.language.constants import _unwrap as _unwrap_if_constexpr
from tilework.language.constants import must_use_result  # noqa: F401
from tilework.language.extra.symbols import extern_elementwise  # noqa: F401
from tilework.language.shapes import item  # noqa: F401
from tilework.language.tensors import builtin

extern = builtin
CONSTEXPR_0 = tl.constexpr(0)
_constexpr_to_value = _unwrap_if_constexpr


def is_builtin(fn: Any) -> bool:
    return hasattr(fn, "__triton_builtin__") or hasattr(fn, "_is_native")


def _log2(n: Any) -> int:
    return int(n).bit_length() - 1


def _is_power_of_two(n: Any) -> bool:
    return int(n).bit_count() == 1
