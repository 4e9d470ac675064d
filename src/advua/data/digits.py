"""The 8x8 digits that ship with scikit-learn (Alpaydin and Kaynak)."""

import torch
from sklearn.datasets import load_digits

from advua.core.samples import Samples
from advua.data.splits import Splits


def load() -> Splits:
    """Every fourth row is a test row, whatever the seed."""
    digits = load_digits()
    samples = Samples(torch.tensor(digits.images / 16).float()[:, None], torch.tensor(digits.target).long())
    held_out = torch.arange(len(samples)) % 4 == 0
    return Splits(samples[~held_out], samples[held_out], classes=10)
