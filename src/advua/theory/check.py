from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, eq=False)
class Check:
    """Each row of `table` has a `case`, `x`, `simulated`, `simulated_se`, `exact`, `bound` and `drawn`."""

    verdict: str  # one short sentence
    finding: str
    note: str
    x: str  # the name of that column
    y: str  # what is measured
    table: pd.DataFrame
