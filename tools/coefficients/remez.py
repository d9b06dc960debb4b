"""Weighted minimax polynomials whose coefficients are floats."""

from collections.abc import Callable
from itertools import groupby

import mpmath as mp

Function = Callable[[mp.mpf], mp.mpf]

POINTS_PER_TERM = 40


def rounded(value: mp.mpf, bits: int) -> mp.mpf:
    """The nearest number with `bits` significant bits."""
    with mp.workprec(bits):
        return +value


def _alternating_peaks(errors: list[mp.mpf], count: int) -> list[int]:
    runs = groupby(range(len(errors)), key=lambda i: errors[i] > 0)
    peaks = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def _round_in_turn(exact: list[mp.mpf], rows: list[list[mp.mpf]], bits: int) -> list[mp.mpf]:
    """Babai's nearest plane: the higher terms make up for the rounding of the lower."""
    basis = mp.matrix([row[::-1] for row in rows])
    gram = basis.T * basis
    lower = mp.cholesky(gram, tol=0)
    result = exact[::-1]
    shifts = [mp.mpf(0)] * len(exact)
    for i in reversed(range(len(exact))):
        owed = mp.fsum(lower[j, i] * shifts[j] for j in range(i + 1, len(exact))) / lower[i, i]
        shifts[i] = rounded(result[i] - owed, bits) - result[i]
        result[i] = rounded(result[i] + shifts[i], bits)
    return result[::-1]


def minimax(
    target: Function, weight: Function, low: mp.mpf, high: mp.mpf, terms: int, bits: int
) -> tuple[list[mp.mpf], mp.mpf]:
    """Minimises the largest `|weight * (p - target)|` on an interval.

    Returns the coefficients of `p`, lowest power first, and that error.
    """
    size = POINTS_PER_TERM * terms
    middle, radius = (low + high) / 2, (high - low) / 2
    grid = [middle - radius * mp.cospi((i + mp.mpf(0.5)) / size) for i in range(size)]
    weights = [abs(weight(x)) for x in grid]
    rows = [[w * x**n for n in range(terms)] for x, w in zip(grid, weights, strict=True)]
    goals = [w * target(x) for x, w in zip(grid, weights, strict=True)]

    def errors_of(coefficients: list[mp.mpf]) -> list[mp.mpf]:
        return [mp.fdot(row, coefficients) - goal for row, goal in zip(rows, goals, strict=True)]

    reference = [(3 * i + 1) * size // (3 * terms + 3) for i in range(terms + 1)]
    for _ in range(50):
        system = [[*rows[i], (-1) ** n] for n, i in enumerate(reference)]
        exact = list(mp.lu_solve(system, [goals[i] for i in reference]))[:terms]
        peaks = _alternating_peaks(errors_of(exact), terms + 1)
        if peaks == reference:
            result = _round_in_turn(exact, rows[:: POINTS_PER_TERM // 4], bits)
            return result, max(map(abs, errors_of(result)))
        reference = peaks
    raise ArithmeticError("the Remez exchange did not converge")
