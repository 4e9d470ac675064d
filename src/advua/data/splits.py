from dataclasses import dataclass

import torch

from advua.core.samples import Samples


@dataclass(frozen=True, eq=False)
class Splits:
    """A data set. Images are (rows, channels, height, width)."""

    train: Samples
    test: Samples
    classes: int

    @classmethod
    def every_fourth_for_test(cls, samples: Samples, classes: int) -> Splits:
        """The same split whatever the seed."""
        held_out = torch.arange(len(samples)) % 4 == 0
        return cls(samples[~held_out], samples[held_out], classes)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one input."""
        return tuple(self.train[:1].raw().shape[1:])
