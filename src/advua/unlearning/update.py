"""The two halves of a gradient-based unlearning step."""

import torch
import torch.nn.functional as F

from advua.core.classifier import Classifier
from advua.core.copies import clone
from advua.core.gradients import weight_gradient
from advua.core.modes import evaluating, exact_arithmetic, with_gradients
from advua.core.protocols import Weights
from advua.core.samples import Request


def loss_gradient(model: Classifier, request: Request) -> Weights:
    """sum_i grad_W loss(x_i, y_i), in eval mode: train mode would also move BatchNorm statistics."""
    with with_gradients(), exact_arithmetic(), evaluating(model):
        batches = model.batches(request.train, request.rows)
        return weight_gradient((F.cross_entropy(model(x), y, reduction="sum") for x, y in batches), model)


@torch.no_grad()
def move(model: Classifier, step: Weights, rate: float) -> None:
    for name, weight in model.weights().items():
        weight.add_(step[name], alpha=rate)


@with_gradients()
def moved(model: Classifier, step: Weights, rate: float) -> Classifier:
    """A copy of `model` with the weights W + rate * step."""
    other = clone(model).eval()
    move(other, step, rate)
    return other
