from dataclasses import dataclass

import torch
from torch import Tensor

from advua.core.protocols import SearchTask


@dataclass(frozen=True)
class KNN:
    """The paper's baseline: the rows nearest to the victim in input space."""

    name = "knn"

    def __call__(self, task: SearchTask) -> Tensor:
        model = task.service.model
        victim = task.victim.x.to(model.device)
        batches = model.batches(task.service.train, task.pool)
        distances = torch.cat([(x - victim).square_().flatten(1).sum(1) for x, _ in batches])
        return task.pool[distances.cpu().argsort(stable=True)[: task.budget]]
