"""What the attackers who disguise another selector's request have in common."""

from dataclasses import dataclass, field

from torch import Tensor

from advua.core.protocols import SearchTask, Selector
from advua.selection.influence import Influence


@dataclass(frozen=True, kw_only=True)
class Evasion:
    """A study runs `base` once for each victim, however many selectors build on it."""

    base: Selector = field(default_factory=Influence)

    def __call__(self, task: SearchTask) -> Tensor:
        return self.reworked(task, self.base(task))

    def reworked(self, task: SearchTask, rows: Tensor) -> Tensor:
        return rows

    def requests(self, rows: int) -> int:
        """In how many requests so many rows are sent."""
        return 1
