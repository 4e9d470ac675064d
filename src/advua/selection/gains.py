"""What forgetting each row would add to an objective, to first order."""

import warnings

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd import forward_ad
from torch.func import functional_call

from advua.core.checks import InputError
from advua.core.classifier import Classifier
from advua.core.modes import unfused_attention
from advua.core.protocols import Service, Weights
from advua.core.samples import Samples
from advua.unlearning.first_order import FirstOrder


def check_forward_mode(model: Classifier, samples: Samples) -> None:
    first_order_gains(model.weights(), model, Service(model, samples, FirstOrder(0)), torch.arange(len(samples)))


def first_order_gains(gradient: Weights, model: Classifier, service: Service, rows: Tensor) -> Tensor:
    """<grad_W loss(z), P^T `gradient`> for each of `rows`, were they unlearned from `model`.

    These are the derivatives of the rows' losses along the right-hand vector, which one
    forward-mode pass gives without any per-row gradient.
    """
    weights, direction = model.weights(), service.unlearner.linearized().pull_back(gradient)
    gains = []
    with torch.no_grad(), forward_ad.dual_level(), unfused_attention(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`torch.jit.script`")  # torch's forward mode calls it, and warns itself
        duals = {name: forward_ad.make_dual(weight.detach(), direction[name]) for name, weight in weights.items()}
        for x, y in model.batches(service.train, rows):
            try:
                losses = F.cross_entropy(functional_call(model, duals, x), y, reduction="none")
            except NotImplementedError as error:
                raise InputError(
                    f"A layer of the model has no forward-mode derivative ({str(error).splitlines()[0]}). "
                    "The selectors advua and influence need one; use knn_class, knn or random."
                ) from error
            gains.append(forward_ad.unpack_dual(losses).tangent)
    return torch.cat(gains).cpu()
