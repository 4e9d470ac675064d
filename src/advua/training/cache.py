"""Trained weights, stored under a key of everything that shaped them."""

import hashlib
import json
import logging
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from advua.core.files import replacing
from advua.core.samples import Samples

log = logging.getLogger(__name__)

REVISION = 1  # raise it when the same settings start to train different weights


def fit_key(train: Samples, recipe: Mapping[str, Any]) -> str:
    row = train[:1].raw()
    header = json.dumps([REVISION, len(train), row.shape, str(row.dtype), recipe], sort_keys=True)
    blocks = train.stored.split(256) if isinstance(train.stored, Tensor) else train.stored.encoded()
    return fingerprint(chain(blocks, [train.y]), header)


def fingerprint(tensors: Iterable[Tensor], header: str = "") -> str:
    digest = hashlib.sha256(header.encode())
    for tensor in tensors:
        digest.update(tensor.contiguous().numpy(force=True).data)
    return digest.hexdigest()[:32]


def restore(network: nn.Module, path: Path) -> bool:
    """Load the stored weights if they are there and whole."""
    if not path.exists():
        return False
    try:
        network.load_state_dict(load_file(path))
    except SafetensorError as error:
        log.warning("The cached model %s is damaged (%s); training it again.", path, error)
        return False
    return True


def stored_warning(path: Path) -> str:
    with safe_open(path, "pt") as file:
        return str(file.metadata()["warning"])


def store(network: nn.Module, path: Path, warning: str) -> None:
    weights = {name: t.clone(memory_format=torch.contiguous_format) for name, t in network.state_dict().items()}
    with replacing(path) as draft:
        save_file(weights, draft, {"warning": warning})
