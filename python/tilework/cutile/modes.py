"""The enumerations that operations take."""

from enum import Enum
from typing import Any, TypeVar

from tilework.cutile.errors import refuse

_Mode = TypeVar("_Mode", bound=Enum)


class RoundingMode(Enum):
    RN = "nearest_even"
    RZ = "zero"
    RM = "negative_inf"
    RP = "positive_inf"
    RA = "nearest_away"
    FULL = "full"
    APPROX = "approx"
    RZI = "nearest_int_to_zero"


class PaddingMode(Enum):
    """What a load gives past an array's edge."""

    UNDETERMINED = "undetermined"
    ZERO = "zero"
    NEG_ZERO = "neg_zero"
    NAN = "nan"
    POS_INF = "pos_inf"
    NEG_INF = "neg_inf"


class MemoryOrder(Enum):
    WEAK = "weak"
    RELAXED = "relaxed"
    ACQUIRE = "acquire"
    RELEASE = "release"
    ACQ_REL = "acq_rel"


class MemoryScope(Enum):
    NONE = "none"
    BLOCK = "block"
    DEVICE = "device"
    SYS = "sys"


def one_of(value: Any, what: str, *allowed: _Mode) -> _Mode:
    for mode in allowed:
        if value is mode:
            return mode
    refuse("invalid-argument", f"{what} must be {' or '.join(map(str, allowed))}, not {value}")
