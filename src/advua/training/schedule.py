"""How the weights are optimised, whatever the loss."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR

from advua.core.checks import check_choice, check_count, check_number

_WARM_UP = 0.25


@dataclass(frozen=True)
class Schedule:
    batch_size: int
    learning_rate: float
    momentum: float
    weight_decay: float
    decay: str
    shift: int
    flip: bool
    epoch_rows: int | None

    def __post_init__(self) -> None:
        check_count("training.batch_size", self.batch_size, 2)
        check_number("training.learning_rate", self.learning_rate, positive=True)
        check_number("training.momentum", self.momentum, most=1)
        check_number("training.weight_decay", self.weight_decay)
        check_choice("training.decay", self.decay, ["triangle", "step", "constant"])
        check_count("training.shift", self.shift, 0)
        check_choice("training.flip", self.flip, [True, False])
        if self.epoch_rows is not None:
            check_count("training.epoch_rows", self.epoch_rows, 2)

    def optimizer(self, weights: Iterable[Tensor], steps: int) -> LambdaLR:
        """SGD, inside the scheduler that sets its rate at each of `steps` steps."""
        sgd = torch.optim.SGD(weights, self.learning_rate, self.momentum, weight_decay=self.weight_decay, foreach=True)
        return LambdaLR(sgd, lambda step: self.rate_factor((step + 0.5) / max(steps, 1)))

    def rate_factor(self, progress: float) -> float:
        if self.decay == "triangle":
            return max(0.0, min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP)))
        if self.decay == "step":
            return 0.1 ** ((progress >= 0.5) + (progress >= 0.75))
        return 1.0
