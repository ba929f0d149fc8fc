"""Counter-based random numbers: one seed and offset give the same bits on every target."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tilework.language.tensors import Tile, native

if TYPE_CHECKING:
    from tilework.language.values import tensor

N_ROUNDS_DEFAULT = 10


@native
def philox(
    seed: Tile, c0: Tile, c1: Tile, c2: Tile, c3: Tile, n_rounds: int = 10
) -> tuple[tensor, tensor, tensor, tensor]:
    """Four random words from a seed and four counters of 32 or 64 bits."""


@native
def philox_impl(
    c0: Tile, c1: Tile, c2: Tile, c3: Tile, k0: Tile, k1: Tile, n_rounds: int = 10
) -> tuple[tensor, tensor, tensor, tensor]:
    """The Philox rounds on four unsigned counters and two key words."""


@native
def randint(seed: Tile, offset: Tile, n_rounds: int = 10) -> tensor:
    """A random uint32 for each offset."""


@native
def randint4x(seed: Tile, offset: Tile, n_rounds: int = 10) -> tuple[tensor, tensor, tensor, tensor]:
    """Four random uint32s for each offset, at the cost of one."""


@native
def rand(seed: Tile, offset: Tile, n_rounds: int = 10) -> tensor:
    """A uniform fp32 in [0, 1) for each offset."""


@native
def rand4x(seed: Tile, offsets: Tile, n_rounds: int = 10) -> tuple[tensor, tensor, tensor, tensor]:
    """Four uniform fp32s for each offset."""


@native
def randn(seed: Tile, offset: Tile, n_rounds: int = 10) -> tensor:
    """A standard normal fp32 for each offset."""


@native
def randn4x(seed: Tile, offset: Tile, n_rounds: int = 10) -> tuple[tensor, tensor, tensor, tensor]:
    """Four standard normal fp32s for each offset."""


@native
def uint_to_uniform_float(x: Tile) -> tensor:
    """Maps a random word to an fp32 in [0, 1)."""


@native
def pair_uniform_to_normal(u1: Tile, u2: Tile) -> tuple[tensor, tensor]:
    """Two normal numbers from two uniform ones, by the Box-Muller transform."""
