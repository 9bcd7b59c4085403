#!/usr/bin/env python3
"""Fits the polynomials behind the elementary functions, and prints them as a C++ header.

scripts/fit_series.py | clang-format-19 --assume-filename=x.h > src/expanders/support/series.h
"""

from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp
import numpy as np
from numpy.typing import NDArray

mp.mp.dps = 60
Function = Callable[[mp.mpf], mp.mpf]
Array = NDArray[np.float64]


@dataclass
class Series:
    name: str
    formula: str
    function: Function
    interval: tuple[float, float]
    f32_terms: int
    f64_terms: int
    # What an error of 1 in the polynomial costs its user. By default, the relative error.
    weight: Function | None = None


def of_square(function: Function) -> Function:
    return lambda z: function(mp.sqrt(z))


def over_x(function: Function) -> Function:
    return of_square(lambda x: function(x) / x)


def past_linear_term(function: Function) -> Function:
    return of_square(lambda x: (function(x) - x) / x**3)


def two_tails(a: mp.mpf) -> mp.mpf:
    return mp.erfc(a / mp.sqrt(2))


def log_tails_remainder(a: mp.mpf) -> mp.mpf:
    linear, quadratic = (float(np.float32(c)) for c in (np.sqrt(2 / np.pi), 1 / np.pi))
    return (mp.log(two_tails(a)) + linear * a + quadratic * a * a) / a**3


def scaled_tails(t: mp.mpf) -> mp.mpf:
    a = 4 * t / (1 - t)
    return two_tails(a) * mp.exp(a * a / 2) * (1 + a / 4)


# fmt: off
SERIES = [
    Series("TwiceExp", "2 e^x", lambda x: 2 * mp.exp(x), (-0.35, 0.35), 7, 13),
    Series("Expm1", "(e^x - 1) / x", lambda x: mp.expm1(x) / x, (-0.5, 0.5), 7, 12),
    Series("Log1p", "(log(1 + x) - x) / x^2", lambda x: (mp.log1p(x) - x) / x**2,
           (-0.293, 0.415), 9, 21, abs),
    Series("Atanh", "(atanh x - x) / x^3 in z = x^2", past_linear_term(mp.atanh), (0, 0.03), 4, 8),
    Series("Sin", "(sin x - x) / x^3 in z = x^2", past_linear_term(mp.sin), (0, 0.64), 3, 7, abs),
    Series("Cos", "cos x in z = x^2", of_square(mp.cos), (0, 0.64), 5, 8),
    Series("Asin", "(asin x - x) / x^3 in z = x^2", past_linear_term(mp.asin),
           (0, 0.25), 5, 13, abs),
    Series("Atan", "(atan x - x) / x^3 in z = x^2", past_linear_term(mp.atan), (0, 1), 8, 21, abs),
    Series("Sinh", "sinh(x) / x in z = x^2", over_x(mp.sinh), (0, 1), 5, 8),
    Series("Tanh", "tanh(x) / x in z = x^2", over_x(mp.tanh), (0, 0.4), 6, 12),
    Series("Erf", "erf(x) / x - 1 in z = x^2", over_x(lambda x: mp.erf(x) - x),
           (0, 1), 7, 13, lambda _: 1),
    Series("ErfcRoot", "erfc(1 + x)^(1/4)", lambda x: mp.erfc(1 + x) ** 0.25,
           (0, 3), 8, 0, lambda x: 4 * mp.erfc(1 + x) ** 0.75),
    Series("AtanhErf", "atanh(erf x) / x in z = x^2", over_x(lambda x: mp.atanh(mp.erf(x))),
           (0, 16), 5, 0, of_square(lambda x: x * (1 - mp.erf(x) ** 2))),
    Series("ScaledTails", "2 Phi(-x) e^(x^2/2) (1 + x/4) in z = x / (4 + x)",
           scaled_tails, (0, 0.91), 0, 23),
]
RATIOS = [
    Series("LogTails", "(log(2 Phi(-x)) + sqrt(2/pi) x + x^2/pi) / x^3", log_tails_remainder,
           (0.001, 14.5), 4, 0, lambda x: x**3 / max(1, x * x - 0.3)),
]
# fmt: on


