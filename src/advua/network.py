"""The job's network: one of ours or the user's own, fresh or from a checkpoint."""

import hashlib
import inspect
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from omegaconf import DictConfig, OmegaConf
from torch import nn

from advua.config import build, plain
from advua.core.checks import InputError
from advua.core.copies import plain_copy
from advua.core.seeds import derive_seed
from advua.data.splits import Splits
from advua.models.adapted import Adapted
from advua.models.checkpoint import Mismatch, load_weights, read_checkpoint
from advua.models.normalize import NormalizeChannels, given_normalization

log = logging.getLogger(__name__)


def make_network(config: DictConfig, data: Splits) -> nn.Module:
    """It takes inputs in [0, 1], whatever its weights were trained on."""
    normalize = given_normalization(**plain(config.normalize), shape=data.shape)
    tensors = None if config.checkpoint is None else read_checkpoint(Path(str(config.checkpoint)).expanduser())
    key = None if config.checkpoint_key is None else str(config.checkpoint_key)
    before: list[nn.Module]
    if is_custom(config):
        inner, before = _custom(config.model), [normalize or nn.Identity()]
    else:
        ours: Any = build("model", config.model, shape=data.shape, classes=data.classes)
        if tensors is None and normalize is None:
            return ours
        from_timm = isinstance(ours, nn.Sequential) and hasattr(ours[-1], "pretrained_cfg")
        if tensors is not None and normalize is None:
            with suppress(*[Mismatch] * from_timm):  # unless we saved it, it holds timm's layers alone
                load_weights(ours, tensors, key)
                return ours
        if not from_timm:
            raise InputError("This model normalises its own inputs. Drop normalize.mean and normalize.std.")
        inner, before = ours[-1], [normalize or _timms_normalization(ours[-1], data), ours[1]]
    if tensors is not None:
        load_weights(inner, tensors, key)
    if data.scale and (tensors is not None or not config.trainer.max_epochs):
        if data.scale.pixels and normalize is None:
            raise InputError(
                "The table looks like pixels from 0 to 255, which the model may have been trained on as they are "
                "or divided. Set normalize.mean=0, and normalize.std=1 or normalize.std=255."
            )
        before.insert(0, data.scale)  # it was trained on the file's own values
    return Adapted(*before, inner)


def surrogate_configs(config: DictConfig) -> dict[str, DictConfig]:
    """For each surrogate, the job's config with that model in its place, and a seed of its own unless it names one."""
    found = {}
    for name, model in plain(config)["surrogates"].items():
        if not isinstance(model, dict) or "_target_" not in model:
            raise InputError(f"surrogates.{name} names no model. Add one, as in +model@surrogates.{name}=resnet18.")
        own: dict[str, Any] = {"checkpoint": None, "checkpoint_key": None, "normalize": {"mean": None, "std": None}}
        given = {key: model.pop(key) for key in (*own, "seed") if key in model}
        own |= {"model": model, "seed": derive_seed(config.seed, "surrogate", name)}
        own |= {group: plain(config[group]) for group in ("trainer", "training")}
        found[name] = surrogate = cast(DictConfig, OmegaConf.merge(own, given))
        if surrogate.checkpoint is not None:
            surrogate.trainer.max_epochs = 0
    return found


def is_custom(config: DictConfig) -> bool:
    return bool(config.model.get("custom"))


def describe(config: DictConfig, network: nn.Module) -> object:
    """For the cache key. The user's code may change while its settings do not."""
    if not is_custom(config) and config.normalize == {"mean": None, "std": None}:
        return plain(config.model)
    forwards = (inspect.getsourcefile(inspect.unwrap(type(layer).forward)) for layer in network.modules())
    files = sorted({Path(file) for file in forwards if file and Path(file).is_file()})
    code = sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in files)
    return [plain(config.model), plain(config.normalize), repr(network), code]


def _custom(node: DictConfig) -> nn.Module:
    if not node._target_:
        raise InputError("model=custom needs model._target_, such as model._target_=my_package.nets.Net.")
    try:
        network = build(
            "model", OmegaConf.create({key: value for key, value in plain(node).items() if key != "custom"})
        )
    except OSError as error:
        raise InputError(
            f"{node._target_} failed to build the model ({error}). Check the files that it needs."
        ) from error
    return plain_copy(network)


def _timms_normalization(network: Any, data: Splits) -> nn.Module:
    mean, std = (network.pretrained_cfg[name] for name in ("mean", "std"))
    log.warning("Normalising inputs with timm's mean %s and std %s; set normalize.* if yours differ.", mean, std)
    return NormalizeChannels(mean, std, data.shape[0])
