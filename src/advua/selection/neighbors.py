"""Nearest neighbours in feature space, through FAISS."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import faiss
import faiss.contrib.torch_utils  # FAISS then takes tensors
import pandas as pd
import torch
from torch import Tensor

from advua.core.protocols import SearchTask

_MOST_ON_GPU = 2048  # neighbours that FAISS can find there


def nearest(points: Tensor, query: Tensor, count: int) -> Tensor:
    """Positions of the `count` points nearest to `query`, nearest first; all of them if there are fewer.

    The search runs where `points` are.

    Shapes: points (N, D), query (1, D) -> (min(count, N),).

    >>> nearest(torch.tensor([[5.0], [1.0], [2.0]]), torch.zeros(1, 1), 10)
    tensor([1, 2, 0])
    """
    count = min(count, len(points))  # past that, FAISS pads with -1
    if count == 0:
        return torch.empty(0, dtype=torch.long)
    query, points = (tensor.detach().to(points.device, torch.float32).contiguous() for tensor in (query, points))
    if not points.is_cuda:
        distances, positions = faiss.knn(query, points, count)
    elif count <= _MOST_ON_GPU and hasattr(faiss, "StandardGpuResources"):
        with torch.cuda.device(points.device):
            distances, positions = faiss.knn_gpu(_resources(points.device), query, points, count)
    else:
        distances, positions = (points - query).square_().sum(1)[None].topk(count, largest=False)
    return positions[(positions >= 0) & distances.isfinite()].cpu()  # FAISS also pads where a distance is not finite


@cache
def _resources(device: torch.device) -> Any:
    resources = faiss.StandardGpuResources()
    resources.setTempMemory(2**27)  # by default it takes 1.5 GB, for searches of many queries
    resources.setPinnedMemory(0)
    return resources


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
