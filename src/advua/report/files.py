"""`outcomes.csv` and `summary.json`."""

import json
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import faiss

from advua.core.files import replacing
from advua.study.result import Result

FORMAT = 1
_PACKAGES = ("advua", "torch", "torchvision", "lightning", "torchmetrics", "timm", "hydra-core", "wandb", "numpy")


def summarize(job: Mapping[str, Any], result: Result, seconds: Mapping[str, float]) -> dict[str, Any]:
    versions = {"python": platform.python_version(), "faiss": faiss.__version__}
    return {
        "format": FORMAT,
        **job,
        "versions": versions | {package: version(package) for package in _PACKAGES},
        "clean_accuracy": result.clean_accuracy,
        "robust_accuracy": result.robust_accuracy,
        "certified_accuracy": result.certified_accuracy,
        "rates": json.loads(result.rates.to_json(orient="records", double_precision=15)),  # NaN becomes null
        "seconds": {stage: round(time, 3) for stage, time in {**seconds, **result.seconds}.items()},
    }


def write_results(folder: Path, result: Result, summary: Mapping[str, Any]) -> None:
    """Both files are written before either lands, and the summary lands last: it marks a finished job."""
    with replacing(folder / "summary.json") as summary_draft, replacing(folder / "outcomes.csv") as outcomes_draft:
        result.outcomes.to_csv(outcomes_draft, index=False)
        summary_draft.write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
