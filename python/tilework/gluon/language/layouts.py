"""Which warp, lane and register hold each element of a tile."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import prod
from typing import Any

import tilework.language as tl
from tilework.gluon.language.bases import (
    Basis,
    Shape,
    along,
    basis_of,
    clipped,
    index_of,
    log2,
    require_one_block,
    require_order,
)
from tilework.gluon.language.primitives import Interned, plain, refuse

LANES = 32
Bases = tuple[list[Basis], list[Basis], list[Basis]]
"""Of registers, lanes and warps."""


class DistributedLayout(Interned):
    """The base of the layouts of tiles in registers."""

    _is_open = False

    @property
    def rank(self) -> int:
        raise NotImplementedError

    def _bases(self, shape: Shape) -> Bases:
        """They may reach beyond the shape."""
        raise NotImplementedError

    def _linear(self, shape: Shape) -> DistributedLinearLayout:
        require_one_block(self)
        if len(shape) != self.rank:
            refuse("bad-layout", f"{self} has {self.rank} axes, so it cannot hold a tile of shape {list(shape)}")
        for extent in shape:
            log2(extent, "the extent of a tile with a layout")
        registers, lanes, warps = (clipped(bases, shape) for bases in self._bases(shape))
        return DistributedLinearLayout(registers, lanes, warps, [], list(shape))

    def _type_of(self, element: tl.dtype, shape: Shape) -> distributed_type:
        return distributed_type(element, shape, self)

    def _after(self, op: str, before: Shape, after: Shape, attributes: Shape) -> DistributedLayout:
        """The layout of what an op of the IR makes of a tile with this one."""
        if op == "reduce":
            return SliceLayout(attributes[0], self)
        if op == "reshape" and before == after:
            return self
        linear = self._linear(before)

        def moved(basis: Basis) -> Basis:
            if op == "transpose":
                return [basis[axis] for axis in attributes]
            return basis_of(index_of(basis, before), after) if op == "reshape" else (basis + [0])[: len(after)]

        registers, lanes, warps = ([moved(basis) for basis in bases] for bases in linear._bases(before))
        pair = along(len(before), len(after), 1, 2) if op == "join" else []
        return DistributedLinearLayout(
            pair + [basis for basis in registers if any(basis)], lanes, warps, [], list(after)
        )


@dataclass(frozen=True, eq=False)
class AutoLayout(DistributedLayout):
    """Leaves the choice to the compiler, which takes it from the tiles that this one meets."""

    _is_open = True


@dataclass(frozen=True, eq=False)
class CoalescedLayout(DistributedLayout):
    """Leaves the choice to the compiler, which picks the best for the loads and stores."""

    _is_open = True


@dataclass(frozen=True, eq=False)
class DistributedLinearLayout(DistributedLayout):
    """Any layout: each bit of a register's, a lane's or a warp's number adds its basis. One of zeros makes copies."""

    reg_bases: list[Basis]
    lane_bases: list[Basis]
    warp_bases: list[Basis]
    block_bases: list[Basis]
    shape: list[int]

    def __post_init__(self) -> None:
        bases = self.reg_bases + self.lane_bases + self.warp_bases + self.block_bases
        if any(len(basis) != self.rank or clipped([basis], self.shape) != [basis] for basis in bases):
            refuse("bad-layout", f"each basis must be a place in a tile of shape {self.shape}")
        if len(self.lane_bases) != log2(LANES):
            refuse("bad-layout", f"a warp has {LANES} lanes, not {1 << len(self.lane_bases)}")
        used = sorted(index_of(basis, self.shape) for basis in bases if any(basis))
        if used != [1 << bit for bit in range(sum(map(log2, self.shape)))]:
            refuse("bad-layout", f"each power of two along each axis of {self.shape} must be exactly one basis")

    @property
    def rank(self) -> int:
        return len(self.shape)

    def _bases(self, shape: Shape) -> Bases:
        return _repeated(self.reg_bases, self.shape, shape, range(self.rank)[::-1]), self.lane_bases, self.warp_bases


def _repeated(registers: list[Basis], covered: Shape, shape: Shape, order: Shape) -> list[Basis]:
    """Further registers hold what lies beyond the part that is covered."""
    return registers + [basis for axis in order for basis in along(axis, len(shape), covered[axis], shape[axis])]


