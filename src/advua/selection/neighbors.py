"""Nearest neighbours in feature space, through FAISS."""

import faiss
import torch
from torch import Tensor

from advua.core.protocols import SearchTask


def nearest(points: Tensor, query: Tensor, count: int) -> Tensor:
    """Positions of the `count` points nearest to `query`, nearest first; all of them if there are fewer.

    Shapes: points (N, D), query (1, D) -> (min(count, N),).

    >>> nearest(torch.tensor([[5.0], [1.0], [2.0]]), torch.zeros(1, 1), 10)
    tensor([1, 2, 0])
    """
    count = min(count, len(points))  # past that, FAISS pads with -1
    if count == 0:
        return torch.empty(0, dtype=torch.long)
    queries, database = (tensor.detach().float().contiguous().cpu().numpy() for tensor in (query, points))
    positions = torch.from_numpy(faiss.knn(queries, database, count)[1][0])
    return positions[positions >= 0]  # it also pads where a distance is not finite


def by_distance(task: SearchTask, rows: Tensor) -> Tensor:
    """`rows`, nearest to the victim first, in the original model's features."""
    service = task.service
    return rows[nearest(service.features[rows], service.model.embed(task.victim), len(rows))]


def own_class_first(task: SearchTask) -> Tensor:
    """The pool's rows of the victim's class and then the others, each by distance."""
    ranked = by_distance(task, task.pool)
    own = task.service.train.y[ranked] == task.victim.y
    return torch.cat([ranked[own], ranked[~own]])
