"""Labelled rows, and a request to forget some of them."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Samples:
    """Inputs and their labels. Images may stay uint8, a quarter of the memory, until `x` is read."""

    stored: Tensor
    y: Tensor

    @property
    def x(self) -> Tensor:
        """The inputs as float32 in [0, 1]."""
        return self.stored / 255 if self.stored.dtype == torch.uint8 else self.stored.float()

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Tensor | slice | list[int]) -> "Samples":
        return Samples(self.stored[rows], self.y[rows])


@dataclass(frozen=True, eq=False)
class Request:
    """The rows of `train` that a service is asked to forget. `x` and `y` come on `device`."""

    train: Samples
    rows: Tensor
    device: torch.device | str = "cpu"

    @property
    def x(self) -> Tensor:
        return self.train[self.rows].x.to(self.device)

    @property
    def y(self) -> Tensor:
        return self.train.y[self.rows].to(self.device)
