from dataclasses import dataclass

from advua.core.checks import check_count
from advua.selection.evasion import Evasion


@dataclass(frozen=True, kw_only=True)
class Split(Evasion):
    """The rows of `base`, shared among a few requesters."""

    name = "split"

    parts: int = 3

    def __post_init__(self) -> None:
        check_count("selectors.split.parts", self.parts, 1)

    def requests(self, rows: int) -> int:
        return self.parts
