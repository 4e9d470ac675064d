import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from advua.core.checks import InputError, check_choice, check_count, check_number
from advua.core.samples import Samples
from advua.core.seeds import stream
from advua.core.spool import SpooledRows, held_if_small
from advua.data.custom.arrays import read_arrays
from advua.data.custom.folders import read_folders, split_folders
from advua.data.custom.labels import number_classes
from advua.data.custom.part import Part
from advua.data.custom.table import read_table
from advua.data.scale import Scale
from advua.data.splits import Splits

_KINDS = {".npz": "arrays", ".csv": "table", ".tsv": "table", ".txt": "table"}


def load_data(
    path: str | os.PathLike[str] | None,
    test_path: str | os.PathLike[str] | None = None,
    *,
    test_share: float = 0.25,
    seed: int = 0,
    classes: int | Sequence[object] | None = None,
    ignore: Sequence[str] = (),
    size: int | None = None,
    channels: int = 3,
) -> Splits:
    """Read an .npz file, a CSV file with a `label` column, or class folders of images. See `docs/audit.md`.

    Args:
        path: the training rows, or all rows.
        test_path: the test rows, in the same form, if `path` does not hold them.
        test_share, seed: how rows are drawn for testing where the files have none.
        classes: the labels in the order of the model's outputs, or the number of outputs.
        ignore: columns of a CSV file to leave out.
        size, channels: the side and the channels (1 or 3) that images in folders are brought to.
    """
    if path is None:
        raise InputError("dataset=custom needs dataset.path: an .npz file, a CSV file, or a folder of class folders.")
    check_number("dataset.test_share", test_share, positive=True, most=0.9)
    check_choice("dataset.channels", channels, [1, 3])
    if size is not None:
        check_count("dataset.size", size, 1)
    paths = [Path(str(given)).expanduser().absolute() for given in (path, test_path) if given is not None]
    try:
        parts = _read(paths, [*map(str, ignore)] if isinstance(ignore, list | tuple) else [str(ignore)], size, channels)
    except OSError as error:
        raise InputError(f"The data cannot be read ({error}). Check dataset.path, and TMPDIR's room.") from error
    labels, names = number_classes(parts, classes)
    shapes = [tuple(part.stored[:1].read().shape[1:]) for part in parts]
    if shapes[0] != shapes[-1]:
        raise InputError(f"A training row has the shape {shapes[0]}, and a test row {shapes[-1]}. Make them alike.")
    scale = None
    if len(shapes[0]) == 1:
        scale = Scale.covering((block for part in parts for block in part.stored.encoded()), parts[0].columns)
        parts = [replace(part, stored=SpooledRows.of(map(scale.to_unit, part.stored.encoded()))) for part in parts]
    splits = [Samples(held_if_small(p.stored, len(y)), y, p.sources) for p, y in zip(parts, labels, strict=True)]
    train, test = splits if len(splits) == 2 else _drawn(splits[0], test_share, seed)
    return Splits(train, test, len(names), names, scale, drawn=len(splits) == 1)


def _read(paths: list[Path], ignore: list[str], size: int | None, channels: int) -> list[Part]:
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check dataset.path and dataset.test_path.")
        if not path.is_dir() and path.suffix.lower() not in _KINDS:
            raise InputError(f"{path} is not an .npz file, a CSV file or a folder. Save or unpack it as one of those.")
    kind, *others = {"folder" if path.is_dir() else _KINDS[path.suffix.lower()] for path in paths}
    if others:
        raise InputError("dataset.path and dataset.test_path are of different kinds. Save both in one form.")
    if kind == "table":
        first = read_table(paths[0], ignore)
        return [first, *(read_table(path, ignore, first.columns) for path in paths[1:])]
    if kind == "folder":
        parts = read_folders([folder for path in paths for folder in split_folders(path)], size, channels)
    else:
        parts = [part for path in paths for part in read_arrays(path)]
    if len(parts) > 2:
        raise InputError("The data has test rows of its own besides dataset.test_path. Drop one of the two.")
    return parts


def _drawn(samples: Samples, test_share: float, seed: int) -> list[Samples]:
    """Both splits keep the order of the files."""
    order = torch.randperm(len(samples), generator=stream(seed, "split"))
    count = max(1, round(test_share * len(samples)))
    if len(samples) - count < 2:
        raise InputError(f"{len(samples)} rows are too few to split. Give more, or lower dataset.test_share.")
    return [samples[rows.sort().values] for rows in (order[count:], order[:count])]
