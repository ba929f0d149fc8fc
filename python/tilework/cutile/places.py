"""Accesses to the elements that an array's indices name. They reach the IR as pointers and masks, like Triton's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tilework.language as tl
from tilework.cutile.conversions import astype, implicitly
from tilework.cutile.dtypes import Category, DType, bool_, int32, int64, unsigned_like
from tilework.cutile.errors import refuse
from tilework.cutile.modes import MemoryOrder, MemoryScope, PaddingMode, one_of
from tilework.cutile.shapes import broadcast_to
from tilework.cutile.tiles import Shape, Tile, as_tile, integer, integer_tile
from tilework.language.tensors import native

_PADDING = {
    PaddingMode.UNDETERMINED: None,
    PaddingMode.ZERO: 0,
    PaddingMode.NEG_ZERO: -0.0,
    PaddingMode.NAN: math.nan,
    PaddingMode.POS_INF: math.inf,
    PaddingMode.NEG_INF: -math.inf,
}
_SCOPES = {MemoryScope.BLOCK: "cta", MemoryScope.DEVICE: "gpu", MemoryScope.SYS: "sys"}
_ATOMIC_ORDERS = MemoryOrder.RELAXED, MemoryOrder.ACQUIRE, MemoryOrder.RELEASE, MemoryOrder.ACQ_REL


@native
def _masked_cas(pointer: Any, cmp: Any, val: Any, mask: Any, sem: str, scope: str) -> Any: ...


def padding_of(mode: Any, dtype: DType) -> int | float | None:
    number = _PADDING[one_of(mode, "padding_mode", *PaddingMode)]
    if isinstance(number, float) and not dtype.is_float:
        refuse("type-mismatch", f"{dtype} cannot be padded with {mode}")
    return number


def check_hints(latency: Any, allow_tma: Any = None) -> None:
    """The compiler decides these by itself."""
    if latency is not None and not 1 <= integer(latency, "latency") <= 10:
        refuse("literal-out-of-range", f"latency is from 1 to 10, not {latency}")
    if allow_tma is not None:
        integer(allow_tma, "allow_tma")


def offset(value: Any, what: str = "an index") -> Any:
    """As a native int32 or int64."""
    tile = integer_tile(value, what)
    return astype(tile, int32 if tile.dtype is int32 or tile.dtype.bitwidth < 32 else int64)._native


def _ordering(order: Any, scope: Any, allowed: Sequence[MemoryOrder] = _ATOMIC_ORDERS) -> dict[str, str]:
    return {
        "sem": one_of(order, "memory_order", *allowed).value,
        "scope": _SCOPES[one_of(scope, "memory_scope", *_SCOPES)],
    }


@dataclass
class Place:
    """`pointer` and `mask` are native, and may lack some axes of extent 1 of `shape`, which users see."""

    pointer: Any
    mask: Any
    dtype: DType
    shape: Shape

    def require(self, condition: Any) -> None:
        self.mask = condition if self.mask is None else self.mask & condition

    def restricted(self, mask: Any) -> Place:
        if mask is not None:
            if as_tile(mask).dtype is not bool_:
                refuse("type-mismatch", f"a mask is of bool_, not {mask}")
            self.require(self._fitted(as_tile(mask)))
        return self

    def _fitted(self, tile: Tile) -> Any:
        return tl.reshape(broadcast_to(tile, self.shape)._native, self.pointer.shape) if tile.shape else tile._native

    def _value(self, value: Any, what: str) -> Any:
        return self._fitted(implicitly(value, self.dtype, what))

    def _result(self, native: Any) -> Tile:
        return Tile(tl.reshape(native, self.shape), self.dtype)

    def _words(self) -> Any:
        """The same memory as unsigned integers."""
        if self.dtype.bitwidth < 32:
            refuse("type-mismatch", f"this ordering takes elements of 32 or 64 bits, not {self.dtype}")
        return self.pointer.to(tl.pointer_type(unsigned_like(self.dtype).native))

    def load(self, padding: Any = None, order: Any = MemoryOrder.WEAK, scope: Any = MemoryScope.NONE) -> Tile:
        other = None if padding is None else self._value(padding, "the padding")
        if order is not MemoryOrder.WEAK:
            ordering = _ordering(order, scope, (MemoryOrder.RELAXED, MemoryOrder.ACQUIRE))
        if order is MemoryOrder.ACQUIRE:
            seen = tl.atomic_or(self._words(), 0, self.mask, **ordering).to(self.dtype.native, bitcast=True)
            return self._result(seen if self.mask is None or other is None else tl.where(self.mask, seen, other))
        other = None if self.mask is None else other
        return self._result(tl.load(self.pointer, self.mask, other, volatile=order is MemoryOrder.RELAXED))

    def store(self, value: Any, order: Any = MemoryOrder.WEAK, scope: Any = MemoryScope.NONE) -> None:
        native = self._value(value, "the stored value")
        if order is MemoryOrder.WEAK:
            tl.store(self.pointer, native, self.mask)
            return
        ordering = _ordering(order, scope, (MemoryOrder.RELAXED, MemoryOrder.RELEASE))
        words = self._words()
        tl.atomic_xchg(words, native.to(words.dtype.element_ty, bitcast=True), self.mask, **ordering)

    def update(self, kind: str, value: Any, order: Any, scope: Any) -> Tile:
        """`kind` ends the name of an atomic."""
        if kind in ("and", "or", "xor"):
            if self.dtype.category != Category.INTEGER or (isinstance(value, Tile) and value.dtype is not self.dtype):
                refuse("type-mismatch", f"a bitwise atomic takes integers of one type, not {self.dtype} and {value}")
        apply = getattr(tl, f"atomic_{kind}")
        return self._result(apply(self.pointer, self._value(value, "the update"), self.mask, **_ordering(order, scope)))

    def swap(self, expected: Any, desired: Any, order: Any, scope: Any) -> Tile:
        before, after = self._value(expected, "the expected value"), self._value(desired, "the desired value")
        seen = _masked_cas(self.pointer, before, after, self.mask, **_ordering(order, scope))
        return self._result(seen if self.mask is None else tl.where(self.mask, seen, before))
