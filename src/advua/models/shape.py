from torch import nn

from advua.core.checks import InputError, check_count


def image_shape(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """Channels, height and width."""
    if len(shape) != 3:
        raise InputError(f"This model takes images, but a row of the data has the shape {shape}. Set model=mlp.")
    return shape[0], shape[1], shape[2]


def resizing(sides: list[int], size: int | None) -> nn.Module:
    """The layer that brings images of these `sides` to `size`."""
    if size is None or sides == [size, size]:
        return nn.Identity()
    check_count("model.size", size, 1)
    return nn.Upsample((size, size), mode="bilinear")
