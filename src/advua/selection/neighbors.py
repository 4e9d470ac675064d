"""Nearest neighbours in feature space, through FAISS."""

from collections.abc import Sequence

import faiss
import pandas as pd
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


def in_turns(rankings: Sequence[Tensor]) -> Tensor:
    """One ranking from those of several victims: each one's best row, then each one's second, with no row twice.

    >>> in_turns([torch.tensor([1, 2, 3]), torch.tensor([2, 4])])
    tensor([1, 2, 4, 3])
    """
    places = torch.cat([torch.arange(len(ranking)) for ranking in rankings])
    return torch.from_numpy(pd.unique(torch.cat(list(rankings))[places.argsort(stable=True)].numpy()))


def by_distance(task: SearchTask, rows: Tensor, own_class_first: bool = False) -> Tensor:
    """`rows`, nearest to the victim first, in the original model's features."""
    service, rankings = task.service, []
    features = service.features[rows]
    for victim in task.each_victim:
        ranked = rows[nearest(features, service.model.embed(victim), len(rows))]
        own = service.train.y[ranked] == victim.y
        rankings.append(torch.cat([ranked[own], ranked[~own]]) if own_class_first else ranked)
    return in_turns(rankings)
