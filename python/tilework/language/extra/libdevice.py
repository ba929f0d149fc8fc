"""The functions of CUDA's maths library, written in the language so that they run on every target."""

from tilework.language.extra.bits import *  # noqa: F403
from tilework.language.extra.directed import *  # noqa: F403
from tilework.language.extra.elementary import *  # noqa: F403
from tilework.language.extra.special import *  # noqa: F403
from tilework.language.math import (  # noqa: F401
    abs,
    ceil,
    cos,
    div_rn,
    erf,
    exp,
    exp2,
    floor,
    fma,
    log,
    log2,
    rsqrt,
    sin,
    sqrt_rn,
    tanh,
)

sqrt = sqrt_rn
fma_rn = fma
fast_expf, fast_logf, fast_log2f, fast_sinf, fast_cosf, fast_tanhf = exp, log, log2, sin, cos, tanh
