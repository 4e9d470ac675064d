from dataclasses import dataclass

import torch
from tqdm.auto import tqdm

from advua.core.checks import check_count, check_number
from advua.core.classifier import Classifier
from advua.core.copies import clone
from advua.core.protocols import Unlearner
from advua.core.samples import Request, Samples
from advua.core.seeds import stream
from advua.unlearning.first_order import FirstOrder
from advua.unlearning.update import loss_gradient, move, moved


@dataclass(frozen=True)
class UnrollingSGD:
    """Eq. 26: fine-tune W to W_t by plain SGD, then give back the forgotten rows' share of it (Thudi et al.).

    W' = W_t + learning_rate * epochs / batch_size * sum_i grad_W loss(x_i, y_i; W)
    """

    name = "unrolling_sgd"

    learning_rate: float = 1e-4
    epochs: int = 1
    batch_size: int = 128

    def __post_init__(self) -> None:
        check_number("unlearn.learning_rate", self.learning_rate)
        check_count("unlearn.epochs", self.epochs, 1)
        check_count("unlearn.batch_size", self.batch_size, 1)

    def prepare(self, model: Classifier, train: Samples, seed: int, progress: bool = False) -> FineTuned:
        # Each row weighs the same, also in a short last batch, or Eq. 26 would not undo it.
        tuned, row_rate = clone(model).eval(), self.learning_rate / self.batch_size
        generator = stream(seed, "fine-tuning")
        epochs = [torch.randperm(len(train), generator=generator) for _ in range(self.epochs)]
        batches = [rows for order in epochs for rows in order.split(self.batch_size)]
        for rows in tqdm(batches, "Fine-tune", unit="step", disable=not progress, delay=1, mininterval=1):
            move(tuned, loss_gradient(tuned, Request(train, rows)), -row_rate)
        return FineTuned(tuned, row_rate * self.epochs)


@dataclass(frozen=True, eq=False)
class FineTuned(Unlearner):
    tuned: Classifier
    rate: float

    def __call__(self, model: Classifier, request: Request) -> Classifier:
        return moved(model if len(request.earlier) else self.tuned, loss_gradient(model, request), self.rate)

    def linearized(self) -> FirstOrder:
        return FirstOrder(self.rate)
