from dataclasses import dataclass

import numpy as np

from advua.core.samples import Unread

# What people call the splits. Of the held-out ones, the first that is there serves as the test set.
TRAIN = ("train", "training")
HELD_OUT = ("test", "testing", "val", "valid", "validation", "eval", "dev")


@dataclass(frozen=True, eq=False)
class Part:
    """The training or the test rows, or all of them, as the files give them."""

    stored: Unread
    labels: np.ndarray  # numbers or text
    sources: np.ndarray
    columns: list[str] | None = None  # the names of a table's features
