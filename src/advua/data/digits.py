"""The 8x8 digits that ship with scikit-learn (Alpaydin and Kaynak)."""

import torch
from sklearn.datasets import load_digits

from advua.core.samples import Samples
from advua.data.splits import Splits


def load() -> Splits:
    digits = load_digits()
    samples = Samples(torch.tensor(digits.images / 16).float()[:, None], torch.tensor(digits.target).long())
    return Splits.every_fourth_for_test(samples, classes=10)
