from torch import nn

from advua.core.checks import check_count, check_number
from advua.models.normalize import Normalize
from advua.models.shape import image_shape


def convnet(shape: tuple[int, ...], classes: int, width: int, dropout: float) -> nn.Module:
    """Five layers: a strided convolution, three with max-pooling, then dropout and a linear head."""
    check_count("model.width", width, 1)
    check_number("model.dropout", dropout, most=1)
    channels, height, breadth = image_shape(shape)
    places = -(-(height // 2) // 8) * -(-(breadth // 2) // 8)
    return nn.Sequential(
        Normalize(),
        nn.Conv2d(channels, width, 4, stride=2, padding=1, bias=False),
        nn.BatchNorm2d(width),
        nn.ReLU(inplace=True),
        *_pooled_block(width, 2 * width),
        *_pooled_block(2 * width, 4 * width),
        *_pooled_block(4 * width, 4 * width),
        nn.Flatten(),
        nn.Dropout(dropout),
        nn.Linear(4 * width * places, classes),
    )


def _pooled_block(inputs: int, outputs: int) -> list[nn.Module]:
    # Pooling first leaves BatchNorm and ReLU a quarter of the work.
    return [
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
        nn.MaxPool2d(2, ceil_mode=True),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    ]
