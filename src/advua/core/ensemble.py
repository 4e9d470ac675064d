"""Several networks that vote."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn


class Ensemble(nn.Module):
    """A soft vote: the logits are the logarithm of the members' mean probabilities."""

    def __init__(self, members: Iterable[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, x: Tensor) -> Tensor:
        votes = torch.stack([member(x.clone()).log_softmax(1) for member in self.members])
        return votes.logsumexp(0) - math.log(len(votes))


def members(network: nn.Module) -> list[nn.Module]:
    """The voters of an ensemble; any other network is its own only member."""
    return list(network.members) if isinstance(network, Ensemble) else [network]
