from dataclasses import dataclass

import torch
from torch import Tensor, nn

from advua.core.checks import check_choice
from advua.extraction.student import Learner, is_picture
from advua.extraction.task import Theft


@dataclass(frozen=True, kw_only=True)
class Retraining(Learner):
    """Train a copy on the answers to random queries: made up, or drawn from the attacker's `data`."""

    name = "retraining"

    source: str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("extraction.source", self.source, ["auto", "synthetic", "data"])

    def __call__(self, theft: Theft) -> nn.Module:
        self.check(theft)
        return self.learn(theft, theft.oracle(self.draw(theft, theft.oracle.left))).network

    def check(self, theft: Theft) -> None:
        super().check(theft)
        theft.check_room(self.name)
        if self.needs_data:
            theft.own_rows(f"{self.name} with source=data")

    @property
    def needs_data(self) -> bool:
        return self.source == "data"

    def uses_data(self, theft: Theft) -> bool:
        return self.source == "data" or (self.source == "auto" and theft.data is not None)

    def augments(self, theft: Theft) -> bool:
        return self.uses_data(theft) and is_picture(theft.oracle.shape)

    def draw(self, theft: Theft, count: int) -> Tensor:
        """No row of the data twice: once all are used, the rest are mixtures of two."""
        if not self.uses_data(theft):
            return theft.varied_inputs(count)
        data = theft.own_rows(self.name)
        rows = data[torch.randperm(len(data))[:count]].x
        first, second = rows[torch.randint(len(rows), (2, count - len(rows)))]
        return torch.cat([rows, first.lerp(second, torch.rand(len(first), *[1] * (rows.ndim - 1)))])
