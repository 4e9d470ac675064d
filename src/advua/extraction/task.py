"""What a method is given, and what it must offer."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Protocol

import torch
from torch import Tensor, nn

from advua.core.checks import InputError
from advua.core.samples import Samples
from advua.extraction.oracle import Oracle

MOST_VALUES = 10**9


@dataclass(frozen=True, eq=False)
class Theft:
    """One attempt to copy a model. The method draws from torch's own generator, which is seeded for it."""

    oracle: Oracle
    data: Samples | None = None  # the attacker's own rows; a label is -1 where it has none
    forget: Callable[[Tensor], object] | None = None  # has the service unlearn these rows of `data`
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    progress: bool = False
    missed: list[str] = field(default_factory=list)  # what the method could not recover

    def own_rows(self, method: str) -> Samples:
        if self.data is None:
            raise InputError(f"{method} needs inputs of the attacker's own. Pass them as data=x.")
        return self.data

    def check_room(self, method: str) -> None:
        """For a method that keeps all of its queries."""
        if (most := MOST_VALUES // self.oracle.width) < self.oracle.budget:
            raise InputError(f"{method} keeps its queries in memory, up to 4 GB. Set queries to {most:,} or fewer.")

    def varied_inputs(self, count: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """In many dimensions, uniform points all get much the same answer. So most are drawn towards a corner."""
        x = torch.rand(count, self.oracle.width, dtype=dtype)
        density = 1.2 * torch.rand(count, 1) - 0.1  # from all dark to all bright
        pull = 1 - (1.5 * torch.rand(count, 1, dtype=dtype)).clamp_max(1) ** 2
        sparse = torch.rand(count, 1) < 0.15  # and faint, as real rows often are
        corners = torch.rand_like(x) < density.where(~sparse, 0.5 * torch.rand(count, 1) ** 2)
        x = (x * corners).where(sparse, x.lerp(corners.to(dtype), pull))
        return x.view(count, *self.oracle.shape)

    def probes(self, count: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """Varied inputs, half of them moved close to a row of the attacker's, if it has any."""
        x = self.varied_inputs(count, dtype)
        if self.data:
            near = x[1::2].flatten(1)
            rows = self.data[torch.randint(len(self.data), (len(near),))].x.flatten(1).to(dtype)
            near.copy_(rows.lerp(near, 0.003 * 100 ** torch.rand(len(near), 1, dtype=dtype)))
        return x


def listed(classes: Collection[int]) -> str:
    """
    >>> listed({3, 1}), listed(range(12))
    ('1, 3', '0, 1, 2, 3, 4, 5, 6, 7, 8, 9 and 2 more')
    """
    return ", ".join(map(str, sorted(classes)[:10])) + f" and {len(classes) - 10} more" * (len(classes) > 10)


class Extractor(Protocol):
    def __call__(self, theft: Theft) -> nn.Module:
        """Query the oracle, and return a network from inputs in their own shape to a logit for each class."""
