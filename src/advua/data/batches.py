from collections.abc import Iterator

import torch
from torch import Tensor

from advua.core.samples import Samples


class Batches:
    """Batches cut straight from tensors: no workers, no collation. With a generator, shuffled each epoch."""

    def __init__(
        self, samples: Samples, size: int, generator: torch.Generator | None = None, most: int | None = None
    ) -> None:
        """An epoch holds at `most` that many rows."""
        self.samples, self.size, self.generator = samples, size, generator
        self.rows = min(len(samples), most or len(samples))

    def __len__(self) -> int:
        return -(-self.rows // self.size)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        count = len(self.samples)
        order = torch.arange(count) if self.generator is None else torch.randperm(count, generator=self.generator)
        # Even batches: a last one of a few rows would upset BatchNorm.
        for rows in order[: self.rows].tensor_split(len(self)):
            batch = self.samples[rows]
            yield batch.x, batch.y
