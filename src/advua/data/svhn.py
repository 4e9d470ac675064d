"""SVHN's cropped digits (Netzer et al.; for non-commercial use)."""

import numpy as np
lazy from torchvision.datasets import SVHN  # slow to import, and needed once

from advua.data.archive import load_archive
from advua.data.splits import Splits


def load(data_dir: str) -> Splits:
    return load_archive("svhn", data_dir, _download)


def _download(folder: str, split: str) -> tuple[np.ndarray, np.ndarray]:
    dataset = SVHN(folder, split=split, download=True)  # turns the stored label 10 into 0
    return dataset.data.transpose(0, 2, 3, 1), dataset.labels
