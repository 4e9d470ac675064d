from collections.abc import Iterator
from dataclasses import dataclass

from torch import Tensor

from advua.core.classifier import Classifier
from advua.core.samples import Request
from advua.unlearning.tuning import Tuning


@dataclass(frozen=True, kw_only=True)
class Finetune(Tuning):
    """Go on training without the forgotten rows, and let them fade (Golatkar et al.)."""

    name = "finetune"

    def losses(self, student: Classifier, original: Classifier, request: Request) -> Iterator[Tensor]:
        return self.retained_losses(student, request)
