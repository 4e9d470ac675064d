"""What an attack, an unlearner, a defence and a selector must offer, and what a selector is told."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import torch
from torch import Tensor, nn

from advua.core.classifier import Classifier
from advua.core.samples import Request, Samples
from advua.core.threat import Threat

type Weights = dict[str, Tensor]


@runtime_checkable
class Demanding(Protocol):
    """A method that cannot work on every model."""

    def check(self, model: Classifier, samples: Samples) -> None:
        """Try a few rows, and raise `InputError` with the reason if they show that it cannot."""


def check_demands(methods: Iterable[object], model: Classifier, samples: Samples) -> None:
    for method in methods:
        if isinstance(method, Demanding):
            method.check(model, samples)


class Attack(Protocol):
    def __call__(self, model: nn.Module, x: Tensor, y: Tensor, epsilon: float) -> Tensor:
        """Propose an adversarial input for each row. The same call must give the same proposal.

        Under any norm but L-infinity, the call also has the keyword `norm`.
        """


@runtime_checkable
class UnlearningMethod(Protocol):
    def prepare(self, model: Classifier, train: Samples, seed: int, progress: bool = False) -> Unlearner:
        """Do the work that all requests against `model` share."""


class Unlearner(Protocol):
    def __call__(self, model: Classifier, request: Request) -> Classifier:
        """Return a new model that has forgotten the request; `model` is left as it was."""

    def floor(self, model: Classifier, train: Samples) -> Classifier | None:
        """What the method does to `model` when nothing is forgotten, if that can be known."""
        return self(model, Request(train, torch.arange(0), model.device))

    def linearized(self) -> LinearUnlearner:
        """The method that a search tries requests on: this one, or a differentiable stand-in."""


class LinearUnlearner(Unlearner, Protocol):
    """An unlearner whose update is P times the sum of the forgotten rows' loss gradients."""

    def linearized(self) -> LinearUnlearner:
        return self

    def pull_back(self, gradient: Weights) -> Weights:
        """Return the transpose of P times `gradient`."""


@runtime_checkable
class Defense(Protocol):
    def guard(self, service: Service, threat: Threat, seed: int) -> Guard:
        """Do the work that all requests to `service` share."""


class Guard(Protocol):
    """A defence that is ready for one service."""

    def mend(self, before: Classifier, unlearned: Classifier, request: Request) -> Classifier:
        """The model to serve, in place of the `unlearned` one that the service's own method made of `before`."""

    def pull_back(self, gradient: Weights, unlearner: LinearUnlearner) -> Weights:
        """For an attacker who knows the defence: `unlearner.pull_back`, with the mending in it."""


@runtime_checkable
class Screening(Protocol):
    """A guard that mends only what it flags."""

    false_alarms: float

    def innocence(self, rows: Tensor) -> float:
        """The share of honest requests that look at least as bad. At `false_alarms` or below, a request is flagged."""

    def suspicion(self, rows: Tensor, taken: Tensor) -> Tensor:
        """The score behind that, for those of `rows` where `taken` is 1. An attacker differentiates it in `taken`."""


@dataclass(frozen=True, eq=False)
class Service:
    """The system under attack."""

    model: Classifier
    train: Samples
    unlearner: Unlearner
    progress: bool = False
    defend: Callable[[Service], Guard] | None = None
    _kept: dict[object, tuple[Tensor, Any]] = field(default_factory=dict, init=False)

    @cached_property
    def guard(self) -> Guard | None:
        return self.defend(self) if self.defend else None

    @property
    def features(self) -> Tensor:
        """The original model's features of every training row, computed once for all victims."""
        return self._outputs[0]

    @property
    def logits(self) -> Tensor:
        return self._outputs[1]

    @cached_property
    def _outputs(self) -> tuple[Tensor, Tensor]:
        return self.model.outputs(self.train, progress=self.progress)

    def kept[Work](self, name: object, pool: Tensor, make: Callable[[], Work]) -> Work:
        """Work on a pool that serves all its victims. Only the latest pool's is kept."""
        if name not in self._kept or not torch.equal(self._kept[name][0], pool):
            self._kept.pop(name, None)  # first, as it may be large
            self._kept[name] = pool.clone(), make()
        work: Work = self._kept[name][1]
        return work


@dataclass(frozen=True, eq=False)
class SearchTask:
    """Find at most `budget` of the training rows in `pool` whose removal exposes `victim`: one row, unless shared."""

    service: Service
    victim: Samples
    pool: Tensor
    budget: int
    threat: Threat
    generator: torch.Generator
    quiet: bool = False  # whether the request should also cost little accuracy

    @property
    def epsilon(self) -> float:
        return self.threat.epsilon

    @property
    def each_victim(self) -> list[Samples]:
        return [self.victim[[row]] for row in range(len(self.victim))]


class Selector(Protocol):
    def __call__(self, task: SearchTask) -> Tensor:
        """Propose rows of the training set, in order of choice."""
