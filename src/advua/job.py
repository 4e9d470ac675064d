"""One job of the command line: its data, its fit and its study."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from lightning.pytorch.loggers import Logger
from omegaconf import DictConfig
from torch import nn

from advua.callbacks import SearchCallback, UnlearnCallback
from advua.cluster.ranks import Ranks
from advua.config import build, plain, read_settings, targets
from advua.core.checks import InputError
from advua.core.classifier import Classifier
from advua.core.seeds import derive_seed
from advua.data.augment import check_augmentation
from advua.data.splits import Splits
from advua.network import describe, is_custom, make_network, surrogate_configs
from advua.resume.code import code_version
from advua.resume.progress import PROGRESS, Progress
from advua.study.result import Result
from advua.study.steps import Steps
from advua.study.stopwatch import Stopwatch
from advua.study.suitability import chance_warning
from advua.study.trials import Study
from advua.training.fit import CachedFit
from advua.training.natural import NaturalTraining
from advua.training.options import trainer_options
from advua.training.stages import Stages
from advua.unlearning.sisa import SISA
from advua.unlearning.stage import Stage

# Lightning's notes on hardware and its tips would bury the job's own output.
for _name in ("lightning.pytorch", "lightning.fabric"):
    logging.getLogger(f"{_name}.utilities.rank_zero").setLevel(logging.WARNING)


class Job:
    """Building a job checks all that can be checked without training."""

    def __init__(self, config: DictConfig, ranks: Ranks | None = None, bars: bool = True) -> None:
        """Without `ranks`, the job is checked for all its devices, but runs on the first."""
        self.config, self.progress = config, Progress.of(config)
        self.stopwatch = Stopwatch()
        self.head = None if config.head is None else str(config.head)
        surrogates = surrogate_configs(config)
        if config.checkpoint is not None:
            config.trainer.max_epochs = 0
        settings, options = read_settings(config), trainer_options(plain(config.trainer), ranks)
        if not bars:
            options["enable_progress_bar"] = False
        retrains = "fit" in config.unlearn
        unlearner = build("unlearn", config.unlearn, **({"fit": self._retrain} if retrains else {}))
        selectors, attacks = self._build_each("selectors"), self._build_each("attacks")
        if retrains and config.checkpoint is not None:
            raise InputError(
                "A checkpoint does not say how it was trained, so it cannot be retrained. Choose another unlearner, "
                "or give your training code to advua.Retrain or advua.SISA in the library."
            )
        if retrains and not options["max_epochs"]:
            raise _untrained("unlearning has no training to repeat")
        with self.stopwatch("data"):
            data: Splits = build("dataset", config.dataset.load)
        settings = read_settings(config, data.class_names)
        ranks = ranks or Ranks()
        self.surrogates = {
            name: self._surrogate(name, own, data, options, ranks.alone()) for name, own in surrogates.items()
        }
        networks = [fit.module.network for fit in self.surrogates.values()]
        self.study = Study(data.train, data.test, unlearner, selectors, attacks, settings, bars, networks)
        if isinstance(unlearner, SISA):
            unlearner.partition(len(data.train), settings.seed)
        self.fit = self._fit(config, data, options, ranks)
        module = self.fit.module
        model = self.study.checked_copy(module.network, self.head)
        self.study.checked_surrogate(model)
        if _is_given(config) and not options["max_epochs"] and (warning := chance_warning(model, data.test)):
            raise InputError(f"{warning} Check checkpoint, normalize.mean, normalize.std and dataset.classes.")
        _ready_to_train(module, model, data)
        if options["max_epochs"]:
            module.schedule.check_split(len(data.train), len(options["devices"]) * config.trainer.get("num_nodes", 1))
        own = self.progress.folder / f"rank{ranks.rank}"
        self.stages = Stages(self.fit, self.make_module, own) if retrains else None

    def train(self) -> None:
        """Only the fit, or its restoring from the cache."""
        self._train_any_shards()
        self.fit.run()

    def result(self, logger: Logger | bool = False, steps: Callable[[nn.Module], Steps] | None = None) -> Result:
        for surrogate in self.surrogates.values():
            surrogate.run()
        self._train_any_shards()
        search = SearchCallback(self.study, self.head, steps)
        unlearn = UnlearnCallback(search)
        self.fit.run([search, unlearn], logger)
        return unlearn.result

    def make_module(self, network: nn.Module) -> NaturalTraining:
        module: NaturalTraining = build("training", self.config.training, network=network)
        return module

    def _fit(self, config: DictConfig, data: Splits, options: dict[str, Any], ranks: Ranks) -> CachedFit:
        torch.manual_seed(derive_seed(config.seed, "weights"))
        module = self.make_module(make_network(config, data))
        pretrained = config.model.get("pretrained") and _kept_its_head(module.network)
        if not (options["max_epochs"] or _is_given(config) or pretrained):
            raise _untrained("this model is not pretrained on these classes")
        check_augmentation(data.shape, shift=module.schedule.shift, flip=module.schedule.flip)
        code = code_version({target.partition(".")[0] for target in targets(config)} - {"lightning"})
        cache, described = self.progress.cache, describe(config, module.network)
        return CachedFit(module, data, described, options, config.seed, cache, cache / PROGRESS, code, ranks)

    def _surrogate(self, name: str, own: DictConfig, data: Splits, options: dict[str, Any], ranks: Ranks) -> CachedFit:
        try:
            fit = self._fit(own, data, options | {"max_epochs": own.trainer.max_epochs}, ranks)
            model = Classifier.copy_of(fit.module.network, data.test[:2].x)
            _ready_to_train(fit.module, model, data)
        except InputError as error:
            raise InputError(f"surrogates.{name}: {error}") from error
        return fit

    def _train_any_shards(self) -> None:
        if self.stages and isinstance(self.study.unlearner, SISA):
            shards, self.fit = self.stages.train_shards(self.study.unlearner)
            self.study = replace(self.study, unlearner=shards)

    def _retrain(self, stage: Stage) -> nn.Module:
        assert self.stages
        return self.stages.retrain(stage)

    def _build_each(self, group: str) -> dict[str, Any]:
        return {name: build(f"{group}.{name}", node) for name, node in self.config.get(group, {}).items()}


def _ready_to_train(module: NaturalTraining, model: Classifier, data: Splits) -> None:
    """`model` is a copy of the module's network, and shows which layout and training it can take."""
    if model.layout == torch.contiguous_format:
        module.network.to(memory_format=model.layout)
    module.check(model, data.train[:8])


def _is_given(config: DictConfig) -> bool:
    return config.checkpoint is not None or is_custom(config)


def _untrained(cause: str) -> InputError:
    return InputError(f"trainer.max_epochs=0 trains nothing, but {cause}. Set trainer.max_epochs to 1 or more.")


def _kept_its_head(network: nn.Module) -> bool:
    """timm gives a model a new, random head when the number of classes differs from that of its weights."""
    parts: list[Any] = [part for part in network.modules() if hasattr(part, "pretrained_cfg")]
    return all(part.pretrained_cfg["num_classes"] == part.num_classes for part in parts)
