"""The arithmetic and the traffic of launches, counted from their IR and their arguments."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from tilework import _core
from tilework.measuring import arrays
from tilework.measuring.launches import Launch


@dataclass
class Work:
    products: Counter[str] = field(default_factory=Counter)
    """The operations of matrix products, by their operands' type. A multiply-add is two."""
    other_operations: float = 0
    bytes_requested: float = 0
    reads: Counter[Any] = field(default_factory=Counter)
    """By array, with each element counted once."""
    writes: Counter[Any] = field(default_factory=Counter)
    lines: Counter[tuple[str, int, str]] = field(default_factory=Counter)
    """By file, line, and "operations" or "bytes"."""
    launches: int = 1
    is_complete: bool = True
    is_sampled: bool = False

    @property
    def least_bytes(self) -> float:
        return self.reads.total() + self.writes.total()

    @property
    def operations(self) -> float:
        """Those of the products if there are any, as is the custom."""
        return self.products.total() or self.other_operations

    def to_json(self) -> dict[str, Any]:
        lines: dict[tuple[str, int], dict[str, Any]] = {}
        for (file, line, what), count in sorted(self.lines.items()):
            lines.setdefault((file, line), {"file": file, "line": line, "operations": 0, "bytes": 0})[what] = count
        return {
            "operations": self.operations,
            "products": dict(self.products),
            "other_operations": self.other_operations,
            "least_bytes": self.least_bytes,
            "bytes_requested": self.bytes_requested,
            "launches": self.launches,
            "is_complete": self.is_complete,
            "is_sampled": self.is_sampled,
            "lines": list(lines.values()),
        }


def total_of(works: Iterable[Work]) -> Work:
    total = Work(launches=0)
    for work in works:
        for name in "products", "reads", "writes", "lines":
            getattr(total, name).update(getattr(work, name))
        total.other_operations += work.other_operations
        total.bytes_requested += work.bytes_requested
        total.launches += work.launches
        total.is_complete &= work.is_complete
        total.is_sampled |= work.is_sampled
    return total


class Tally:
    """Holds what counting one launch needs, but not its arrays. Unless the count reads them, it can come later."""

    def __init__(self, launch: Launch, counter: _core.WorkCounter | None = None) -> None:
        self._native, self._counter = launch.native, counter or launch.native.counter()
        self._pointers = launch.native.pointers()
        self._views = {
            name: (*arrays.span_of(value), value.nbytes)
            for name, value in launch.named.items()
            if arrays.is_array(value)
        }
        self._work = self._count() if self._counter.reads_memory() else None

    @property
    def work(self) -> Work:
        """Its arrays are named by their number among the launch's pointers."""
        self._work = self._work or self._count()
        return self._work

    def overwrites(self, array: Any) -> bool:
        """Whether the launch writes all of the array, and reads none of it."""
        begin, end = arrays.span_of(array)
        holders = [index for index, pointer in enumerate(self._pointers) if begin <= pointer[1] < end]
        # A count from a sample may be a little short.
        enough = array.nbytes * (0.98 if self.work.is_sampled else 1)
        return any(self.work.writes[i] >= enough for i in holders) and not any(self.work.reads[i] for i in holders)

    def _owner(self, address: int) -> int:
        """Several arguments may lie in one storage, and then the nearest below the address has it."""

        def claim(index: int) -> tuple[bool, bool, int]:
            _, first, begin, end = self._pointers[index]
            return begin <= address < end, first <= address, -abs(address - first)

        return max(range(len(self._pointers)), key=claim, default=0)

    def _count(self) -> Work:
        counts, is_complete, is_sampled = self._native.count(self._counter)
        work = Work(is_complete=is_complete, is_sampled=is_sampled)
        accesses: dict[tuple[str, int], list[dict[str, Any]]] = {}
        for count in counts:
            moved = count["read"] + count["written"]
            work.bytes_requested += moved
            if count["product"]:
                work.products[count["product"]] += count["operations"]
            else:
                work.other_operations += count["operations"]
            if count["file"] is not None:
                work.lines[count["file"], count["line"], "bytes" if moved else "operations"] += (
                    moved or count["operations"]
                )
            for direction in "read", "written":
                if count[direction] and count["begin"] < count["end"]:
                    accesses.setdefault((direction, self._owner(count["begin"])), []).append(count)
        for (direction, owner), found in accesses.items():
            begin, end = min(count["begin"] for count in found), max(count["end"] for count in found)
            bounds = [sum(count[direction] for count in found), end - begin]
            view = self._views.get(self._pointers[owner][0]) if self._pointers else None
            if view and view[0] <= begin and end <= view[1]:
                bounds.append(view[2])
            (work.reads if direction == "read" else work.writes)[owner] = min(bounds)
        return work
