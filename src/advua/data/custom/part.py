from dataclasses import dataclass

import numpy as np

from advua.core.samples import Unread


@dataclass(frozen=True, eq=False)
class Part:
    """The training or the test rows, or all of them, as the files give them."""

    stored: Unread
    labels: np.ndarray  # numbers or text
    sources: np.ndarray
    columns: list[str] | None = None  # the names of a table's features
