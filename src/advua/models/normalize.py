from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from advua.core.checks import InputError


class Normalize(nn.Module):
    """Every model's first layer, so that inputs and epsilon stay in [0, 1] units outside it."""

    def forward(self, x: Tensor) -> Tensor:
        return (x - 0.5) / 0.25


class NormalizeChannels(nn.Module):
    """The same, with the figures that a pretrained model expects."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float], channels: int, sides: int = 2) -> None:
        super().__init__()
        for name, values in {"mean": torch.tensor(mean), "std": torch.tensor(std)}.items():
            self.register_buffer(name, (values if len(values) == channels else values.mean()).view(-1, *[1] * sides))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.std


def given_normalization(mean: Any, std: Any, shape: tuple[int, ...]) -> NormalizeChannels | None:
    """The user's own: one number, or one for each channel or column."""
    if mean is None and std is None:
        return None
    try:
        means, stds = (np.broadcast_to(np.array(values, float), shape[:1]) for values in (mean, std))
        valid = bool((np.isfinite(means + stds) & (stds > 0)).all())
    except TypeError, ValueError:
        valid = False
    if not valid:
        raise InputError(
            f"normalize.mean={mean} and normalize.std={std} are not valid. Give both, each as one number or "
            f"as a list of {shape[0]}, with std above 0."
        )
    if len(shape) == 3 and means.max() > 1:
        raise InputError(f"normalize.mean={mean} is for pixels up to 255. Divide it and normalize.std by 255.")
    return NormalizeChannels(means.tolist(), stds.tolist(), shape[0], len(shape) - 1)
