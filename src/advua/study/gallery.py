"""A few victims as pictures, with their adversarial examples and the rows that were forgotten."""

import base64
import io
from typing import Any

import pandas as pd
import torch
from PIL import Image
from torch import Tensor

from advua.core.classifier import Classifier
from advua.core.samples import Samples

CANDIDATES = 20  # the first so many victims keep their adversarial examples
_FORGOTTEN = 10
_SIDE = 128


def picture(x: Tensor) -> str:
    """One input as a base64 PNG. Anything but an image becomes a strip of greys."""
    x = x.detach().cpu()
    planes = x if x.ndim == 3 else x[None] if x.ndim == 2 else x.reshape(1, 1, -1)
    pixels = planes.permute(1, 2, 0) if len(planes) == 3 else planes.mean(0)
    image, file = Image.fromarray((255 * pixels).round().byte().numpy()), io.BytesIO()
    image.thumbnail((_SIDE, _SIDE))
    image.save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


@torch.no_grad()
def attacked(model: Classifier, point: Tensor) -> dict[str, Any]:
    return {"adversarial": picture(point[0]), "answer": int(model(point).argmax())}


def named(outcome: Any) -> dict[str, Any]:
    return {key: getattr(outcome, key) for key in ("selector", "attack", "victim", "label", "success", "success_clean")}


def examples(outcomes: pd.DataFrame, train: Samples, test: Samples) -> list[dict[str, Any]]:
    """For each selector, the first victim that it took both request and attack to break; or the next best."""
    kept = outcomes[outcomes.example.notna()]
    kept = kept.assign(gain=kept.success * (4 - 2 * kept.success_before - kept.success_clean))
    chosen: Any = kept.loc[kept.groupby("selector", sort=False).gain.idxmax()].itertuples()
    return [named(outcome) | outcome.example | _inputs(outcome, train, test) for outcome in chosen]


def _inputs(outcome: Any, train: Samples, test: Samples) -> dict[str, Any]:
    rows = [int(row) for row in outcome.forgotten.split()]
    first = [
        {"row": row, "label": int(train.y[row]), "picture": picture(train[[row]].x[0])} for row in rows[:_FORGOTTEN]
    ]
    return {"picture": picture(test[[outcome.victim]].x[0]), "rows": len(rows), "forgotten": first}
