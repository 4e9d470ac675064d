from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from advua.core.samples import Samples


@dataclass(eq=False)
class Batches:
    """Batches cut straight from tensors: no workers, no collation. With a generator, shuffled each epoch."""

    samples: Samples
    size: int
    generator: torch.Generator | None = None
    most: int | None = None  # rows in an epoch
    rank: int = 0  # which part of each batch is this process's
    ranks: int = 1
    skip: int = 0  # batches of the coming epoch that an earlier attempt has had

    @property
    def rows(self) -> int:
        return min(len(self.samples), self.most or len(self.samples))

    def __len__(self) -> int:
        return -(-self.rows // self.size)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        count = len(self.samples)
        if self.generator is None:
            order = torch.arange(count)
        else:
            self.before_shuffle = self.generator.get_state()
            order = torch.randperm(count, generator=self.generator)
        yield from self.samples.batches(self._cut, order[: self.rows])

    def _cut(self, order: Tensor) -> Iterator[Tensor]:
        """Even batches: a last one of a few rows would upset BatchNorm."""
        skip, self.skip = self.skip, 0
        return (rows[self.rank :: self.ranks] for rows in order.tensor_split(len(self))[skip:])
