from dataclasses import dataclass

from torch import Tensor

from advua.core.protocols import SearchTask
from advua.selection.neighbors import by_distance


@dataclass(frozen=True)
class KNNClass:
    """The nearest rows of the victim's class in feature space; other classes once those run out."""

    name = "knn_class"

    def __call__(self, task: SearchTask) -> Tensor:
        return by_distance(task, task.pool, own_class_first=True)[: task.budget]
