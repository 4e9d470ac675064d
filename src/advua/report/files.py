"""`outcomes.csv`, `summary.json` and the tables that some jobs add."""

import json
import platform
from collections.abc import Mapping
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import Any

import faiss
import pandas as pd
import torch

from advua.core.files import replacing
from advua.core.threat import Threat
from advua.data.splits import Splits
from advua.report.stored import FORMAT, PICTURES, SUMMARY, store
from advua.study.result import Result

_PACKAGES = ("advua", "torch", "torchvision", "lightning", "torchmetrics", "timm", "hydra-core", "wandb", "numpy")


def summarize(job: Mapping[str, Any], result: Result, seconds: Mapping[str, float]) -> dict[str, Any]:
    return {
        "format": FORMAT,
        **job,
        "versions": describe_versions(),
        "clean_accuracy": result.clean_accuracy,
        "robust_accuracy": result.robust_accuracy,
        "certified_accuracy": result.certified_accuracy,
        "rates": records(result.rates),
        **({"curve": records(_milestones(result.curve))} if "smallest" in result.outcomes else {}),
        "worst_case": records(result.worst_case),
        **({} if result.forgetting is None else {"forgetting": records(result.forgetting_rates)}),
        **({} if result.screening is None else {"screening": records(result.screening)}),
        "seconds": {stage: round(time, 3) for stage, time in {**seconds, **result.seconds}.items()},
    }


def describe_versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "faiss": faiss.__version__}
    return versions | {package: version(package) for package in _PACKAGES}


def describe_hardware(device: torch.device, ranks: int) -> dict[str, Any]:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return {"device": name, "ranks": ranks, "threads": torch.get_num_threads()}


def describe_data(data: Splits, threat: Threat, trained_elsewhere: bool) -> dict[str, Any]:
    """What was made of the user's files, and what epsilon means on them."""
    epsilon, names = threat.epsilon, data.class_names or []
    reach = data.scale.reach(epsilon) if data.scale else None
    if reach:
        moves = ", ".join(f"{column} by {distance:.3g}" for column, distance in list(reach.items())[:3])
        scale = f"Features are scaled to [0, 1]: epsilon lets an attack move {moves}" + ", ..." * (len(reach) > 3)
    else:
        scale = f"Pixels are scaled to [0, 1]: epsilon is {255 * epsilon:.3g} levels of 255"
    notes = [
        f"{len(data.train)} training and {len(data.test)} test rows" + ", split by the seed" * data.drawn,
        f"Classes from 0: {', '.join(names[:10])}" + ", ..." * (len(names) > 10),
        scale + "; under l2 that length is shared among them all" * (threat.norm == "l2"),
    ]
    if data.scale and trained_elsewhere:
        notes.append("The model is given the file's own values, and then any normalize.mean and normalize.std apply")
    if data.drawn and trained_elsewhere:
        notes.append("The model may have been trained on these test rows; give its own in dataset.test_path")
    return {"classes": names, "epsilon_by_column": reach, "notes": notes}


def write_results(folder: Path, result: Result, summary: Mapping[str, Any]) -> None:
    """All files are written before any lands, and the summary lands last: it marks a finished job."""
    curve = result.curve if "smallest" in result.outcomes else None
    with ExitStack() as drafts:
        text = json.dumps(summary, indent=2) + "\n"
        drafts.enter_context(replacing(folder / SUMMARY)).write_text(text, encoding="utf-8")
        if result.pictures:
            store(drafts.enter_context(replacing(folder / PICTURES)), result.pictures)
        else:
            (folder / PICTURES).unlink(missing_ok=True)
        tables = {"outcomes.csv": result.outcomes, "curve.csv": curve, "sources.csv": result.sources}
        tables |= {"forgetting.csv": result.forgetting}
        for name, table in tables.items():
            if table is not None:
                table.to_csv(drafts.enter_context(replacing(folder / name)), index=False, errors="backslashreplace")
        for name, table in tables.items():
            if table is None:
                (folder / name).unlink(missing_ok=True)  # an earlier job's, in a reused folder


def records(table: pd.DataFrame) -> Any:
    return json.loads(table.to_json(orient="records", double_precision=15))  # NaN becomes null


def _milestones(curve: pd.DataFrame) -> pd.DataFrame:
    """The budgets 1, 2, 5, 10, 20 and so on, and the last."""
    return curve[curve.budget.astype(str).str.fullmatch("[125]0*") | (curve.budget == curve.budget.max())]
