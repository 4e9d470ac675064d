"""What forgetting each row would add to an objective, to first order."""

import warnings

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd import forward_ad
from torch.func import functional_call

from advua.core.classifier import Classifier
from advua.core.modes import unfused_attention
from advua.core.protocols import Service, Weights
from advua.core.samples import Samples
from advua.selection.row_gradients import row_gradients


def first_order_gains(gradient: Weights, model: Classifier, service: Service, rows: Tensor) -> Tensor:
    """<grad_W loss(z), P^T `gradient`> for each of `rows`, were they unlearned from `model`."""
    return loss_slopes(service.unlearner.linearized().pull_back(gradient), model, service.train, rows)


def loss_slopes(direction: Weights, model: Classifier, samples: Samples, rows: Tensor) -> Tensor:
    """The derivative of each row's loss as the weights move along `direction`."""
    try:
        return _forward_mode(direction, model, samples, rows)
    except RuntimeError:  # a layer has no forward-mode derivative; unlearning itself needs only the backward one
        slopes = [
            torch.stack([(part * direction[name]).reshape(len(part), -1).sum(1) for name, part in parts.items()]).sum(0)
            for parts in row_gradients(model, samples, rows)
        ]
        return torch.cat(slopes).cpu()


def _forward_mode(direction: Weights, model: Classifier, samples: Samples, rows: Tensor) -> Tensor:
    """One pass gives every row's slope, with no per-row gradient."""
    slopes = []
    with torch.no_grad(), forward_ad.dual_level(), unfused_attention(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`torch.jit.script`")  # torch's forward mode calls it, and warns itself
        duals = {name: forward_ad.make_dual(w.detach(), direction[name]) for name, w in model.weights().items()}
        for x, y in model.batches(samples, rows):
            losses = F.cross_entropy(functional_call(model, duals, x), y, reduction="none")
            slopes.append(forward_ad.unpack_dual(losses).tangent)
    return torch.cat(slopes).cpu()
