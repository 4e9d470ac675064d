"""Requests as people without malice send them, the hard cases included."""

import torch
from torch import Tensor

from advua.core.protocols import Service
from advua.selection.neighbors import nearest

KINDS = ("random", "similar", "one_class")
SCREENED = (*KINDS, "mixed")  # a screen must also know all that lies between them


def honest_rows(service: Service, kind: str, size: int, generator: torch.Generator) -> Tensor:
    """Any rows; one person's, which are a row and its nearest classmates; or rows that are all of one class.

    The last two stop at half of the class. A mixed request has a random share of either, and any rows besides.
    """
    labels = service.train.y
    order = torch.randperm(len(labels), generator=generator)
    if kind == "random":
        return order[:size]
    if kind == "mixed":
        share, hard = (int(torch.randint(1, most + 1, (), generator=generator)) for most in (size, 2))
        rows = honest_rows(service, KINDS[hard], share, generator)
        return torch.cat([rows, order[:size][torch.isin(order[:size], rows, invert=True)]])[:size]
    own = order[labels[order] == labels[order[0]]]
    size = min(size, max(1, len(own) // 2))
    if kind == "one_class":
        return own[:size]
    return own[nearest(service.features[own], service.features[own[:1]], size)]
