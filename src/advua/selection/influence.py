from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from advua.attacks.aim import aimed, propose
from advua.attacks.pgd import PGD
from advua.core.checks import check_count, check_number
from advua.core.classifier import Classifier
from advua.core.losses import margin
from advua.core.protocols import SearchTask, Weights
from advua.core.samples import Request
from advua.selection.exposure import Exposure, Goal, attacked, goals
from advua.selection.gains import loss_slopes
from advua.selection.harm import Harm, price_of_harm
from advua.selection.sketch import Sketch


@dataclass(frozen=True, eq=False)
class Draft:
    """A request in the making, and what it would do."""

    task: SearchTask
    rows: Tensor

    @cached_property
    def model(self) -> Classifier:
        service = self.task.service
        unlearn = service.unlearner.linearized()
        return unlearn(service.model, Request(service.train, self.rows)) if len(self.rows) else service.model

    @cached_property
    def harm(self) -> tuple[float, Weights]:
        """The accuracy lost, and the direction along which a row's loss tells what it would add to that."""
        assert self.task.watch
        harm = Harm.of(self.task)
        done, slope = harm.at(self.model) if len(self.rows) else harm.untouched
        return done, _pulled_back(self.task, slope)


@dataclass(frozen=True)
class Influence:
    """Ours, not the paper's: the rows that most raise the victims' adversarial margin. See `docs/method.md`."""

    name = "influence"

    rivals: int = 9
    finalists: int = 2
    rounds: int = 4
    shortlist: int = 3
    sketch: int = 2048
    harm_share: float = 0.3
    swaps: int = 2
    reswap: int = 0

    def __post_init__(self) -> None:
        for name, minimum in {
            "rivals": 1,
            "finalists": 1,
            "rounds": 1,
            "shortlist": 1,
            "sketch": 1,
            "swaps": 0,
        }.items():
            check_count(f"selectors.influence.{name}", getattr(self, name), minimum)
        check_number("selectors.influence.harm_share", self.harm_share, most=1)

    def __call__(self, task: SearchTask) -> Tensor:
        """Grow a request for each of the most promising goals, until one breaks every victim."""
        tried = []
        for goal, points in self._promising(task)[: self.finalists * len(task.victim)]:
            request = self._grown(task, goal, points)
            standing, lead = _rehearse(task, request)
            if not standing:
                return request
            tried.append((-standing, lead, request))
        return max(tried, key=lambda attempt: attempt[:2])[2]

    def _promising(self, task: SearchTask) -> list[tuple[Goal, Tensor]]:
        """Each goal with its attacked inputs: first those that promise to need fewest rows, then the nearest misses."""
        model, options = task.service.model, goals(task, self.rivals)
        promises = list(zip(options, attacked(task, model, options), strict=True))

        def shortfall(promise: tuple[Goal, Tensor]) -> tuple[int, float]:
            exposure = Exposure.of(model, *promise)
            gains = self._sketch(task).products(_pulled_back(task, exposure.gradient))
            leads = exposure.value + gains.topk(task.budget).values.cumsum(0)
            return int((leads < 0).sum()), -float(leads[-1])

        return sorted(promises, key=shortfall) if len(promises) > 1 else promises

    def _grown(self, task: SearchTask, goal: Goal, points: Tensor) -> Tensor:
        """Add rows in rounds. Each round attacks the victims again, on the model that the request so far gives."""
        draft = Draft(task, task.pool[:0])
        for part in torch.arange(task.budget).tensor_split(min(self.rounds, task.budget)):
            if len(draft.rows):
                (points,) = attacked(task, draft.model, [goal], points)
            direction = _pulled_back(task, Exposure.of(draft.model, goal, points).gradient)
            draft = self._extended(draft, direction, len(part))
        for _ in range(self.reswap):
            (points,) = attacked(task, draft.model, [goal], points)
            direction = _pulled_back(task, Exposure.of(draft.model, goal, points).gradient)
            draft = self._extended(Draft(task, task.pool[:0]), direction, task.budget)
        return draft.rows

    def _extended(self, draft: Draft, direction: Weights, count: int) -> Draft:
        """Add the `count` rows that gain most along `direction`, less the price of their harm if that is watched."""
        task, sketch = draft.task, self._sketch(draft.task)
        free = torch.isin(task.pool, draft.rows, invert=True)
        rows, gains = task.pool[free], sketch.products(direction)[free]

        def best(costs: Tensor) -> Draft:
            """The sketch ranks the whole pool, and the best of it are scored exactly."""
            listed = _best(gains - costs, self.shortlist * count)
            exact = loss_slopes(direction, task.service.model, task.service.train, rows[listed])
            return Draft(task, torch.cat([draft.rows, rows[listed][_best(exact - costs[listed], count)]]))

        if task.watch is None:
            return best(torch.zeros_like(gains))
        done, aim = draft.harm[0], self.harm_share * task.watch.limit
        allowance = (aim - done) * count / (task.budget - len(draft.rows))
        harms = at_start = sketch.products(draft.harm[1])[free]
        for _ in range(self.swaps):
            tried = best(harms * price_of_harm(gains, harms, count, allowance))
            if tried.harm[0] <= max(done, (aim + task.watch.limit) / 2):
                return tried
            # Harm curves upwards. The mean of its slopes at both ends shows which rows did it.
            harms = harms.maximum((at_start + sketch.products(tried.harm[1])[free]) / 2)
        return best(harms * price_of_harm(gains, harms, count, allowance))

    def _sketch(self, task: SearchTask) -> Sketch:
        return Sketch.of(task.service, task.pool, self.sketch)


def _best(scores: Tensor, count: int) -> Tensor:
    return scores.argsort(descending=True, stable=True)[:count]


def _pulled_back(task: SearchTask, gradient: Weights) -> Weights:
    return task.service.unlearner.linearized().pull_back(gradient)


def _rehearse(task: SearchTask, request: Tensor) -> tuple[int, float]:
    """How many victims withstand PGD after the request, and the sum of the margins that it reaches."""
    model, reached = Draft(task, request).model, []
    for x, y in model.batches(task.victim):
        points = propose(PGD(), model, x, y, task.threat)
        judge, labels = aimed(model, y, task.threat)
        reached.append(margin(judge(points), labels).detach())
    margins = torch.cat(reached)
    return int((margins <= 0).sum()), float(margins.sum())
