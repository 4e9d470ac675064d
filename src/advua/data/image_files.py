"""Images that are read only when a batch needs them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torchvision.transforms.functional import InterpolationMode, center_crop, pil_to_tensor, resize

from advua.core.checks import InputError
from advua.core.samples import Rows

_CROP = 0.875  # of the shorter side, as is usual for ImageNet


@dataclass(frozen=True, eq=False)
class ImageFiles:
    """The middle of each image, as RGB of `size` by `size` pixels."""

    paths: np.ndarray
    size: int

    def __getitem__(self, rows: Rows) -> ImageFiles:
        return ImageFiles(self.paths[rows.numpy() if isinstance(rows, Tensor) else rows], self.size)

    def encoded(self) -> Iterator[Tensor]:
        return (torch.from_numpy(np.fromfile(path, np.uint8)) for path in self.paths)

    def read(self) -> Tensor:
        images = torch.empty(len(self.paths), 3, self.size, self.size, dtype=torch.uint8)
        for image, path in zip(images, self.paths, strict=True):
            try:
                with Image.open(path) as file:
                    scaled = resize(file.convert("RGB"), round(self.size / _CROP), InterpolationMode.BICUBIC)
            except OSError as error:
                raise InputError(f"{path} cannot be read ({error}). Replace it, or move it away.") from error
            image.copy_(pil_to_tensor(center_crop(scaled, self.size)))
        return images
