"""Tracing the rows of an audit to the user's files."""

import pandas as pd

from advua.core.samples import Samples


def trace(outcomes: pd.DataFrame, train: Samples, test: Samples) -> pd.DataFrame | None:
    """The file or line of each forgotten row and each victim, where the data knows it."""
    forgotten = {int(row) for request in outcomes.forgotten.unique() for row in request.split()}
    parts = [
        pd.DataFrame({"split": split, "row": rows, "label": samples.y[rows], "source": samples.sources[rows].tolist()})
        for split, samples, rows in (("train", train, sorted(forgotten)), ("test", test, sorted({*outcomes.victim})))
        if samples.sources is not None
    ]
    return pd.concat(parts, ignore_index=True) if parts else None
