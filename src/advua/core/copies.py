"""Copying a network as people really have it."""

import copy
import inspect
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DataParallel, DistributedDataParallel

from advua.core.checks import InputError


def clone[Network: nn.Module](network: Network) -> Network:
    """A deep copy that shares nothing with `network`."""
    # weight_norm, pruning and saved activations leave tensors with a history, which deepcopy refuses.
    held = (value for module in network.modules() for value in vars(module).values())
    memo = {id(value): value.detach().clone() for value in held if isinstance(value, Tensor) and not value.is_leaf}
    other = copy.deepcopy(network, memo)
    for module, twin in zip(network.modules(), other.modules(), strict=True):
        # After `module.forward = torch.compile(module.forward)`, the twin would still run the original.
        if "forward" in vars(twin) and getattr(inspect.unwrap(twin.forward), "__self__", None) is module:
            del twin.forward
    return other


def check_module(network: object, name: str = "model") -> None:
    if not isinstance(network, nn.Module):
        raise InputError(f"The {name} is a {type(network).__name__}. Pass an nn.Module that holds its weights.")


def plain_copy(network: Any) -> nn.Module:
    """A float32 copy, without the wrappers that only make it faster."""
    check_module(network)
    if isinstance(network, DataParallel | DistributedDataParallel):
        return plain_copy(network.module)
    if "_orig_mod" in dict(network.named_children()):
        return plain_copy(network.get_submodule("_orig_mod"))
    if isinstance(network, torch.jit.ScriptModule):
        raise InputError("A TorchScript model hides its layers. Pass the nn.Module that it was made from.")
    if any("quantized" in type(layer).__module__.split(".") for layer in network.modules()):
        raise InputError("A quantised layer has no gradient. Pass the model from before quantisation.")
    if next(network.parameters(), None) is None:
        raise InputError("The model has no parameters for unlearning to move. Pass the whole network.")
    try:
        return clone(network).float()
    except (TypeError, RuntimeError) as error:
        raise InputError(f"The model cannot be copied ({error}). Remove that attribute, or pass a copy.") from error
