"""Turning the caller's data into checked `Samples`."""

from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from advua.core.checks import InputError
from advua.core.samples import Samples


def as_samples(name: str, data: Any) -> Samples:
    """Take a pair (x, y) of tensors or arrays, or a Dataset of (input, label), which is read into memory."""
    if isinstance(data, Samples):
        return data
    try:
        if isinstance(data, Dataset):
            # With its own generator, the loader leaves the caller's random state alone.
            batches = DataLoader(data, batch_size=1024, generator=torch.Generator())
            data = [torch.cat(column) for column in zip(*batches, strict=True)]
        x, y = (torch.as_tensor(part).detach().cpu() for part in data)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{name} cannot be read ({error}). Pass a pair (x, y) of tensors, or a Dataset of (tensor, label)."
        ) from error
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
    return Samples(*(part.clone() if part.is_inference() else part for part in (x, y.long())))
