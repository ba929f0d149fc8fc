"""One kernel or operator of a profiled program."""

from dataclasses import dataclass, field

from tilework.measuring.work import Work


@dataclass
class Call:
    name: str
    owner: str
    """One of "tilework", "pytorch" and "other"."""
    start: int
    """On the host, in nanoseconds."""
    end: int
    seconds: float
    gpu: int | None = None
    is_tuned: bool = False
    work: Work | None = None
    reads: dict[int, float] = field(default_factory=dict)
    """Bytes by the address of their storage."""
    writes: dict[int, float] = field(default_factory=dict)
