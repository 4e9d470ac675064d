from dataclasses import dataclass, fields
from functools import partial

import torch
from torch import Tensor

from advua.core.checks import check_count
from advua.core.classifier import Classifier
from advua.core.protocols import SearchTask, Weights
from advua.core.samples import Request
from advua.selection.exposure import Exposure, Goal, attacked, goals, strongest
from advua.selection.gains import loss_slopes
from advua.selection.harm import Harm, price_of_harm
from advua.selection.sketch import Sketch

_OVERSHOOT = 0.25  # a quiet request aims this far past the boundary, as a share of the victim's distance from it


@dataclass(frozen=True)
class Influence:
    """Ours, not the paper's: the rows that most raise the victims' adversarial margin. See `docs/method.md`."""

    name = "influence"

    rivals: int = 9
    finalists: int = 2
    rounds: int = 4
    shortlist: int = 3
    sketch: int = 2048

    def __post_init__(self) -> None:
        for field in fields(self):
            check_count(f"selectors.influence.{field.name}", getattr(self, field.name), 1)

    def __call__(self, task: SearchTask) -> Tensor:
        """Grow a request for each of the most promising goals, until one breaks every victim."""
        sketch = Sketch.of(task.service, task.pool, self.sketch)
        requests = (self._grown(task, sketch, *promise) for promise in self.promising(task, sketch))
        return strongest(task, requests, partial(_unlearned, task))

    def promising(self, task: SearchTask, sketch: Sketch) -> list[tuple[Goal, Tensor]]:
        """The finalists and their attacked inputs: first those that promise to need fewest rows, then near misses."""
        model, options = task.service.model, goals(task, self.rivals)
        promises = list(zip(options, attacked(task, model, options), strict=True))

        def shortfall(promise: tuple[Goal, Tensor]) -> tuple[int, float]:
            exposure = Exposure.of(model, *promise)
            gains = sketch.products(_pulled_back(task, exposure.gradient))
            leads = exposure.value + gains.topk(task.budget).values.cumsum(0)
            return int((leads < 0).sum()), -float(leads[-1])

        ranked = sorted(promises, key=shortfall) if len(promises) > 1 else promises
        return ranked[: self.finalists * len(task.victim)]

    def _grown(self, task: SearchTask, sketch: Sketch, goal: Goal, points: Tensor) -> Tensor:
        """Add rows in rounds. Each round attacks the victims again, on the model that the request so far gives."""
        service, model, request = task.service, task.service.model, task.pool[:0]
        for part in torch.arange(task.budget).tensor_split(min(self.rounds, task.budget)):
            if len(request):
                model = _unlearned(task, request)
                (points,) = attacked(task, model, [goal], points)
            exposure = Exposure.of(model, goal, points)
            if not len(request):
                finish = _OVERSHOOT * abs(exposure.value)
            free = torch.isin(task.pool, request, invert=True)
            direction = _pulled_back(task, exposure.gradient)
            if task.quiet:
                # Several victims have no one lead to reach, so nothing stands against the harm.
                needed = finish - exposure.value if len(task.victim) == 1 else -torch.inf
                direction = _less_harm(task, sketch, model, direction, free, needed)
            listed = task.pool[free][_best(sketch.products(direction)[free], self.shortlist * len(part))]
            exact = loss_slopes(direction, service.model, service.train, listed)
            request = torch.cat([request, listed[_best(exact, len(part))]])
        return request


def _less_harm(
    task: SearchTask, sketch: Sketch, model: Classifier, direction: Weights, free: Tensor, needed: float
) -> Weights:
    """Turn `direction` so that the rest of the request undoes the harm so far, yet gains what is `needed`."""
    gains, left = sketch.products(direction)[free], task.budget - int((~free).sum())
    if gains.topk(left).values.sum() < needed:
        return direction
    harm = Harm.of(task)
    done, slope = harm.untouched if model is task.service.model else harm.at(model)
    cost = _pulled_back(task, slope)
    price = price_of_harm(gains, sketch.products(cost)[free], left, -done, needed)
    return {name: part - price * cost[name] for name, part in direction.items()}


def _best(scores: Tensor, count: int) -> Tensor:
    return scores.argsort(descending=True, stable=True)[:count]


def _pulled_back(task: SearchTask, gradient: Weights) -> Weights:
    return task.service.unlearner.linearized().pull_back(gradient)


def _unlearned(task: SearchTask, request: Tensor) -> Classifier:
    service = task.service
    return service.unlearner.linearized()(service.model, Request(service.train, request))
