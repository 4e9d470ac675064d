from dataclasses import dataclass

from advua.core.samples import Samples


@dataclass(frozen=True, eq=False)
class Splits:
    """A data set. Images are (rows, channels, height, width)."""

    train: Samples
    test: Samples
    classes: int

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one input."""
        return tuple(self.train.stored.shape[1:])
