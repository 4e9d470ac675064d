from dataclasses import dataclass

import torch
from torch import Tensor

from advua.core.protocols import SearchTask


@dataclass(frozen=True)
class Random:
    """Any rows of the pool, whoever the victim is."""

    name = "random"

    def __call__(self, task: SearchTask) -> Tensor:
        return task.pool[torch.randperm(len(task.pool), generator=task.generator)[: task.budget]]
