"""What the unlearners that go on training have in common."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from advua.attacks.ascent import training_examples
from advua.core.checks import InputError, check_choice, check_count, check_number, parse_epsilon
from advua.core.classifier import Classifier
from advua.core.copies import clone
from advua.core.modes import exact_arithmetic, with_gradients
from advua.core.protocols import Unlearner, Weights
from advua.core.samples import Request, Samples
from advua.core.threat import Threat
from advua.unlearning.first_order import FirstOrder

type Batch = tuple[Tensor, Tensor]


@dataclass(frozen=True, kw_only=True)
class Tuning(Unlearner):
    """SGD with momentum on `losses`, in eval mode: BatchNorm statistics stay as they are."""

    epochs: int = 5
    rows: int | None = 512  # retained rows in each epoch, drawn afresh; None is all
    batch_size: int = 64
    learning_rate: float = 1e-3
    momentum: float = 0.9
    adversarial: bool = False  # whether retained rows are attacked before they are trained on
    epsilon: float | str = "8/255"
    attack_steps: int = 2
    proxy_rate: float = 1e-4

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "attack_steps", *["rows"] * (self.rows is not None)):
            check_count(f"unlearn.{name}", getattr(self, name), 1)
        check_number("unlearn.learning_rate", self.learning_rate)
        check_number("unlearn.momentum", self.momentum, most=1)
        check_choice("unlearn.adversarial", self.adversarial, [True, False])
        parse_epsilon(self.epsilon, "unlearn.epsilon")
        check_number("unlearn.proxy_rate", self.proxy_rate, positive=True)

    def prepare(self, model: Classifier, train: Samples, seed: int, progress: bool = False) -> Self:
        return self

    def linearized(self) -> FirstOrder:
        return FirstOrder(self.proxy_rate)

    @with_gradients()
    @exact_arithmetic()
    def __call__(self, model: Classifier, request: Request) -> Classifier:
        if not len(request.retained):
            raise InputError("The request leaves no row to go on training with. Lower budget.")
        student, masks = clone(model).eval(), self.masks(model, request)
        optimizer = torch.optim.SGD(student.weights().values(), self.learning_rate, self.momentum)
        for name, mask in masks.items():
            student.get_parameter(name).register_hook(mask.mul)
        for loss in self.losses(student, model, request):
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        return clone(student) if masks else student  # a copy has no hooks

    @abstractmethod
    def losses(self, student: Classifier, original: Classifier, request: Request) -> Iterator[Tensor]:
        """One for each step. `student` has taken that step when the next is asked for."""

    def masks(self, model: Classifier, request: Request) -> Weights:
        """True where a weight may move. By default all may."""
        return {}

    def epoch_rows(self, request: Request) -> Tensor:
        return shuffled(request.retained)[: self.rows]

    def retained_epoch(self, student: Classifier, request: Request) -> Iterator[Batch]:
        for x, y in student.batches(request.train, self.epoch_rows(request), self.batch_size):
            yield self.hardened(student, x, y), y

    def forgotten_epoch(self, student: Classifier, request: Request) -> Iterator[Batch]:
        return student.batches(request.train, shuffled(request.rows), self.batch_size)

    def retained_losses(self, student: Classifier, request: Request) -> Iterator[Tensor]:
        """Cross-entropy, through all epochs."""
        for _ in range(self.epochs):
            yield from (F.cross_entropy(student(x), y) for x, y in self.retained_epoch(student, request))

    def hardened(self, student: Classifier, x: Tensor, y: Tensor) -> Tensor:
        if not self.adversarial or not len(x):
            return x
        return training_examples(student, x, y, Threat(parse_epsilon(self.epsilon)), self.attack_steps)


def shuffled(rows: Tensor) -> Tensor:
    return rows[torch.randperm(len(rows))]
