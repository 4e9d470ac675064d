from dataclasses import dataclass

from torch import Tensor

from advua.core.protocols import SearchTask
from advua.selection.neighbors import own_class_first


@dataclass(frozen=True)
class KNNClass:
    """The nearest rows of the victim's class in feature space; other classes once those run out."""

    name = "knn_class"

    def __call__(self, task: SearchTask) -> Tensor:
        return own_class_first(task)[: task.budget]
