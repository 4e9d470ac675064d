from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Normalize(nn.Module):
    """Every model's first layer, so that inputs and epsilon stay in [0, 1] units outside it."""

    def forward(self, x: Tensor) -> Tensor:
        return (x - 0.5) / 0.25


class NormalizeChannels(nn.Module):
    """The same, with the figures that a pretrained model expects."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float], channels: int) -> None:
        super().__init__()
        for name, values in {"mean": torch.tensor(mean), "std": torch.tensor(std)}.items():
            self.register_buffer(name, (values if len(values) == channels else values.mean()).view(-1, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.std
