from dataclasses import dataclass

from torch import nn

from advua.extraction.linear.boundaries import Boundaries
from advua.extraction.task import Theft


@dataclass(frozen=True)
class LowdMeek:
    """A linear model from its labels alone, up to a scale, by line search (Lowd and Meek). It takes any classes."""

    name = "lowd_meek"

    def __call__(self, theft: Theft) -> nn.Module:
        boundaries = Boundaries(theft, self.name)
        boundaries.search()
        return boundaries.model()
