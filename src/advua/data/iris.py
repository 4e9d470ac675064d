"""Fisher's irises, as they ship with scikit-learn."""

import torch
from sklearn.datasets import load_iris
from sklearn.preprocessing import minmax_scale

from advua.core.samples import Samples
from advua.data.splits import Splits


def load() -> Splits:
    """Each measurement is scaled to [0, 1], so epsilon is a share of its range."""
    x, y = load_iris(return_X_y=True)
    samples = Samples(torch.tensor(minmax_scale(x)).float(), torch.tensor(y).long())
    return Splits.every_fourth_for_test(samples, classes=3)