def minimax(basis: Array, values: Array) -> Array:
    """Lawson's algorithm: least squares, reweighted towards the points of largest error."""
    scale = np.abs(basis).max(axis=0)
    emphasis = np.ones(len(values))
    for _ in range(200):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(basis / scale * root[:, None], values * root)[0] / scale
        emphasis *= np.abs(basis @ solution - values)
        emphasis = emphasis / emphasis.max() + 1e-12
    return np.asarray(solution)


def sample(series: Series) -> tuple[Array, Array, Array]:
    """The powers of x, the function and the weight, at Chebyshev points."""
    low, high = series.interval
    points = low + (high - low) * (1 - np.cos(np.pi * (np.arange(600) + 0.5) / 600)) / 2
    weight = series.weight or (lambda x: 1 / series.function(x))
    return (
        np.vander(points, series.f32_terms, increasing=True),
        np.array([float(series.function(mp.mpf(x))) for x in points]),
        np.array([float(weight(mp.mpf(x))) for x in points]),
    )


def solve_in_f32(basis: Array, values: Array) -> tuple[list[str], float]:
    """Rounds one coefficient at a time, so that the later ones make up for its rounding."""
    terms = []
    for k in range(basis.shape[1]):
        term = np.float32(minimax(basis[:, k:], values)[0])
        values = values - float(term) * basis[:, k]
        terms.append(str(term))
    return terms, float(np.abs(values).max())


def fit_f32(series: Series) -> tuple[list[str], float]:
    powers, values, weights = sample(series)
    return solve_in_f32(powers * weights[:, None], values * weights)


def fit_f64(series: Series) -> tuple[list[str], float]:
    """Chebyshev interpolation, which comes within a bit or two of the minimax fit."""
    terms = mp.chebyfit(series.function, series.interval, series.f64_terms)
    points = mp.linspace(*series.interval, 201, endpoint=False)[1:]
    error = max(abs(mp.polyval(terms, x) - series.function(x)) for x in points)
    return [repr(float(term)) for term in reversed(terms)], float(error)


def comment(series: Series, errors: list[float]) -> str:
    within = " and ".join(f"{error:.0e}" for error in errors)
    return f"// {series.formula} on {list(series.interval)}, within {within}.\n"


def definition(name: str, terms_by_dtype: dict[str, list[str]]) -> str:
    fields = (f".{dtype} = {{{', '.join(terms)}}}" for dtype, terms in terms_by_dtype.items())
    return f"inline constexpr Series k{name} = {{{', '.join(fields)}}};\n"


def polynomial(series: Series) -> str:
    fits = {}
    if series.f32_terms:
        fits["f32"] = fit_f32(series)
    if series.f64_terms:
        fits["f64"] = fit_f64(series)
    return comment(series, [error for _, error in fits.values()]) + definition(
        f"{series.name}Series", {dtype: terms for dtype, (terms, _) in fits.items()}
    )


def ratio(series: Series) -> str:
    """Loeb's algorithm: P - f Q is linear, and is weighted by the last round's 1 / Q."""
    powers, values, weights = sample(series)
    basis = np.hstack([powers, -values[:, None] * powers[:, 1:]])
    scale = weights
    for _ in range(8):
        terms, error = solve_in_f32(basis * scale[:, None], values * scale)
        denominator = ["1.0", *terms[series.f32_terms :]]
        scale = weights / (powers @ np.array(denominator, dtype=float))
    return (
        comment(series, [error])
        + definition(f"{series.name}Numerator", {"f32": terms[: series.f32_terms]})
        + definition(f"{series.name}Denominator", {"f32": denominator})
    )


HEADER = """\
// Generated by scripts/fit_series.py. Edit that, not this.
#ifndef EXPANDER_EXPANDERS_SUPPORT_SERIES_H_
#define EXPANDER_EXPANDERS_SUPPORT_SERIES_H_

#include <initializer_list>

namespace expander {{

// The coefficients of a polynomial for each precision, from the constant term up.
struct Series {{
  std::initializer_list<double> f32;
  std::initializer_list<double> f64;
}};

{declarations}
}}  // namespace expander

#endif  // EXPANDER_EXPANDERS_SUPPORT_SERIES_H_"""

if __name__ == "__main__":
    declarations = [*map(polynomial, SERIES), *map(ratio, RATIOS)]
    print(HEADER.format(declarations="\n".join(declarations)))
