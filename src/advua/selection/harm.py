"""The accuracy that a request costs, smoothed so that a search can steer by it."""

from collections.abc import Iterator

import torch
from torch import Tensor

from advua.core.classifier import Classifier
from advua.core.gradients import weight_gradient
from advua.core.losses import margin
from advua.core.protocols import SearchTask, Weights
from advua.core.samples import Samples
from advua.core.seeds import stream

_ROWS = 2000
_BORDER = 0.25  # the share of rows, nearest to a decision boundary, that a quiet request might flip
_SOFTNESS = 0.3  # the width of the smoothed step, as a share of that border's


class Harm:
    """The rise in the error rate on `rows`, with a sigmoid in place of each row's step from right to wrong."""

    def __init__(self, model: Classifier, rows: Samples) -> None:
        distances = margin(model.outputs(rows)[1], rows.y).abs()
        near = distances.argsort(stable=True)[: max(1, round(_BORDER * len(rows)))]
        self.border, self.count = rows[near], len(rows)
        self.width = _SOFTNESS * float(distances[near].max()) + 1e-12
        self.baseline = 0.0
        self.baseline, gradient = self.at(model)
        self.untouched = 0.0, gradient

    @classmethod
    def of(cls, task: SearchTask) -> Harm:
        """On rows that the attacker holds. A search fits itself to them, so the rehearsal watches others."""
        service, pool = task.service, task.pool
        order = torch.randperm(len(pool), generator=stream(0, "harm"))
        return service.kept(cls, pool, lambda: cls(service.model, service.train[pool[order[:_ROWS]]]))

    def at(self, model: Classifier) -> tuple[float, Weights]:
        """The harm done to `model`, and its gradient in the weights."""
        errors = []

        def terms() -> Iterator[Tensor]:
            for x, y in model.batches(self.border):
                term = (margin(model(x), y) / self.width).sigmoid().sum() / self.count
                errors.append(term.detach())
                yield term

        gradient = weight_gradient(terms(), model)
        return float(torch.stack(errors).sum()) - self.baseline, gradient


def price_of_harm(gains: Tensor, harms: Tensor, count: int, allowance: float, needed: float) -> float:
    """The `count` rows with the best `gains - price * harms` will be taken.

    The price rises until their harm is within `allowance`, but never so far that they gain less than `needed`.

    >>> round(price_of_harm(torch.tensor([5.0, 1.0]), torch.tensor([2.0, 0.0]), count=1, allowance=1, needed=0))
    2
    """
    unit, paid = float(gains.abs().mean() / (harms.abs().mean() + 1e-30)), 0.0
    for price in [0.0, *(unit * torch.logspace(-2, 1, 31)).tolist()]:
        taken = (gains - price * harms).topk(count).indices
        if gains[taken].sum() < needed:
            break
        paid = price
        if harms[taken].sum() <= allowance:
            break
    return paid
