"""Loading someone's weights without running any code from the file."""

import pickle
import re
import zipfile
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from advua.core.checks import InputError
from advua.core.protocols import Weights

_LISTED = 8
_COUNTER = "num_batches_tracked"  # of no use in eval mode, and older files lack it
_BYSTANDER = re.compile(r"^(criterion|loss\w*)\.|total_(ops|params)$")  # a loss's weights; a profiler's counts


class Mismatch(InputError):
    """The file is whole, but is not of this model."""


def read_checkpoint(path: Path) -> Weights:
    """Every tensor in the file, under the dotted path of the keys that lead to it."""
    if not path.is_file():
        raise InputError(f"checkpoint={path} is not a file. Name a state dict, a Lightning checkpoint or safetensors.")
    safetensors = path.suffix.lower() == ".safetensors"
    if not safetensors and not zipfile.is_zipfile(path):
        raise InputError(
            f"checkpoint={path} is damaged, is no checkpoint, or is in the format from before torch 1.6, which cannot "
            "be read without running pickled code. Save it again, with torch.save or as a .safetensors file."
        )
    try:
        tensors = dict(_tensors(load_file(path) if safetensors else _unpickled(path)))
    except (pickle.UnpicklingError, TypeError) as error:
        raise InputError(
            f"checkpoint={path} has an object, or a pickle protocol, that cannot be passed over without running "
            "pickled code, which is never done. Save the weights alone, with torch.save(model.state_dict(), path)."
        ) from error
    except (OSError, EOFError, RuntimeError, ValueError, LookupError, SafetensorError) as error:
        raise InputError(f"checkpoint={path} is damaged or is no checkpoint ({error}). Copy it again.") from error
    if not tensors:
        raise InputError(
            f"checkpoint={path} holds no weights that load without running pickled code, which is never done. "
            "If it is a whole model, save it with torch.save(model.state_dict(), path)."
        )
    return tensors


def load_weights(network: nn.Module, tensors: Weights, key: str | None) -> None:
    """Find the network's weights among `tensors`, under whatever prefix a trainer or a wrapper gave them."""
    state = {name: tensor for name, tensor in network.state_dict().items() if isinstance(tensor, Tensor)}
    own = {_uncompiled(name): tensor for name, tensor in state.items()}
    prefix = _prefix(own, tensors, key)
    found = {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
    faults = {
        "missing from the file": [name for name in own if name not in found and not name.endswith(_COUNTER)],
        "not in the model": [name for name in found if name not in own and not _BYSTANDER.search(name)],
        "of another shape": [
            f"{name} ({list(found[name].shape)} in the file, {list(tensor.shape)} in the model)"
            for name, tensor in own.items()
            if name in found and not nn.parameter.is_lazy(tensor) and found[name].shape != tensor.shape
        ],
    }
    if lines := [f"{len(names)} {fault}: {_some(names)}" for fault, names in faults.items() if names]:
        advice = "Check model and its settings; for torchvision's or timm's own layers, use model=timm or model=custom."
        raise Mismatch("\n  ".join(["The checkpoint does not fit the model. Keys:", *lines]) + f"\n{advice}")
    network.load_state_dict({name: found.get(_uncompiled(name), state[name]) for name in state}, strict=False)


def _prefix(own: Weights, tensors: Weights, key: str | None) -> str:
    """The one under which most of the model's names stand."""
    matches: dict[str, int] = {}
    for name in tensors:
        for start in [0, *(place + 1 for place, letter in enumerate(name) if letter == ".")]:
            if name[start:] in own and (key is None or name[:start].startswith(f"{key}.")):
                matches[name[:start]] = matches.get(name[:start], 0) + 1
    best = [prefix for prefix, count in matches.items() if count == max(matches.values())]
    if len(best) > 1 and matches[best[0]] == len(own) and (key is None or f"{key}." not in best):
        raise InputError(
            f"The checkpoint holds the model {len(best)} times. "
            f"Set checkpoint_key to one of: {_some([prefix.removesuffix('.') for prefix in best])}."
        )
    if not best and key is not None:
        raise Mismatch(f"No weight of the model is under checkpoint_key={key}. The file has: {_some([*tensors])}.")
    return min(best, key=len, default="")


def _unpickled(path: Path) -> object:
    """torch refuses a file that names any class, as Lightning's hyper-parameters do. Each gets an inert stand-in."""
    strangers = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    stand_ins: list[Any] = [
        (_Opaque if name.startswith(("numpy", "functools")) else _Container, name) for name in strangers
    ]
    with torch.serialization.safe_globals(stand_ins):
        return torch.load(path, "cpu", weights_only=True)


class _Opaque:
    """Takes any arguments and any state, and keeps none."""

    def __init__(self, *arguments: object) -> None: ...

    def __setstate__(self, state: object) -> None: ...


class _Container:
    """Takes any arguments, and gives an empty container that the unpickler may fill."""

    def __new__(cls, *arguments: object) -> Any:
        return OrderedDict()


def _tensors(content: object, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    entries = enumerate(content) if isinstance(content, list | tuple) else ()
    for key, value in content.items() if isinstance(content, Mapping) else entries:
        name = _uncompiled(f"{prefix}{key}")
        if isinstance(value, Tensor):
            yield name, value
        else:
            yield from _tensors(value, f"{name}.")


def _uncompiled(name: str) -> str:
    return name.replace("_orig_mod.", "")


def _some(names: list[str]) -> str:
    return ", ".join(names[:_LISTED]) + (", ..." if len(names) > _LISTED else "")
