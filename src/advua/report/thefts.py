"""What an extraction job writes and logs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from lightning.pytorch.loggers import Logger, WandbLogger

from advua.core.files import replacing
from advua.report.files import records
from advua.report.stored import EXTRACTION, store

_AVERAGED = ["queries", "accuracy", "fidelity", "uniform_fidelity", "transfer_success", "inversion_match"]
_AVERAGED += ["target_accuracy", "direct_success", "noise_success", "accuracy_drop", "seconds"]


def write_thefts(folder: Path, job: Mapping[str, Any], rows: list[dict[str, Any]], gallery: bool) -> dict[str, Any]:
    """The record lands last: it marks a finished job."""
    table = pd.DataFrame(rows).drop(columns="pictures")
    record = {**job, "rates": records(_rates(table)), "rows": records(table)}
    with replacing(folder / "extraction.csv") as draft:
        table.to_csv(draft, index=False)
    store(folder / EXTRACTION, record | {"pictures": rows[0]["pictures"] if gallery else []})
    return record


def log_thefts(logger: Logger, record: Mapping[str, Any]) -> None:
    """The job's own method has the plain names, and a baseline its name before them."""
    metrics = {
        f"{rate['method']}/" * bool(place) + name: rate[name]
        for place, rate in enumerate(record["rates"])
        for name in (*_AVERAGED, "logit_error")
        if rate.get(name) is not None
    }
    logger.log_metrics(metrics)
    if isinstance(logger, WandbLogger):
        logger.experiment.summary.update(metrics)
        logger.log_table("extraction", dataframe=pd.DataFrame(record["rows"]))


def _rates(table: pd.DataFrame) -> pd.DataFrame:
    """For each method, the mean of the trials and its standard error; but the worst logit error."""
    groups = table.groupby("method", sort=False)
    averaged = groups[[name for name in _AVERAGED if name in table]]
    rest = groups.agg(
        logit_error=("logit_error", "max"),
        trials=("trial", "size"),
        allowed=("allowed", "first"),
        answers=("answers", "first"),
        missed=("missed", lambda notes: next(filter(None, notes), "")),
        trials_missed=("missed", lambda notes: (notes != "").sum()),
    )
    return pd.concat([averaged.mean(), averaged.sem().add_suffix("_se"), rest], axis=1).reset_index()
