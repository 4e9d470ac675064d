"""Training rows under attack, which stand in for the victims that a defence cannot know."""

import torch
from torch import Tensor

from advua.attacks.ascent import training_examples
from advua.core.protocols import Service
from advua.core.samples import Samples
from advua.core.threat import Threat

_STEPS = 2


def probes(service: Service, threat: Threat, count: int) -> tuple[Tensor, Samples]:
    """A random sample of rows, and their attacked inputs."""
    rows, model = torch.randperm(len(service.train))[:count], service.model
    points = [training_examples(model, x, y, threat, _STEPS).cpu() for x, y in model.batches(service.train, rows)]
    return rows, Samples(torch.cat(points), service.train.y[rows])
