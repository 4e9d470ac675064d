from collections.abc import Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from advua.core.checks import check_count, check_number
from advua.core.classifier import Classifier
from advua.core.losses import divergence
from advua.core.samples import Request
from advua.unlearning.tuning import Tuning


@dataclass(frozen=True, kw_only=True)
class SCRUB(Tuning):
    """The model leaves its original on forgotten rows, and follows it on retained ones (Kurmanji et al.).

    Each of the first `forget_epochs` epochs opens with a pass that raises KL(original || model) on the forgotten rows.
    Every epoch then lowers alpha * KL + gamma * cross-entropy on retained rows.
    """

    name = "scrub"

    forget_epochs: int = 3
    alpha: float = 0.001
    gamma: float = 0.99
    temperature: float = 4.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("unlearn.forget_epochs", self.forget_epochs, 0)
        check_number("unlearn.alpha", self.alpha)
        check_number("unlearn.gamma", self.gamma)
        check_number("unlearn.temperature", self.temperature, positive=True)

    def losses(self, student: Classifier, original: Classifier, request: Request) -> Iterator[Tensor]:
        def departure(logits: Tensor, x: Tensor) -> Tensor:
            with torch.no_grad():
                taught = original(x)
            return self.temperature**2 * divergence(logits / self.temperature, taught / self.temperature).mean()

        for epoch in range(self.epochs):
            if epoch < self.forget_epochs:
                yield from (-departure(student(x), x) for x, _ in self.forgotten_epoch(student, request))
            for x, y in self.retained_epoch(student, request):
                logits = student(x)
                yield self.alpha * departure(logits, x) + self.gamma * F.cross_entropy(logits, y)
