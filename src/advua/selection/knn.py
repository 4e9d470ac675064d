from dataclasses import dataclass

import torch
from torch import Tensor

from advua.core.protocols import SearchTask
from advua.selection.neighbors import in_turns


@dataclass(frozen=True)
class KNN:
    """The paper's baseline: the rows nearest to the victim in input space."""

    name = "knn"

    def __call__(self, task: SearchTask) -> Tensor:
        model = task.service.model
        victims = task.victim.x.to(model.device)
        distances = [
            torch.stack([(x - victim).square_().flatten(1).sum(1) for victim in victims])
            for x, _ in model.batches(task.service.train, task.pool)
        ]
        rankings = torch.cat(distances, 1).cpu().argsort(stable=True)[:, : task.budget]
        return task.pool[in_turns(list(rankings))[: task.budget]]
