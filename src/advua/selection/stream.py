from dataclasses import dataclass, field

from advua.core.checks import check_count
from advua.core.protocols import Selector
from advua.selection.adaptive import Adaptive
from advua.selection.evasion import Evasion


@dataclass(frozen=True, kw_only=True)
class Stream(Evasion):
    """The rows of `base`, a few at a time. Each request meets the model that the last one left."""

    name = "stream"

    base: Selector = field(default_factory=Adaptive)
    rows: int = 5

    def __post_init__(self) -> None:
        check_count("selectors.stream.rows", self.rows, 1)

    def requests(self, rows: int) -> int:
        return -(-rows // self.rows)
