"""A flawed unlearner, to see whether its flaw could explain the paper's rates. See docs/reproduction.md."""

import torch
import torch.nn.functional as F
from torch import nn

from advua.core.samples import Request


def unlearn(model: nn.Module, request: Request, rate: float = 1e-4, steps: int = 1) -> nn.Module:
    """First-order unlearning in train mode, so that BatchNorm's statistics move towards the request's."""
    optimizer = torch.optim.SGD(model.train().parameters(), rate, maximize=True)
    for x, y in zip(request.x.tensor_split(steps), request.y.tensor_split(steps), strict=True):
        if len(y):
            optimizer.zero_grad()
            F.cross_entropy(model(x), y, reduction="sum").backward()
            optimizer.step()
    return model
