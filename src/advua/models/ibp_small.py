from torch import nn

from advua.models.normalize import Normalize
from advua.models.shape import image_shape


def ibp_small(shape: tuple[int, ...], classes: int) -> nn.Module:
    """Gowal et al.'s small network. It has no padding, but for images too small for its two filters."""
    channels, height, width = image_shape(shape)
    padding = max(0, (13 - min(height, width)) // 2)
    rows, columns = ((side + 2 * padding) // 2 - 4 for side in (height, width))
    return nn.Sequential(
        Normalize(),
        nn.Conv2d(channels, 16, 4, stride=2, padding=padding),
        nn.ReLU(inplace=True),
        nn.Conv2d(16, 32, 4),
        nn.ReLU(inplace=True),
        nn.Flatten(),
        nn.Linear(32 * rows * columns, 100),
        nn.ReLU(inplace=True),
        nn.Linear(100, classes),
    )
