"""Theorem 3: an upper bound on the error of a weighted mean of the rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import sem

from advua.theory.check import Check
from advua.theory.gaussian import draw_theta, error, learn, limit_error

_REPEATS, _D, _SIGMA = 40, 1000, 3.0
# The theorem asks only that the weights add up to 1.
_WEIGHTS: dict[str, Callable[[int], np.ndarray]] = {
    "Equal weights": lambda n: np.full(n, 1 / n),
    "All weight on one row": lambda n: np.eye(n)[0],
    "Half the weights negative": lambda n: 1 / n + (-1.0) ** np.arange(n) / 2,
}


def bound(weights: np.ndarray, d: int, sigma: float) -> float:
    """Eq. 17."""
    root = len(weights) ** 0.5
    cosine = (2 * root - float(np.linalg.norm(weights))) / (2 * root * (1 + sigma) + 2 * sigma)
    return math.exp(-(cosine**2) * d / (2 * sigma**2))


def check(random: np.random.Generator) -> Check:
    rows: list[dict[str, Any]] = []
    allowed = 2 * math.exp(-_D / (8 * (_SIGMA**2 + 1)))
    for case, weigh in _WEIGHTS.items():
        for weights in (weigh(2**power) for power in range(2, 9)):
            thetas, most = [draw_theta(random, _D) for _ in range(_REPEATS)], bound(weights, _D, _SIGMA)
            errors = np.array([error(learn(random, theta, _SIGMA, weights), theta, _SIGMA) for theta in thetas])
            rows.append(
                {"case": case, "d": _D, "sigma": _SIGMA, "n": len(weights)}
                | {"simulated": errors.mean(), "simulated_se": sem(errors)}
                | {"exact": limit_error(_D, _SIGMA, 1 / (weights @ weights)), "bound": most}
                | {"share_above_bound": (errors > most).mean(), "holds": (errors > most).mean() <= allowed}
            )
    table = pd.DataFrame(rows).assign(drawn=True)
    counts = [
        f"{part.holds.sum()} of {len(part)} with {str(case).lower()}"
        for case, part in table.groupby("case", sort=False)
    ]
    note = (
        f"d = {_D} and σ = {_SIGMA:g}, where the theorem lets a share of {allowed:.0e} of the training sets pass "
        f"the bound. Each simulated error is the mean over {_REPEATS} of them."
    )
    failing = " and ".join(table[~table.holds].case.unique()).lower()
    verdict = f"Theorem 3 holds, except with {failing}." if failing else "Theorem 3 holds."
    return Check(verdict, f"Of the sizes tried, the bound holds at {'; at '.join(counts)}.", note, "n", "Error", table)
