from dataclasses import dataclass

from advua.core.checks import check_number
from advua.core.classifier import Classifier
from advua.core.protocols import LinearUnlearner, Weights
from advua.core.samples import Request, Samples
from advua.unlearning.update import loss_gradient, moved


@dataclass(frozen=True)
class FirstOrder(LinearUnlearner):
    """Eq. 24 with nothing put back: W' = W + rate * sum_i grad_W loss(x_i, y_i) (Warnecke et al.)."""

    name = "first_order"

    rate: float = 1e-4

    def __post_init__(self) -> None:
        check_number("unlearn.rate", self.rate)

    def prepare(self, model: Classifier, train: Samples, seed: int, progress: bool = False) -> FirstOrder:
        return self

    def __call__(self, model: Classifier, request: Request) -> Classifier:
        return moved(model, loss_gradient(model, request), self.rate)

    def pull_back(self, gradient: Weights) -> Weights:
        return {name: self.rate * part for name, part in gradient.items()}
