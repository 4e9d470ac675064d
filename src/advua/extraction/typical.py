"""Choosing the rows whose answers say most about the others."""

import torch
import torch.nn.functional as F
from torch import Tensor

from advua.core.classifier import Classifier
from advua.core.samples import Samples

_MOST_ROWS = 8000  # that stand for the data


def typical_rows(model: Classifier, data: Samples, free: Tensor, asked: Tensor, count: int) -> Tensor:
    """Of the rows in `free`, each in turn brings the rest nearest to an answered row, in the model's features.

    Past a thousand rows, or half of the data, the choice is left to chance.
    """
    rows, chosen = free[:_MOST_ROWS], torch.zeros(len(free), dtype=torch.bool)
    features, known = (model.embed(data, each).cpu() for each in (rows, asked[:_MOST_ROWS]))
    features, known = (F.normalize(each - features.mean(0)) for each in (features, known))
    likeness, covered = features[: _MOST_ROWS // 4] @ features.T, (known @ features.T).amax(0)
    for _ in range(min(count, len(likeness) // 2)):
        best = (likeness - covered).clamp_min_(0).sum(1).masked_fill(chosen[: len(likeness)], -1).argmax()
        chosen[best], covered = True, covered.maximum(likeness[best])
    return torch.cat([free[chosen], free[~chosen]])[:count]
