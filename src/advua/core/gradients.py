"""Gradients in a model's weights."""

from collections.abc import Iterable

import torch
from torch import Tensor

from advua.core.classifier import Classifier
from advua.core.protocols import Weights


def weight_gradient(terms: Iterable[Tensor], model: Classifier) -> Weights:
    """The gradient of the sum of `terms`. From a generator, only one term's graph is held at a time."""
    weights = model.weights()
    total = {name: torch.zeros_like(weight) for name, weight in weights.items()}
    for term in terms:
        parts = torch.autograd.grad(term, list(weights.values()), materialize_grads=True)
        for whole, part in zip(total.values(), parts, strict=True):
            whole += part
    return total
