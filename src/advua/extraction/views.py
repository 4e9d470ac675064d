"""Changes to a batch that should leave its classes as they are."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from advua.data.augment import augment


def weak(x: Tensor, flip: bool) -> Tensor:
    """A shift by up to an eighth of the side. Rows of a table stay as they are."""
    return augment(x, shift=min(x.shape[2:]) // 8, flip=flip) if x.ndim == 4 else x


def strong(x: Tensor, flip: bool) -> Tensor:
    """Each image is warped, recoloured and partly covered in its own way. Rows of a table get noise."""
    if x.ndim != 4:
        return (x + 0.2 * x.std(0) * torch.randn_like(x)).clamp(0, 1)
    return _covered(_recolored(_warped(x, flip)))


def turned(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each quarter of the batch by 0, 1, 2 or 3 quarter turns, and those numbers. Oblong images are cut square."""
    side = min(x.shape[2:])
    parts = x[:, :, :side, :side].tensor_split(4)
    turns = torch.cat([torch.full((len(part),), k, device=x.device) for k, part in enumerate(parts)])
    square = torch.cat([part.rot90(k, (2, 3)) for k, part in enumerate(parts)])
    return F.pad(square, (0, x.shape[3] - side, 0, x.shape[2] - side)), turns


def _spread(x: Tensor, *shape: int) -> Tensor:
    """Uniform in [-1, 1], for each row."""
    return 2 * torch.rand(len(x), *shape, device=x.device) - 1


def _warped(x: Tensor, flip: bool) -> Tensor:
    angle, zoom = math.radians(15) * _spread(x), (0.2 * _spread(x, 1, 2)).exp()
    turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    linear = (turn + 0.1 * _spread(x, 2, 2)) * zoom
    if flip:
        linear[:, :, 0] *= _spread(x, 1).sign()
    grid = F.affine_grid(torch.cat([linear, 0.25 * _spread(x, 2, 1)], 2), list(x.shape), align_corners=False)
    return F.grid_sample(x, grid, padding_mode="reflection", align_corners=False)


def _recolored(x: Tensor) -> Tensor:
    grey, mean = x.mean(1, keepdim=True), x.mean((1, 2, 3), keepdim=True)
    x = grey.lerp(x, 0.8 + 0.8 * _spread(x, 1, 1, 1))
    x = mean.lerp(x, (0.6 * _spread(x, 1, 1, 1)).exp())
    return (x + 0.2 * _spread(x, 1, 1, 1) + 0.06 * _spread(x, x.shape[1], 1, 1)).clamp_(0, 1)


def _covered(x: Tensor) -> Tensor:
    """A grey square of up to 0.4 of the side."""
    reach = 0.4 * torch.rand(len(x), 1, device=x.device)
    rows, columns = ((torch.linspace(-1, 1, n, device=x.device) - _spread(x, 1)).abs() < reach for n in x.shape[2:])
    return x.masked_fill(rows[:, None, :, None] & columns[:, None, None, :], 0.5)
