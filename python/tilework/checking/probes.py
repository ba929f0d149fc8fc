"""`print` and `breakpoint` in an interpreted kernel. src/frontend/probes.cpp describes what arrives here."""

import ast
import json
from typing import Any

import ml_dtypes
import numpy as np

_TYPES = {
    "int1": np.bool_,
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp32": np.float32,
    "fp64": np.float64,
    "fp8e4nv": ml_dtypes.float8_e4m3fn,
    "fp8e5": ml_dtypes.float8_e5m2,
    "fp8e4b8": ml_dtypes.float8_e4m3fnuz,
    "fp8e5b16": ml_dtypes.float8_e5m2fnuz,
    "fp8e4b15": np.uint8,
}

Tiles = list[tuple[list[int], bytes]]


def _value(item: Any, tiles: Tiles) -> Any:
    if isinstance(item, list):
        return tuple(_value(part, tiles) for part in item)
    if not isinstance(item, dict):
        return item
    if "parts" in item:
        return "".join(_formatted(_value(part, tiles), spec) for part, spec in item["parts"])
    padded_shape, words = tiles[item["tile"]]
    dtype = np.dtype("uint64" if item["dtype"].startswith("pointer") else _TYPES.get(item["dtype"], item["dtype"]))
    array = np.frombuffer(words, np.uint64).astype(f"u{dtype.itemsize}").view(dtype).reshape(padded_shape)
    array.flags.writeable = False  # It is a copy, so a change would have no effect.
    return array[tuple(slice(extent) for extent in item["shape"])]


def _formatted(value: Any, spec: str) -> str:
    """`spec` is what follows the value in an f-string's field. A tile's elements are formatted one by one."""
    pattern = f"{{{spec}}}"
    if spec.startswith(":") and isinstance(value, np.ndarray):
        formatter: Any = {"all": lambda element: pattern.format(element.item())}
        return np.array2string(value, formatter=formatter)
    return pattern.format(value)


def _stop(variables: dict[str, Any], function: str, site: dict[str, Any]) -> None:
    """Calls `breakpoint` from a frame that has the kernel's file, line, name and variables."""
    # Before Python 3.13 the debugger stops at the line after the call.
    tree = ast.increment_lineno(ast.parse("breakpoint()\npass"), site["line"] - 1)
    code = compile(tree, site["file"], "exec").replace(co_name=function)
    exec(code, {"np": np} | variables, variables)


def run(text: str, tiles: Tiles, site: dict[str, Any]) -> None:
    probe = json.loads(text)
    if "breakpoint" in probe:
        return _stop({name: _value(item, tiles) for name, item in probe["breakpoint"].items()}, probe["function"], site)
    values = [_value(item, tiles) for item in probe["print"]]
    options = probe["options"]
    if options.get("hex"):
        values = [_in_hex(value) if isinstance(value, np.ndarray | np.generic) else value for value in values]
    print(*values, **{name: options[name] for name in ("sep", "end", "flush") if name in options})


def _in_hex(value: Any) -> str:
    return _formatted(value.view(f"u{value.itemsize}"), f":#0{2 + 2 * value.itemsize}x")
