from collections.abc import Sequence

from torch import nn

from advua.models.convnet import convnet
from advua.models.mlp import mlp


def auto(shape: tuple[int, ...], classes: int, width: int, dropout: float, hidden: Sequence[int]) -> nn.Module:
    """For data whose form is not known beforehand: `convnet` on images, `mlp` on anything else."""
    return convnet(shape, classes, width, dropout) if len(shape) == 3 else mlp(shape, classes, hidden)