def _grow(covered: list[int], counts: Shape, order: Shape) -> list[Basis]:
    """The bases that multiply the covered part by `counts`."""
    bases = []
    for axis in order:
        bases += along(axis, len(covered), covered[axis], covered[axis] * counts[axis])
        covered[axis] *= counts[axis]
    return bases


@dataclass(frozen=True, eq=False)
class BlockedLayout(DistributedLayout):
    """A thread holds a block of neighbours, a warp a block of threads, and so on. `order` has the fastest first."""

    size_per_thread: list[int]
    threads_per_warp: list[int]
    warps_per_cta: list[int]
    order: list[int]
    cga_layout: list[Basis] = field(default_factory=list)

    def __post_init__(self) -> None:
        require_order(self.order)
        for counts in self.size_per_thread, self.threads_per_warp, self.warps_per_cta:
            if len(counts) != self.rank:
                refuse("bad-layout", f"{counts} must have a count for each axis of the order {self.order}")
            for count in counts:
                log2(count, "each count of a BlockedLayout")
        if prod(self.threads_per_warp) != LANES:
            refuse("bad-layout", f"a warp has {LANES} lanes, not {prod(self.threads_per_warp)}")

    @property
    def rank(self) -> int:
        return len(self.order)

    def _bases(self, shape: Shape) -> Bases:
        covered = [1] * self.rank
        levels = self.size_per_thread, self.threads_per_warp, self.warps_per_cta
        registers, lanes, warps = (_grow(covered, counts, self.order) for counts in levels)
        return _repeated(registers, covered, shape, self.order), lanes, warps

    def _after(self, op: str, before: Shape, after: Shape, attributes: Shape) -> DistributedLayout:
        levels = self.size_per_thread, self.threads_per_warp, self.warps_per_cta
        if op == "transpose":
            sizes, lanes, warps = ([counts[axis] for axis in attributes] for counts in levels)
            return BlockedLayout(sizes, lanes, warps, [list(attributes).index(axis) for axis in self.order])
        if op == "join":
            return BlockedLayout(levels[0] + [2], levels[1] + [1], levels[2] + [1], [self.rank] + self.order)
        if op == "split" and [counts[-1] for counts in levels] == [2, 1, 1]:
            order = [axis for axis in self.order if axis < len(after)]
            return BlockedLayout(levels[0][:-1], levels[1][:-1], levels[2][:-1], order)
        return super()._after(op, before, after, attributes)


@dataclass(frozen=True, eq=False)
class SliceLayout(DistributedLayout):
    """What is left of `parent` without one axis, as after a reduction. The threads along that axis hold copies."""

    dim: int
    parent: DistributedLayout

    def __post_init__(self) -> None:
        require_layout(self.parent)
        if self.parent._is_open:
            object.__setattr__(self, "_is_open", True)
        elif self.dim not in range(self.parent.rank):
            refuse("bad-layout", f"{self.parent} has no axis {self.dim}")

    @property
    def rank(self) -> int:
        return self.parent.rank - 1

    def _widened(self, shape: Shape) -> list[int]:
        return [*shape[: self.dim], 1, *shape[self.dim :]]

    def _bases(self, shape: Shape) -> Bases:
        whole = self.parent._linear(self._widened(shape))
        registers, lanes, warps = (
            [basis[: self.dim] + basis[self.dim + 1 :] for basis in bases] for bases in whole._bases(whole.shape)
        )
        return [basis for basis in registers if any(basis)], lanes, warps

    def _after(self, op: str, before: Shape, after: Shape, attributes: Shape) -> DistributedLayout:
        if op == "reshape" and len(after) > len(before) and [n for n in after if n > 1] == [n for n in before if n > 1]:
            layout, shape = self, list(before)
            while len(shape := layout._widened(shape)) < len(after) and isinstance(layout.parent, SliceLayout):
                layout = layout.parent
            if shape == list(after):
                return layout.parent
        return super()._after(op, before, after, attributes)


