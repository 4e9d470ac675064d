from typing import Any

from torch import nn

from advua.models.shape import image_shape, resizing
from advua.models.timm_model import timm_model
from advua.models.vgg import vgg19

_SMALL = 64  # pixels; below this, ImageNet's stems would throw most of an image away


def standard(shape: tuple[int, ...], classes: int, name: str, pretrained: bool, size: int | None) -> nn.Module:
    """A ResNet, DenseNet or VGG-19: timm's, or its usual form for small images when trained on them from scratch."""
    channels, *sides = image_shape(shape)
    if pretrained or (size or max(sides)) > _SMALL:
        return timm_model(shape, classes, name, pretrained, size)
    if name == "vgg19":
        return vgg19(channels, classes).insert(1, resizing(sides, size))
    model = timm_model(shape, classes, name, pretrained, size)
    network: Any = model[-1]
    stem = nn.Conv2d(channels, 64, 3, padding=1, bias=False), nn.Identity()
    if name.startswith("densenet"):
        network.features.conv0, network.features.pool0 = stem
    else:
        network.conv1, network.maxpool = stem
    return model
