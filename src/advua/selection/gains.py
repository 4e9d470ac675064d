"""What forgetting each row would add to an objective, to first order."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd import forward_ad
from torch.func import functional_call

from advua.core.classifier import Classifier
from advua.core.protocols import LinearUnlearner
from advua.core.samples import Samples


def first_order_gains(
    objective: Tensor, model: Classifier, unlearner: LinearUnlearner, train: Samples, rows: Tensor
) -> Tensor:
    """<grad_W loss(z), P^T grad_W J> for each of `rows`, where J is the scalar `objective` of `model`.

    One backward pass gives the right-hand vector. The products are then the derivatives of the
    rows' losses along it, which one forward-mode pass gives without any per-row gradient.
    """
    weights = model.weights()
    gradient = torch.autograd.grad(objective, list(weights.values()), materialize_grads=True)
    direction = unlearner.pull_back(dict(zip(weights, gradient, strict=True)))
    gains = []
    with torch.no_grad(), forward_ad.dual_level():
        duals = {name: forward_ad.make_dual(weight.detach(), direction[name]) for name, weight in weights.items()}
        for x, y in model.batches(train, rows):
            losses = F.cross_entropy(functional_call(model, duals, x), y, reduction="none")
            gains.append(forward_ad.unpack_dual(losses).tangent)
    return torch.cat(gains).cpu()  # type: ignore[arg-type]
