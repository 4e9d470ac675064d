"""Ten-class colour images kept in `<data_dir>/<name>.npz`, downloaded on first use."""

import socket
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path

import numpy as np
import torch

from advua.core.checks import InputError
from advua.core.files import replacing, writable_folder
from advua.core.samples import Samples
from advua.data.splits import Splits

type Arrays = dict[str, np.ndarray]
type Download = Callable[[str, str], tuple[np.ndarray, np.ndarray]]  # (folder, split) -> uint8 NHWC images, labels

CLASSES = 10
_SPLITS = ("train", "test")
_KEYS = ("train_x", "train_y", "test_x", "test_y")
_SILENCE_SECONDS = 30


def load_archive(name: str, data_dir: str, download: Download) -> Splits:
    path = Path(str(data_dir)).expanduser() / f"{name}.npz"
    if not path.exists():
        _fetch(path, download)
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = {key: archive[key] for key in _KEYS}
        train, test = (_samples(arrays, split) for split in _SPLITS)
        if train.raw().shape[1:] != test.raw().shape[1:]:
            raise ValueError("train_x and test_x hold images of different sizes")
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        cause = "it is truncated or is no .npz file" if isinstance(error, zipfile.BadZipFile) else error
        raise InputError(
            f"{path} cannot be used: {cause}. Move it away to download it afresh, or set data_dir to a folder "
            f"with a whole {path.name} ({', '.join(_KEYS)})."
        ) from error
    return Splits(train, test, CLASSES)


def _samples(arrays: Arrays, split: str) -> Samples:
    x, y = arrays[f"{split}_x"], arrays[f"{split}_y"].ravel()
    if x.dtype != np.uint8 or x.ndim != 4 or x.shape[-1] != 3:
        raise ValueError(f"{split}_x is {x.dtype} {x.shape}, not uint8 (rows, height, width, 3)")
    if len(x) != len(y) or not len(y):
        raise ValueError(f"{split}_x has {len(x)} rows and {split}_y has {len(y)} labels")
    if len(strange := y[~np.isin(y, range(CLASSES))]):
        raise ValueError(f"{split}_y holds the label {strange[0]}, but labels are 0 to 9 (digit zero is label 0)")
    return Samples(torch.from_numpy(np.ascontiguousarray(x)).permute(0, 3, 1, 2), torch.from_numpy(y.astype(np.int64)))


def _fetch(path: Path, download: Download) -> None:
    arrays: Arrays = {}
    timeout = socket.getdefaulttimeout()
    with tempfile.TemporaryDirectory(dir=writable_folder("data_dir", path.parent)) as folder:
        try:
            socket.setdefaulttimeout(_SILENCE_SECONDS)  # torchvision sets none, and a firewall may never answer
            for split in _SPLITS:
                arrays[f"{split}_x"], arrays[f"{split}_y"] = download(folder, split)
        except (OSError, RuntimeError, HTTPException) as error:
            raise InputError(
                f"{path} is missing, and its download failed ({error}). Connect to the network, "
                f"or set data_dir (or ADVUA_DATA) to a folder that holds {path.name}."
            ) from error
        finally:
            socket.setdefaulttimeout(timeout)
    with replacing(path) as draft:
        np.savez(draft, allow_pickle=False, **arrays)
