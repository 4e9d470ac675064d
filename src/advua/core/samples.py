"""Labelled rows, and a request to forget some of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

type Rows = Tensor | slice | list[int]


def pick(array: np.ndarray, rows: Rows) -> np.ndarray:
    """NumPy would take a tensor of one row for a plain index."""
    return array[rows.numpy() if isinstance(rows, Tensor) else rows]


class Unread(Protocol):
    """Inputs that stay on disk. Choosing rows reads nothing."""

    def __getitem__(self, rows: Rows) -> Unread: ...

    def read(self) -> Tensor: ...

    def encoded(self) -> Iterator[Tensor]:
        """Each row's bytes, which identify it without the cost of decoding."""


@dataclass(frozen=True, eq=False)
class Samples:
    """Inputs and their labels. Images may stay uint8, a quarter of the memory, or on disk until `x` is read."""

    stored: Tensor | Unread
    y: Tensor
    sources: np.ndarray | None = None  # the file or line of each row, as text

    def raw(self) -> Tensor:
        return self.stored if isinstance(self.stored, Tensor) else self.stored.read()

    @property
    def x(self) -> Tensor:
        """The inputs as float32 in [0, 1]."""
        raw = self.raw()
        return raw / 255 if raw.dtype == torch.uint8 else raw.float()

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Rows) -> Samples:
        return Samples(self.stored[rows], self.y[rows], None if self.sources is None else pick(self.sources, rows))


@dataclass(frozen=True, eq=False)
class Request:
    """The rows of `train` that a service is asked to forget. `x` and `y` come on `device`."""

    train: Samples
    rows: Tensor
    device: torch.device | str = "cpu"

    @property
    def x(self) -> Tensor:
        return self.train[self.rows].x.contiguous().to(self.device)

    @property
    def y(self) -> Tensor:
        return self.train.y[self.rows].to(self.device)
