"""Turning the caller's data into checked `Samples`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from advua.core.checks import InputError
from advua.core.samples import Samples
from advua.core.spool import SpooledRows, held_if_small


def as_samples(name: str, data: Any) -> Samples:
    """Take a pair (x, y) of tensors or arrays, or a Dataset of (input, label), which is read once."""
    if isinstance(data, Samples):
        return data
    if not isinstance(data, Dataset):
        return Samples(*_checked(name, data))
    labels = []

    def inputs() -> Iterator[np.ndarray]:
        try:
            # With its own generator, the loader leaves the caller's random state alone.
            for batch in DataLoader(data, batch_size=256, generator=torch.Generator()):
                x, y = _checked(name, batch)
                labels.append(y)
                yield (x if x.dtype == torch.uint8 else x.float()).numpy()
        except (TypeError, RuntimeError) as error:
            raise _unreadable(name, error) from error
        if not labels:
            raise _unreadable(name, "it is empty")

    stored = SpooledRows.of(inputs())
    y = torch.cat(labels)
    return Samples(held_if_small(stored, len(y)), y)


def _checked(name: str, pair: Any) -> tuple[Tensor, Tensor]:
    try:
        x, y = (torch.as_tensor(part).detach().cpu() for part in pair)
    except (TypeError, ValueError, RuntimeError) as error:
        raise _unreadable(name, error) from error
    if x.ndim < 2 or y.ndim != 1 or len(x) != len(y) or not len(y):
        raise InputError(
            f"{name} has inputs of shape {tuple(x.shape)} and labels of shape {tuple(y.shape)}. "
            "Give at least one row, and one class number for each."
        )
    if (y != y.long()).any() or (y.long() < 0).any():
        raise InputError(f"{name} has labels that are not class numbers. Number the classes from 0.")
    if x.dtype != torch.uint8 and not (x.min() >= 0 and x.max() <= 1):
        raise InputError(
            f"{name} has inputs from {float(x.min()):.3g} to {float(x.max()):.3g}, but epsilon is measured on "
            "inputs in [0, 1]. Scale them to that range, and make any normalisation the model's first layer."
        )
    return x.clone() if x.is_inference() else x, y.long().clone()


def _unreadable(name: str, cause: object) -> InputError:
    return InputError(
        f"{name} cannot be read ({cause}). Pass a pair (x, y) of tensors, or a Dataset of (tensor, label)."
    )
