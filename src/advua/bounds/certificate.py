"""Which rows provably keep their label."""

import torch
from torch import Tensor

from advua.bounds.network import Bounds
from advua.core.classifier import Classifier
from advua.core.ensemble import members
from advua.core.modes import evaluating
from advua.core.samples import Samples


@torch.no_grad()
def certified(model: Classifier, samples: Samples, epsilon: float) -> Tensor:
    """For each row, whether every valid input within `epsilon` of it is classified rightly."""
    with evaluating(model):
        voters = [Bounds(member) for member in members(model.network)]
        verdicts = []
        for x, y in model.batches(samples):
            x = x.contiguous(memory_format=model.layout)
            lead = torch.stack([_rivals_lead(bounds(x, y, epsilon)[1]) for bounds in voters]).sum(0)
            verdicts.append((lead.scatter(1, y[:, None], -1) < 0).all(1))
    return torch.cat(verdicts).cpu()


def _rivals_lead(upper: Tensor) -> Tensor:
    """An upper bound on p_c - p_y, which adds up over a soft vote. `upper` bounds z_c - z_y.

    p_c - p_y = (exp(z_c - z_y) - 1) * p_y, and p_y lies between 1 / sum exp(upper) and 1 / (1 + exp(z_c - z_y)).
    """
    return torch.where(upper < 0, upper.expm1() * (-upper.logsumexp(1, keepdim=True)).exp(), (upper / 2).tanh())
