"""Short names for the content of tensors, networks and data."""

import hashlib
import os
from collections.abc import Iterable
from itertools import chain

import torch
from torch import Tensor, nn

from advua.core.samples import Samples
from advua.data.image_files import ImageFiles
from advua.resume.code import digest


def fingerprint(tensors: Iterable[Tensor], header: str = "") -> str:
    hashed = hashlib.sha256(header.encode())
    for tensor in tensors:
        readable = tensor.float() if tensor.dtype == torch.bfloat16 else tensor  # NumPy has no bf16
        hashed.update(readable.contiguous().numpy(force=True).data)
    return hashed.hexdigest()[:32]


def of_content(samples: Samples, header: str) -> str:
    blocks = samples.stored.split(256) if isinstance(samples.stored, Tensor) else samples.stored.encoded()
    return fingerprint(chain(blocks, [samples.y]), header)


def of_samples(samples: Samples) -> str:
    """Image files go by their size and time of change, as an audit may never need to read most of them."""
    if not isinstance(samples.stored, ImageFiles):
        return of_content(samples, "")
    stamps = [(path, (stat := os.stat(path)).st_size, stat.st_mtime_ns) for path in samples.stored.paths]
    return fingerprint([samples.y], digest(stamps))


def of_network(network: nn.Module) -> str:
    return fingerprint(chain(network.parameters(), network.buffers()))
