"""How the weights are optimised, whatever the loss."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from advua.core.checks import InputError, check_choice, check_count, check_number

_WARM_UP = 0.25


@dataclass(frozen=True)
class Schedule:
    batch_size: int
    optimizer: str
    learning_rate: float
    momentum: float
    weight_decay: float
    decay: str
    milestones: Sequence[float]
    shift: int
    flip: bool
    epoch_rows: int | None

    def __post_init__(self) -> None:
        check_count("training.batch_size", self.batch_size, 2)
        check_choice("training.optimizer", self.optimizer, ["sgd", "adam"])
        check_number("training.learning_rate", self.learning_rate, positive=True)
        check_number("training.momentum", self.momentum, most=0.999)
        check_number("training.weight_decay", self.weight_decay)
        check_choice("training.decay", self.decay, ["triangle", "step", "constant"])
        if not isinstance(self.milestones, list | tuple):
            raise InputError("training.milestones is not a list. Write it as training.milestones=[0.5,0.75].")
        for milestone in self.milestones:
            check_number("training.milestones", milestone, most=1)
        check_count("training.shift", self.shift, 0)
        check_choice("training.flip", self.flip, [True, False])
        if self.epoch_rows is not None:
            check_count("training.epoch_rows", self.epoch_rows, 2)

    def check_split(self, rows: int, ranks: int) -> None:
        """The ranks share each batch, so that the recipe is the same on any number of them."""
        rows = min(rows, self.epoch_rows or rows)
        if ranks > 1 and rows // -(-rows // self.batch_size) < 2 * ranks:
            raise InputError(
                f"A batch is too small to give each of {ranks} devices two rows. "
                "Lower trainer.devices, or raise training.batch_size."
            )

    def make_optimizer(self, weights: Iterable[Tensor], clipped: bool = False) -> torch.optim.Optimizer:
        """Lightning cannot clip the gradients of a fused optimiser."""
        rate, decay = self.learning_rate, self.weight_decay
        if self.optimizer == "adam":
            return torch.optim.AdamW(weights, rate, (self.momentum, 0.999), weight_decay=decay, fused=not clipped)
        return torch.optim.SGD(weights, rate, self.momentum, weight_decay=decay, foreach=True)

    def rate_factor(self, progress: float) -> float:
        if self.decay == "triangle":
            return max(0.0, min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP)))
        if self.decay == "step":
            return 0.1 ** sum(progress >= milestone for milestone in self.milestones)
        return 1.0
