from dataclasses import dataclass

from torch import Tensor

from advua.core.protocols import SearchTask
from advua.selection.neighbors import rank_pool


@dataclass(frozen=True)
class KNNClass:
    """The nearest rows of the victim's class in feature space; other classes once those run out."""

    name = "knn_class"

    def __call__(self, task: SearchTask) -> Tensor:
        return rank_pool(task, own_class_first=True)[: task.budget]
