"""CIFAR-10 (Krizhevsky and Hinton)."""

from dataclasses import replace

import numpy as np
lazy from torchvision.datasets import CIFAR10  # slow to import, and needed once

from advua.core.checks import check_number
from advua.data.archive import load_archive
from advua.data.splits import Splits


def load(data_dir: str, share: float = 1.0) -> Splits:
    """Keep the first `share` of the training rows. They come shuffled, and so keep their numbers."""
    check_number("dataset.share", share, positive=True, most=1)
    data = load_archive("cifar10", data_dir, _download)
    return replace(data, train=data.train[: max(2, round(share * len(data.train)))])


def _download(folder: str, split: str) -> tuple[np.ndarray, np.ndarray]:
    dataset = CIFAR10(folder, train=split == "train", download=True)
    return dataset.data, np.array(dataset.targets)
