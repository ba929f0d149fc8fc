"""Calls libdevice by the names that it has for a linker, as Triton's wrappers of it do."""

from collections.abc import Mapping, Sequence
from typing import Any

import tilework.language as tl
from tilework.errors import kernel_error
from tilework.language.tensors import Tile, builtin

# What dropping a mark of the type does not lead to.
_RENAMED = {
    "fabs": "abs",
    "fast_fdividef": "fast_dividef",
    "fmaf_rd": "fma_rd",
    "fmaf_rn": "fma_rn",
    "fmaf_ru": "fma_ru",
    "fmaf_rz": "fma_rz",
    "mul64hi": "mulhi",
    "powi": "pow",
    "umul64hi": "mulhi",
}
_IN_LANGUAGE = {"fmax": tl.maximum, "fmin": tl.minimum, "max": tl.maximum, "min": tl.minimum}


def function_named(symbol: str) -> Any:
    """None unless it is a symbol of libdevice, such as "__nv_erfcf", that we have."""
    from tilework.language.extra import libdevice

    name = symbol.removeprefix("__nv_")
    stems = [name, *(name.removesuffix(mark) for mark in ("f", "d", "ll"))]
    stems += [name.removeprefix(mark) for mark in (("f", "d") if "_r" in name else ("u", "ll", "ull"))]
    for stem in stems if name != symbol else ():
        function = _IN_LANGUAGE.get(stem) or getattr(libdevice, _RENAMED.get(stem, stem), None)
        if callable(function) and stem.islower() and not stem.startswith("_") and stem != "helper":
            return function
    return None


@builtin
def extern_elementwise(
    lib_name: str,
    lib_path: str,
    args: Sequence[Tile],
    arg_type_symbol_dict: Mapping[tuple[tl.dtype, ...], tuple[str, tl.dtype]],
    is_pure: bool,
    _semantic: Any = None,
) -> Any:
    """Applies the function of libdevice that the arguments' dtypes select. No library is loaded."""
    tiles = [tl.to_tensor(argument) for argument in args]
    types = tuple(tile.dtype for tile in tiles)
    if types not in arg_type_symbol_dict:
        known = " or ".join(f"({', '.join(map(str, key))})" for key in arg_type_symbol_dict)
        raise kernel_error("type-mismatch", f"this function takes {known}, not ({', '.join(map(str, types))})")
    symbol, result = arg_type_symbol_dict[types]
    function = function_named(symbol)
    if function is None:
        raise kernel_error(
            "unknown-symbol",
            f"{symbol} is no function of libdevice, and no other library is linked; write it with @jit or inline PTX",
        )
    return function(*tiles).to(result)
