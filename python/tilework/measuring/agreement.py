"""Whether a contender's results are the reference's."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tilework.measuring import arrays

TOLERANCES = {"float64": 1e-10, "float32": 2e-5, "float16": 2e-3, "bfloat16": 1.2e-2, "float8": 0.15}
"""On the error's norm, relative to the result's."""
_WORST_ELEMENT = 10
"""How many tolerances one element may be off, relative to its own size plus the typical one."""


def poison(array: Any, is_wanted: bool = False) -> Any:
    """Fills it with what no right result is likely to be. The two sides differ, so what neither writes does too."""
    real, truth, whole = (-96.0, False, 0x3D) if is_wanted else (float("nan"), True, 0x5B)
    value = real if arrays.is_floating(array) else truth if arrays.type_name(array) == "bool" else whole
    if arrays.is_tensor(array):
        array.data.fill_(value)
    elif array.dtype.kind in "biufV" and array.dtype.fields is None and array.flags.writeable:
        array[...] = value
    return array


@contextmanager
def poisoned_allocations(is_wanted: bool = False) -> Iterator[None]:
    """Makes `empty` and its kin give poison, not whatever an earlier call left there."""
    makers: list[tuple[Any, str]] = [(np, "empty"), (np, "empty_like")]
    if torch := sys.modules.get("torch"):
        makers += [(torch, "empty"), (torch, "empty_like"), (torch, "empty_strided"), (torch.Tensor, "new_empty")]

    def poisoning(make: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args, **kwargs: poison(make(*args, **kwargs), is_wanted)

    originals = [getattr(owner, name) for owner, name in makers]
    try:
        for (owner, name), make in zip(makers, originals, strict=True):
            setattr(owner, name, poisoning(make))
        yield
    finally:
        for (owner, name), make in zip(makers, originals, strict=True):
            setattr(owner, name, make)


def _exact(value: Any) -> Any:
    if arrays.is_tensor(value):
        value = (value.double() if value.is_floating_point() else value).detach().cpu().numpy()
    value = np.asarray(value)
    return value.astype(np.float64) if arrays.is_floating(value) else value


def tolerance_for(result: Any) -> float:
    name = arrays.type_name(result) if hasattr(result, "dtype") else type(result).__name__.replace("float", "float64")
    return next((tolerance for prefix, tolerance in TOLERANCES.items() if name.startswith(prefix)), 0)


def says_nothing(result: Any) -> bool:
    """Whether it is all NaN, which anything that is never written would match."""
    values = _exact(result)
    return bool(values.size and (values != values).all())


def coarseness(result: Any, wanted: Any, inputs: list[Any] | None) -> str | None:
    """A result may not earn a wider tolerance by being of a coarser type than `wanted`.

    A reference's float64 stands for the coarsest type among its `inputs`, as they were before they were widened.
    """
    if inputs is not None and hasattr(wanted, "dtype") and arrays.type_name(wanted) == "float64":
        wanted = max(filter(arrays.is_floating, inputs), key=tolerance_for, default=result)
    if not hasattr(result, "dtype") or not hasattr(wanted, "dtype") or tolerance_for(result) <= tolerance_for(wanted):
        return None
    return f"is {arrays.type_name(result)} where {arrays.type_name(wanted)} is expected; give a tolerance to allow that"


def difference(result: Any, wanted: Any, tolerance: float) -> str | None:
    """How they differ, if they do."""
    ours, theirs = _exact(result), _exact(wanted)
    if ours.shape != theirs.shape:
        return f"has the shape {ours.shape}, not {theirs.shape}"
    wrong = (ours != theirs) & ((ours == ours) | (theirs == theirs))
    if not wrong.any():
        return None
    if tolerance > 0:
        finite = np.isfinite(ours) & np.isfinite(theirs)
        error, size = np.abs(ours[finite] - theirs[finite]), np.abs(theirs[finite])
        typical = np.sqrt(np.mean(np.square(size))) if size.size else 0
        wrong = np.array(wrong)
        wrong[finite] = error > _WORST_ELEMENT * tolerance * (size + typical)
        if not wrong.any():
            ratio = np.sqrt(np.mean(np.square(error))) / typical
            return (
                f"has a relative error of {ratio:.2g}, over the tolerance of {tolerance:g}"
                if ratio > tolerance
                else None
            )
    first = tuple(map(int, np.argwhere(wrong)[0]))
    cause = "; it may never have been written" if ours[first] != ours[first] else ""
    example = f"{ours[first]:.6g} for {theirs[first]:.6g} at {list(first)}"
    return f"is wrong in {wrong.sum()} of {wrong.size} elements, the first {example}{cause}"
