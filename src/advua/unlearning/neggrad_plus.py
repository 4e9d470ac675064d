from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, count

import torch.nn.functional as F
from torch import Tensor

from advua.core.checks import check_number
from advua.core.classifier import Classifier
from advua.core.samples import Request
from advua.unlearning.tuning import Tuning


@dataclass(frozen=True, kw_only=True)
class NegGradPlus(Tuning):
    """Each step lowers beta * loss(retained batch) - (1 - beta) * loss(forgotten batch) (Kurmanji et al.)."""

    name = "neggrad_plus"

    beta: float = 0.95

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("unlearn.beta", self.beta, most=1)

    def losses(self, student: Classifier, original: Classifier, request: Request) -> Iterator[Tensor]:
        forgotten = chain.from_iterable(self.forgotten_epoch(student, request) for _ in count())
        for retained in self.retained_losses(student, request):
            loss = self.beta * retained
            if len(request.rows):
                x, y = next(forgotten)
                loss = loss - (1 - self.beta) * F.cross_entropy(student(x), y)
            yield loss
