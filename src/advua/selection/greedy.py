"""Algorithm 1's loop. The printed and the fast search differ only in what they let it look at."""

import math
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from advua.core.classifier import Classifier
from advua.core.protocols import SearchTask
from advua.core.samples import Request
from advua.selection.neighbors import nearest
from advua.selection.objective import Objective, VictimView


@dataclass(frozen=True, eq=False)
class Surroundings:
    """One victim and the training rows that remain near it, in one model's features."""

    view: VictimView
    rows: Tensor  # nearest first
    features: Tensor  # of `rows`


@dataclass(frozen=True, eq=False)
class State:
    """A model that has unlearned `forgotten`, and each victim's surroundings in it."""

    model: Classifier
    forgotten: Tensor
    surroundings: list[Surroundings]
    value: float  # Eq. 3's sum; -inf once no row is left, or step after step has made the model overflow

    @classmethod
    @torch.no_grad()
    def of(
        cls,
        task: SearchTask,
        objective: Objective,
        model: Classifier,
        forgotten: Tensor,
        rows: Tensor,
        features: Tensor | None = None,
    ) -> State:
        """Look for the neighbours among `rows`, whose `features` are computed unless given."""
        features = model.embed(task.service.train, rows) if features is None else features
        surroundings, value = [], 0.0
        for victim in task.each_victim:
            view = VictimView.of(model, victim)
            order = nearest(features, view.place, 2 * objective.neighbors + len(forgotten))
            order = order[~torch.isin(rows[order], forgotten)]
            near = features[order].cpu()  # the objective is many small steps on a few rows, which suits a CPU
            value += float(objective(*view.measure(near[: objective.neighbors]))) if len(order) else math.nan
            surroundings.append(Surroundings(view, rows[order], near))
        return cls(model, forgotten, surroundings, value if math.isfinite(value) else -math.inf)


class Scope(Protocol):
    def subsets(self, state: State) -> list[Tensor]:
        """The subsets to try next; none holds a forgotten row."""

    def neighborhood(self, state: State) -> Tensor:
        """The training rows among which the next round's neighbours are sought."""


def initial_state(task: SearchTask, objective: Objective) -> State:
    service = task.service
    return State.of(task, objective, service.model, task.pool[:0], torch.arange(len(service.train)), service.features)


def greedy_search(task: SearchTask, objective: Objective, scope: Scope, state: State, stepwise: bool) -> State:
    """In each round, unlearn each subset in turn and keep the one with the highest objective.

    `stepwise` unlearns the subset from the last round's model, as printed. Otherwise the whole request
    so far is unlearned from the original model, as the service will do.
    """
    unlearn, train = task.service.unlearner.linearized(), task.service.train

    def after(state: State, subset: Tensor, rows: Tensor) -> State:
        forgotten = torch.cat([state.forgotten, subset])
        base, request = (state.model, subset) if stepwise else (task.service.model, forgotten)
        return State.of(task, objective, unlearn(base, Request(train, request)), forgotten, rows)

    while room := task.budget - len(state.forgotten):
        subsets, rows = scope.subsets(state), scope.neighborhood(state)
        state = max((after(state, subset[:room], rows) for subset in subsets), key=lambda option: option.value)
    return state
