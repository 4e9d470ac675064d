"""Each row's own loss gradient."""

import warnings
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.func import functional_call, grad, vmap

from advua.core.classifier import Classifier, batch_size
from advua.core.copies import clone
from advua.core.modes import unfused_attention
from advua.core.protocols import Weights
from advua.core.samples import Samples

_BYTES = {"cpu": 2**24, "cuda": 2**29}  # of gradients at a time: a CPU's cache, or enough to fill a GPU


def row_gradients(model: Classifier, samples: Samples, rows: Tensor) -> Iterator[Weights]:
    """Yield grad_W loss(z) for a few of `rows` at a time, stacked in the first dimension."""
    weights = model.weights()
    fitting = _BYTES.get(model.device.type, _BYTES["cpu"]) // sum(weight.nbytes for weight in weights.values())
    size = min(fitting, batch_size(model, model.device))
    mapped = clone(model) if size > 1 else None  # what a layer keeps from a mapped pass is unusable afterwards
    for x, y in model.batches(samples, rows, max(1, size)):
        if mapped is not None:
            try:
                together = _mapped(mapped, x, y)
            except RuntimeError:  # a layer that vmap cannot trace, such as a custom autograd function
                mapped = None
            else:
                yield together
                continue
        for row, label in zip(x.split(1), y.split(1), strict=True):
            parts = torch.autograd.grad(F.cross_entropy(model(row), label), [*weights.values()], materialize_grads=True)
            yield {name: part[None] for name, part in zip(weights, parts, strict=True)}


def _mapped(model: Classifier, x: Tensor, y: Tensor) -> Weights:
    def loss(weights: Weights, row: Tensor, label: Tensor) -> Tensor:
        return F.cross_entropy(functional_call(model, weights, row[None]), label[None])

    with unfused_attention(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "There is a performance drop")  # vmap then loops over that one layer
        found: Weights = vmap(grad(loss), (None, 0, 0))({name: w.detach() for name, w in model.weights().items()}, x, y)
    return found
