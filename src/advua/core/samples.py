"""Labelled rows, and a request to forget some of them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from advua.core.devices import home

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
    resident: Samples | None = None  # the same rows on a GPU

    def raw(self) -> Tensor:
        return self.stored if isinstance(self.stored, Tensor) else self.stored.read()

    @property
    def x(self) -> Tensor:
        """The inputs as float32 in [0, 1]."""
        raw = self.raw()
        # A GPU turns division by a plain number into a product, which rounds differently from a CPU's quotient.
        return raw / torch.full((), 255.0, device=raw.device) if raw.dtype == torch.uint8 else raw.float()

    def on(self, device: torch.device) -> Samples:
        """Also keep the rows on `device` if they fit there, for `batches` to cut from."""
        if not isinstance(self.stored, Tensor) or home(self.stored.nbytes, device).type == "cpu":
            return self
        if self.resident is not None and self.resident.y.device == device:
            return self
        return replace(self, resident=Samples(self.stored.to(device), self.y.to(device)))

    def batches(self, cut: Callable[[Tensor], Iterable[Tensor]], rows: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield (x, y) for each part that `cut` makes of `rows`."""
        source = self if self.resident is None else self.resident
        for part in cut(rows.to(source.y.device)):  # moved once, as each copy waits for the GPU
            batch = Samples(source.stored[part], source.y[part])
            yield batch.x, batch.y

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
    earlier: Tensor = field(default_factory=lambda: torch.arange(0))  # rows that the model has forgotten already
    waiting: Tensor = field(default_factory=lambda: torch.arange(0))  # and those that it will forget next

    @property
    def gone(self) -> Tensor:
        return torch.cat([self.earlier, self.rows])

    @property
    def retained(self) -> Tensor:
        """The rows that the service may still use."""
        usable = torch.ones(len(self.train), dtype=torch.bool)
        return usable.index_fill_(0, torch.cat([self.gone, self.waiting]), False).nonzero().flatten()

    @property
    def x(self) -> Tensor:
        return self.train[self.rows].x.contiguous().to(self.device)

    @property
    def y(self) -> Tensor:
        return self.train.y[self.rows].to(self.device)
