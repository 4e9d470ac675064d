"""Theorem 2: fewer rows give a larger robust error."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.stats import sem

from advua.theory.check import Check
from advua.theory.gaussian import draw_theta, error, learn, limit_error

_REPEATS = 40
_EPSILON = 0.5  # the largest that the theorem allows, and so the one that needs the smallest d


def largest_sigma(d: float) -> float:
    return float(d**0.25 / 32)


def meets_conditions(d: float, sigma: float, epsilon: float) -> bool:
    return sigma <= largest_sigma(d) and math.sqrt(8 * math.log(d)) / sigma <= epsilon <= 0.5


def smallest_dimension() -> float:
    """Below it, no sigma and epsilon meet the conditions."""
    return float(brentq(lambda d: _EPSILON * largest_sigma(d) - math.sqrt(8 * math.log(d)), 1e3, 1e20))


def check(random: np.random.Generator) -> Check:
    def row(d: float, sigma: float, n: float) -> dict[str, Any]:
        inside = meets_conditions(d, sigma, _EPSILON)
        case = f"d = {d:g}, σ = {sigma:.3g}: {'within' if inside else 'outside'} the conditions"
        settings = {"case": case, "d": d, "sigma": sigma, "epsilon": _EPSILON, "n": n, "within_conditions": inside}
        return settings | {"exact": limit_error(d, sigma, n, _EPSILON)}

    rows, d, sigma = [], 1000, 10.0
    for n in (2**power for power in range(9)):
        thetas = [draw_theta(random, d) for _ in range(_REPEATS)]
        errors = [error(learn(random, theta, sigma, np.full(n, 1 / n)), theta, sigma, _EPSILON) for theta in thetas]
        rows.append(row(d, sigma, n) | {"simulated": np.mean(errors), "simulated_se": sem(errors)})
    huge = 10.0 ** math.ceil(math.log10(smallest_dimension()))
    wide = largest_sigma(huge)
    few, many = math.floor((_EPSILON * wide) ** 2 / (8 * math.log(huge))), math.ceil(16 * _EPSILON**2 * huge**0.5)
    large = [row(huge, wide, n) for n in np.geomspace(few, many, 25).round()]
    finding = (
        f"The conditions can be met only from d = {smallest_dimension():.1e} on. At d = {huge:.0e}, the closed form "
        f"gives a robust error of {large[0]['exact']:.3f} with n2 = {few:,} and {large[-1]['exact']:.3f} with "
        f"n1 = {many:,} rows. The simulation, at d = {d}, is outside the conditions: there the error goes from "
        f"{rows[0]['simulated']:.3f} with one row to {rows[-1]['simulated']:.3f} with {rows[-1]['n']}."
    )
    note = (
        "For large d the robust error is Φ(−(√d / σ) (1 / √(1 + σ² / n) − ε √(2 / π))), which falls with every "
        f"further row. Each simulated error is the mean over {_REPEATS} training sets."
    )
    holds = "holds" if large[-1]["exact"] <= large[0]["exact"] else "fails"
    verdict = f"Theorem 2 {holds} in closed form, under conditions that need {smallest_dimension():.0e} dimensions."
    return Check(
        verdict, finding, note, "n", "Robust error", pd.DataFrame(rows + large).assign(bound=math.nan, drawn=True)
    )
