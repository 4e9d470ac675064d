"""Augmentation of a whole batch at once, on its device."""

import torch
import torch.nn.functional as F
from torch import Tensor

from advua.core.checks import InputError


def check_augmentation(shape: tuple[int, ...], *, shift: int, flip: bool) -> None:
    if len(shape) != 3 and (shift or flip):
        raise InputError("training.shift and training.flip are for images. Set them to 0 and false for this data.")
    if len(shape) == 3 and shift >= min(shape[1:]):
        raise InputError(f"training.shift moves images out of sight. Set it below {min(shape[1:])}.")


def augment(images: Tensor, *, shift: int, flip: bool) -> Tensor:
    """Move each image by up to `shift` pixels, reflecting at the edge; with `flip`, mirror half of them."""
    if not shift and not flip:
        return images
    count, _, height, width = images.shape
    device = images.device
    top, left = torch.randint(2 * shift + 1, (2, count, 1), device=device)
    rows, columns = top + torch.arange(height, device=device), left + torch.arange(width, device=device)
    if flip:
        columns = torch.where(torch.rand(count, 1, device=device) < 0.5, columns.flip(1), columns)
    padded = F.pad(images, [shift] * 4, mode="reflect").permute(0, 2, 3, 1)
    each = torch.arange(count, device=device)[:, None, None]
    return padded[each, rows[:, :, None], columns[:, None, :]].permute(0, 3, 1, 2)
