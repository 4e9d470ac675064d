"""Theorem 1: a lower bound on the share of Gaussian rows near a point. It is printed in three forms."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import ncx2

from advua.theory.check import Check

_DRAWS = 20_000
_SLACKS = (-4, -2, 1.2, 1.5, 2, 3, 5, 10)  # of q past the offset, in units of sigma * sqrt(d)
_FORMS = {"Eq. 4": (2, 1), "Eq. 5": (1, 1), "Eq. 8": (2, 2)}  # the powers of the rows' distance and of the offset


def share_within(radius: float, d: int, sigma: float, offset: float) -> float:
    """Of rows from N(mu, sigma^2 I), around a point `offset` away from mu."""
    return float(ncx2.cdf((radius / sigma) ** 2, d, (offset / sigma) ** 2))


def check(random: np.random.Generator) -> Check:
    rows: list[dict[str, Any]] = []
    for d, sigma, offset in product((2, 10, 100), (0.5, 1, 2), (0, 2, 10)):
        distances = np.linalg.norm(sigma * random.standard_normal((_DRAWS, d)) - offset * np.eye(d)[0], axis=1)
        for (form, (power, offset_power)), slack in product(_FORMS.items(), _SLACKS):
            if (q := offset**offset_power + slack * sigma * d**0.5) > 0:
                inside, exact = distances**power <= q, share_within(q ** (1 / power), d, sigma, offset)
                bound = 1 - sigma**2 * d / (q - offset**offset_power) ** 2
                rows.append(
                    {"case": form, "d": d, "sigma": sigma, "offset": offset, "q": q, "q_above_offset": slack > 0}
                    | {"simulated": inside.mean(), "simulated_se": inside.std(ddof=1) / _DRAWS**0.5}
                    | {"exact": exact, "bound": bound, "holds": exact >= bound}
                )
    table = pd.DataFrame(rows)
    above, below = table[table.q_above_offset], table[~table.q_above_offset & (table.case == "Eq. 5")]
    counts = [f"{form} in {part.holds.sum()} of {len(part)}" for form, part in above.groupby("case")]
    finding = (
        f"With q above the offset of the point, the bound holds as {', '.join(counts)} settings. "
        f"With q below it, which the theorem does not rule out, Eq. 5 holds in {below.holds.sum()} of {len(below)}."
    )
    drawn = (table.d == 10) & (table.sigma == 1) & (table.offset == 2)
    note = f"The figure shows d = 10, σ = 1 and an offset of 2. Each simulated share is of {_DRAWS:,} rows."
    sound = " and ".join(str(form) for form, part in above.groupby("case") if part.holds.all()) or "no form"
    verdict = f"Theorem 1 holds as {sound}" + ", once q exceeds the point's offset" * (not below.holds.all()) + "."
    return Check(verdict, finding, note, "q", "Share of rows near the point", table.assign(drawn=drawn))
