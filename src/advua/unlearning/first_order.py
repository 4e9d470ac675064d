import copy
from dataclasses import dataclass

import torch
import torch.nn.functional as F

from advua.core.checks import check_number
from advua.core.classifier import Classifier
from advua.core.modes import exact_arithmetic, with_gradients
from advua.core.protocols import Weights
from advua.core.samples import Request


@dataclass(frozen=True)
class FirstOrder:
    """Eq. 24 with nothing put back: W' = W + rate * sum_i grad_W loss(x_i, y_i) (Warnecke et al.)."""

    name = "first_order"

    rate: float = 1e-4

    def __post_init__(self) -> None:
        check_number("unlearn.rate", self.rate)

    def __call__(self, model: Classifier, request: Request) -> Classifier:
        with with_gradients(), exact_arithmetic():
            unlearned = copy.deepcopy(model).eval()  # train mode would also move BatchNorm statistics
            for x, y in unlearned.batches(request.train, request.rows):
                F.cross_entropy(unlearned(x), y, reduction="sum").backward()
        with torch.no_grad():
            for weight in unlearned.parameters():
                if weight.grad is not None:
                    weight.add_(weight.grad, alpha=self.rate)
        unlearned.zero_grad()
        return unlearned

    def linearized(self) -> "FirstOrder":
        return self

    def pull_back(self, gradient: Weights) -> Weights:
        return {name: self.rate * part for name, part in gradient.items()}
