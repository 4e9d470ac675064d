"""Reading an .npz file."""

import logging
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from advua.core.checks import InputError
from advua.core.spool import SpooledRows, rows_in_a_block
from advua.data.custom.part import HELD_OUT, TRAIN, Part

log = logging.getLogger(__name__)

_ROLES = dict.fromkeys(["x", "images", "data", "features"], "x") | dict.fromkeys(
    ["y", "labels", "label", "target"], "y"
)
_CHANNELS = (1, 3, 4)
_ROUNDING = 1e-3
_DARKEST = 32  # no set of images on the scale to 255 stays below this

type Opener = Callable[[], np.ndarray]


def read_arrays(path: Path) -> list[Part]:
    """All its rows, or its training and then its test rows."""
    try:
        # Unpacked to disk, an array can be mapped, whatever its size and compression.
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
            parts = []
            for names in _pairs(path, archive.namelist()):
                x, y = (partial(np.load, archive.extract(name, folder), "r") for name in names)
                parts.append(_part(f"{path}:{names[0].removesuffix('.npy')}", x, np.array(y())))
            return parts
    except InputError:
        raise
    except (EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} cannot be read ({error}). Save it again with numpy.savez, with numbers as the inputs, and "
            "numbers or y.astype(str) as the labels; arrays of Python objects are never loaded."
        ) from error


def _pairs(path: Path, members: list[str]) -> list[tuple[str, str]]:
    found: dict[tuple[str, str], list[str]] = {}
    for member in members:
        words = re.split("[_-]", member.removesuffix(".npy").lower())
        split = "_".join(word for word in words if word not in _ROLES)
        for role in {_ROLES[word] for word in words if word in _ROLES}:
            found.setdefault((split, role), []).append(member)
    present = {split for split, _ in found}
    splits = [next(filter(present.__contains__, TRAIN), ""), *[name for name in HELD_OUT if name in present][:1]]
    if any(len(found.get((split, role), [])) != 1 for split in splits for role in "xy"):
        raise InputError(
            f"{path} holds {', '.join(member.removesuffix('.npy') for member in members) or 'nothing'}. "
            "Name its arrays x and y, or train_x, train_y, test_x and test_y."
        )
    pairs = [(found[split, "x"][0], found[split, "y"][0]) for split in splits]
    if unused := [member.removesuffix(".npy") for member in members if not any(member in pair for pair in pairs)]:
        log.warning("Not using these arrays of %s: %s", path, ", ".join(unused))
    return pairs


def _part(name: str, opened: Opener, y: np.ndarray) -> Part:
    x = opened()
    if y.ndim == 2 and y.dtype.kind in "biuf" and y.shape[1] > 1 and np.isin(y, (0, 1)).all() and (y.sum(1) == 1).all():
        y = y.argmax(1)
    if x.dtype.kind not in "biuf" or not 2 <= x.ndim <= 4 or not x.size or y.shape not in [(len(x),), (len(x), 1)]:
        raise InputError(
            f"{name} is {x.dtype} {x.shape}, with labels of shape {y.shape}. "
            "Give rows of numbers, or images, and one label for each."
        )
    if x.ndim == 4 and (x.shape[1] in _CHANNELS) == (x.shape[3] in _CHANNELS):
        raise InputError(
            f"{name} has the shape {x.shape}. Make it clear where its 1, 3 or 4 channels are: first or last."
        )
    sources = np.array([f"{name}[{row}]" for row in range(len(x))], dtype=object)
    blocks = _blocks(opened, sources) if x.ndim == 2 else _images(name, opened, sources)
    return Part(SpooledRows.of(blocks), y.ravel(), sources)


def _blocks(opened: Opener, sources: np.ndarray) -> Iterator[np.ndarray]:
    size = rows_in_a_block(4 * opened()[0].size)
    for start in range(0, len(sources), size):
        block = opened()[start : start + size]  # mapped afresh, so that the pages read so far are let go
        block = block.astype(np.uint8 if block.dtype == np.uint8 and block.ndim > 2 else np.float32)
        finite = np.isfinite(block).reshape(len(block), -1).all(1)
        if not finite.all():
            raise InputError(f"{sources[start + finite.argmin()]} holds NaN or infinity. Fill in or drop that row.")
        yield block


def _images(name: str, opened: Opener, sources: np.ndarray) -> Iterator[np.ndarray]:
    """Channels first; as bytes if they are whole numbers to 255, and else in [0, 1]."""
    spans = [(b.min(), b.max(), b.dtype == np.uint8 or (b == b.round()).all()) for b in _blocks(opened, sources)]
    (low, _, whole), high = np.min(spans, 0), np.max(spans, 0)[1]
    white = 1 if high <= 1 + _ROUNDING else 255
    if low < -_ROUNDING * white or high > white * (1 + _ROUNDING) or (white == 255 and high < _DARKEST):
        raise InputError(
            f"{name} has pixels from {low:.4g} to {high:.4g}, so they are normalised already or on their own scale. "
            "Save them from 0 to 1 or from 0 to 255, and give any normalisation as normalize.mean and normalize.std."
        )
    for block in _blocks(opened, sources):
        images = block.astype(np.uint8) if whole and white == 255 else (block.astype(np.float32) / white).clip(0, 1)
        yield (
            images[:, None] if block.ndim == 3 else images if block.shape[1] in _CHANNELS else np.moveaxis(images, 3, 1)
        )
