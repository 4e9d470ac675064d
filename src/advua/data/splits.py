from dataclasses import dataclass

import torch

from advua.core.samples import Samples
from advua.data.scale import Scale


@dataclass(frozen=True, eq=False)
class Splits:
    """A data set. Images are (rows, channels, height, width)."""

    train: Samples
    test: Samples
    classes: int
    class_names: list[str] | None = None
    scale: Scale | None = None  # of a table from the user's file
    drawn: bool = False  # whether the user's rows were split at random

    @classmethod
    def every_fourth_for_test(cls, samples: Samples, classes: int) -> Splits:
        """The same split whatever the seed."""
        held_out = torch.arange(len(samples)) % 4 == 0
        return cls(samples[~held_out], samples[held_out], classes)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one input."""
        return tuple(self.train[:1].raw().shape[1:])
