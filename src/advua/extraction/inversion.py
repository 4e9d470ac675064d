"""Model inversion: what a model has learnt that each class looks like (Fredrikson et al.)."""

import math
from collections.abc import Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from advua.attacks.ascent import ascend
from advua.core.checks import check_choice, input_shape
from advua.core.classifier import batch_size
from advua.core.copies import check_module
from advua.extraction.serve import logits_of, per_class

_REACH = 0.25  # the root mean square by which a picture may leave grey
_STEPS, _STEP_SIZE = 40, 0.1


def invert(model: nn.Module, input_dim: int | Sequence[int], classes: Sequence[int] | None = None) -> Tensor:
    """For each of `classes`, or of all, the input near grey whose logit stands highest above the others' mean.

    The picture does not depend on the scale of the logits, which labels alone do not give.
    """
    check_module(model)
    shape, weight = input_shape(input_dim), next(model.parameters())
    count = logits_of(model, torch.zeros(2, *shape)).shape[1]
    wanted = torch.as_tensor(range(count) if classes is None else classes).reshape(-1)
    for label in wanted.tolist():
        check_choice("classes", label, range(count))
    radius, pictures = _REACH * math.sqrt(math.prod(shape)), []
    climb = partial(ascend, model, loss=_lead, steps=_STEPS, step_size=_STEP_SIZE, stop_when_wrong=False)
    for labels in wanted.to(weight.device).split(batch_size(model, weight.device)):
        grey = torch.full((len(labels), *shape), 0.5).to(weight)
        pictures.append(climb(grey, labels, radius, "l2").cpu())
    return torch.cat(pictures).float()


def recognized(pictures: Tensor, means: Tensor) -> float:
    """The share of the pictures that look more like their own class's mean row than like any other's.

    >>> recognized(torch.eye(3)[[0, 2, 1]], torch.eye(3)) == 1 / 3
    True
    """
    mine, real = (F.normalize((each - each.mean(0)).flatten(1)) for each in (pictures, means))
    likeness = mine @ real.T
    others = likeness.masked_fill(torch.eye(len(mine), dtype=torch.bool), -1).amax(1)
    return int((likeness.diagonal() > others).sum()) / len(mine)


def _lead(logits: Tensor, labels: Tensor) -> Tensor:
    logits = per_class(logits)
    return logits.gather(1, labels[:, None])[:, 0] - logits.mean(1)
