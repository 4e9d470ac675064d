"""Trained weights, stored under a key of everything that shaped them."""

import json
import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import nn

from advua.core.files import replacing
from advua.core.samples import Samples
from advua.resume.fingerprints import of_content

log = logging.getLogger(__name__)

REVISION = 1  # raise it when the same settings start to train different weights


def fit_key(train: Samples, recipe: Mapping[str, Any]) -> str:
    row = train[:1].raw()
    header = json.dumps([REVISION, len(train), row.shape, str(row.dtype), recipe], sort_keys=True)
    return of_content(train, header)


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


def stored_notes(path: Path) -> tuple[str, float]:
    """The training's warning, and its seconds where they are known."""
    with safe_open(path, "pt") as file:
        return str(file.metadata()["warning"]), float(file.metadata().get("seconds", math.nan))


def store(network: nn.Module, path: Path, warning: str, seconds: float = math.nan) -> None:
    notes = {"warning": warning, "seconds": f"{seconds:.3f}"}
    weights = {name: t.clone(memory_format=torch.contiguous_format) for name, t in network.state_dict().items()}
    with replacing(path) as draft:
        draft.write_bytes(save(weights, notes))  # safetensors would hide a full disk in its own error