@dataclass(frozen=True, eq=False)
class NVMMADistributedLayout(DistributedLayout):
    """Of an accumulator: with `version` [2, 0] for `mma_v2`, and [3, 0] for `warpgroup_mma`."""

    version: list[int]
    warps_per_cta: list[int]
    instr_shape: list[int]
    cga_layout: list[Basis] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.version[0] not in (2, 3) or self.rank < 2:
            refuse("bad-layout", "an NVMMADistributedLayout has version [2, 0] or [3, 0], and at least two axes")
        rows, columns = self._of_warp
        if rows != 16 or columns not in ((8,) if self.version[0] == 2 else (8, 16, 32, 64, 128, 256)):
            refuse("bad-layout", f"no instruction of version {self.version[0]} has the shape {self.instr_shape}")

    @property
    def rank(self) -> int:
        return len(self.warps_per_cta)

    @property
    def _of_warp(self) -> list[int]:
        return self.instr_shape[-2:] if self.version[0] == 2 else self.instr_shape[:2]

    @property
    def _warp_order(self) -> range:
        return range(self.rank)[:: -1 if self.version[0] == 2 else 1]

    def _bases(self, shape: Shape) -> Bases:
        rank, row, column = self.rank, self.rank - 2, self.rank - 1
        registers = along(column, rank, 1, 2) + along(row, rank, 8, 16) + along(column, rank, 8, self._of_warp[1])
        covered = [1] * row + self._of_warp
        warps = _grow(covered, self.warps_per_cta, self._warp_order)
        lanes = along(column, rank, 2, 8) + along(row, rank, 1, 8)
        return _repeated(registers, covered, shape, range(rank)[::-1]), lanes, warps


@dataclass(frozen=True, eq=False)
class DotOperandLayout(DistributedLayout):
    """Of the left (0) or right (1) operand of a product into `parent`. A thread holds runs of `k_width` terms."""

    operand_index: int
    parent: DistributedLayout
    k_width: int

    def __post_init__(self) -> None:
        if self.operand_index not in (0, 1) or not isinstance(self.parent, NVMMADistributedLayout | BlockedLayout):
            refuse(
                "bad-layout", "a DotOperandLayout is for operand 0 or 1 of an NVMMADistributedLayout or a BlockedLayout"
            )

    @property
    def rank(self) -> int:
        return self.parent.rank

    def _bases(self, shape: Shape) -> Bases:
        parent, rank = self.parent, self.rank
        depth, across = (rank - 1, rank - 2) if self.operand_index == 0 else (rank - 2, rank - 1)

        def copying(bases: list[Basis]) -> list[Basis]:
            return [[0 if axis == depth else step for axis, step in enumerate(basis)] for basis in bases]

        if isinstance(parent, BlockedLayout):
            sizes = [shape[depth] if axis == depth else size for axis, size in enumerate(parent.size_per_thread)]
            registers, lanes, warps = BlockedLayout(sizes, *parent._fields()[1:])._bases(shape)
            return registers, copying(lanes), copying(warps)
        assert isinstance(parent, NVMMADistributedLayout)
        width = 1 << log2(self.k_width, "k_width")
        covered = [1] * rank
        covered[depth], covered[across] = 8 * width, (16, 8)[self.operand_index]
        registers = along(depth, rank, 1, width) + along(across, rank, 8, covered[across])
        registers += along(depth, rank, 4 * width, 8 * width)
        warps = copying(_grow(covered, parent.warps_per_cta, parent._warp_order))
        covered[depth] = 8 * width
        lanes = along(depth, rank, width, 4 * width) + along(across, rank, 1, 8)
        return _repeated(registers, covered, shape, [depth, across, *range(rank - 2)]), lanes, warps


class distributed_type(tl.block_type):
    """The `.type` of a tile that has a layout."""

    def __init__(self, element_ty: tl.dtype, shape: Shape, layout: DistributedLayout) -> None:
        super().__init__(element_ty, shape)
        self.layout: DistributedLayout = plain(layout)
        require_layout(self.layout)
        self.name = self.short_name = f"<{self.shape}, {self.element_ty}, {self.layout}>"

    def with_element_ty(self, element_ty: tl.dtype) -> distributed_type:
        return distributed_type(element_ty, self.shape, self.layout)

    def __repr__(self) -> str:
        return f"distributed_type({self.element_ty!r}, {self.shape}, {self.layout})"


def require_layout(layout: Any) -> None:
    if not isinstance(layout, DistributedLayout):
        refuse("bad-layout", f"a tile in registers needs a layout such as BlockedLayout, not {layout!r}")
