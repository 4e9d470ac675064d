"""Per-row losses. Shapes: logits (N, C), y (N,) -> (N,)."""

import torch
import torch.nn.functional as F
from torch import Tensor


def margin(logits: Tensor, y: Tensor) -> Tensor:
    """The Carlini-Wagner margin, max_{c != y} z_c - z_y: positive where the row is misclassified.

    >>> margin(torch.tensor([[3.0, 1.0, 2.0]]), torch.tensor([0]))
    tensor([-1.])
    """
    return _rivals(logits, y).amax(1)


def log_odds(logits: Tensor, y: Tensor) -> Tensor:
    """log((1 - p_y) / p_y).

    Cross-entropy is softplus of this, so the two gradients point the same way. This one keeps
    its size on confident logits, where cross-entropy's rounds to zero.
    """
    return _rivals(logits, y).logsumexp(1)


def _rivals(logits: Tensor, y: Tensor) -> Tensor:
    return (logits - logits.gather(1, y[:, None])).scatter(1, y[:, None], -torch.inf)


def divergence(logits: Tensor, taught: Tensor) -> Tensor:
    """KL(softmax(taught) || softmax(logits)) for each row."""
    return F.kl_div(logits.log_softmax(1), taught.log_softmax(1), reduction="none", log_target=True).sum(1)
