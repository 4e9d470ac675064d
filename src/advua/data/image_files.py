"""Images that are read only when a batch needs them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from advua.core.checks import InputError
from advua.core.samples import Rows, pick


@contextmanager
def opened(path: str | Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read ({error}). Replace it, or move it away.") from error


@dataclass(frozen=True, eq=False)
class ImageFiles:
    """`fit` brings each image to `shape`: channels, height and width."""

    paths: np.ndarray
    shape: tuple[int, int, int]
    fit: Callable[[Image.Image], Image.Image]

    def __getitem__(self, rows: Rows) -> ImageFiles:
        return replace(self, paths=pick(self.paths, rows))

    def encoded(self) -> Iterator[Tensor]:
        return (torch.from_numpy(np.fromfile(path, np.uint8)) for path in self.paths)

    def read(self) -> Tensor:
        images = np.empty((len(self.paths), *self.shape), np.uint8)
        for row, path in enumerate(self.paths):
            with opened(path) as image:
                images[row] = np.atleast_3d(np.asarray(self.fit(image))).transpose(2, 0, 1)
        return torch.from_numpy(images)
