"""Targets to steal, and a count of queries that is kept outside of advua."""

from itertools import pairwise

import torch
from torch import nn

import advua


def network(*widths, dtype=torch.float32, scale=1.0):
    """Its units switch, and its classes meet, within [0, 1]."""
    layers = [nn.Linear(*pair, dtype=dtype).requires_grad_(False) for pair in pairwise(widths)]
    model, x = nn.Sequential(), torch.rand(500, widths[0], dtype=dtype)
    for layer in layers:
        layer.weight *= 4 * (scale if layer is layers[-1] else 1)
        layer.bias -= layer(model(x)).mean(0)
        model.extend([layer, nn.ReLU()])
    return model[:-1]


def steal(target, method, queries, answers="logits", inputs=None, **options):
    served, sent = advua.serve(target, answers), []

    def oracle(x):
        sent.append(len(x))
        assert method == "relu_exact" or ((x >= 0) & (x <= 1)).all()
        return served(x)

    width = inputs or target[0].in_features
    stolen = advua.extract(oracle, method, input_dim=width, queries=queries, progress=False, **options)
    assert sum(sent) == stolen.queries <= queries
    assert all(weight.isfinite().all() for weight in stolen.model.parameters())
    return stolen


@torch.no_grad()
def compare(stolen, target, count=20_000):
    """Fidelity and the largest error of a logit, on uniform inputs."""
    x = torch.rand(count, target[0].in_features, generator=torch.Generator().manual_seed(1)).to(target[0].weight)
    ours, theirs = stolen.model(x), target(x)
    error = float((ours - theirs).abs().max()) if ours.shape == theirs.shape else torch.inf
    return float((ours.argmax(1) == theirs.argmax(1)).double().mean()), error


def size(model):
    return sum(weight.numel() for weight in model.parameters())
