"""VGG networks for small images."""

from collections.abc import Sequence

from torch import nn

from advua.core.checks import check_count
from advua.models.normalize import Normalize
from advua.models.shape import image_shape


def vgg_small(shape: tuple[int, ...], classes: int, width: int) -> nn.Module:
    """Six convolutions and two linear layers. BatchNorm would undo a penalty on their spectral norms."""
    check_count("model.width", width, 1)
    channels, height, breadth = image_shape(shape)
    places = -(-height // 8) * -(-breadth // 8)
    network = nn.Sequential(
        Normalize(),
        *_blocks(channels, [[width] * 2, [2 * width] * 2, [4 * width] * 2], batch_norm=False),
        nn.Flatten(),
        nn.Linear(4 * width * places, 8 * width),
        nn.ReLU(inplace=True),
        nn.Linear(8 * width, classes),
    )
    for layer in network[:-1]:
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight)  # torch's default lets the signal die out
    return network


def vgg19(channels: int, classes: int) -> nn.Sequential:
    """VGG-19's sixteen convolutions with BatchNorm, and one linear layer."""
    blocks = _blocks(channels, [[64] * 2, [128] * 2, [256] * 4, [512] * 4, [512] * 4], batch_norm=True)
    return nn.Sequential(Normalize(), *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, classes))


def _blocks(inputs: int, blocks: Sequence[Sequence[int]], batch_norm: bool) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for block in blocks:
        for outputs in block:
            layers.append(nn.Conv2d(inputs, outputs, 3, padding=1, bias=not batch_norm))
            layers += [nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)] if batch_norm else [nn.ReLU(inplace=True)]
            inputs = outputs
        layers.append(nn.MaxPool2d(2, ceil_mode=True))
    return layers
