"""CIFAR-10 (Krizhevsky and Hinton)."""

import numpy as np

from advua.data.archive import load_archive
from advua.data.splits import Splits


def load(data_dir: str) -> Splits:
    return load_archive("cifar10", data_dir, _download)


def _download(folder: str, split: str) -> tuple[np.ndarray, np.ndarray]:
    from torchvision.datasets import CIFAR10  # slow to import, and needed once

    dataset = CIFAR10(folder, train=split == "train", download=True)
    return dataset.data, np.array(dataset.targets)
