"""Buffers that a contender keeps from call to call, whose old contents would pass for new results."""

import gc
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any

from tilework.measuring import agreement, arrays
from tilework.measuring.work import Tally

_MOST_OBJECTS = 50_000


def _referents(value: Any) -> list[Any]:
    if not isinstance(value, FunctionType):
        return [] if isinstance(value, type | ModuleType) else gc.get_referents(value)
    names = value.__code__.co_names
    found = [value.__globals__.get(name) for name in names]
    members = [vars(module).get(name) for module in found if isinstance(module, ModuleType) for name in names]
    return [*found, *members, value.__closure__, value.__defaults__, value.__kwdefaults__]


def spans_held_by(contender: Any) -> list[tuple[int, int]]:
    """Of the arrays that it can be seen to reach."""
    found, spans = [contender], []
    seen: set[int] = set()
    for value in found:
        if id(value) in seen or len(seen) > _MOST_OBJECTS:
            continue
        seen.add(id(value))
        if not arrays.is_array(value):
            found += _referents(value)
        elif arrays.has_memory(value):
            spans.append(arrays.span_of(value))
    return spans


class KeptResults:
    def __init__(self) -> None:
        self._results: list[weakref.ref[Any]] = []

    def note(self, results: Any, held_before: list[tuple[int, int]], tallies: Iterable[Tally]) -> None:
        """Takes those that a first call has made or overwritten. Any other is the user's own data."""
        for array in filter(arrays.has_memory, arrays.arrays_in(results)):
            begin, end = arrays.span_of(array)
            if not any(first < end and begin < last for first, last in held_before):
                self._results.append(weakref.ref(arrays.whole_of(array)))
            elif any(tally.overwrites(array) for tally in tallies):
                self._results.append(weakref.ref(array))

    @contextmanager
    def poisoned(self, is_wanted: bool) -> Iterator[None]:
        alive = [(array, arrays.copied(array)) for result in self._results if (array := result()) is not None]
        for array, _ in alive:
            agreement.poison(array, is_wanted)
        try:
            yield
        finally:
            for array, saved in alive:
                arrays.assign(array, saved)
