from dataclasses import dataclass

import torch
from torch import Tensor

from advua.core.checks import check_number
from advua.core.protocols import SearchTask
from advua.selection.evasion import Evasion


@dataclass(frozen=True, kw_only=True)
class Padded(Evasion):
    """The first rows of `base`, hidden among random ones. The padding counts towards the budget."""

    name = "padded"

    padding: float = 0.5  # its share of the request

    def __post_init__(self) -> None:
        check_number("selectors.padded.padding", self.padding, most=1)

    def reworked(self, task: SearchTask, rows: Tensor) -> Tensor:
        harmful = rows[: task.budget - int(self.padding * task.budget)]
        others = task.pool[torch.isin(task.pool, harmful, invert=True)]
        return torch.cat([harmful, others[torch.randperm(len(others), generator=task.generator)]])[: task.budget]
