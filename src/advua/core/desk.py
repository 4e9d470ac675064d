"""The one place where a service honours requests, with or without a defence."""

from dataclasses import dataclass, replace
from functools import reduce

import torch
from torch import Tensor

from advua.core.classifier import Classifier
from advua.core.protocols import Screening, Service
from advua.core.samples import Request


@dataclass(frozen=True, eq=False)
class Desk:
    """A service between two requests: `model` has forgotten the rows in `gone`."""

    service: Service
    model: Classifier
    gone: Tensor

    @classmethod
    def of(cls, service: Service) -> Desk:
        return cls(service, service.model, torch.arange(0))

    def after(self, rows: Tensor) -> Desk:
        """Forgetting a whole class is meant to change the model on that class, so no defence undoes it."""
        service, model = self.service, self.model
        request = Request(service.train, rows, model.device, self.gone)
        if not service.guard:
            model = service.unlearner(model, request)
        else:
            emptying = _empties_its_class(request)
            rest = replace(request, rows=rows[~emptying], waiting=rows[emptying])
            if len(rest.rows) or not len(rows):
                model = service.guard.mend(model, service.unlearner(model, rest), rest)
            if emptying.any():
                model = service.unlearner(model, replace(request, rows=rows[emptying], earlier=rest.gone))
        return Desk(service, model, request.gone)

    def innocence(self, rows: Tensor) -> float:
        """What the screen makes of a request that came now; 1 without a screen."""
        screened = rows[~_empties_its_class(Request(self.service.train, rows, earlier=self.gone))]
        guard = self.service.guard
        return guard.innocence(screened) if isinstance(guard, Screening) and len(screened) else 1.0

    def flags(self, rows: Tensor) -> bool:
        return isinstance(guard := self.service.guard, Screening) and self.innocence(rows) <= guard.false_alarms


def in_parts(rows: Tensor, parts: int) -> list[Tensor]:
    """Dealt in turn, so that no part has all the worst rows.

    >>> in_parts(torch.arange(3), 2), in_parts(torch.arange(1), 2)
    ([tensor([0, 2]), tensor([1])], [tensor([0])])
    """
    return [rows[first::parts] for first in range(min(parts, len(rows)))] or [rows]


def honoured(service: Service, rows: Tensor, parts: int = 1) -> Classifier:
    """The service's model, once `rows` have come in so many requests."""
    return reduce(Desk.after, in_parts(rows, parts), Desk.of(service)).model


def floor_of(service: Service) -> Classifier | None:
    """What the service does to its model when nothing is forgotten, if that can be known."""
    floor, nothing = service.unlearner.floor(service.model, service.train), Request(service.train, torch.arange(0))
    return service.guard.mend(service.model, floor, nothing) if floor and service.guard else floor


def _empties_its_class(request: Request) -> Tensor:
    labels = request.train.y
    return torch.isin(labels[request.rows], labels[request.retained], invert=True)
