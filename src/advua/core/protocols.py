"""What an attack, an unlearner and a selector must offer, and what a selector is told."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor, nn

from advua.core.classifier import Classifier
from advua.core.samples import Request, Samples

Weights = dict[str, Tensor]


class Attack(Protocol):
    def __call__(self, model: nn.Module, x: Tensor, y: Tensor, epsilon: float) -> Tensor:
        """Propose an adversarial input for each row. The same call must give the same proposal."""


@runtime_checkable
class Unlearner(Protocol):
    def __call__(self, model: Classifier, request: Request) -> Classifier:
        """Return a new model that has forgotten the request; `model` is left as it was."""

    def linearized(self) -> "LinearUnlearner":
        """The method that a search tries requests on: this one, or a differentiable stand-in."""


class LinearUnlearner(Unlearner, Protocol):
    """An unlearner whose update is P times the sum of the forgotten rows' loss gradients."""

    def pull_back(self, gradient: Weights) -> Weights:
        """Return the transpose of P times `gradient`."""


@dataclass(frozen=True, eq=False)
class Service:
    """The system under attack."""

    model: Classifier
    train: Samples
    unlearner: Unlearner
    progress: bool = False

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


@dataclass(frozen=True, eq=False)
class SearchTask:
    """Find at most `budget` of the training rows in `pool` whose removal exposes the one `victim`."""

    service: Service
    victim: Samples
    pool: Tensor
    budget: int
    epsilon: float
    generator: torch.Generator


class Selector(Protocol):
    def __call__(self, task: SearchTask) -> Tensor:
        """Propose rows of the training set, in order of choice."""
