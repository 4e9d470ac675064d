"""The network that a learning method trains, and its training on an oracle's answers."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from tqdm.auto import tqdm

from advua.core.checks import InputError, check_count, check_number
from advua.core.classifier import Classifier
from advua.extraction import views
from advua.extraction.answers import Answers
from advua.extraction.task import Theft
from advua.models.convnet import convnet
from advua.models.mlp import mlp
lazy from advua.models.timm_model import timm_model

_LEAST_SIDE = 16  # pixels; smaller images suit an MLP
_LEAST_STEPS, _EPOCHS = 1500, 40
_WARM_UP = 0.05
_TEMPERATURE = 2  # lets the unlikely classes count


@dataclass(frozen=True, kw_only=True)
class Learner:
    """The settings of every method that trains a copy. `docs/extraction.md` explains each."""

    hidden: Sequence[int] = (128, 128)
    width: int = 32
    student: nn.Module | None = None
    pretrained: str | None = None
    steps: int | None = None
    batch_size: int = 128
    learning_rate: float = 5e-3
    weight_decay: float = 0.3

    def __post_init__(self) -> None:
        widths(self.hidden)
        for name in ("width", "batch_size", *["steps"] * (self.steps is not None)):
            check_count(f"extraction.{name}", getattr(self, name), 1)
        check_number("extraction.learning_rate", self.learning_rate, positive=True)
        check_number("extraction.weight_decay", self.weight_decay)

    def check(self, theft: Theft) -> None:
        """Before any query is paid for."""
        self.new_student(theft)

    def augments(self, theft: Theft) -> bool:
        """Whether the queries are real pictures, which keep their class when they are changed a little."""
        return False

    def new_student(self, theft: Theft) -> Classifier:
        shape, classes = theft.oracle.shape, theft.oracle.classes
        if self.student is not None:
            network = self.student
        elif self.pretrained:
            network = timm_model(shape, classes, self.pretrained, True, max(64, *shape[1:]))
        elif is_picture(shape):
            network = convnet(shape, classes, self.width, dropout=0)
        else:
            network = mlp(shape, classes, widths(self.hidden))
        student = Classifier.copy_of(network, torch.zeros(2, *shape)).to(theft.device)
        if (outputs := student(torch.zeros(2, *shape, device=theft.device)).shape[-1]) < classes:
            raise InputError(f"The student has {outputs} outputs, but the oracle has {classes} classes. Widen it.")
        return student

    def descend(
        self, model: nn.Module, loss: Callable[[float], Tensor], steps: int, progress: bool, haste: float = 1
    ) -> None:
        """AdamW with a rate that rises and then falls. `loss` is told how far the training has come, from 0 to 1."""
        rate = haste * self.learning_rate / (5 if self.pretrained else 1)
        optimizer = torch.optim.AdamW(model.parameters(), rate, weight_decay=self.weight_decay, fused=True)
        model.train()
        for step in counted(steps, progress):
            done = (step + 0.5) / steps
            optimizer.param_groups[0]["lr"] = rate * min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)
            optimizer.zero_grad()
            loss(done).backward()
            optimizer.step()
        model.eval()
        if not all(weight.isfinite().all() for weight in model.parameters()):
            raise InputError("The copy's training diverged. Lower extraction.learning_rate.")

    def learn(self, theft: Theft, answers: Answers, share: float = 1.0) -> Classifier:
        """Train a new student for this `share` of the steps; a short training takes twice the rate."""
        student, lesson = self.new_student(theft), Lesson(answers, theft.device)

        def loss(_: float) -> Tensor:
            rows = lesson.draw(self.batch_size)
            if self.augments(theft):
                return lesson.cross_entropy(student(views.strong(lesson.x[rows], flip=False)), rows)
            return lesson.loss(student(lesson.x[rows]), rows)

        steps = self.steps or max(_LEAST_STEPS, _EPOCHS * len(answers) // self.batch_size)
        self.descend(student, loss, math.ceil(share * steps), theft.progress and share == 1, 1 if share == 1 else 2)
        return student


class Lesson:
    """Answers as a loss on a student's logits."""

    def __init__(self, answers: Answers, device: torch.device) -> None:
        self.x, self.labels = answers.x.to(device, torch.float32), answers.labels.to(device)
        self.bounds = None if answers.kind == "labels" else [side.to(device, torch.float32) for side in answers.bounds]

    def draw(self, count: int) -> Tensor:
        """Never one row alone, which BatchNorm cannot take."""
        return torch.randint(len(self.x), (max(2, min(count, 2 * len(self.x))),), device=self.x.device)

    def cross_entropy(self, logits: Tensor, rows: Tensor) -> Tensor:
        """For changed views of the queries, whose logits would not be the same."""
        if self.bounds is None:
            return F.cross_entropy(logits, self.labels[rows])
        told = (torch.logaddexp(*(side[rows] for side in self.bounds)) / _TEMPERATURE).softmax(1)
        return _TEMPERATURE * F.cross_entropy(logits / _TEMPERATURE, F.pad(told, (0, logits.shape[1] - told.shape[1])))

    def loss(self, logits: Tensor, rows: Tensor | slice) -> Tensor:
        """Cross-entropy on labels; else how far the log-probabilities lie outside of what the answers allow."""
        if self.bounds is None:
            return F.cross_entropy(logits, self.labels[rows])
        low, high = (side[rows] for side in self.bounds)
        logs = logits[:, : low.shape[1]].log_softmax(1)
        return F.mse_loss(logs, logs.detach().clamp(low, high))


def is_picture(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and min(shape[1:]) >= _LEAST_SIDE


def widths(hidden: Any) -> list[int]:
    """One width, or a list of them."""
    each = list(hidden) if isinstance(hidden, list | tuple) else [hidden]
    for width in each:
        check_count("extraction.hidden", width, 1)
    return [int(width) for width in each]


def counted(steps: int, progress: bool) -> Iterable[int]:
    return tqdm(range(steps), "Train the copy", unit="step", disable=not progress, delay=2, mininterval=1, leave=False)
