"""Which rows of the pool AdvUA considers. The paper leaves this open."""

import torch
import torch.nn.functional as F
from torch import Tensor

from advua.core.losses import log_odds
from advua.core.protocols import SearchTask
from advua.selection.neighbors import by_distance


def most_aligned(task: SearchTask, count: int) -> Tensor:
    """The rows whose loss gradient at the logits has the largest cosine with the victim's.

    Forgetting a row raises its loss, so these push the logits the way that an attack on the victim does.
    """
    service = task.service
    rows = _loss_direction(service.logits[task.pool], service.train.y[task.pool])
    victim = _loss_direction(service.model.outputs(task.victim)[1], task.victim.y)
    return task.pool[(rows @ victim.mean(0)).argsort(descending=True, stable=True)[:count]]


def of_victims_class(task: SearchTask) -> Tensor:
    """A class that cannot fill the budget is topped up with the nearest other rows."""
    own = int(torch.isin(task.service.train.y[task.pool], task.victim.y).sum())
    return by_distance(task, task.pool, own_class_first=True)[: max(own, task.budget)]


def _loss_direction(logits: Tensor, y: Tensor) -> Tensor:
    logits = logits.clone().requires_grad_()
    return F.normalize(torch.autograd.grad(log_odds(logits, y).sum(), logits)[0], dim=1)
