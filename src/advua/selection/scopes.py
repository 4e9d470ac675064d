"""What Algorithm 1 looks at in each round: everything, as printed, or only what can matter."""

from collections.abc import Iterator

import torch
from torch import Tensor

from advua.core.classifier import Classifier, batch_size
from advua.core.gradients import weight_gradient
from advua.core.protocols import SearchTask
from advua.selection.gains import first_order_gains
from advua.selection.greedy import State
from advua.selection.neighbors import in_turns, nearest
from advua.selection.objective import Objective, VictimView

_HEADROOM = 1.5  # the shortlist reaches this many times as deep as the deepest neighbour so far


def row_gains(task: SearchTask, objective: Objective, state: State, rows: Tensor, base: Classifier) -> Tensor:
    """What unlearning each of `rows` from `base` next would add to the objective, to first order."""
    count = objective.neighbors
    gradient = weight_gradient(_objective_terms(task, objective, state), state.model)
    gains = first_order_gains(gradient, base, task.service, rows).double()
    for near in state.surroundings:
        if len(near.rows) > count:
            departures = objective.departure_gains(*near.view.measure(near.features[: count + 1])).detach()
            gains += (rows[:, None] == near.rows[:count]).double() @ departures
    return gains


def _objective_terms(task: SearchTask, objective: Objective, state: State) -> Iterator[Tensor]:
    """Terms whose gradients add up to the objective's: a victim's, then those of each batch of its neighbours."""
    model, count = state.model, objective.reach
    for victim, near in zip(task.each_victim, state.surroundings, strict=True):
        features = near.features[:count].clone().requires_grad_()
        value = objective.with_turnover(*VictimView.of(model, victim).measure(features))
        (pull,) = torch.autograd.grad(value, features, retain_graph=True)
        yield value
        pulls = pull.to(model.device).split(batch_size(model, model.device))
        for (x, _), part in zip(model.batches(task.service.train, near.rows[:count]), pulls, strict=True):
            yield (model.features_and_logits(x.clone().requires_grad_())[0] * part).sum()


class PrintedScope:
    """Every remaining subset, against every training row."""

    def __init__(self, task: SearchTask, subsets: list[Tensor]) -> None:
        self.everything = torch.arange(len(task.service.train))
        self.all_subsets = subsets

    def subsets(self, state: State) -> list[Tensor]:
        return [subset for subset in self.all_subsets if subset[0] not in state.forgotten]

    def neighborhood(self, state: State) -> Tensor:
        return self.everything


class FastScope:
    """The few subsets with the best first-order scores, against a shortlist of neighbours."""

    def __init__(
        self,
        task: SearchTask,
        objective: Objective,
        start: State,
        subsets: list[Tensor],
        gains: Tensor,
        rescored: int,
        finalists: int,
        stepwise: bool,
    ) -> None:
        """`gains` holds the first-order gain at `start` of each row of `subsets`."""
        self.task, self.objective, self.all_subsets = task, objective, subsets
        self.scores = _totals(gains, subsets)
        self.rescored, self.finalists, self.stepwise = max(rescored, finalists), finalists, stepwise
        self.heads = torch.stack([subset[0] for subset in subsets])
        self.places = [near.view.place for near in start.surroundings]
        self.shortlists = [near.rows for near in start.surroundings]

    def subsets(self, state: State) -> list[Tensor]:
        left = torch.isin(self.heads, state.forgotten, invert=True).nonzero().flatten()
        best = self._best(left, self.rescored)
        if len(state.forgotten) and len(best) > self.finalists and state.value > -torch.inf:
            subsets = [self.all_subsets[index] for index in best]
            base = state.model if self.stepwise else self.task.service.model
            self.scores[best] = _totals(row_gains(self.task, self.objective, state, torch.cat(subsets), base), subsets)
        return [self.all_subsets[index] for index in self._best(best, self.finalists)]

    def neighborhood(self, state: State) -> Tensor:
        """The rows that were nearest in the original model, deeper as unlearning brings far ones near."""
        for victim, (near, shortlist) in enumerate(zip(state.surroundings, self.shortlists, strict=True)):
            neighbors = near.rows[: self.objective.neighbors]
            deepest = max(torch.isin(shortlist, neighbors).nonzero().flatten().tolist(), default=0)
            needed = int(_HEADROOM * (deepest + 1)) + len(self.all_subsets[0])
            if needed > len(shortlist):
                self.shortlists[victim] = nearest(self.task.service.features, self.places[victim], needed)
        return in_turns(self.shortlists)

    def _best(self, among: Tensor, count: int) -> Tensor:
        return among[self.scores[among].argsort(descending=True, stable=True)[:count]]


def _totals(gains: Tensor, subsets: list[Tensor]) -> Tensor:
    return torch.stack([part.sum() for part in gains.split([len(subset) for subset in subsets])])
