"""Numbering the classes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from advua.core.checks import InputError
from advua.data.custom.part import Part

_SPARSEST = 10  # labels that use under one number in this many are codes, not places in the model's output


def number_classes(parts: Sequence[Part], classes: int | Sequence[object] | None) -> tuple[list[Tensor], list[str]]:
    """Each part's class numbers, and the name of each class."""
    labels = [_tidy(part) for part in parts]
    if len({part.dtype.kind == "i" for part in labels}) > 1:
        labels = [part.astype(str) for part in labels]
    names = _names(np.unique(labels[0]), classes)
    if len(names) < 2:
        raise InputError(f"Every training row has the label {names[0]!r}. An audit needs two classes or more.")
    numbers = [pd.Index(names).get_indexer(pd.Index(part.astype(str))) for part in labels]
    for part, text, found in zip(parts, labels, numbers, strict=True):
        if found[row := found.argmin()] < 0:
            raise InputError(
                f"{part.sources[row]} has the label {str(text[row])!r}, which is not among the classes "
                f"({', '.join(names[:20])}). Mend it, or list every class in dataset.classes."
            )
    return [torch.tensor(found, dtype=torch.long) for found in numbers], names


def _tidy(part: Part) -> np.ndarray:
    if part.labels.dtype.kind not in "biuf":
        return np.strings.strip(part.labels.astype(str))
    whole = np.isfinite(part.labels) & (part.labels == part.labels.astype(float).round())
    if not whole[row := whole.argmin()]:
        raise InputError(
            f"{part.sources[row]} has the label {part.labels[row]}. Use whole numbers or names for classes."
        )
    return part.labels.astype(np.int64)


def _names(found: np.ndarray, classes: int | Sequence[object] | None) -> list[str]:
    if classes is not None:
        if type(classes) is int and classes > 1:
            return [str(number) for number in range(classes)]
        if isinstance(classes, list | tuple) and len({*map(str, classes)}) == len(classes) > 1:
            return [str(name) for name in classes]
        raise InputError(f"dataset.classes={classes} is not valid. Give the number of classes, or list each name once.")
    if found.dtype.kind == "i" and found[0] == 0 and found[-1] < _SPARSEST * len(found):
        return [str(number) for number in range(found[-1] + 1)]
    spellings: dict[str, str] = {}
    for name in map(str, found):
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            raise InputError(
                f"The labels {other!r} and {name!r} differ only in letter case. "
                "Spell them alike, or if they are two classes, list every class in dataset.classes."
            )
    return list(spellings.values())
