import math
from collections.abc import Sequence
from itertools import pairwise

from torch import nn

from advua.core.checks import InputError, check_count
from advua.models.normalize import Normalize


def mlp(shape: tuple[int, ...], classes: int, hidden: Sequence[int]) -> nn.Module:
    if not isinstance(hidden, list | tuple):
        raise InputError(f"model.hidden={hidden} is not a list. Write it as model.hidden=[128,64].")
    for width in hidden:
        check_count("model.hidden", width, 1)
    widths = [math.prod(shape), *hidden]
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))]
    return nn.Sequential(Normalize(), nn.Flatten(), *layers, nn.Linear(widths[-1], classes))
