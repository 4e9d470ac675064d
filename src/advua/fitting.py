"""From a job's config to the fit of its model."""

import logging
from pathlib import Path
from typing import Any

import torch
from omegaconf import DictConfig
from torch import nn

from advua.cluster.ranks import Ranks
from advua.config import build, plain, targets
from advua.core.checks import InputError
from advua.core.classifier import Classifier
from advua.core.seeds import derive_seed
from advua.data.augment import check_augmentation
from advua.data.splits import Splits
from advua.network import describe, is_custom, make_network
from advua.resume.code import code_version
from advua.resume.progress import PROGRESS
from advua.study.suitability import chance_warning
from advua.training.fit import CachedFit
from advua.training.natural import NaturalTraining
from advua.training.options import trainer_options

# Lightning's notes on hardware and its tips would bury the job's own output.
for _name in ("lightning.pytorch", "lightning.fabric"):
    logging.getLogger(f"{_name}.utilities.rank_zero").setLevel(logging.WARNING)


def job_options(config: DictConfig, ranks: Ranks | None, bars: bool) -> dict[str, Any]:
    """The trainer's. A checkpoint is not trained."""
    if config.checkpoint is not None:
        config.trainer.max_epochs = 0
    return trainer_options(plain(config.trainer), ranks) | ({} if bars else {"enable_progress_bar": False})


def make_fit(config: DictConfig, data: Splits, options: dict[str, Any], ranks: Ranks, cache: Path) -> CachedFit:
    torch.manual_seed(derive_seed(config.seed, "weights"))
    module = make_module(config, make_network(config, data))
    pretrained = config.model.get("pretrained") and _kept_its_head(module.network)
    if not (options["max_epochs"] or _is_given(config) or pretrained):
        raise untrained("this model is not pretrained on these classes")
    check_augmentation(data.shape, shift=module.schedule.shift, flip=module.schedule.flip)
    code = code_version({target.partition(".")[0] for target in targets(config)} - {"lightning"})
    described = describe(config, module.network)
    return CachedFit(module, data, described, options, config.seed, cache, cache / PROGRESS, code, ranks)


def make_module(config: DictConfig, network: nn.Module) -> NaturalTraining:
    module: NaturalTraining = build("training", config.training, network=network)
    return module


def check_given(config: DictConfig, model: Classifier, data: Splits) -> None:
    if _is_given(config) and not config.trainer.max_epochs and (warning := chance_warning(model, data.test)):
        raise InputError(f"{warning} Check checkpoint, normalize.mean, normalize.std and dataset.classes.")


def ready_to_train(module: NaturalTraining, model: Classifier, data: Splits) -> None:
    """`model` is a copy of the module's network, and shows which layout and training it can take."""
    if model.layout == torch.contiguous_format:
        module.network.to(memory_format=model.layout)
    module.check(model, data.train[:8])


def untrained(cause: str) -> InputError:
    return InputError(f"trainer.max_epochs=0 trains nothing, but {cause}. Set trainer.max_epochs to 1 or more.")


def _is_given(config: DictConfig) -> bool:
    return config.checkpoint is not None or is_custom(config)


def _kept_its_head(network: nn.Module) -> bool:
    """timm gives a model a new, random head when the number of classes differs from that of its weights."""
    parts: list[Any] = [part for part in network.modules() if hasattr(part, "pretrained_cfg")]
    return all(part.pretrained_cfg["num_classes"] == part.num_classes for part in parts)
