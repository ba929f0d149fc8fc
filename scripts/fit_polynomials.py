"""Writes src/opt/math_constants.h. Needs mpmath; run clang-format on the result."""

from collections.abc import Callable
from pathlib import Path

import mpmath as mp

Function = Callable[[mp.mpf], mp.mpf]
POINTS = 60
mp.mp.prec = 300


def rounded(value: mp.mpf, bits: int) -> float:
    with mp.workprec(bits):
        return float(+value)


def fit(target: Function, weight: Function, low: float, high: float, terms: int, bits: int) -> list[float]:
    """Weighted least squares at Chebyshev points. Each coefficient makes up for the rounding of those before it."""
    xs = [(low + high) / 2 + (high - low) / 2 * mp.cospi((i + mp.mpf(0.5)) / POINTS) for i in range(POINTS)]
    rows = mp.matrix([[weight(x) * x**power for power in range(terms)] for x in xs])
    normal, right = rows.T * rows, rows.T * mp.matrix([weight(x) * target(x) for x in xs])
    found: list[float] = []
    for power in range(terms):
        found.append(rounded(mp.lu_solve(normal[power:, power:], right[power:, 0])[0], bits))
        right -= normal[:, power] * found[-1]
    return found


def odd_tail(function: Function) -> Function:
    return lambda s: (function(mp.sqrt(s)) / mp.sqrt(s) - 1) / s


def pieces(value: mp.mpf, *widths: int) -> list[float]:
    """Numbers of so many bits each that add up to the value."""
    found: list[float] = []
    for bits in widths:
        found.append(rounded(value - mp.fsum(found), bits))
    return found


def constants(bits: int) -> dict[str, list[float]]:
    single = bits == 24

    def polynomial(target: Function, weight: Function, low: float, high: float, terms: tuple[int, int]) -> list[float]:
        return fit(target, weight, low, high, terms[0 if single else 1], bits)

    def erfc_past(t: mp.mpf) -> mp.mpf:
        return mp.erfc(t + 0.875)

    if single:
        log = fit(lambda f: (mp.log1p(f) - f) / f**2, abs, -0.293, 0.4143, 9, bits)
    else:
        log = fit(lambda s: 2 * odd_tail(mp.atanh)(s), abs, 0, 0.0295, 7, bits)
    return {
        "exp": polynomial(lambda x: mp.expm1(x) / x, lambda x: x / mp.exp(x), -0.3467, 0.3467, (6, 11)),
        "exp2": polynomial(lambda x: (2**x - 1) / x, lambda x: x / 2**x, -0.5, 0.5, (6, 11)),
        "log": log,
        "sin": polynomial(odd_tail(mp.sin), abs, 0, 1.571**2, (4, 8)),
        "tanh": polynomial(odd_tail(mp.tanh), abs, 0, 0.625**2, (5, 11)),
        "erf": polynomial(lambda s: mp.erf(mp.sqrt(s)) / mp.sqrt(s) - 1, lambda _: 1, 0, 0.875**2, (6, 12)),
        "erfc": polynomial(lambda t: mp.log(erfc_past(t), 2), erfc_past, 0, 3.125 if single else 5.125, (7, 17)),
        "ln2": pieces(mp.ln2, 15 if single else 41, bits),
        "log2e": pieces(1 / mp.ln2, bits, bits),
        "halfPi": pieces(mp.pi / 2, *([33] if single else [33, 33, 33]), 53),
    }


def main() -> None:
    lines = ["// Written by scripts/fit_polynomials.py. math.cpp says what each list is.", "#pragma once", ""]
    lines += ["#include <array>", "#include <cstdint>", "", "namespace tilework::opt::constants {", ""]
    for suffix, bits in (("32", 24), ("64", 53)):
        for name, values in constants(bits).items():
            lines.append(f"inline constexpr std::array k{name[0].upper()}{name[1:]}F{suffix}{{{str(values)[1:-1]}}};")
        lines.append("")
    with mp.workprec(1400):
        inverse = int(mp.ldexp(1 / mp.pi, 64 * 19))
    words = ", ".join(f"{inverse >> 64 * (19 - i) & (2**64 - 1):#018x}" for i in range(20))
    lines += ["/// One word before the point, and the rest after it."]
    lines += [f"inline constexpr std::array<uint64_t, 20> kInversePi{{{words}}};", ""]
    lines += ["}  // namespace tilework::opt::constants", ""]
    (Path(__file__).parent.parent / "src/opt/math_constants.h").write_text("\n".join(lines))


if __name__ == "__main__":
    main()
